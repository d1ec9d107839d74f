/*
 * store.h - what this machine keeps of a sandbox's workspace, in a folder of its own: a file of
 * state, and the content of the files that have been fetched and not yet applied.
 */
#pragma once

#include <jansson.h>

#include "manifest.h"

struct state {
	char *directory; /* absolute, with no links; NULL until it has one */
	json_t *includes, *protects; /* arrays of patterns */
	struct buf journal;
	uint64_t token; /* of the mark that the sandbox had last */
	bool is_fetched; /* the manifest has all of the sandbox's side, as it was then */
	uint32_t pending; /* changes and conflicts in that */
};

struct store {
	char *id;
	int folder_fd, content_fd;
	struct state state;
};

/* Waits until no other program has it. Close it even after a failure. */
int store_open(struct store *store, const char *id, struct manifest *manifest, struct error *err);
/* It also deletes content that no change or conflict needs, if the state is fetched. */
int store_save(struct store *store, const struct manifest *manifest, struct error *err);
void store_close(struct store *store);

/* Reads a state without waiting. A missing one is ERR_NOT_FOUND. `manifest` may be NULL. */
int state_read(const char *id, struct state *state, struct manifest *manifest, struct error *err);
void state_free(struct state *state);
#define AUTO_STATE __attribute__((cleanup(state_free)))

/* Gives an array that describes each, or NULL. */
json_t *store_list(struct error *err);
int store_remove(const char *id, struct error *err);
/* Removes those that have no work in them and have long been unused. */
void store_prune(void);

/* Content is written to the first's descriptor, and then named by the second. */
int store_begin_content(const struct store *store, struct error *err);
int store_keep_content(const struct store *store, const uint8_t digest[DIGEST_LEN],
		       struct error *err);
/* Gives a descriptor, or -1 with errno. */
int store_open_content(const struct store *store, const uint8_t digest[DIGEST_LEN]);
