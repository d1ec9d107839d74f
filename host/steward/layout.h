/*
 * layout.h - the partitions of an installed system.
 *
 * Their UUIDs differ only in the last digit, so the one that the loader names leads to the rest,
 * on whichever disks they are, and never to those of another installation.
 */
#pragma once

#include "disk.h"

enum { SLOT_A, SLOT_B, SLOT_COUNT };
#define SLOT_LETTER(slot) ((char)('a' + (slot)))
#define SLOT_OTHER(slot) (1U - (slot))

enum partition { PARTITION_ESP, PARTITION_SLOTS, PARTITION_DATA = 1 + SLOT_COUNT, PARTITION_COUNT };

/* BusyBox gives a larger one clusters so large that, with 4 KiB sectors, UEFI would refuse it. */
#define ESP_LEN (258 * MIB)
#define SLOT_LEN (2 * GIB)
#define LAYOUT_SYSTEM_LEN (ESP_LEN + SLOT_COUNT * SLOT_LEN + 2 * MIB)

struct layout {
	struct disk parts[PARTITION_COUNT]; /* one that was not found has no path */
	unsigned slot; /* that is running */
};

/* Whether the running system is on a disk. It is, unless it came from the ISO. */
bool layout_is_installed(void);
/* Finds the running system's. Each of the first `needed` must be there, or it is ERR_NOT_FOUND. */
int layout_find_own(struct layout *layout, enum partition needed, struct error *err);
int layout_find(const char *esp_uuid, struct layout *layout, enum partition needed,
		struct error *err);

/* The partition of a finished installation that makes this disk one of its own, or NULL. */
const struct disk *layout_on(const struct disks *disks, const struct disk *whole);
/* Whether an installation that was cut short is all that it holds. */
bool layout_is_unfinished(const struct disks *disks, const struct disk *whole);
bool layout_is_esp(const struct disk *partition);

/* Gives the disks new tables, which say that they are unfinished. `data` may be `system`. */
int layout_create(const struct disk *system, const struct disk *data, struct layout *layout,
		  struct error *err);
int layout_finish(const struct layout *layout, struct error *err);
