/*
 * process.h - a command in a sandbox, over E2B's process service.
 */
#pragma once

#include <sys/ioctl.h>

#include "sandbox.h"

struct process_spec {
	const char *const *argv; /* ends in NULL; no shell reads it */
	json_t *env; /* an object of strings, or NULL */
	const char *cwd; /* may be NULL */
	uint64_t timeout_s; /* 0 is none */
	bool input;
	const struct winsize *terminal; /* NULL for pipes */
};

struct process {
	const struct sandbox *sandbox;
	struct http *stream; /* the starter's connection, taken until the command ends */
	json_int_t pid;
	bool terminal;
	int status; /* once it has ended: its exit code, or 128 plus the signal that ended it */
};

int process_start(struct client *client, const struct sandbox *sandbox,
		  const struct process_spec *spec, struct process *process, struct error *err);
/*
 * Gives 1 after appending output to `bytes` that belongs on `*fd` (1 or 2), and 0 once the command
 * has ended. A stream that stops without saying how it ended is an error.
 */
int process_read(struct process *process, struct buf *bytes, int *fd, struct error *err);
/* Reads to the end, and gives the status. Both outputs go to `output`, up to a mebibyte. */
int process_collect(struct process *process, struct buf *output, struct error *err);

/* While the stream is open, these need a client other than the one that started the command. */
int process_write(struct client *client, const struct process *process, const void *bytes,
		  size_t len, struct error *err);
int process_close_input(struct client *client, const struct process *process, struct error *err);
int process_resize(struct client *client, const struct process *process, const struct winsize *size,
		   struct error *err);
/* As Ctrl-C does: SIGINT, to its process group. */
int process_interrupt(struct client *client, const struct process *process, struct error *err);
int process_kill(struct client *client, const struct process *process, struct error *err);
