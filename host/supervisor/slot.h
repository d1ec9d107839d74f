/*
 * slot.h - a slot is the number that names all that one vmm has on the host: its uid, cgroup, TAP,
 * socket, disk and record. Slots are reused, lowest first, so their cgroups and TAPs are too.
 */
#pragma once

#include <sys/types.h>

#include "lib/settings.h"

#define SLOTS_MAX 16384

#define SLOT_CGROUPS_DIR "/sys/fs/cgroup/sandboxes"
#define SLOT_RUN_DIR RUN_DIR "/slots"
#define SLOT_DISKS_DIR DATA_DIR "/live"

enum slot_file { SLOT_CGROUP, SLOT_SOCKET, SLOT_RECORD, SLOT_DISK, SLOT_CHAIN, SLOT_CHAIN_DRAFT };

struct slot_path {
	char text[64];
};

int slot_setup(struct error *err);
struct slot_path slot_path(uint32_t slot, enum slot_file file);

int slot_take(uint32_t *slot, struct error *err);
void slot_mark_taken(uint32_t slot);
void slot_give_back(uint32_t slot);

/* Gives the directory of the slot's cgroup, with limits to fit such a guest. */
int slot_open_cgroup(uint32_t slot, uint32_t vcpus, uint32_t memory_mib, struct error *err);
/* Gives the process that is in the slot's cgroup, or 0. */
pid_t slot_occupant(uint32_t slot);
/* How many of its vmms the kernel has ended for their memory, since the appliance booted. */
uint64_t slot_oom_kills(uint32_t slot);
/* Calls `visit` for each slot that has been used since the appliance booted. */
void slot_each_used(void (*visit)(uint32_t slot));
/* Deletes its files, once its process has ended. */
void slot_clear(uint32_t slot);
