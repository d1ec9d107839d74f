/*
 * installed.c - making, unlocking and destroying the data partition.
 * Runs in: steward. The TPM is locked before anything from the partition is used: whoever swaps in
 * a partition of their own, with a rescue shell, gets no key from it.
 */
#include "installed.h"

#include <stdio.h>
#include <string.h>

#include "asking.h"
#include "esp.h"
#include "format.h"
#include "lib/file.h"
#include "lib/log.h"
#include "luks.h"
#include "machine.h"
#include "note.h"
#include "trial.h"

#define REMINDER_S 60
#define LABEL_ENCRYPTED "REDOUBT_LUKS" /* not LABEL_DATA, which a live system would look for */

static int fill(const struct setup *setup, struct error *err)
{
	const struct disk plain = { .path = LUKS_DEVICE, .type = "xfs" };
	AUTO_FD int top = -1;

	if (format_xfs(plain.path, LABEL_ENCRYPTED, err) < 0)
		return -1;
	top = disk_mount(&plain, true, err);
	return top < 0 ? -1 : setup_store(setup, top, err);
}

int installed_create_data(const struct layout *layout, const struct setup *setup,
			  const uint8_t measurement[PCR_LEN], struct error *err)
{
	AUTO_LUKS struct luks luks = { 0 };
	int result;

	if (luks_format(&luks, layout, &setup->recovery, err) < 0 ||
	    (tpm_is_present() ? luks_seal(&luks, layout->slot, measurement, err)
			      : luks_leave_key_open(&luks, err)) < 0 ||
	    luks_activate(&luks, err) < 0)
		return -1;
	result = fill(setup, err);
	luks_deactivate(&luks);
	return result;
}

struct boot {
	struct layout layout;
	struct machine_facts *facts;
	uint8_t measurement[PCR_LEN];
	bool is_on_trial;
	struct luks luks;
	struct error refusal; /* why the recovery key was needed; or with no text */
};

static int begin_afresh(const struct boot *boot, int esp, struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	AUTO_SETUP struct setup setup = { 0 };

	log_line("this machine has been reset: making a new data partition");
	disks_await(&disks, NULL, NULL);
	if (luks_destroy(&boot->layout, err) < 0 || setup_read(&setup, &disks, err) < 0)
		return -1;
	if (*setup.settings.rescue_shell)
		return fail(err, ERR_INVALID, INSTALLED_NO_SHELL);
	if (installed_create_data(&boot->layout, &setup, boot->measurement, err) < 0)
		return -1;
	return esp_remove(esp, ESP_BLANK, err);
}

static int ask_for_recovery_key(struct boot *boot, struct error *err)
{
	struct recovery_key key;
	char typed[ASKING_LINE_SIZE];

	printf("The data disk is locked: %s.\n", boot->refusal.text);
	if (boot->facts->tpm)
		printf("Secure Boot is %s. If you do not know what has changed, find out first.\n",
		       boot->facts->secure_boot ? "on" : "off");
	for (;;) {
		if (asking_any_console("Type the recovery key, and then Enter.", typed, err) < 0)
			return -1;
		if (recovery_parse(typed, &key, err) == 0 &&
		    luks_recover(&boot->luks, &key, err) == 0)
			return 0;
		printf("Refused: %s.\n", err->text);
	}
}

static int unlock(struct boot *boot, struct error *err)
{
	const bool has_tpm = boot->facts->tpm;
	const unsigned slot = boot->layout.slot;
	bool is_sealed_for_slot = false;
	struct error other;

	if (luks_load(&boot->luks, &boot->layout, err) < 0)
		return -1;
	if (luks_unlock(&boot->luks, slot, &boot->refusal) == 0) {
		is_sealed_for_slot = !luks_has_open_key(&boot->luks);
		boot->refusal = (struct error){ 0 };
	} else if (boot->is_on_trial && has_tpm) { /* the last system can do better */
		return fail(err, ERR_FORBIDDEN, "%s", boot->refusal.text);
	} else if (luks_unlock(&boot->luks, SLOT_OTHER(slot), &other) == 0) { /* after a repair */
		boot->refusal = (struct error){ 0 };
	} else {
		boot->refusal = boot->refusal.kind == ERR_NOT_FOUND ? other : boot->refusal;
		if (ask_for_recovery_key(boot, err) < 0)
			return -1;
	}
	if (has_tpm && !boot->is_on_trial && !is_sealed_for_slot &&
	    luks_seal(&boot->luks, slot, boot->measurement, &other) < 0)
		log_line("%s", other.text);
	boot->facts->sealed = !luks_has_open_key(&boot->luks);
	return has_tpm && tpm_lock(err) < 0 ? -1 : luks_activate(&boot->luks, err);
}

/* The partition is known to exist, and its controller may be silent for minutes. */
static int await_partitions(struct layout *layout, struct error *err)
{
	for (unsigned waited_s = 0; layout_find_own(layout, PARTITION_COUNT, err) < 0; waited_s++) {
		if (err->kind != ERR_NOT_FOUND)
			return -1;
		if (waited_s % REMINDER_S == REMINDER_S / 6)
			log_line("%s: waiting for its disk", err->text);
		sleep(1);
	}
	return layout_finish(layout, err); /* in case the installer lost power at its very end */
}

static int open_data(struct boot *boot, struct error *err)
{
	AUTO_FD int esp = esp_mount(&boot->layout, err);

	if (esp < 0 || (boot->facts->tpm && tpm_measure(boot->measurement, err) < 0))
		return -1;
	boot->is_on_trial = esp_is_on_trial(esp, boot->layout.slot);
	if (boot->is_on_trial && trial_announce(err) < 0)
		return -1;
	if (faccessat(esp, ESP_BLANK, F_OK, 0) == 0 && begin_afresh(boot, esp, err) < 0)
		return -1;
	drop_fd(&esp); /* an operator may take hours, or pull the plug */
	if (unlock(boot, err) < 0 || format_mount_data(LUKS_DEVICE, NULL, err) < 0 ||
	    facts_write(boot->facts, err) < 0) /* from here on, the console offers rescue */
		return -1;
	if (*boot->refusal.text &&
	    note_add("disk.recovered", err, "with the recovery key: %s", boot->refusal.text) < 0)
		log_line("%s", err->text);
	return trial_review(&boot->layout, &boot->luks, err);
}

int installed_mount_data(struct machine_facts *facts, struct error *err)
{
	struct boot boot = { .facts = facts };
	int result;

	facts->installed = facts->persistent = true;
	if (await_partitions(&boot.layout, err) < 0)
		return -1;
	result = open_data(&boot, err);
	luks_close(&boot.luks);
	return result;
}

int installed_reset(const char *by, struct error *err)
{
	struct layout layout;
	AUTO_FD int esp = -1;

	if (machine_open_settled(&layout, &esp, err) < 0 ||
	    note_add("appliance.reset", err, "%s", by) < 0)
		return -1;
	note_await_taken();
	if (restart_owe(err) < 0 || esp_write(esp, ESP_BLANK, "", 0, err) < 0)
		return -1;
	return luks_destroy(&layout, err);
}
