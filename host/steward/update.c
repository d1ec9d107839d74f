/*
 * update.c - staging a bundle, and writing it to the idle slot.
 * Runs in: steward.
 */
#include "update.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "esp.h"
#include "lib/file.h"
#include "lib/steward_protocol.h"
#include "luks.h"
#include "machine.h"
#include "package.h"

#define SPARE_LEN GIB /* for the new system to unpack and warm its base template */

static int check_room(const struct release *release, struct error *err)
{
	struct statvfs data;

	if (statvfs(DATA_DIR, &data) < 0)
		return fail_errno(err, "measure the data disk");
	if (data.f_bavail * data.f_frsize < release->body_len + SPARE_LEN)
		return fail(err, ERR_EXHAUSTED, "it needs %lu MiB free on the data disk",
			    (release->body_len + SPARE_LEN) / MIB);
	return 0;
}

static int stage(int from_fd, struct error *err)
{
	AUTO_FD int draft = open(DATA_DIR, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	AUTO_FREE char *draft_path = xasprintf("/proc/self/fd/%d", draft);
	char head[RELEASE_HEAD_LEN], extra;
	struct release release;

	unlink(STAGED_UPDATE_FILE);
	if (draft < 0)
		return fail_errno(err, "store it");
	if (fd_read(from_fd, head, sizeof(head)) < 0)
		return errno == ENODATA ? fail(err, ERR_INVALID, "it is too short to be an update")
					: fail_errno(err, "read it");
	if (package_check_head(head, err) < 0 || release_parse(head, &release, err) < 0 ||
	    check_room(&release, err) < 0)
		return -1;
	if (fd_write(draft, head, sizeof(head)) < 0)
		return fail_errno(err, "store it");
	if (package_pass_body(&release, from_fd, draft, err) < 0)
		return -1;
	if (read(from_fd, &extra, 1) != 0)
		return fail(err, ERR_INVALID, "it goes on after its end");
	if (fsync(draft) < 0 ||
	    linkat(AT_FDCWD, draft_path, AT_FDCWD, STAGED_UPDATE_FILE, AT_SYMLINK_FOLLOW) < 0)
		return fail_errno(err, "store it");
	return 0;
}

static int check_settled(struct layout *layout, struct error *err)
{
	AUTO_FD int esp = -1;

	return machine_open_settled(layout, &esp, err);
}

int update_receive(int fd, struct error *err)
{
	struct layout layout;

	if (check_settled(&layout, err) < 0)
		return -1;
	return stage(fd, err) < 0 ? fail_wrap(err, "the bundle is refused") : 0;
}

static int open_on(const struct disk *disk)
{
	struct error ignored;
	AUTO_FD int top = *disk->type && strcmp(disk->type, "xfs") != 0 && !layout_is_esp(disk)
				  ? disk_mount(disk, false, &ignored)
				  : -1;

	return top < 0 ? -1 : openat(top, PACKAGE_NAME, O_RDONLY | O_CLOEXEC);
}

int update_find_on_media(struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	const struct disk *found = NULL;
	struct layout layout;
	AUTO_FD int fd = -1;

	if (check_settled(&layout, err) < 0)
		return -1;
	disks_await(&disks, NULL, NULL);
	for (const struct disk *disk = disks.all; disk < disks.all + disks.count; disk++) {
		AUTO_FD int another = found && disk_overlaps(found, disk) ? -1 : open_on(disk);

		if (another >= 0 && found)
			return fail(err, ERR_CONFLICT,
				    "both %s and %s have " PACKAGE_NAME ": remove one", found->path,
				    disk->path);
		if (another >= 0) {
			found = disk;
			fd = take_fd(&another);
		}
	}
	if (!found)
		return fail(err, ERR_NOT_FOUND,
			    "no disk has " PACKAGE_NAME
			    " at the top of a FAT, exFAT or ISO 9660 file system");
	return stage(fd, err) < 0 ? fail_wrap(err, "the bundle on %s is refused", found->path) : 0;
}

static int give_key(const struct package *package, const struct layout *layout, unsigned slot,
		    struct error *err)
{
	AUTO_LUKS struct luks luks = { 0 };
	uint8_t measurement[PCR_LEN];

	if (luks_load(&luks, layout, err) < 0)
		return -1;
	if (luks_has_open_key(&luks) || !tpm_is_present())
		return 0;
	if (luks_recall(&luks, err) < 0 || package_measurement(package, measurement, err) < 0)
		return -1;
	return luks_seal(&luks, slot, measurement, err);
}

static int write_system(const struct package *package, const struct layout *layout, int esp,
			struct update_record *record, struct error *err)
{
	if (package_install(package, layout, record->slot, esp, err) < 0 ||
	    give_key(package, layout, record->slot, err) < 0 ||
	    update_record_write(record, UPDATE_WRITTEN, err) < 0 || restart_owe(err) < 0)
		return -1;
	return esp_add_entry(esp, record->slot, package->release.version, err);
}

int update_apply(bool had_address, bool may_lose_memory, struct error *err)
{
	struct update_record record = { .had_address = had_address,
					.may_lose_memory = may_lose_memory };
	AUTO_PACKAGE struct package package = PACKAGE_NONE;
	struct release running;
	struct layout layout;
	struct error ignored;
	AUTO_FD int esp = -1;

	if (machine_open_settled(&layout, &esp, err) < 0 ||
	    release_read(RUNNING_RELEASE_FILE, &running, err) < 0 ||
	    package_open_file(&package, AT_FDCWD, STAGED_UPDATE_FILE, err) < 0 ||
	    package_check_head(package.head, err) < 0)
		return -1;
	record.slot = SLOT_OTHER(layout.slot);
	TEXT_COPY(record.from, running.version);
	TEXT_COPY(record.to, package.release.version);
	if (esp_remove_entry(esp, record.slot, err) < 0 || esp_remove(esp, ESP_FAILURE, err) < 0 ||
	    update_record_write(&record, UPDATE_WRITING, err) < 0)
		return -1;
	if (write_system(&package, &layout, esp, &record, err) == 0) {
		unlink(STAGED_UPDATE_FILE);
		return 0;
	}
	TEXT_COPY(record.cause, err->text);
	if (esp_remove_entry(esp, record.slot, &ignored) == 0) {
		restart_forgive();
		update_record_write(&record, UPDATE_FAILED, &ignored);
	}
	return -1;
}
