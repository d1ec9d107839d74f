/*
 * output.h - carries a process's output to the calls that watch it.
 *
 * While any watcher has a backlog nothing is read, so the process blocks on its pipe. With no
 * watcher, output is read and dropped.
 */
#pragma once

#include "call.h"

#define TRANSCRIPT_MAX FRAME_DATA_MAX

/* What a watcher would have got, for a process that has none. */
struct transcript {
	struct buf output; /* the last TRANSCRIPT_MAX bytes */
	struct buf last; /* EXITED or ERROR; empty until then */
};

struct output {
	struct link watchers; /* of struct call */
	struct transcript *transcript; /* or NULL */
	struct output_source {
		struct output *output;
		struct watch watch; /* idle while paused */
		int fd; /* -1 after its end */
		enum frame_type type;
	} sources[2];
	void (*ended)(struct output *output); /* both sources have ended; may free `output` */
};

/* Takes over `fds`: stdout and stderr, or a terminal and -1. Reads nothing until it is resumed. */
void output_open(struct output *output, const int fds[2], bool terminal,
		 void (*ended)(struct output *));
void output_close(struct output *output);
bool output_is_open(const struct output *output);

/* Starts reading, unless a watcher has a backlog. */
void output_resume(struct output *output);
/* Sends what has been written so far, whatever the backlog, then `last` to finish each watcher. */
void output_conclude(struct output *output, const struct buf *last);
