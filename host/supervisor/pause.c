/*
 * pause.c - pausing and resuming.
 * Runs in: supervisor.
 *
 * A pause is stored before its vmm is ended, and deleted after a resume is on record. So a
 * supervisor that dies between the two finds both, and it is the running one that counts.
 */
#include "pause.h"

#include <fcntl.h>
#include <string.h>

#include "checksum.h"
#include "directory.h"
#include "handlers.h"
#include "launch.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "node/holding.h"
#include "node/membership.h"
#include "node/sharing.h"
#include "usage.h"

#define RETRY_MS 30000
#define SHUTDOWN_POLL_MS 50
#define SHUTDOWN_PAUSES_MAX 8 /* at once */

struct pausing {
	struct operation operation;
	struct record record; /* as it is to be stored */
	struct capture capture;
	pause_failed_fn *failed; /* may be NULL */
};

struct resuming {
	struct launch launch;
	uint32_t timeout_s;
	uint64_t due_ms; /* in its place, for one that is being moved */
	bool then_dispatch;
};

static struct {
	void (*done)(void); /* NULL until the appliance shuts down */
	struct timer poll;
} shutdown;

static struct path saved_path(const char *saved)
{
	return path_of(SAVED_DIR "/%s", saved);
}

int pause_open_saved(const struct record *record, bool disk_only, struct error *err)
{
	AUTO_FD int dir = saved_open(AT_FDCWD, saved_path(record->saved).text, err);

	if (dir < 0 || checksum_verify(dir, disk_only, err) < 0)
		return fail_wrap(err, "paused sandbox %s", record->info.id);
	return take_fd(&dir);
}

static void enter_pause(struct sandbox *sandbox)
{
	const uint64_t now = clock_wall_ms(), expires = sandbox->record.info.expires_ms;

	sandbox_step(sandbox, EV_PAUSE);
	sandbox->record.due_ms = expires ? clock_mono_ms() + MAX(expires, now) - now : 0;
}

int pause_store(const struct record *record, const struct profile *profile, struct error *err)
{
	AUTO_BUF struct buf encoded = { 0 };
	struct db db = db_begin(err);

	record_encode(record, profile, &encoded);
	db_run(&db, "REPLACE INTO paused VALUES (?, ?, ?)", "ttb", record->info.id, record->team,
	       &encoded);
	return db_commit(&db);
}

static int check_synced(const struct pausing *pausing, struct error *err)
{
	const struct call *call = pausing->operation.call;

	if (call && call->request.capture.must_sync && !pausing->capture.synced)
		return fail(err, ERR_UNAVAILABLE, "the guest did not flush its disk in time");
	return 0;
}

static int save(struct operation *operation, struct error *err)
{
	struct pausing *pausing = CONTAINER_OF(operation, struct pausing, operation);
	const struct sandbox *sandbox = operation->sandbox;
	struct capture *capture = &pausing->capture;
	struct record *record = &pausing->record;
	const struct path path = saved_path(record->saved);
	bool stored = operation_capture(operation, capture, path.text, err) == 0 &&
		      check_synced(pausing, err) == 0 && checksum_commit(capture->dir_fd, err) == 0;

	record->info.disk_synced = capture->synced;
	record->saved_mib =
		saved_measure_mib(capture->dir_fd, 0) + saved_image_mib(capture->dir_fd);
	stored = stored && pause_store(record, &sandbox->profile, err) == 0;
	if (!stored) {
		capture->is_taken = false; /* the disk may be full, so no layer is kept */
		operation_release(operation, capture);
		dir_delete(path.text);
		if (err->kind == ERR_CONFLICT || err->kind == ERR_INCOMPATIBLE)
			err->kind = ERR_INTERNAL; /* the SDKs take those to mean "already paused" */
	} else if (*sandbox->record.saved) {
		dir_delete(saved_path(sandbox->record.saved).text);
	}
	drop_fd(&capture->dir_fd);
	return stored ? 0 : fail_wrap(err, "the sandbox was not paused");
}

static void postpone(struct sandbox *sandbox, const struct error *cause)
{
	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, true), "sandbox.unpaused", "%s",
		   cause->text);
	sandbox->record.due_ms = MAX(sandbox->record.due_ms, clock_mono_ms() + RETRY_MS);
}

static void on_saved(struct operation *operation, const struct error *failure)
{
	const struct pausing *pausing = CONTAINER_OF(operation, struct pausing, operation);
	struct sandbox *sandbox = operation->sandbox;
	const struct control_sandbox *info = &sandbox->record.info;

	if (failure && pausing->failed)
		pausing->failed(sandbox, failure);
	else if (failure && shutdown.done)
		sandbox_fail(sandbox, failure);
	else if (failure && !operation->call)
		postpone(sandbox, failure);
	if (failure)
		return;
	sandbox_retire(&sandbox->vm);
	sandbox->record = pausing->record;
	enter_pause(sandbox);
	event_emit(sandbox_source(sandbox, operation->actor, false), "sandbox.paused", "%s; %s",
		   info->disk_only ? "its disk is kept" : "its memory and disk are kept",
		   info->disk_synced ? "the guest flushed its disk"
				     : "the guest did not flush its disk in time");
	if (operation->call)
		sharing_answer_pause(operation_take_call(operation), sandbox);
}

static void begin_pause(struct sandbox *sandbox, struct call *call, bool disk_only,
			uint64_t expires_ms, pause_failed_fn *failed)
{
	static const struct operation_type type = { save, on_saved, .leaves_guest_alone = false };
	struct pausing *pausing = operation_new(sizeof(*pausing), &type, sandbox, call);
	struct record *record = &pausing->record;

	pausing->capture.flags =
		(disk_only ? CAPTURE_DISK : CAPTURE_WHOLE) | CAPTURE_FREEZE | CAPTURE_SYNC;
	pausing->failed = failed;
	*record = sandbox->record;
	secret_uuid(record->saved);
	record->info.disk_only = disk_only;
	record->info.end_ms = clock_wall_ms();
	record->info.expires_ms = expires_ms;
	operation_start(&pausing->operation);
}

int pause_call(struct call *call, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(call->request.capture.id, call->key.team_id, err);

	if (!sandbox)
		return -1;
	if (sandbox->state != SB_RUNNING)
		return fail(err, ERR_CONFLICT, "sandbox %s is already paused",
			    sandbox->record.info.id);
	if (usage_admit_capture(NULL, err) < 0)
		return -1;
	begin_pause(sandbox, call, call->request.capture.disk_only, 0, NULL);
	return 0;
}

void pause_at_deadline(struct sandbox *sandbox)
{
	struct error err;

	if (usage_admit_capture(NULL, &err) == 0) {
		begin_pause(sandbox, NULL, sandbox->record.info.lifecycle.auto_pause_disk_only, 0,
			    NULL);
		return;
	}
	postpone(sandbox, &err);
	sandbox_attend(sandbox);
}

/* It is kept until its deadline: not its end_ms, since the clock may have been set. */
static uint64_t expiry_of(const struct record *record)
{
	return record->info.lifecycle.auto_pause
		       ? 0
		       : clock_wall_ms() + record->due_ms - clock_mono_ms();
}

void pause_unasked(struct sandbox *sandbox, pause_failed_fn *failed)
{
	struct error err;

	if (usage_admit_capture(NULL, &err) < 0)
		failed(sandbox, &err);
	else
		begin_pause(sandbox, NULL, false, expiry_of(&sandbox->record), failed);
}

int pause_begin_history(struct sandbox *sandbox, int dir, bool disk_only, uint64_t time_ms,
			struct error *err)
{
	struct history *history = &sandbox->history;

	if (history_begin(history, sandbox->record.info.id, dir, disk_only, time_ms, err) < 0)
		return -1;
	if (!membership || history_disown_root(history, sandbox->record.head, err) == 0)
		return 0;
	history_delete(history, sandbox->record.info.id);
	return -1;
}

static int open_source(struct launch *launch, struct error *err)
{
	struct sandbox *sandbox = launch->operation.sandbox;
	const struct control_sandbox *info = &sandbox->record.info;
	struct history *history = &sandbox->history;
	AUTO_FD int dir = holding_claim(sandbox, err) < 0
				  ? -1
				  : pause_open_saved(&sandbox->record, launch->from_disk, err);

	if (dir < 0 || (!history->count && history_load(history, info->id, err) < 0))
		return -1;
	/* After a reboot the root is this pause, whose memory may be what could not be restored. */
	if (launch->from_disk && history_is_only(history, dir))
		history_delete(history, info->id);
	if (!history->count &&
	    pause_begin_history(sandbox, dir, launch->from_disk, info->end_ms, err) < 0)
		return -1;
	return take_fd(&dir);
}

static void refuse_resume(struct resuming *resuming, struct error err)
{
	struct sandbox *sandbox = resuming->launch.operation.sandbox;
	struct call *call = operation_take_call(&resuming->launch.operation);

	if (err.kind != ERR_EXHAUSTED && !holding_was_refused(&err) &&
	    !resuming->launch.from_disk && !sandbox->record.info.disk_only)
		error_wrap(&err,
			   "its memory cannot be restored; memory: false starts it from its disk");
	if (vm_exists(&sandbox->vm))
		sandbox_retire(&sandbox->vm);
	enter_pause(sandbox);
	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, true), "sandbox.unresumed", "%s",
		   err.text);
	if (!holding_reroute(sandbox, call, &err))
		call_fail(call, &err);
}

/* The appliance has rebooted, or the sandbox has come from another node. */
static void forget_lost_head(struct sandbox *sandbox)
{
	struct error ignored;

	if (!sandbox->record.head ||
	    history_find(&sandbox->history, sandbox->record.head, &ignored))
		return;
	sandbox->record.head = 0;
	if (membership)
		event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, false), "checkpoint.lost",
			   "node %s has none of those that were taken before its pause",
			   membership->node);
}

uint32_t pause_seconds_until(uint64_t due_ms)
{
	const uint64_t now = clock_mono_ms();

	return (uint32_t)MIN((MAX(due_ms, now + 1) - now + 999) / 1000, UINT32_MAX);
}

static void on_resumed(struct launch *launch, const struct error *failure)
{
	struct resuming *resuming = CONTAINER_OF(launch, struct resuming, launch);
	struct sandbox *sandbox = launch->operation.sandbox;
	struct control_sandbox *info = &sandbox->record.info;
	const struct control_sandbox paused = *info;
	const uint32_t asked_s = sandbox->record.timeout_s;
	struct error err;

	forget_lost_head(sandbox);
	if (resuming->due_ms)
		resuming->timeout_s = pause_seconds_until(resuming->due_ms);
	info->disk_only = info->disk_synced = false;
	info->expires_ms = 0;
	if (failure || sandbox_begin_run(sandbox, resuming->timeout_s, &err) < 0) {
		*info = paused;
		refuse_resume(resuming, failure ? *failure : err);
		return;
	}
	sandbox_step(sandbox, EV_READY);
	sandbox->forgets_pause = true;
	if (resuming->due_ms) /* an automatic resume goes by it */
		sandbox->record.timeout_s = asked_s;
	event_emit(sandbox_source(sandbox, launch->operation.actor, false), "sandbox.resumed", "%s",
		   launch->manifest.layers ? "with its memory" : "from its disk");
	if (resuming->then_dispatch)
		dispatch(operation_take_call(&launch->operation));
	else
		sandbox_call_describe(operation_take_call(&launch->operation), sandbox, true);
}

static void begin_resume(struct sandbox *sandbox, struct call *call, const struct resuming *how)
{
	struct resuming *resuming = launch_new(sizeof(*resuming), sandbox, call);
	const struct operation operation = resuming->launch.operation;

	*resuming = *how;
	resuming->launch.operation = operation;
	resuming->launch.open_source = open_source;
	resuming->launch.finish = on_resumed;
	sandbox_step(sandbox, EV_RESUME);
	launch_start(&resuming->launch);
}

int pause_resume(struct sandbox *sandbox, struct call *call, uint32_t timeout_s, bool from_disk,
		 bool then_dispatch, struct error *err)
{
	const struct control_sandbox *info = &sandbox->record.info;
	const struct control_template size = {
		.vcpus = info->vcpus,
		.memory_mib = info->memory_mib,
		.disk_mib =
			info->disk_mib - (uint32_t)MIN(sandbox_paused_mib(sandbox), info->disk_mib),
	};

	timeout_s = usage_limit_timeout(sandbox->record.team, timeout_s);
	if (usage_admit_sandbox(sandbox->record.team, &size, timeout_s, err) < 0)
		return -1;
	begin_resume(sandbox, call,
		     &(struct resuming){ .launch.from_disk = from_disk,
					 .timeout_s = timeout_s,
					 .then_dispatch = then_dispatch });
	return 0;
}

void pause_undo(struct sandbox *sandbox, struct call *call, uint64_t due_ms)
{
	begin_resume(sandbox, call, &(struct resuming){ .due_ms = due_ms, .then_dispatch = true });
}

int pause_delete(const struct record *record, struct error *err)
{
	struct db db = db_begin(err);

	db_run(&db, "DELETE FROM paused WHERE id = ?", "t", record->info.id);
	if (db_commit(&db) < 0)
		return -1;
	dir_delete(saved_path(record->saved).text);
	return 0;
}

static int delete_stored(struct operation *operation, struct error *err)
{
	if (holding_claim(operation->sandbox, err) < 0)
		return -1;
	return pause_delete(&operation->sandbox->record, err);
}

static void on_forgotten(struct operation *operation, const struct error *failure)
{
	if (failure)
		log_line("sandbox %s: %s", operation->sandbox->record.info.id, failure->text);
	else
		operation->sandbox->record.saved[0] = '\0';
}

void pause_tidy(struct sandbox *sandbox)
{
	static const struct operation_type type = { delete_stored, on_forgotten,
						    .leaves_guest_alone = true };

	if (!sandbox->forgets_pause || sandbox->operation || sandbox->state != SB_RUNNING)
		return;
	sandbox->forgets_pause = false;
	operation_start(operation_new(sizeof(struct operation), &type, sandbox, NULL));
}

static void on_deleted(struct operation *operation, const struct error *failure)
{
	struct sandbox *sandbox = operation->sandbox;

	if (failure && !operation->call)
		sandbox->record.due_ms = clock_mono_ms() + RETRY_MS;
	if (failure)
		return;
	sandbox->record.saved[0] = '\0';
	sandbox_kill(sandbox, operation->actor,
		     operation->call ? "it was killed on request" : "its timeout passed");
}

void pause_kill(struct sandbox *sandbox, struct call *call)
{
	static const struct operation_type type = { delete_stored, on_deleted,
						    .leaves_guest_alone = false };

	operation_start(operation_new(sizeof(struct operation), &type, sandbox, call));
}

void pause_expire(struct sandbox *sandbox)
{
	pause_kill(sandbox, NULL);
}

static bool is_kept_at_shutdown(const struct sandbox *sandbox)
{
	struct error ignored;
	const struct control_team *team = directory_team(sandbox->record.team, &ignored);

	return team && team->pause_on_shutdown;
}

static void pause_some(struct timer *timer)
{
	size_t busy = sandbox_count(SB_RESUMING);

	SANDBOX_EACH(sandbox, SB_RUNNING) {
		if (!is_kept_at_shutdown(sandbox) || busy++ >= SHUTDOWN_PAUSES_MAX)
			continue;
		if (!sandbox->operation)
			begin_pause(sandbox, NULL, false, expiry_of(&sandbox->record), NULL);
	}
	if (busy)
		timer_start(timer, SHUTDOWN_POLL_MS, pause_some);
	else
		shutdown.done();
}

void pause_for_shutdown(void (*done)(void))
{
	shutdown.done = done;
	timer_start(&shutdown.poll, 0, pause_some);
}

bool pause_uses(const char *saved)
{
	SANDBOX_EACH(sandbox, SB_PAUSED)
		if (strcmp(sandbox->record.saved, saved) == 0)
			return true;
	return false;
}

struct sandbox *pause_install(const struct record *record, const struct profile *profile)
{
	struct sandbox *sandbox = sandbox_allocate();

	sandbox->record = *record;
	sandbox->profile = *profile;
	enter_pause(sandbox);
	sandbox_attend(sandbox);
	return sandbox;
}

/* A row that cannot be read stops the start, or its files would be taken for litter. */
static void load_row(struct db *db, struct buf *stale)
{
	struct record record = { 0 };
	struct profile profile = { 0 };
	struct error ignored;

	db->failed = record_decode(db_bytes(db, 0), &record, &profile, db->err) < 0;
	if (db->failed || sandbox_find(record.info.id, NULL, &ignored)) {
		buf_text(stale, record.info.id);
		profile_free(&profile);
		return;
	}
	pause_install(&record, &profile);
}

int pause_setup(struct error *err)
{
	AUTO_FD int dir = dir_ensure(AT_FDCWD, SAVED_DIR, err);
	AUTO_BUF struct buf stale = { 0 };
	struct db db;

	if (dir < 0)
		return -1;
	db = db_begin(err);
	for (bool more = db_run(&db, "SELECT record FROM paused", ""); more; more = db_next(&db))
		load_row(&db, &stale);
	for (struct reader r = buf_reader(&stale); r.left;)
		db_run(&db, "DELETE FROM paused WHERE id = ?", "t", reader_text(&r));
	return db_commit(&db);
}
