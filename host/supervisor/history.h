/*
 * history.h - a sandbox's checkpoints: a tree of saved machines, whose root, number 0, is what it
 * started from. They are never flushed, so they outlast a pause and a supervisor, but not a reboot.
 * All but history_find() and history_path() block.
 */
#pragma once

#include "saved.h"

#define HISTORY_DIR DATA_DIR "/history" /* <sandbox id>/<number>/ */

/* A zeroed one has not been opened. */
struct history {
	char sandbox[SANDBOX_ID_SIZE];
	uint32_t next_number, count;
	struct control_checkpoint *entries; /* oldest first */
};

struct history_size {
	uint64_t root_mib, others_mib;
};

/* Deletes every history after a reboot, and otherwise those that are not wanted. */
int history_setup(bool (*is_wanted)(const char *sandbox), struct error *err);

/* Reads it, if it has been begun; otherwise leaves `history` zeroed. */
int history_load(struct history *history, const char *sandbox, struct error *err);
/* Begins one, whose root is a copy of the saved machine `origin_dir`. */
int history_begin(struct history *history, const char *sandbox, int origin_dir, bool disk_only,
		  uint64_t time_ms, struct error *err);
/* For one just begun: its root is not where the sandbox started, and earlier numbers were used. */
int history_disown_root(struct history *history, uint32_t last_number, struct error *err);
/* Fails unless a guest may be restored from that checkpoint. */
int history_check(const struct history *history, uint32_t number, struct error *err);
/* Whether it has nothing but a root that was copied from `origin_dir`. */
bool history_is_only(const struct history *history, int origin_dir);
void history_delete(struct history *history, const char *sandbox);

struct path history_path(const char *sandbox, uint32_t number);
/* A place beside the checkpoints, for what is not kept. */
struct path history_scratch(const char *sandbox, const char *name);

const struct control_checkpoint *history_find(const struct history *history, uint32_t number,
					      struct error *err);
struct history_size history_measure(const struct history *history);

/* Numbers `entry`, whose files are at history_path(next_number). */
int history_add(struct history *history, struct control_checkpoint *entry, struct error *err);
/* Its children, and `*head` if that is the one, pass to its parent. Not for the root. */
int history_remove(struct history *history, uint32_t number, uint32_t *head, struct error *err);
