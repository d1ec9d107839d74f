/*
 * trial.c - the ESP says which system is on trial; the update's record is brought into line.
 * Runs in: steward. Every step can be done again, so the power may go at any moment.
 */
#include "trial.h"

#include <string.h>

#include "esp.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"
#include "machine.h"
#include "note.h"
#include "package.h"
#include "state.h"

#define BEFORE_DIR DATA_DIR "/before"

int trial_announce(struct error *err)
{
	AUTO_FD int mark = open(TRIAL_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return mark < 0 ? fail_errno(err, "make " TRIAL_FILE) : 0;
}

static int begin(struct update_record *record, struct error *err)
{
	log_line("this system is on trial, after an update from %s", record->from);
	if (record->state == UPDATE_ON_TRIAL)
		return 0;
	if (state_clone(DATA_DIR, BEFORE_DIR, err) < 0)
		return -1;
	return update_record_write(record, UPDATE_ON_TRIAL, err);
}

static void find_cause(int esp, struct update_record *record)
{
	static const char *const silent_causes[] = {
		[UPDATE_WRITING] = "the machine stopped while it was being written",
		[UPDATE_WRITTEN] = "the new system did not boot as far as the data disk",
		[UPDATE_ON_TRIAL] = "the new system stopped before it was healthy",
	};
	AUTO_BUF struct buf left = { 0 };
	struct error absent;

	if (file_read(esp, ESP_FAILURE, sizeof(record->cause) - 1, &left, &absent) == 0 && left.len)
		TEXT_COPY(record->cause, (const char *)left.data);
	else
		TEXT_COPY(record->cause, silent_causes[record->state]);
}

static int undo(int esp, struct update_record *record, struct error *err)
{
	find_cause(esp, record);
	log_line("the update to %s failed, and %s is back: %s", record->to, record->from,
		 record->cause);
	if (record->state == UPDATE_ON_TRIAL && state_clone(BEFORE_DIR, DATA_DIR, err) < 0)
		return -1;
	if (note_add("update.failed", err, "to %s: %s", record->to, record->cause) < 0)
		log_line("%s", err->text);
	return update_record_write(record, UPDATE_FAILED, err);
}

static int conclude(const struct layout *layout, int esp, struct update_record *record,
		    struct error *err)
{
	AUTO_PACKAGE struct package own = PACKAGE_NONE;

	if (package_open_slot(&own, layout, layout->slot, err) < 0 ||
	    package_check_head(own.head, err) < 0 || package_install_loader(&own, esp, err) < 0)
		log_line("the loader was not updated: %s", err->text);
	log_line("the update to %s is applied", record->to);
	if (note_add("update.applied", err, "from %s to %s", record->from, record->to) < 0)
		log_line("%s", err->text);
	return update_record_write(record, UPDATE_APPLIED, err);
}

/* The other slot's entry goes first: from then on, only this system can open the data. */
static int settle(const struct layout *layout, int esp, struct luks *luks,
		  struct update_record *record, struct error *err)
{
	const bool is_pending = record->state >= UPDATE_WRITING && record->state <= UPDATE_ON_TRIAL;

	if (!is_pending && access(TRIAL_FILE, F_OK) < 0 && access(BEFORE_DIR, F_OK) < 0)
		return luks_forget_slot(luks, SLOT_OTHER(layout->slot), err);
	if (esp_settle(esp, layout->slot, err) < 0 ||
	    luks_forget_slot(luks, SLOT_OTHER(layout->slot), err) < 0)
		return -1;
	if (is_pending && (record->slot == layout->slot ? conclude(layout, esp, record, err)
							: undo(esp, record, err)) < 0)
		return -1;
	unlink(TRIAL_FILE);
	dir_delete(BEFORE_DIR);
	return esp_remove(esp, ESP_FAILURE, err);
}

int trial_review(const struct layout *layout, struct luks *luks, struct error *err)
{
	AUTO_FD int esp = esp_mount(layout, err);
	struct update_record record;

	if (esp < 0 || update_record_read(&record, err) < 0)
		return -1;
	if (esp_is_on_trial(esp, layout->slot))
		return begin(&record, err);
	return settle(layout, esp, luks, &record, err);
}

int trial_commit(struct error *err)
{
	AUTO_LUKS struct luks luks = { 0 };
	struct update_record record;
	struct layout layout;
	AUTO_FD int esp = -1;

	if (layout_find_own(&layout, PARTITION_COUNT, err) < 0 ||
	    update_record_read(&record, err) < 0 || luks_load(&luks, &layout, err) < 0)
		return -1;
	esp = esp_mount(&layout, err);
	return esp < 0 ? -1 : settle(&layout, esp, &luks, &record, err);
}

/* Gives the ESP if this system is on trial; the first cause is the one that is kept. */
static int leave_cause(struct layout *layout, const char *cause, struct error *err)
{
	AUTO_FD int esp = -1;

	if (!layout_is_installed())
		return fail(err, ERR_CONFLICT, "this system is not installed");
	if (layout_find_own(layout, PARTITION_SLOTS, err) < 0)
		return -1;
	esp = esp_mount(layout, err);
	if (esp >= 0 && !esp_is_on_trial(esp, layout->slot))
		return fail(err, ERR_CONFLICT, "this system is not on trial");
	if (esp >= 0 && faccessat(esp, ESP_FAILURE, F_OK, 0) < 0 &&
	    esp_write(esp, ESP_FAILURE, cause, MIN(strlen(cause), sizeof(err->text) - 1), err) < 0)
		log_line("%s", err->text);
	return take_fd(&esp);
}

void trial_leave_cause(const char *cause)
{
	struct layout layout;
	struct error ignored;
	AUTO_FD int esp = leave_cause(&layout, cause, &ignored);

	(void)esp;
}

int trial_abandon(const char *cause, struct error *err)
{
	struct layout layout;
	AUTO_FD int esp = leave_cause(&layout, cause, err);

	if (esp < 0)
		return err->kind == ERR_CONFLICT ? 0 : -1;
	log_line("giving up on this update: %s", cause);
	if (esp_remove_entry(esp, layout.slot, err) < 0) /* the loader has counted its try anyway */
		log_line("%s", err->text);
	drop_fd(&esp);
	machine_restart();
}
