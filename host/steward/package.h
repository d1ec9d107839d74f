/*
 * package.h - a release in a file or in a slot. A file has the head and then the parts. A slot has
 * the parts from its start, so that its root can be mounted, and the head at its very end.
 */
#pragma once

#include "layout.h"
#include "lib/buf.h"
#include "lib/release.h"

#define PACKAGE_NAME "redoubt.update" /* at the top of a medium */

struct package {
	int fd;
	uint64_t body_offset;
	char head[RELEASE_HEAD_LEN];
	struct release release;
};

#define PACKAGE_NONE { .fd = -1 }

static inline void package_close(struct package *package)
{
	drop_fd(&package->fd);
}

#define AUTO_PACKAGE __attribute__((cleanup(package_close)))

/* These read the head, but do not prove it. */
int package_open_file(struct package *package, int dir_fd, const char *path, struct error *err);
int package_open_slot(struct package *package, const struct layout *layout, unsigned slot,
		      struct error *err);
/* From the medium that a live system started from. */
int package_open_medium(struct package *package, const struct disks *disks, struct error *err);

/* Whether the running system's key has signed this head. */
int package_check_head(const char head[RELEASE_HEAD_LEN], struct error *err);
/* Reads the parts in turn from `from_fd`, proving each, and writes them to `to_fd` unless it is -1.
 */
int package_pass_body(const struct release *release, int from_fd, int to_fd, struct error *err);
/* Both of those. */
int package_check(const struct package *package, struct error *err);

int package_read_part(const struct package *package, enum release_part part, struct buf *out,
		      struct error *err);
int package_measurement(const struct package *package, uint8_t measurement[32], struct error *err);
/* Unpacks a built-in template's image under IMAGES_DIR, unless it is there. */
int package_unpack_image(const struct package *package, enum release_part part, struct error *err);

/* Writes it to a slot, reads it back, and puts its kernel on the ESP; but gives it no entry. */
int package_install(const struct package *package, const struct layout *layout, unsigned slot,
		    int esp, struct error *err);
int package_install_loader(const struct package *package, int esp, struct error *err);
