/*
 * install.c - the installer. All that can be checked is checked before a disk is touched, and the
 * loader comes last, so that a disk that boots is whole.
 * Runs in: steward, on the live system, to which no TPM releases an installed system's key.
 */
#include "install.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "asking.h"
#include "efi.h"
#include "esp.h"
#include "format.h"
#include "installed.h"
#include "lib/file.h"
#include "lib/log.h"
#include "machine.h"
#include "package.h"

struct plan {
	const struct disks *disks;
	const struct setup *setup;
	const struct disk *system, *data;
	const struct disk *kept_esp; /* of the installation whose data is to stay; or NULL */
};

static int check_firmware(struct error *err)
{
	if (!efi_is_present())
		return fail(err, ERR_UNSUPPORTED,
			    "an installed system needs UEFI, and this one was started by BIOS");
	return 0;
}

static int check_disk(const struct disks *disks, const struct disk *disk, uint64_t size_min,
		      struct error *err)
{
	AUTO_FD int alone = open(disk->path, O_RDONLY | O_EXCL | O_CLOEXEC);

	if (format_check_free(disks, disk, size_min, err) < 0)
		return -1;
	if (disk->number)
		return fail(err, ERR_INVALID, "it is a partition, and a whole disk is needed");
	return alone < 0 ? fail(err, ERR_INVALID, "it is in use") : 0;
}

static int choose_data_disk(struct plan *plan, struct error *err)
{
	const char *name = plan->setup->settings.data_disk;

	plan->data = plan->system;
	if (*name && disks_find_named(plan->disks, name, &plan->data, err) < 0)
		return fail_wrap(err, "data_disk");
	if (check_disk(plan->disks, plan->system,
		       LAYOUT_SYSTEM_LEN + (plan->data == plan->system ? FORMAT_SIZE_MIN : 0),
		       err) < 0)
		return fail_wrap(err, "refusing to install on %s", plan->system->path);
	if (check_disk(plan->disks, plan->data, FORMAT_SIZE_MIN, err) < 0)
		return fail_wrap(err, "refusing to put the data on %s", plan->data->path);
	return 0;
}

static int open_release(const struct plan *plan, struct package *package, struct error *err)
{
	AUTO_BUF struct buf sealed = { 0 };

	log_line("checking the medium");
	if (package_open_medium(package, plan->disks, err) < 0)
		return -1;
	if (package_check(package, err) < 0)
		return fail_wrap(err, "the release on the medium");
	if (tpm_is_present() &&
	    tpm_seal(reader_of("probe", 5), (uint8_t[PCR_LEN]){ 0 }, &sealed, err) < 0)
		return fail_wrap(err, "clear the TPM in the firmware, or turn it off");
	return 0;
}

static int lay_out(const struct plan *plan, const struct package *package, struct layout *layout,
		   struct error *err)
{
	uint8_t measurement[PCR_LEN];

	layout->slot = SLOT_A;
	if (plan->kept_esp)
		return layout_find(plan->kept_esp->uuid, layout, PARTITION_COUNT, err);
	log_line("erasing %s", plan->system->path);
	if (plan->data != plan->system)
		log_line("erasing %s", plan->data->path);
	if (package_measurement(package, measurement, err) < 0 ||
	    layout_create(plan->system, plan->data, layout, err) < 0)
		return -1;
	return installed_create_data(layout, plan->setup, measurement, err);
}

static int carry_out(const struct plan *plan, struct error *err)
{
	AUTO_PACKAGE struct package package = PACKAGE_NONE;
	struct layout layout;
	AUTO_FD int esp = -1;

	if (open_release(plan, &package, err) < 0 || lay_out(plan, &package, &layout, err) < 0 ||
	    esp_format(&layout.parts[PARTITION_ESP], err) < 0)
		return -1;
	log_line("copying Redoubt %s", package.release.version);
	esp = esp_mount(&layout, err);
	if (esp < 0 || package_install(&package, &layout, SLOT_A, esp, err) < 0 ||
	    esp_add_entry(esp, SLOT_A, package.release.version, err) < 0 ||
	    package_install_loader(&package, esp, err) < 0 || layout_finish(&layout, err) < 0)
		return -1;
	if (efi_boot_first(&layout.parts[PARTITION_ESP], err) < 0)
		log_line("choose the disk in the firmware's boot menu: %s", err->text);
	log_line("Redoubt is installed on %s; remove the medium and the configuration volume",
		 plan->system->path);
	if (plan->setup->is_recovery_unseen && !plan->kept_esp)
		printf("Write down its recovery key, and keep it safe: %s\n",
		       recovery_format(&plan->setup->recovery).text);
	fflush(stdout);
	return 0;
}

/* Not even erasing reaches an installation: the ISO may be first in the boot order for ever. */
static int check_erasable(const struct disks *disks, const struct disk *disk, const char *setting,
			  bool erase, struct error *err)
{
	if (layout_on(disks, disk))
		return fail(
			err, ERR_CONFLICT,
			"Redoubt is installed on %s already: remove the medium, or install from the console",
			disk->path);
	if (erase || layout_is_unfinished(disks, disk) || format_check_unused(disk, err) == 0)
		return 0;
	return fail_wrap(err, "refusing to erase %s: %s is not set and it is not blank", disk->path,
			 setting);
}

int install_unattended(const struct disks *disks, const struct setup *setup, struct error *err)
{
	const struct settings *settings = &setup->settings;
	struct plan plan = { disks, setup, .system = NULL };

	if (*settings->rescue_shell)
		return fail(err, ERR_INVALID, INSTALLED_NO_SHELL);
	if (check_firmware(err) < 0)
		return -1;
	if (disks_find_named(disks, settings->install_disk, &plan.system, err) < 0)
		return fail_wrap(err, "install_disk");
	if (choose_data_disk(&plan, err) < 0 ||
	    check_erasable(disks, plan.system, "install_disk_erase", settings->install_disk_erase,
			   err) < 0 ||
	    (plan.data != plan.system && check_erasable(disks, plan.data, "data_disk_erase",
							settings->data_disk_erase, err) < 0) ||
	    carry_out(&plan, err) < 0)
		return -1;
	machine_restart();
}

/* Its model and serial number are the disk's own words, and must not drive the terminal. */
static void describe(const struct disks *disks, const struct disk *disk)
{
	struct error content = { .text = "it is blank" }, line;

	if (layout_on(disks, disk))
		TEXT_COPY(content.text, "it holds Redoubt");
	else
		format_check_unused(disk, &content);
	error_set(&line, ERR_INVALID, "%s, %" PRIu64 " GiB, %s%sserial number \"%s\": %s",
		  disk->path, disk->size / GIB, disk->model, *disk->model ? ", " : "", disk->serial,
		  content.text);
	error_sanitize(&line);
	printf("  %s\n", line.text);
}

static int ask_for_disk(struct plan *plan, struct error *err)
{
	const struct disks *disks = plan->disks;
	char answer[ASKING_LINE_SIZE];
	size_t count = 0;

	for (const struct disk *disk = disks->all; disk < disks->all + disks->count; disk++) {
		if (check_disk(disks, disk, LAYOUT_SYSTEM_LEN, err) < 0)
			continue;
		describe(disks, disk);
		count++;
	}
	if (!count)
		return fail(err, ERR_NOT_FOUND,
			    "there is no disk that is large enough and not in use");
	if (!asking_line("Install on which disk? Give its path:", false, answer) || !*answer)
		return 0;
	if (!strchr(answer, '/') && disks_find_named(disks, answer, &plan->system, err) < 0) {
		AUTO_FREE char *path = xasprintf("/dev/%s", answer);

		return disks_find_named(disks, path, &plan->system, err);
	}
	return disks_find_named(disks, answer, &plan->system, err);
}

/* Gives the ESP of the installation that is to be repaired, or NULL. */
static const struct disk *ask_to_repair(const struct plan *plan)
{
	const struct disk *esp = layout_on(plan->disks, plan->system);
	char answer[ASKING_LINE_SIZE];

	if (!esp || !layout_is_esp(esp) ||
	    !asking_line("To replace only the system, and keep the data, type REPAIR:", false,
			 answer))
		return NULL;
	return strcasecmp(answer, "repair") == 0 ? esp : NULL;
}

static bool ask_to_erase(const struct plan *plan)
{
	char answer[ASKING_LINE_SIZE];

	printf("This erases all that is on\n");
	describe(plan->disks, plan->system);
	if (plan->data != plan->system)
		describe(plan->disks, plan->data);
	if (!tpm_is_present())
		printf("There is no TPM, so the data disk's key will lie on the disk, unprotected.\n");
	else if (!efi_has_secure_boot())
		printf("Secure Boot is off. Turning it on later will take the recovery key.\n");
	return asking_line("To go on, type ERASE:", false, answer) &&
	       strcasecmp(answer, "erase") == 0;
}

int install_interactive(struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	AUTO_SETUP struct setup setup = { 0 };
	struct plan plan = { &disks, &setup, .system = NULL };
	char answer[ASKING_LINE_SIZE];

	disks_scan(&disks, "/sys/class/block", "/dev");
	if (check_firmware(err) < 0 || setup_read(&setup, &disks, err) < 0 ||
	    setup_take_current(&setup, err) < 0)
		return -1;
	if (*setup.settings.rescue_shell)
		return fail(err, ERR_INVALID, INSTALLED_NO_SHELL);
	if (ask_for_disk(&plan, err) < 0)
		return -1;
	plan.kept_esp = plan.system ? ask_to_repair(&plan) : NULL;
	if (plan.system && !plan.kept_esp && choose_data_disk(&plan, err) < 0)
		return -1;
	if (!plan.system || (!plan.kept_esp && !ask_to_erase(&plan))) {
		printf("No disk was changed.\n");
		return 0;
	}
	if (carry_out(&plan, err) < 0)
		return -1;
	while (!asking_line("Press Enter to restart.", false, answer))
		putchar('\n');
	machine_restart();
}
