/*
 * live.c - decides where the data of a system that runs from the ISO lives.
 * Runs in: steward. When in doubt it stops: it never guesses at a disk, and never runs from memory
 * when a disk was asked for.
 */
#include "live.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "format.h"
#include "install.h"
#include "layout.h"
#include "lib/file.h"
#include "lib/leg.h"
#include "lib/log.h"
#include "lib/run.h"

/* So that the operator can see what to write in the configuration. */
static void show_hardware(const struct disks *disks)
{
	for (const struct disk *disk = disks->all; disk < disks->all + disks->count; disk++)
		log_line("found %s: %" PRIu64 " MiB, serial number \"%s\", label \"%s\"",
			 disk->path, disk->size / MIB, disk->serial, disk->label);
	legs_show_hardware("/sys/class/net");
}

static int check_target(const struct disks *disks, const struct disk *target, bool erase,
			struct error *err)
{
	if (format_check_free(disks, target, FORMAT_SIZE_MIN, err) < 0)
		return -1;
	if (layout_on(disks, target))
		return fail(err, ERR_CONFLICT, "Redoubt is installed on it");
	if (erase || format_check_unused(target, err) == 0)
		return 0;
	if (err->kind == ERR_CONFLICT)
		error_wrap(err, "data_disk_erase is not set and it is not blank");
	return -1;
}

static int store_setup(const struct setup *setup, struct error *err)
{
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);

	return data < 0 ? -1 : setup_store(setup, data, err);
}

static int set_up_disk(const struct disks *disks, const struct setup *setup, struct error *err)
{
	const struct disk *disk;

	if (disks_find_named(disks, setup->settings.data_disk, &disk, err) < 0)
		return fail_wrap(err, "data_disk");
	if (check_target(disks, disk, setup->settings.data_disk_erase, err) < 0)
		return fail_wrap(err, "refusing to format %s", disk->path);
	log_line("formatting %s as the data disk", disk->path);
	if (format_claim(disk, err) < 0 || format_begin(disk, err) < 0 ||
	    format_mount_data(disk->path, NULL, err) < 0 || store_setup(setup, err) < 0 ||
	    format_finish(disk, DATA_DIR, err) < 0)
		return -1;
	log_line("the data disk is set up; remove the configuration volume");
	return 0;
}

/* brd takes a page when it is first written, and gives it back when XFS discards it. */
static int set_up_memory(struct error *err)
{
	const struct disk disk = { .path = "/dev/ram0" };
	struct sysinfo machine = { 0 };
	const uint64_t size = sysinfo(&machine) < 0 ? 0 : machine.totalram * machine.mem_unit / 2;
	AUTO_FREE char *size_option = xasprintf("rd_size=%" PRIu64, size / MIB * KIB);

	log_line("there is no data disk: running from memory, and a restart loses everything");
	if (run_program(WORDS("/sbin/modprobe", "brd", "rd_nr=1", size_option), -1, -1, err) < 0 ||
	    format_begin(&disk, err) < 0)
		return fail_wrap(err, "make a disk in memory");
	return format_mount_data(disk.path, "discard", err);
}

static int set_up(const struct disks *disks, struct machine_facts *facts, struct error *err)
{
	AUTO_SETUP struct setup setup = { 0 };

	show_hardware(disks);
	if (setup_read(&setup, disks, err) < 0)
		return -1;
	if (*setup.settings.install_disk)
		return install_unattended(disks, &setup, err);
	facts->persistent = *setup.settings.data_disk;
	if (facts->persistent)
		return set_up_disk(disks, &setup, err);
	return set_up_memory(err) < 0 ? -1 : store_setup(&setup, err);
}

static int reuse(const struct disks *disks, const struct disk *disk, struct error *err)
{
	const struct disk *volume = disks_next_labelled(disks, LABEL_SETUP, NULL);

	log_line("the data disk is %s", disk->path);
	if (volume)
		log_line("ignoring the configuration volume %s: the data disk is already set up",
			 volume->path);
	return format_mount_data(disk->path, NULL, err);
}

static bool has_medium(const struct disks *disks)
{
	return disks_next_labelled(disks, LABEL_MEDIUM, NULL) != NULL;
}

static bool has_medium_and_data(const struct disks *disks)
{
	return has_medium(disks) && disks_next_labelled(disks, LABEL_DATA, NULL);
}

int live_mount_data(struct machine_facts *facts, struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	const struct disk *data;

	disks_await(&disks, has_medium_and_data, has_medium);
	if (disks_find_labelled(&disks, LABEL_DATA, &data, err) < 0)
		return -1;
	facts->persistent = data != NULL;
	if ((data ? reuse(&disks, data, err) : set_up(&disks, facts, err)) < 0)
		return -1;
	return facts_write(facts, err);
}
