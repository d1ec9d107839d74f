/*
 * layout.c - making partition tables with libfdisk, and finding their partitions again.
 * Runs in: steward.
 */
#include "layout.h"

#include <errno.h>
#include <libfdisk/libfdisk.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <uuid/uuid.h>

#include "efi.h"
#include "lib/file.h"

#define NAME_UNFINISHED "redoubt-new"
#define LAST_DIGIT (UUID_SIZE - 2)
#define TYPE_LINUX "0FC63DAF-8483-4772-8E79-3D69D8477DE4"

static const struct {
	const char *name, *type;
	uint64_t len; /* 0 for the rest of the disk */
} plan[PARTITION_COUNT] = {
	{ "redoubt-esp", "C12A7328-F81F-11D2-BA4B-00A0C93EC93B", ESP_LEN },
	{ "redoubt-a", TYPE_LINUX, SLOT_LEN },
	{ "redoubt-b", TYPE_LINUX, SLOT_LEN },
	{ "redoubt-data", TYPE_LINUX, 0 },
};

bool layout_is_installed(void)
{
	struct statfs root;

	return statfs("/", &root) == 0 && root.f_type == SQUASHFS_MAGIC;
}

static void derive_uuid(const char *esp_uuid, enum partition part, char uuid[UUID_SIZE])
{
	text_copy(uuid, UUID_SIZE, esp_uuid);
	uuid[LAST_DIGIT] = (char)('0' + part);
}

int layout_find(const char *esp_uuid, struct layout *layout, enum partition needed,
		struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };

	disks_scan(&disks, "/sys/class/block", "/dev");
	memset(layout->parts, 0, sizeof(layout->parts));
	for (enum partition part = 0; part < PARTITION_COUNT; part++) {
		struct disk *found = &layout->parts[part];
		char uuid[UUID_SIZE];

		derive_uuid(esp_uuid, part, uuid);
		for (const struct disk *disk = disks.all; disk < disks.all + disks.count; disk++) {
			if (strcasecmp(disk->uuid, uuid) != 0)
				continue;
			if (*found->path)
				return fail(err, ERR_CONFLICT,
					    "%s and %s are copies of one partition: remove one",
					    found->path, disk->path);
			*found = *disk;
		}
		if (!*found->path && part < needed)
			return fail(err, ERR_NOT_FOUND, "the partition %s was not found",
				    plan[part].name);
	}
	return 0;
}

int layout_find_own(struct layout *layout, enum partition needed, struct error *err)
{
	char uuid[UUID_SIZE], entry[sizeof("redoubt-a")];

	if (efi_read_loader_text("LoaderDevicePartUUID", uuid, sizeof(uuid), err) < 0 ||
	    efi_read_loader_text("LoaderEntrySelected", entry, sizeof(entry), err) < 0)
		return -1;
	layout->slot = strcmp(entry, plan[PARTITION_SLOTS + SLOT_B].name) == 0 ? SLOT_B : SLOT_A;
	if (strcmp(entry, plan[PARTITION_SLOTS + layout->slot].name) != 0)
		return fail(err, ERR_INVALID, "the loader started an entry that is neither slot's");
	return layout_find(uuid, layout, needed, err);
}

static const struct disk *find_named(const struct disks *disks, const struct disk *whole,
				     const char *name)
{
	for (const struct disk *disk = disks->all; disk < disks->all + disks->count; disk++)
		if (strcmp(disk->whole, whole->whole) == 0 && strcmp(disk->name, name) == 0)
			return disk;
	return NULL;
}

bool layout_is_esp(const struct disk *partition)
{
	return strcmp(partition->name, plan[PARTITION_ESP].name) == 0;
}

bool layout_is_unfinished(const struct disks *disks, const struct disk *whole)
{
	return find_named(disks, whole, NAME_UNFINISHED) != NULL;
}

const struct disk *layout_on(const struct disks *disks, const struct disk *whole)
{
	const struct disk *esp = find_named(disks, whole, plan[PARTITION_ESP].name);

	if (layout_is_unfinished(disks, whole))
		return NULL;
	return esp ? esp : find_named(disks, whole, plan[PARTITION_DATA].name);
}

static int stay_silent(UNUSED struct fdisk_context *context, UNUSED struct fdisk_ask *ask,
		       UNUSED void *data)
{
	return 0;
}

static int open_table(struct fdisk_context **context, const char *path)
{
	*context = fdisk_new_context();
	if (!*context)
		return -ENOMEM;
	fdisk_set_ask(*context, stay_silent, NULL);
	fdisk_disable_dialogs(*context, 1);
	return fdisk_assign_device(*context, path, 0);
}

/* `status` is libfdisk's, of all that went before. */
static int close_table(struct fdisk_context *context, int status, const char *path,
		       struct error *err)
{
	status = status ? status : fdisk_write_disklabel(context);
	status = status ? status : fdisk_deassign_device(context, 0);
	fdisk_unref_context(context);
	if (status)
		return fail(err, ERR_INTERNAL, "write the partitions of %s: %s", path,
			    strerror(abs(status)));
	return 0;
}

static int add_partition(struct fdisk_context *context, const char *esp_uuid, enum partition part,
			 bool is_first)
{
	struct fdisk_partition *partition = fdisk_new_partition();
	struct fdisk_parttype *type =
		fdisk_label_parse_parttype(fdisk_get_label(context, NULL), plan[part].type);
	char uuid[UUID_SIZE];
	int status;

	derive_uuid(esp_uuid, part, uuid);
	fdisk_partition_partno_follow_default(partition, 1);
	fdisk_partition_start_follow_default(partition, 1);
	if (plan[part].len)
		fdisk_partition_set_size(partition,
					 plan[part].len / fdisk_get_sector_size(context));
	else
		fdisk_partition_end_follow_default(partition, 1);
	fdisk_partition_size_explicit(partition, plan[part].len != 0);
	fdisk_partition_set_type(partition, type);
	fdisk_partition_set_name(partition, is_first ? NAME_UNFINISHED : plan[part].name);
	fdisk_partition_set_uuid(partition, uuid);
	status = fdisk_add_partition(context, partition, NULL);
	fdisk_unref_parttype(type);
	fdisk_unref_partition(partition);
	return status;
}

static int write_table(const struct disk *disk, const char *esp_uuid, enum partition first,
		       enum partition end, struct error *err)
{
	struct fdisk_context *context;
	int status = open_table(&context, disk->path);
	AUTO_FD int fd = -1;

	status = status ? status : fdisk_enable_wipe(context, 1);
	status = status ? status : fdisk_create_disklabel(context, "gpt");
	for (enum partition part = first; part < end && !status; part++)
		status = add_partition(context, esp_uuid, part, part == first);
	if (close_table(context, status, disk->path, err) < 0)
		return -1;
	fd = open(disk->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || ioctl(fd, BLKRRPART) < 0)
		return fail_errno(err, "read the new partitions of %s", disk->path);
	return 0;
}

int layout_create(const struct disk *system, const struct disk *data, struct layout *layout,
		  struct error *err)
{
	const enum partition end = data == system ? PARTITION_COUNT : PARTITION_DATA;
	char esp_uuid[UUID_SIZE];
	uuid_t random;

	uuid_generate_random(random);
	uuid_unparse_lower(random, esp_uuid);
	layout->slot = SLOT_A;
	if (write_table(system, esp_uuid, PARTITION_ESP, end, err) < 0 ||
	    (data != system && write_table(data, esp_uuid, end, PARTITION_COUNT, err) < 0))
		return -1;
	return layout_find(esp_uuid, layout, PARTITION_COUNT, err);
}

static int give_name(const struct disk *disk, const char *name, struct error *err)
{
	struct fdisk_partition *change = fdisk_new_partition();
	struct fdisk_context *context;
	int status = open_table(&context, disk->whole);

	fdisk_partition_set_name(change, name);
	status = status ? status : fdisk_set_partition(context, disk->number - 1, change);
	fdisk_unref_partition(change);
	return close_table(context, status, disk->whole, err);
}

int layout_finish(const struct layout *layout, struct error *err)
{
	for (enum partition part = PARTITION_COUNT; part--;)
		if (strcmp(layout->parts[part].name, NAME_UNFINISHED) == 0 &&
		    give_name(&layout->parts[part], plan[part].name, err) < 0)
			return -1;
	return 0;
}
