/*
 * disk.h - the machine's disks and partitions, and what is on them.
 */
#pragma once

#include "lib/settings.h"

#define LABEL_MEDIUM "REDOUBT"
#define LABEL_SETUP "REDOUBT_CFG"

struct disk {
	char path[64];
	char whole[64]; /* the path of the disk that it is a partition of, or its own */
	char serial[NAME_SIZE]; /* empty for a partition, or if it has none */
	uint64_t size;
	char type[16], label[36]; /* empty unless it holds XFS, FAT, exFAT or ISO 9660 */
	char model[48];
	bool is_read_only;

	/* Of a partition. The texts are empty unless it is in a GPT. */
	uint32_t number;
	uint64_t start;
	char uuid[UUID_SIZE], name[40];
};

struct disks {
	struct disk *all;
	size_t count;
};

/* Replaces the list. `class_dir` is /sys/class/block and `dev_dir` is /dev. */
void disks_scan(struct disks *disks, const char *class_dir, const char *dev_dir);
void disks_free(struct disks *disks);
#define AUTO_DISKS __attribute__((cleanup(disks_free)))
/*
 * Scans until `is_enough`, or until devices have stopped appearing: for longer if it is not even
 * `is_likely`. Either may be NULL.
 */
void disks_await(struct disks *disks, bool (*is_enough)(const struct disks *),
		 bool (*is_likely)(const struct disks *));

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
/* Gives the top of its file system, which no path leads to, and is unmounted with its last use. */
int disk_mount(const struct disk *disk, bool is_writable, struct error *err);
