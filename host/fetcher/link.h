/*
 * link.h - what a pull, or a question to a provider, asks of the supervisor. Every call blocks.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"
#include "lib/image_control.h"

PRINTF(1) void link_log(const char *fmt, ...);
/* It may be called often: most calls send nothing. */
void link_progress(struct pull_progress progress);
/* Gives a connected socket. */
int link_dial(const char *name, uint16_t port, struct error *err);
/* Gives the stream for the archive. If the team has the image, the program is ended instead. */
int link_found(const char *id, const char *digest, const char *manifest, struct error *err);
/* Tells how it went, and waits until that has been heard. */
void link_finish(const struct error *failure);
/* Likewise, for a task that has worked and has an answer. */
void link_answer(const struct buf *answer);
