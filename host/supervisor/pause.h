/*
 * pause.h - sandboxes that have no vmm, only a saved machine and a row of the database.
 */
#pragma once

#include "call.h"
#include "sandbox.h"

#define SAVED_DIR DATA_DIR "/saved" /* <uuid>/: paused sandboxes and snapshots */

/* Loads those that are stored. After sandbox_setup(), since one that still runs was not paused. */
int pause_setup(struct error *err);
bool pause_uses(const char *saved);

/* These block. The first gives the directory of its pause, proved whole. */
int pause_open_saved(const struct record *record, bool disk_only, struct error *err);
int pause_store(const struct record *record, const struct profile *profile, struct error *err);
int pause_delete(const struct record *record, struct error *err);

/*
 * For one that is paused and has no operation. If it works, `call` is dispatched again when
 * `then_dispatch`, and is otherwise answered as a GET is.
 */
int pause_resume(struct sandbox *sandbox, struct call *call, uint32_t timeout_s, bool from_disk,
		 bool then_dispatch, struct error *err);
/*
 * Resumes one that was paused only to be moved, with its deadline. Nothing is admitted. The call
 * has no key, so it is dispatched again, and gets neither tokens nor a gate.
 */
void pause_undo(struct sandbox *sandbox, struct call *call, uint64_t due_ms);
/* Rounded up, and at least 1. */
uint32_t pause_seconds_until(uint64_t due_ms);
/* As history_begin(), from its pause. In a cluster that does not pass for where it started. */
int pause_begin_history(struct sandbox *sandbox, int dir, bool disk_only, uint64_t time_ms,
			struct error *err);
/* Kills one that has a stored pause, and answers `call` once that is off the disk. */
void pause_kill(struct sandbox *sandbox, struct call *call);

/* Lists one whose row is stored. It takes over the profile. */
struct sandbox *pause_install(const struct record *record, const struct profile *profile);

typedef void pause_failed_fn(struct sandbox *sandbox, const struct error *cause);

/* For a running one with no operation. It is kept, with its memory, until its deadline. */
void pause_unasked(struct sandbox *sandbox, pause_failed_fn *failed);

/* For its timer. */
void pause_at_deadline(struct sandbox *sandbox);
void pause_expire(struct sandbox *sandbox);
/* After each operation: starts whatever was left for when the sandbox would be free. */
void pause_tidy(struct sandbox *sandbox);

/* Pauses the sandboxes of teams that ask for it, then calls `done`. */
void pause_for_shutdown(void (*done)(void));
