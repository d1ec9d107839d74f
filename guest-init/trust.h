/*
 * trust.h - makes the sandbox's programs trust the CAs of the host's proxy, given as PEM text.
 * Paths start at `root_fd`. It belongs to the loop's thread.
 */
#pragma once

#include "call.h"

/* At boot: does once for the template what would be slow in each sandbox. Keeps `root_fd`. */
void trust_open(int root_fd);

/*
 * For a sandbox that is starting: does what its first commands need, and the rest a little later.
 * It does nothing if `certificates` is empty or the same as before. Failures go to the log.
 */
void trust_adopt(const char *certificates);
/* The same for FRAME_TRUST, but all at once. Gives a call_step. */
int trust_serve(struct call *call, struct frame *request, struct error *err);

/* Takes them off the disk again, so that an image made from it trusts only what it did before. */
int trust_withdraw(struct error *err);

/* Appends "NAME=value" and a NUL for each variable that leads a tool to them, if there are any. */
void trust_add_variables(struct buf *strings);
