/*
 * format.h - making a data disk, so that a power cut at any moment leaves it either whole or free
 * to be formatted again.
 *
 * A claim is written where mkfs.xfs does not write; mkfs.xfs labels the disk LABEL_UNFINISHED; the
 * caller mounts and fills it; format_finish() changes the label, in one sector, to LABEL_DATA.
 */
#pragma once

#include "disk.h"

#define LABEL_DATA "REDOUBT_DATA"
#define LABEL_UNFINISHED "REDOUBT_NEW"

#define FORMAT_SIZE_MIN (4 * GIB)

/* Whether it could be used at all, whatever it holds. */
int format_check_free(const struct disks *disks, const struct disk *target, uint64_t size_min,
		      struct error *err);
/* Succeeds if the disk is blank or is a format that was cut short; else says what it holds. */
int format_check_unused(const struct disk *disk, struct error *err);
/* Erases every signature and marks the disk as ours. */
int format_claim(const struct disk *disk, struct error *err);
/* Makes the file system on a claimed disk. */
int format_begin(const struct disk *disk, struct error *err);
int format_finish(const struct disk *disk, const char *mounted_at, struct error *err);

/* With none of that care, for a caller that has a mark of its own. */
int format_xfs(const char *path, const char *label, struct error *err);
/* At DATA_DIR. `options` may be NULL. */
int format_mount_data(const char *path, const char *options, struct error *err);
