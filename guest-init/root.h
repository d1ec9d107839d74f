/*
 * root.h - the guest's file systems.
 */
#pragma once

#include "lib/error.h"

#define ROOT_PRIVATE_DIR "/run/redoubt" /* a tmpfs for guest-init's own files */

#define ROOT_GRAFT_COUNT 2
#define ROOT_ADDITIONS_MAX 12

/* What the root is made of, with nothing else that has been mounted on it. */
struct root_layers {
	int merged_fd, image_fd, upper_fd;
	struct {
		const char *path;
		int fd; /* the directory of the writable disk that stands there, or -1 */
	} grafts[ROOT_GRAFT_COUNT];
	const char *additions[ROOT_ADDITIONS_MAX]; /* guest-init's own paths, then NULLs */
};

/* Leaves the initrd for an overlay of the writable disk on the image, with all else mounted. */
int root_assemble(struct error *err);
/*
 * Makes a file under ROOT_PRIVATE_DIR appear at `target`, as Docker does with /etc/hosts, unless
 * the image has a directory there.
 */
int root_bind_file(const char *source, const char *target, struct error *err);
/* Records that what is at `path` is guest-init's, and no part of a template made from this root. */
void root_note_addition(const char *path);
/* The top of the writable disk, which no command can see; or -1. */
int root_open_disk(void);

/* Close them whether or not this succeeds. */
int root_open_layers(struct root_layers *layers, struct error *err);
void root_close_layers(struct root_layers *layers);
