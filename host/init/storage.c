/*
 * storage.c - decides where the data lives.
 * Runs in: init's storage child. When in doubt it stops: it never guesses at a disk, and never
 * runs from memory when a disk was asked for.
 */
#include "storage.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "child.h"
#include "format.h"
#include "image.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "setup.h"

#define LABEL_MEDIUM "REDOUBT"
#define MEDIUM_DIR "/run/medium"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/* No bus says when it has finished, so a disk counts as absent once devices stop appearing. */
#define QUIET_MS 3000
#define QUIET_WITHOUT_MEDIUM_MS 15000 /* we booted from something, so more is likely to come */
#define WAIT_MAX_MS 120000
#define POLL_MS 100

static uint64_t count_device_events(void)
{
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_read(AT_FDCWD, "/sys/kernel/uevent_seqnum", KIB, &text, &err) < 0)
		return 0;
	return strtoull((char *)text.data, NULL, 10);
}

static void wait_for_disks(struct disks *disks)
{
	const uint64_t deadline_ms = clock_mono_ms() + WAIT_MAX_MS;
	uint64_t seen = UINT64_MAX, changed_ms = 0;

	for (; clock_mono_ms() < deadline_ms; usleep(POLL_MS * 1000)) {
		uint64_t events = count_device_events();
		bool has_medium;

		if (events != seen) {
			disks_scan(disks, "/sys/class/block", "/dev");
			seen = events;
			changed_ms = clock_mono_ms();
		}
		has_medium = disks_next_labelled(disks, LABEL_MEDIUM, NULL);
		if (has_medium && disks_next_labelled(disks, LABEL_DATA, NULL))
			return;
		if (clock_mono_ms() - changed_ms >=
		    (has_medium ? QUIET_MS : QUIET_WITHOUT_MEDIUM_MS))
			return;
	}
}

/* So that the operator can see what to write in the configuration. */
static void show_disks(const struct disks *disks)
{
	for (size_t i = 0; i < disks->count; i++) {
		const struct disk *disk = &disks->all[i];

		log_line("found %s: %" PRIu64 " MiB, serial number \"%s\", label \"%s\"",
			 disk->path, disk->size / MIB, disk->serial, disk->label);
	}
}

static int mount_data(const struct disk *disk, const char *options, struct error *err)
{
	if (mount(disk->path, DATA_DIR, "xfs", INERT | MS_NOATIME, options) < 0)
		return fail_errno(err, "mount the data disk %s", disk->path);
	return 0;
}

static int check_target(const struct disks *disks, const struct disk *target, bool erase,
			struct error *err)
{
	for (size_t i = 0; i < disks->count; i++) {
		const struct disk *disk = &disks->all[i];

		if (disk_overlaps(disk, target) && strcasecmp(disk->label, LABEL_MEDIUM) == 0)
			return fail(err, ERR_INVALID, "it is the boot medium");
		if (disk_overlaps(disk, target) && strcasecmp(disk->label, LABEL_SETUP) == 0)
			return fail(err, ERR_INVALID, "it holds the configuration volume");
	}
	if (target->size < FORMAT_SIZE_MIN)
		return fail(err, ERR_INVALID, "it is smaller than %lu GiB", FORMAT_SIZE_MIN / GIB);
	if (erase || format_check_unused(target, err) == 0)
		return 0;
	if (err->kind == ERR_CONFLICT)
		error_wrap(err, "data_disk_erase is not set and it is not blank");
	return -1;
}

static int set_up_disk(const struct disks *disks, const struct settings *settings,
		       struct error *err)
{
	const struct disk *disk;

	if (disks_find_named(disks, settings->data_disk, &disk, err) < 0)
		return fail_wrap(err, "data_disk");
	if (check_target(disks, disk, settings->data_disk_erase, err) < 0)
		return fail_wrap(err, "refusing to format %s", disk->path);
	log_line("formatting %s as the data disk", disk->path);
	if (format_claim(disk, err) < 0 || format_begin(disk, err) < 0 ||
	    mount_data(disk, NULL, err) < 0 || setup_install(err) < 0 ||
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
	char *const load[] = { ARG("/sbin/modprobe"), ARG("brd"), ARG("rd_nr=1"), size_option,
			       NULL };

	log_line("there is no data disk: running from memory, and a restart loses everything");
	if (child_run(load, err) < 0 || format_begin(&disk, err) < 0)
		return fail_wrap(err, "make a disk in memory");
	return mount_data(&disk, "discard", err);
}

static int set_up(const struct disks *disks, struct error *err)
{
	struct settings settings;
	const struct disk *volume;

	show_disks(disks);
	if (disks_find_labelled(disks, LABEL_SETUP, &volume, err) < 0)
		return -1;
	if (!volume)
		return set_up_memory(err);
	if (setup_open(volume, &settings, err) < 0)
		return fail_wrap(err, "configuration volume %s", volume->path);
	if (*settings.data_disk)
		return set_up_disk(disks, &settings, err);
	return set_up_memory(err) < 0 ? -1 : setup_install(err);
}

static int reuse(const struct disks *disks, const struct disk *disk, struct error *err)
{
	const struct disk *volume = disks_next_labelled(disks, LABEL_SETUP, NULL);

	log_line("the data disk is %s", disk->path);
	if (volume)
		log_line("ignoring the configuration volume %s: the data disk is already set up",
			 volume->path);
	return mount_data(disk, NULL, err);
}

static int unpack_from(const struct disk *medium, const char *dir, struct error *err)
{
	int result;

	if ((mkdir(MEDIUM_DIR, 0700) < 0 && errno != EEXIST) ||
	    mount(medium->path, MEDIUM_DIR, "iso9660", INERT | MS_RDONLY, NULL) < 0)
		return fail_errno(err, "mount it");
	result = images_unpack(dir, IMAGES_DIR, err);
	if (umount(MEDIUM_DIR) < 0 || rmdir(MEDIUM_DIR) < 0)
		return fail_errno(err, "unmount it");
	return result;
}

/* A failure stops no boot: the images may be there already, and the supervisor reports any lack. */
static void add_images(const struct disks *disks, const char *dir)
{
	const struct disk *medium = disks_next_labelled(disks, LABEL_MEDIUM, NULL), *tried = NULL;
	struct error err;

	if (!medium)
		log_line("the boot medium was not found, so no image was taken from it");
	for (; medium; medium = disks_next_labelled(disks, LABEL_MEDIUM, medium)) {
		if (tried && disk_overlaps(tried, medium))
			continue;
		tried = medium;
		if (unpack_from(medium, dir, &err) < 0)
			log_line("boot medium %s: %s", medium->path, err.text);
	}
}

int storage_prepare(struct error *err)
{
	__attribute__((cleanup(disks_free))) struct disks disks = { 0 };
	const struct disk *data;

	wait_for_disks(&disks);
	if (disks_find_labelled(&disks, LABEL_DATA, &data, err) < 0 ||
	    (data ? reuse(&disks, data, err) : set_up(&disks, err)) < 0)
		return -1;
	if (mkdir(IMAGES_DIR, 0700) < 0 && errno != EEXIST)
		return fail_errno(err, "make " IMAGES_DIR);
	add_images(&disks, MEDIUM_DIR "/images");
	return 0;
}

int storage_add_interpreter(struct error *err)
{
	__attribute__((cleanup(disks_free))) struct disks disks = { 0 };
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
	while (access(SERVING_FILE, F_OK) < 0)
		sleep(1);
	disks_scan(&disks, "/sys/class/block", "/dev");
	add_images(&disks, MEDIUM_DIR "/images/interpreter");
	return 0;
}
