/*
 * storage.c - the order of a boot's work on the data.
 * Runs in: steward.
 */
#include "storage.h"

#include <sched.h>
#include <sys/syscall.h>

#include "backup.h"
#include "efi.h"
#include "installed.h"
#include "keeping.h"
#include "lib/file.h"
#include "lib/log.h"
#include "live.h"
#include "package.h"

static int open_own_release(struct package *package, struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	struct layout layout;

	if (layout_is_installed())
		return layout_find_own(&layout, PARTITION_DATA, err) < 0
			       ? -1
			       : package_open_slot(package, &layout, layout.slot, err);
	disks_scan(&disks, "/sys/class/block", "/dev");
	return package_open_medium(package, &disks, err);
}

static int take_from_release(struct error *err)
{
	AUTO_PACKAGE struct package package = PACKAGE_NONE;
	AUTO_FD int images = dir_ensure(AT_FDCWD, IMAGES_DIR, err);

	if (images < 0 || open_own_release(&package, err) < 0)
		return -1;
	if (layout_is_installed() &&
	    file_replace(images, RUNNING_RELEASE_FILE, package.head, RELEASE_MANIFEST_LEN, err) < 0)
		return -1;
	return package_unpack_image(&package, PART_BASE, err);
}

int storage_prepare(struct error *err)
{
	struct machine_facts facts = { .secure_boot = efi_has_secure_boot(),
				       .tpm = tpm_is_present() };

	if ((layout_is_installed() ? installed_mount_data : live_mount_data)(&facts, err) < 0 ||
	    backup_take_place(err) < 0 || keeping_show(err) < 0)
		return -1;
	dir_delete(BACKUP_DIR); /* each is left if the power goes */
	dir_delete(RESTORE_DRAFT_DIR);
	/* This stops no boot: the image may be there already, and the supervisor reports its lack.
	 */
	if (take_from_release(err) < 0)
		log_line("%s", err->text);
	return 0;
}

int storage_add_interpreter(struct error *err)
{
	AUTO_PACKAGE struct package package = PACKAGE_NONE;
	struct builtin_template template;
	AUTO_FREE char *image = NULL;

	if (settings_read_template(INTERPRETER_TEMPLATE, &template, err) < 0)
		return -1;
	image = xasprintf(IMAGES_DIR "/%s.ext4", template.image);
	if (access(image, F_OK) == 0)
		return 0;
	/* musl's sched_setscheduler() does nothing. An idle process's I/O is idle too. */
	if (syscall(SYS_sched_setscheduler, 0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0)
		return fail_errno(err, "take idle priority");
	while (access(SERVING_FILE, F_OK) < 0 || access(TRIAL_FILE, F_OK) == 0)
		sleep(1);
	if (open_own_release(&package, err) < 0)
		return -1;
	return package_unpack_image(&package, PART_INTERPRETER, err);
}
