/*
 * image.h - root file systems that `importer` made, and each team's catalogue of them.
 *
 * A file system is stored once, as IMAGE_STORE_DIR/<root>.ext4, where `root` is the SHA-256 of its
 * bytes. It is deleted once no struct image names it and no saved machine has a link to it.
 * Only image_link() blocks. All else is for the event loop's thread.
 */
#pragma once

#include "lib/buf.h"
#include "lib/importer_protocol.h"
#include "lib/list.h"
#include "lib/settings.h"

#define IMAGE_STORE_DIR DATA_DIR "/imported"
#define IMAGES_MAX 2048 /* names, of one team */

/* It never changes, so any thread may read one that is held. */
struct image {
	struct control_image info; /* of a flattened tree, only root, files and size_mib */
	struct buf config; /* see image_control.h; empty for a flattened tree */
	char team[UUID_SIZE];

	unsigned holds;
	bool is_listed;
	struct link link;
};

/* After the teams are loaded. It also ends any importer that an earlier supervisor left. */
int image_setup(struct error *err);

/*
 * By a name in any of its spellings, by name@digest, or by sha256:HEX: an id or any other digest
 * that it has. It is good until the loop next waits, unless it is held. NULL, with ERR_NOT_FOUND
 * or, for what is no reference, ERR_INVALID.
 */
struct image *image_find(const char *team, const char *reference, struct error *err);
/* A held image keeps its file, even if it leaves the catalogue. Releasing NULL does nothing. */
struct image *image_hold(struct image *image);
void image_release(struct image *image);
/* Makes a held image the `image` of a saved machine, whose manifest then names info.root. */
int image_link(const struct image *image, int dir_fd, struct error *err);
/* Deletes, soon, the files that nothing uses. Without this call that takes up to a minute. */
void image_collect(void);

/* What the team's catalogue and its imports in progress take. A flattened tree is its taker's. */
uint64_t image_stored_mib(const char *team);
/* After a team is deleted: drops its catalogue and cancels its imports. */
void image_forget_teams(void);

struct image_order {
	const char *team, *actor; /* copied, as `name` is */
	/*
	 * A socket, a pipe, or a file that is read from its start. It is duplicated, and made to
	 * block. The tar must have its end mark.
	 */
	int fd;
	/* One plain tar with no whiteouts, which gets no name and no place in the catalogue. */
	bool is_tree;
	/* In place of those that the archive has; it also picks one of several images. May be NULL.
	 */
	const char *name;
	struct image *same_as; /* in place of `fd`: one of the team's, which only gets `name` too */
	const char *digest, *manifest; /* with `same_as`: what they are under that name */
	bool is_pulled;
	bool ends_with_sender; /* it is cancelled if the far end of `fd` is closed */

	/* Called once, and never from within these functions. `image` is to be held if it is kept.
	 */
	void (*done)(void *context, struct image *image, const struct error *failure);
	void *context;
};

/*
 * It waits its turn if too many are running. Once it is done, the image survives a power cut; if
 * it fails, nothing is left. The result is good until done() is called.
 */
struct image_import *image_import_start(const struct image_order *order, struct error *err);
/* done() follows all the same: with ERR_UNAVAILABLE, unless it was too late. */
void image_import_cancel(struct image_import *import);
struct importer_progress image_import_progress(struct image_import *import);
