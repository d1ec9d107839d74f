/*
 * volume.h - the catalogue of volumes. For the event loop's thread only, but for those that block.
 *
 * A volume is a row, and a directory of two files that only its server ever reads.
 */
#pragma once

#include "lib/control_protocol.h"
#include "lib/list.h"

struct volume {
	struct link link;
	struct control_volume info;
	char team[UUID_SIZE];
	enum { VOLUME_BEING_MADE, VOLUME_READY, VOLUME_BEING_DELETED } state;
	struct volume_server *server; /* NULL until it is first used */
};

/* Loads the catalogue, and deletes the files that no row names. It blocks. */
int volume_setup(struct error *err);
struct link *volume_list(void);
#define VOLUME_EACH(item) LIST_EACH(item, volume_list(), struct volume, link)

/*
 * Finds one that is ready, by its id or else its name. Another team's is not found, in the very
 * same words. With `team` NULL, only an id will do.
 */
struct volume *volume_find(const char *team, const char *name, struct error *err);
/* The sum of their sizes, used or not. */
uint64_t volume_reserved_mib(const char *team);

/* Gives a listed volume that is being made. */
struct volume *volume_draft(const char *team, const char *name, uint32_t size_mib,
			    struct error *err);
/* Takes it off the list, and ends its server. */
void volume_free(struct volume *volume);

/* The rest block. What these two have done survives a power cut. */
int volume_store(const struct volume *volume, struct error *err);
int volume_erase(const struct volume *volume, struct error *err);
/* `file` is VOLUME_FD_STORE or VOLUME_FD_LOG. */
int volume_open_file(const char *id, int file, struct error *err);
