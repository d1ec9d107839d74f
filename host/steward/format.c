/*
 * format.c - telling a blank disk, and making XFS on one.
 * Runs in: steward.
 */
#include "format.h"

#include <blkid/blkid.h>
#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/run.h"

/* A blank disk has this many zeros at each end, which catches data that has no signature. */
#define MOUNT_RETRY_S 5
#define MOUNT_PATIENCE_S 300
#define BLANK_MARGIN (16 * MIB)
#define CLAIM_OFFSET (8 * MIB) /* past the headers of the first allocation group */

static const char claim[64] = "Redoubt is formatting this disk";

static blkid_probe open_probe(int fd)
{
	blkid_probe probe = blkid_new_probe();

	if (probe && blkid_probe_set_device(probe, fd, 0, 0) == 0 &&
	    blkid_probe_enable_partitions(probe, 1) == 0 &&
	    blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT) ==
		    0 &&
	    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_MAGIC) == 0)
		return probe;
	blkid_free_probe(probe);
	return NULL;
}

static int check_no_signature(int fd, struct error *err)
{
	blkid_probe probe = open_probe(fd);
	int found = probe ? blkid_do_probe(probe) : -1;
	const char *type = "unknown";

	if (found < 0)
		error_set(err, ERR_INTERNAL, "it cannot be read");
	else if (found == 0 && blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL) == 0)
		error_set(err, ERR_CONFLICT, "it holds a partition table (%s)", type);
	else if (found == 0) {
		blkid_probe_lookup_value(probe, "TYPE", &type, NULL);
		error_set(err, ERR_CONFLICT, "it holds %s", type);
	}
	blkid_free_probe(probe);
	return found == 1 ? 0 : -1;
}

static int check_zeros(int fd, uint64_t offset, struct error *err)
{
	AUTO_FREE uint8_t *bytes = xcalloc(BLANK_MARGIN, 1);

	if (fd_read_at(fd, bytes, BLANK_MARGIN, offset) < 0)
		return fail_errno(err, "read it");
	if (bytes[0] || memcmp(bytes, bytes + 1, BLANK_MARGIN - 1) != 0)
		return fail(err, ERR_CONFLICT, "it holds data of an unknown kind");
	return 0;
}

static bool is_claimed(int fd)
{
	char found[sizeof(claim)];

	return fd_read_at(fd, found, sizeof(found), CLAIM_OFFSET) == 0 &&
	       memcmp(found, claim, sizeof(claim)) == 0;
}

int format_check_unused(const struct disk *disk, struct error *err)
{
	AUTO_FD int fd = open(disk->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "open it");
	if (strcmp(disk->type, "xfs") == 0 && strcmp(disk->label, LABEL_UNFINISHED) == 0)
		return 0;
	if (check_no_signature(fd, err) < 0)
		return -1;
	if (is_claimed(fd))
		return 0;
	return check_zeros(fd, 0, err) < 0 ? -1 : check_zeros(fd, disk->size - BLANK_MARGIN, err);
}

int format_check_free(const struct disks *disks, const struct disk *target, uint64_t size_min,
		      struct error *err)
{
	for (const struct disk *disk = disks->all; disk < disks->all + disks->count; disk++) {
		if (disk_overlaps(disk, target) && strcasecmp(disk->label, LABEL_MEDIUM) == 0)
			return fail(err, ERR_INVALID, "it is the boot medium");
		if (disk_overlaps(disk, target) && strcasecmp(disk->label, LABEL_SETUP) == 0)
			return fail(err, ERR_INVALID, "it holds the configuration volume");
	}
	if (target->size < size_min)
		return fail(err, ERR_INVALID, "it is smaller than %lu GiB",
			    ROUND_UP(size_min, GIB) / GIB);
	return target->is_read_only ? fail(err, ERR_INVALID, "it is read-only") : 0;
}

int format_mount_data(const char *path, const char *options, struct error *err)
{
	const unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME;

	/* A controller that resets, or a cable that is put back, takes a while. */
	for (int waited_s = 0; mount(path, DATA_DIR, "xfs", flags, options) < 0;
	     waited_s += MOUNT_RETRY_S) {
		if (errno != EIO || waited_s >= MOUNT_PATIENCE_S)
			return fail_errno(err, "mount the data disk %s", path);
		if (!waited_s)
			log_line("the data disk %s gives I/O errors; trying it for %d minutes",
				 path, MOUNT_PATIENCE_S / 60);
		sleep(MOUNT_RETRY_S);
	}
	return 0;
}

static int erase_signatures(int fd)
{
	blkid_probe probe = open_probe(fd);
	int result = probe ? 0 : -1;

	while (result == 0 && (result = blkid_do_probe(probe)) == 0)
		result = blkid_do_wipe(probe, 0);
	blkid_free_probe(probe);
	return result == 1 ? 0 : -1;
}

int format_claim(const struct disk *disk, struct error *err)
{
	AUTO_FD int fd = open(disk->path, O_RDWR | O_EXCL | O_CLOEXEC);

	if (fd < 0 || fd_write_at(fd, claim, sizeof(claim), CLAIM_OFFSET) < 0 || fsync(fd) < 0 ||
	    erase_signatures(fd) < 0)
		return fail_errno(err, "write to %s", disk->path);
	/* Drops erased partitions, and fails harmlessly where there can be none. */
	ioctl(fd, BLKRRPART);
	return 0;
}

/* Once the label is safely on the disk, a stale claim could only mislead. */
static int drop_claim(const struct disk *disk, struct error *err)
{
	static const char zeros[sizeof(claim)];
	AUTO_FD int fd = open(disk->path, O_RDWR | O_EXCL | O_CLOEXEC);

	if (fd < 0 || fsync(fd) < 0 ||
	    (is_claimed(fd) && fd_write_at(fd, zeros, sizeof(zeros), CLAIM_OFFSET) < 0) ||
	    fsync(fd) < 0)
		return fail_errno(err, "write to %s", disk->path);
	return 0;
}

int format_xfs(const char *path, const char *label, struct error *err)
{
	/* -K: discarding the whole disk would take the claim with it. */
	if (run_program(WORDS("/sbin/mkfs.xfs", "-qfK", "-mreflink=1", "-L", label, path), -1, -1,
			err) < 0)
		return fail_wrap(err, "format %s", path);
	return 0;
}

int format_begin(const struct disk *disk, struct error *err)
{
	return format_xfs(disk->path, LABEL_UNFINISHED, err) < 0 ? -1 : drop_claim(disk, err);
}

int format_finish(const struct disk *disk, const char *mounted_at, struct error *err)
{
	const char label[FSLABEL_MAX] = LABEL_DATA;
	AUTO_FD int root = open(mounted_at, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int device = open(disk->path, O_RDONLY | O_CLOEXEC);

	/* XFS writes the new superblock at once, but leaves it in the disk's cache. */
	if (root < 0 || device < 0 || syncfs(root) < 0 ||
	    ioctl(root, FS_IOC_SETFSLABEL, label) < 0 || fsync(device) < 0)
		return fail_errno(err, "label %s", disk->path);
	return 0;
}
