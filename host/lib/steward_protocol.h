/*
 * steward_protocol.h - the files by which `steward`, init and the supervisor tell one another of
 * the machine. steward/main.c lists what it can be asked to do.
 */
#pragma once

#include "lib/settings.h"

#define STEWARD_PATH "/usr/bin/steward"

#define RUNNING_RELEASE_FILE RUN_DIR "/release" /* its manifest, if the system is installed */
#define TRIAL_FILE RUN_DIR "/trial" /* exists until an updated system has proved healthy */
#define RESTART_FILE RUN_DIR "/restart" /* see restart_owe() */
#define STAGED_UPDATE_FILE DATA_DIR "/update.bundle" /* has that name only once it is checked */
#define STATE_DB_NAME "state.db"
#define STATE_JOURNAL_NAME "state.db-journal"
#define VAULT_KEY_NAME "secrets.key"
/* An attribute of a built-in template's files, which count against no team. Every link has it. */
#define BUILTIN_MARK "user.redoubt.builtin"
/* Holds a file for each thing that the audit log has yet to take: text action, text detail. */
#define NOTES_DIR DATA_DIR "/notes"
#define SPARE_NOTES_DIR "/run/notes" /* for when that takes no more */
#define BACKUP_DIR DATA_DIR "/backup" /* what is being backed up, linked at one instant */
#define RESTORE_DRAFT_DIR DATA_DIR "/restore.draft"
#define RESTORE_DIR DATA_DIR "/restore" /* takes the place of the state at the next boot */

/* The supervisor makes these, and tells init with SIGHUP. etcd runs while its configuration exists.
 */
#define ETCD_ROOT_DIR RUN_DIR "/etcd"
#define ETCD_CONFIG_NAME "etcd.yaml"
#define ETCD_CONFIG_FILE ETCD_ROOT_DIR "/" ETCD_CONFIG_NAME
#define ETCD_STORE_DIR DATA_DIR "/cluster/etcd"

/*
 * Comes just before a step that the next boot acts on: a reset, a restore or an update. However
 * that step ends, and whoever dies, the supervisor then restarts the machine. Otherwise it would go
 * on acknowledging changes that the next boot undoes.
 */
int restart_owe(struct error *err);
/* For a step that is known to have left nothing. */
void restart_forgive(void);
bool restart_is_owed(void);

/* What was found at boot. */
struct machine_facts {
	bool installed, secure_boot, tpm;
	bool sealed; /* the data disk is encrypted, and its key does not lie beside it */
	bool persistent;
};

int facts_read(struct machine_facts *facts, struct error *err);
int facts_write(const struct machine_facts *facts, struct error *err);

/* For the consoles, from the supervisor, every SCREEN_PERIOD_S. */
#define SCREEN_PERIOD_S 5
struct screen {
	uint32_t uptime_s;
	char urls[256], fingerprint[65], problem[240];
	uint32_t running, paused;
};

int screen_read(struct screen *screen, struct error *err);
int screen_write(const struct screen *screen, struct error *err);

/* The last update. The old system and the new both read it, so this format never changes. */
struct update_record {
	uint32_t format, state, slot;
	char from[RELEASE_VERSION_SIZE], to[RELEASE_VERSION_SIZE];
	uint32_t time_s;
	char cause[240]; /* of its failure */

	/* What the new system must live up to. */
	bool had_address, may_lose_memory;
};

/* Gives UPDATE_NONE if there has been none. */
int update_record_read(struct update_record *record, struct error *err);
int update_record_write(struct update_record *record, enum update_state state, struct error *err);
