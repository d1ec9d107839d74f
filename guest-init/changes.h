/*
 * changes.h - turns what happens in a directory, or in a whole tree, into CHANGE frames.
 * It may block, so it belongs to a worker.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

struct changes {
	int fd; /* readable when there is something to collect */
	const char *root;
	uint8_t flags; /* WATCH_ */
	struct watched *directories; /* in order of watch descriptor */
	size_t count, capacity;

	/* Given each frame as it is made. */
	int (*emit)(void *context, const struct buf *frame, struct error *err);
	void *context;
};

/*
 * Set `root`, `flags`, `emit` and `context` first. Every change after its return is seen. Close it
 * whether or not this succeeds.
 */
int changes_open(struct changes *changes, struct error *err);
/* Emits what is waiting. Fails rather than miss a change. */
int changes_collect(struct changes *changes, struct error *err);
void changes_close(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_close)))
