/*
 * remote.h - the side of a workspace that is in the sandbox.
 */
#pragma once

#include "channel.h"
#include "filter.h"
#include "store.h"

/* The bytes and the number of the files whose content crossed. */
struct traffic {
	uint64_t files, bytes;
};

/* Sets a mark, unless `value` is empty, and gives what it is now, or NULL. The caller frees it. */
char *remote_mark(struct channel *channel, const char *name, const char *value, struct error *err);

/*
 * Lists the sandbox's side. With `whole`, its .gitignore files count; without, only directories
 * that are `wanted` are entered.
 */
int remote_scan(struct channel *channel, struct manifest *manifest, struct filter *filter,
		bool whole, struct error *err);
/*
 * Reads the files that a plan must know. With a `store`, which keeps what differs, that is all that
 * may have changed there; without, those that are `wanted`.
 */
int remote_fetch(struct channel *channel, struct manifest *manifest, const struct store *store,
		 struct traffic *traffic, struct error *err);
/* Carries out a plan whose source is HERE, and notes each step in `journal`. */
int remote_send(struct channel *channel, struct manifest *manifest, int root_fd,
		struct buf *journal, struct traffic *traffic, struct error *err);
