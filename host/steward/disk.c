/*
 * disk.c - lists block devices from sysfs and reads their labels with libblkid.
 * Runs in: steward.
 */
#include "disk.h"

#include <blkid/blkid.h>
#include <glob.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>

#include "lib/clock.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "lib/run.h"

#define SECTOR_SIZE 512 /* sysfs counts in these, whatever the disk's own */

/* No bus says when it has finished, so a disk counts as absent once devices stop appearing. */
#define QUIET_MS 3000
#define QUIET_UNLIKELY_MS 15000
#define WAIT_MAX_MS 120000
#define POLL_MS 100

static bool read_attribute(int dir_fd, const char *name, size_t skip, char *to, size_t size)
{
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	return file_read(dir_fd, name, 4 * KIB, &text, &err) == 0 && text.len > skip &&
	       text_copy(to, size, conf_trim((char *)text.data + skip)) && *to;
}

static void read_serial(int dir_fd, struct disk *disk)
{
	static const struct {
		const char *name;
		size_t header;
	} places[] = {
		{ "serial", 0 }, /* virtio */
		{ "device/serial", 0 }, /* NVMe, MMC */
		{ "device/vpd_pg80", 4 }, /* SCSI, SAS, SATA */
	};

	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		if (read_attribute(dir_fd, places[i].name, places[i].header, disk->serial,
				   sizeof(disk->serial)))
			return;
}

/*
 * It looks only for types whose superblock lies at the start. Guests choose many of the data
 * disk's other bytes, and could otherwise make it pass for a RAID member.
 */
static void read_label(struct disk *disk)
{
	char *types[] = { ARG("xfs"), ARG("vfat"), ARG("exfat"), ARG("iso9660"), NULL };
	blkid_probe probe = blkid_new_probe_from_filename(disk->path);
	const char *value;

	if (!probe)
		return;
	if (blkid_probe_filter_superblocks_type(probe, BLKID_FLTR_ONLYIN, types) == 0 &&
	    blkid_do_probe(probe) == 0) {
		if (blkid_probe_lookup_value(probe, "TYPE", &value, NULL) == 0)
			TEXT_COPY(disk->type, value);
		if (blkid_probe_lookup_value(probe, "LABEL", &value, NULL) == 0)
			TEXT_COPY(disk->label, value);
	}
	blkid_free_probe(probe);
}

static uint64_t read_number(int dir_fd, const char *name)
{
	char text[32];

	return read_attribute(dir_fd, name, 0, text, sizeof(text)) ? strtoull(text, NULL, 10) : 0;
}

static void read_gpt_entry(struct disk *disk)
{
	char *types[] = { ARG("gpt"), NULL };
	blkid_probe probe = blkid_new_probe_from_filename(disk->whole);
	blkid_partlist list = NULL;
	blkid_partition entry;

	if (probe && blkid_probe_filter_partitions_type(probe, BLKID_FLTR_ONLYIN, types) == 0)
		list = blkid_probe_get_partitions(probe);
	entry = list ? blkid_partlist_get_partition_by_partno(list, (int)disk->number) : NULL;
	if (entry && blkid_partition_get_uuid(entry))
		TEXT_COPY(disk->uuid, blkid_partition_get_uuid(entry));
	if (entry && blkid_partition_get_name(entry))
		TEXT_COPY(disk->name, blkid_partition_get_name(entry));
	blkid_free_probe(probe);
}

/* In sysfs a partition's folder is inside its disk's. */
static bool describe(const char *entry, const char *dev_dir, struct disk *disk)
{
	AUTO_FREE char *folder = realpath(entry, NULL);
	AUTO_FD int dir_fd = open(entry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!folder || dir_fd < 0)
		return false;
	*disk = (struct disk){ .size = read_number(dir_fd, "size") * SECTOR_SIZE,
			       .is_read_only = read_number(dir_fd, "ro"),
			       .number = (uint32_t)read_number(dir_fd, "partition"),
			       .start = read_number(dir_fd, "start") * SECTOR_SIZE };
	snprintf(disk->path, sizeof(disk->path), "%s%s", dev_dir, strrchr(folder, '/'));
	if (faccessat(dir_fd, "partition", F_OK, 0) == 0)
		*strrchr(folder, '/') = '\0';
	snprintf(disk->whole, sizeof(disk->whole), "%s%s", dev_dir, strrchr(folder, '/'));
	if (disk->size == 0 || access(disk->path, F_OK) < 0)
		return false;
	read_serial(dir_fd, disk);
	read_attribute(dir_fd, "device/model", 0, disk->model, sizeof(disk->model));
	read_label(disk);
	if (disk->number)
		read_gpt_entry(disk);
	return true;
}

void disks_free(struct disks *disks)
{
	free(disks->all);
	*disks = (struct disks){ 0 };
}

void disks_scan(struct disks *disks, const char *class_dir, const char *dev_dir)
{
	AUTO_FREE char *pattern = xasprintf("%s/*", class_dir);
	glob_t found = { 0 };

	disks_free(disks);
	glob(pattern, 0, NULL, &found);
	disks->all = xcalloc(found.gl_pathc, sizeof(*disks->all));
	for (size_t i = 0; i < found.gl_pathc; i++)
		disks->count += describe(found.gl_pathv[i], dev_dir, &disks->all[disks->count]);
	globfree(&found);
}

void disks_await(struct disks *disks, bool (*is_enough)(const struct disks *),
		 bool (*is_likely)(const struct disks *))
{
	const uint64_t deadline_ms = clock_mono_ms() + WAIT_MAX_MS;
	uint64_t seen = UINT64_MAX, changed_ms = 0;

	for (; clock_mono_ms() < deadline_ms; usleep(POLL_MS * 1000)) {
		const uint64_t events = read_number(AT_FDCWD, "/sys/kernel/uevent_seqnum");

		if (events != seen) {
			disks_scan(disks, "/sys/class/block", "/dev");
			seen = events;
			changed_ms = clock_mono_ms();
			if (is_enough && is_enough(disks))
				return;
		}
		if (clock_mono_ms() - changed_ms >=
		    (!is_likely || is_likely(disks) ? QUIET_MS : QUIET_UNLIKELY_MS))
			return;
	}
}

const struct disk *disks_next_labelled(const struct disks *disks, const char *label,
				       const struct disk *after)
{
	for (size_t i = after ? (size_t)(after - disks->all) + 1 : 0; i < disks->count; i++)
		if (strcasecmp(disks->all[i].label, label) == 0)
			return &disks->all[i];
	return NULL;
}

int disks_find_labelled(const struct disks *disks, const char *label, const struct disk **found,
			struct error *err)
{
	const struct disk *other = *found = disks_next_labelled(disks, label, NULL);

	/* A hybrid image shows one file system twice: as the disk and as its first partition. */
	while (other && disk_overlaps(other, *found))
		other = disks_next_labelled(disks, label, other);
	if (other)
		return fail(err, ERR_CONFLICT, "both %s and %s have the label %s: remove one",
			    (*found)->path, other->path, label);
	return 0;
}

int disks_find_named(const struct disks *disks, const char *name, const struct disk **found,
		     struct error *err)
{
	*found = NULL;
	for (size_t i = 0; i < disks->count; i++) {
		const struct disk *disk = &disks->all[i];

		if (strcmp(disk->path, name) != 0 && (!*name || strcmp(disk->serial, name) != 0))
			continue;
		if (*found)
			return fail(err, ERR_CONFLICT,
				    "both %s and %s have the serial number \"%s\"", (*found)->path,
				    disk->path, name);
		*found = disk;
	}
	if (!*found)
		return fail(err, ERR_NOT_FOUND, "no disk has the serial number or path \"%s\"",
			    name);
	return 0;
}

bool disk_overlaps(const struct disk *a, const struct disk *b)
{
	return strcmp(a->path, b->path) == 0 || strcmp(a->whole, b->path) == 0 ||
	       strcmp(a->path, b->whole) == 0;
}

int disk_mount(const struct disk *disk, bool is_writable, struct error *err)
{
	/* Otherwise FAT may free a replaced file before it has written the new name. */
	const char *flag = is_writable ? "dirsync" : "ro";
	const unsigned inert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
	AUTO_FD int context = (int)syscall(SYS_fsopen, disk->type, FSOPEN_CLOEXEC);
	AUTO_FD int mount = -1;
	int top;

	if (context >= 0 &&
	    syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", disk->path, 0) == 0 &&
	    syscall(SYS_fsconfig, context, FSCONFIG_SET_FLAG, flag, NULL, 0) == 0 &&
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, inert);
	top = mount < 0 ? -1 : openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return top < 0 ? fail_errno(err, "mount %s", disk->path) : top;
}
