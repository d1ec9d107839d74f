/*
 * slot.c - numbering slots, and their cgroups and files.
 * Runs in: supervisor.
 */
#include "slot.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "cgroup.h"
#include "lib/file.h"
#include "saved.h"

/* What a vmm may use beyond its guest: page tables, streams' buffers, and cache of the disk. */
#define EXTRA_MEMORY_MIB 192
#define EXTRA_THREADS 4 /* main, disk, and KVM's own */
#define CPU_PERIOD_US 100000U
#define EXTRA_CPU_US (CPU_PERIOD_US / 2) /* for devices */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool taken[SLOTS_MAX];

struct slot_path slot_path(uint32_t slot, enum slot_file file)
{
	static const char *const places[][2] = {
		[SLOT_CGROUP] = { SLOT_CGROUPS_DIR, "" },
		[SLOT_SOCKET] = { SLOT_RUN_DIR, ".socket" },
		[SLOT_RECORD] = { SLOT_RUN_DIR, ".record" },
		[SLOT_DISK] = { SLOT_DISKS_DIR, ".disk" },
		[SLOT_CHAIN] = { SLOT_DISKS_DIR, ".chain" },
		[SLOT_CHAIN_DRAFT] = { SLOT_DISKS_DIR, ".draft" },
	};
	struct slot_path path;

	snprintf(path.text, sizeof(path.text), "%s/%u%s", places[file][0], slot, places[file][1]);
	return path;
}

/* Calls `visit` for each entry whose name starts with a slot's number. */
static void each_numbered(const char *path, void (*visit)(uint32_t slot))
{
	DIR *dir = opendir(path);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		char *end;
		unsigned long slot = strtoul(entry->d_name, &end, 10);

		if (end != entry->d_name && slot < SLOTS_MAX)
			visit((uint32_t)slot);
	}
	if (dir)
		closedir(dir);
}

void slot_each_used(void (*visit)(uint32_t slot))
{
	each_numbered(SLOT_CGROUPS_DIR, visit);
}

static void clear_if_vacant(uint32_t slot)
{
	if (!slot_occupant(slot))
		slot_clear(slot);
}

int slot_setup(struct error *err)
{
	static const char *const dirs[] = { SLOT_CGROUPS_DIR, SLOT_RUN_DIR, SLOT_DISKS_DIR };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		AUTO_FD int fd = dir_ensure(AT_FDCWD, dirs[i], err);

		if (fd < 0)
			return -1;
	}
	each_numbered(SLOT_DISKS_DIR, clear_if_vacant); /* such as those from before a reboot */
	return file_set(AT_FDCWD, SLOT_CGROUPS_DIR "/cgroup.subtree_control", err,
			"+cpu +memory +pids");
}

int slot_take(uint32_t *slot, struct error *err)
{
	bool *vacant;

	pthread_mutex_lock(&lock);
	vacant = memchr(taken, false, sizeof(taken));
	if (vacant)
		*vacant = true;
	pthread_mutex_unlock(&lock);
	if (!vacant)
		return fail(err, ERR_EXHAUSTED, "the appliance is at its limit of %d sandboxes",
			    SLOTS_MAX);
	*slot = (uint32_t)(vacant - taken);
	return 0;
}

static void set_taken(uint32_t slot, bool is_taken)
{
	pthread_mutex_lock(&lock);
	taken[slot] = is_taken;
	pthread_mutex_unlock(&lock);
}

void slot_mark_taken(uint32_t slot)
{
	set_taken(slot, true);
}

void slot_give_back(uint32_t slot)
{
	set_taken(slot, false);
}

int slot_open_cgroup(uint32_t slot, uint32_t vcpus, uint32_t memory_mib, struct error *err)
{
	AUTO_FD int fd = dir_ensure(AT_FDCWD, slot_path(slot, SLOT_CGROUP).text, err);

	if (fd < 0 || file_set(fd, "memory.max", err, "%uM", memory_mib + EXTRA_MEMORY_MIB) < 0 ||
	    file_set(fd, "pids.max", err, "%u", vcpus + EXTRA_THREADS) < 0 ||
	    file_set(fd, "cpu.max", err, "%u %u", vcpus * CPU_PERIOD_US + EXTRA_CPU_US,
		     CPU_PERIOD_US) < 0)
		return -1;
	return take_fd(&fd);
}

pid_t slot_occupant(uint32_t slot)
{
	AUTO_FREE char *path = xasprintf("%s/cgroup.procs", slot_path(slot, SLOT_CGROUP).text);
	AUTO_BUF struct buf pids = { 0 };
	struct error err;

	if (file_read(AT_FDCWD, path, 4 * KIB, &pids, &err) < 0)
		return 0;
	return (pid_t)strtol((const char *)pids.data, NULL, 10);
}

uint64_t slot_oom_kills(uint32_t slot)
{
	return cgroup_read(slot_path(slot, SLOT_CGROUP).text, "memory.events", "oom_kill");
}

void slot_clear(uint32_t slot)
{
	unlink(slot_path(slot, SLOT_RECORD).text);
	unlink(slot_path(slot, SLOT_SOCKET).text);
	unlink(slot_path(slot, SLOT_DISK).text);
	dir_delete(slot_path(slot, SLOT_CHAIN).text);
	dir_delete(slot_path(slot, SLOT_CHAIN_DRAFT).text);
}
