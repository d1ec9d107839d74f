/*
 * input.h - carries bytes from calls to a process's stdin or terminal. At most one frame waits
 * here; the calls behind it are held, so a process that does not read slows its writers.
 */
#pragma once

#include "call.h"

struct input {
	int fd; /* -1 if there is none, or no longer */
	bool terminal, closing;
	struct buf waiting;
	struct watch watch; /* active while bytes are waiting */
	struct link feeders; /* of struct call */
};

/* Takes over `fd`, which may be -1. */
void input_open(struct input *input, int fd, bool terminal);
/* Makes `call` a feeder: it goes on with STDIN or PTY frames, then END. */
void input_feed(struct input *input, struct call *call);
/* Gives the process an end of file after the bytes that were accepted. */
int input_end(struct input *input, struct error *err);
/* Drops waiting bytes and lets go of the feeders, whose further bytes are refused. */
void input_close(struct input *input);
