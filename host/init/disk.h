/*
 * disk.h - the machine's disks and partitions, and what is on them.
 */
#pragma once

#include "lib/settings.h"

struct disk {
	char path[64];
	char whole[64]; /* the path of the disk that it is a partition of, or its own */
	char serial[NAME_SIZE]; /* empty for a partition, or if it has none */
	uint64_t size;
	char type[16], label[36]; /* empty unless it holds XFS, FAT or ISO 9660 */
};

struct disks {
	struct disk *all;
	size_t count;
};

/* Replaces the list. `class_dir` is /sys/class/block and `dev_dir` is /dev. */
void disks_scan(struct disks *disks, const char *class_dir, const char *dev_dir);
void disks_free(struct disks *disks);

/* Gives the first with that label, in any case, after `after`, which may be NULL. */
const struct disk *disks_next_labelled(const struct disks *disks, const char *label,
				       const struct disk *after);
/* As above, for what must be unique: *found is NULL if there is none, and two are an error. */
int disks_find_labelled(const struct disks *disks, const char *label, const struct disk **found,
			struct error *err);
/* Finds the one disk that has `name` as its path or serial number. */
int disks_find_named(const struct disks *disks, const char *name, const struct disk **found,
		     struct error *err);

/* Whether writing to one can change the other. */
bool disk_overlaps(const struct disk *a, const struct disk *b);
