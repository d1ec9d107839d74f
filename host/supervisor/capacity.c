/*
 * capacity.c - admission.
 * Runs in: supervisor.
 */
#include "capacity.h"

#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

#include "lib/file.h"
#include "lib/settings.h"

#define MEMORY_RESERVE_MIB 128
#define STARTING_SHARE_MIB 8
#define DISK_RESERVE_MIB 2048 /* or a tenth of a small disk */

static uint64_t meminfo_mib(const char *meminfo, const char *name)
{
	const char *line = strstr(meminfo, name);

	return line ? strtoull(line + strlen(name), NULL, 10) / KIB : 0;
}

int capacity_measure(struct capacity *capacity, struct error *err)
{
	AUTO_BUF struct buf meminfo = { 0 };
	struct statvfs disk;

	if (file_read(AT_FDCWD, "/proc/meminfo", 16 * KIB, &meminfo, err) < 0)
		return -1;
	if (statvfs(DATA_DIR, &disk) < 0)
		return fail_errno(err, "measure the data disk");
	*capacity = (struct capacity){
		.memory_total_mib = meminfo_mib((const char *)meminfo.data, "MemTotal:"),
		.memory_available_mib = meminfo_mib((const char *)meminfo.data, "MemAvailable:"),
		.memory_mapped_mib = meminfo_mib((const char *)meminfo.data, "\nMapped:"),
		.disk_total_mib = disk.f_blocks * disk.f_frsize / MIB,
		.disk_available_mib = disk.f_bavail * disk.f_frsize / MIB,
	};
	return 0;
}

int capacity_admit(const struct capacity *capacity, uint32_t memory_mib, size_t starting,
		   struct error *err)
{
	uint64_t memory_needed = memory_mib + MEMORY_RESERVE_MIB + starting * STARTING_SHARE_MIB;

	if (capacity->memory_available_mib < memory_needed)
		return fail(err, ERR_EXHAUSTED,
			    "the appliance is short of memory: a sandbox needs %" PRIu64
			    " MiB to be available, and %" PRIu64 " are",
			    memory_needed, capacity->memory_available_mib);
	return capacity_check_disk(capacity, err);
}

int capacity_check_disk(const struct capacity *capacity, struct error *err)
{
	uint64_t disk_needed = MIN(DISK_RESERVE_MIB, capacity->disk_total_mib / 10);

	if (capacity->disk_available_mib < disk_needed)
		return fail(err, ERR_EXHAUSTED,
			    "the appliance is short of disk space: it keeps %" PRIu64
			    " MiB in reserve, and %" PRIu64 " are free",
			    disk_needed, capacity->disk_available_mib);
	return 0;
}

int capacity_check_quota(const struct quota *quota, const struct quota *used,
			 const struct control_template *wanted, struct error *err)
{
	const struct {
		const char *unit;
		uint64_t limit, used, wanted;
	} checks[] = {
		{ "sandboxes", quota->sandboxes, used->sandboxes, 1 },
		{ "CPUs", quota->vcpus, used->vcpus, wanted->vcpus },
		{ "MiB of memory", quota->memory_mib, used->memory_mib, wanted->memory_mib },
		{ "MiB of disk", quota->disk_mib, used->disk_mib, wanted->disk_mib },
	};

	for (size_t i = 0; i < ARRAY_LEN(checks); i++)
		if (checks[i].limit && checks[i].wanted &&
		    checks[i].used + checks[i].wanted > checks[i].limit)
			return fail(err, ERR_EXHAUSTED,
				    "the team's quota is %" PRIu64 " %s: it uses %" PRIu64
				    " and asks for %" PRIu64 " more",
				    checks[i].limit, checks[i].unit, checks[i].used,
				    checks[i].wanted);
	return 0;
}
