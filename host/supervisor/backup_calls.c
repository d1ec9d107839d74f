/*
 * backup_calls.c - gathering the state at one instant for steward to send, and taking it back.
 * Runs in: supervisor.
 */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "chore.h"
#include "db.h"
#include "handlers.h"
#include "lib/file.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"
#include "node/membership.h"
#include "survey.h"
#include "volume_server.h"

static struct path place_of(const char *path)
{
	return path_of(BACKUP_DIR "%s", path + strlen(DATA_DIR));
}

/* What has gone since it was listed was named by no row. */
static int link_file(const char *path, struct error *err)
{
	if (link(path, place_of(path).text) < 0 && errno != ENOENT && errno != EEXIST)
		return saved_fail(err, "link a file for the backup");
	return 0;
}

static int clone_file(const char *path, struct error *err)
{
	AUTO_FD int original = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FD int clone = -1;

	if (original < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "open %s", path);
	clone = saved_clone(original, AT_FDCWD, place_of(path).text, err);
	return MIN(clone, 0);
}

static int make_parents(const char *path, struct error *err)
{
	struct path place = place_of(path);

	for (char *slash = place.text + strlen(DATA_DIR); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(place.text, 0700) < 0 && errno != EEXIST)
			return saved_fail(err, "make a directory for the backup");
		*slash = '/';
	}
	return 0;
}

static int add_all(const char *pattern, int (*add)(const char *, struct error *), struct error *err)
{
	glob_t found = { 0 };
	const int status = glob(pattern, GLOB_NOSORT, NULL, &found);
	int result =
		status && status != GLOB_NOMATCH ? fail(err, ERR_INTERNAL, "list %s", pattern) : 0;

	for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
		result =
			make_parents(found.gl_pathv[i], err) < 0 ? -1 : add(found.gl_pathv[i], err);
	globfree(&found);
	return result;
}

static void add_image(const char *path, void *context)
{
	struct error *err = context;

	if (!*err->text)
		add_all(path, link_file, err);
}

/* A volume's two files are as a power cut would have left them, which its server recovers from. */
static int add_volumes(struct error *err)
{
	const int result = volume_server_freeze(err) < 0
				   ? -1
				   : add_all(DATA_DIR "/volumes/*/*", clone_file, err);

	volume_server_thaw();
	return result;
}

static int add_files(struct error *err)
{
	static const char *const unchanging[] = { DATA_DIR "/" VAULT_KEY_NAME,
						  DATA_DIR "/saved/*/*",
						  DATA_DIR "/templates/teams/*/*",
						  DATA_DIR "/imported/*.ext4" };

	for (size_t i = 0; i < ARRAY_LEN(unchanging); i++)
		if (add_all(unchanging[i], link_file, err) < 0)
			return -1;
	*err = (struct error){ 0 };
	survey_each_image(add_image, err);
	return *err->text ? -1 : add_volumes(err);
}

/*
 * A file is whole before its row is added, and stays until that is gone. So while the database is
 * held, all that it names is there. steward copies it: closing it here would drop SQLite's locks.
 */
static int gather(struct error *err)
{
	struct db db;

	dir_delete(BACKUP_DIR);
	db = db_begin(err);
	if (!db.failed &&
	    (add_files(err) < 0 || run_program(WORDS(STEWARD_PATH, "copy-state"), -1, -1, err) < 0))
		db.failed = true;
	return db_commit(&db);
}

static int back_up(struct call *call, struct error *err)
{
	const int result = gather(err) < 0
				   ? -1
				   : run_program(WORDS(STEWARD_PATH, "backup"), -1, call->fd, err);

	dir_delete(BACKUP_DIR);
	return result;
}

static void on_backed_up(struct call *call)
{
	chore_record(call, "backup.made", "of all teams");
	call_done(call, NULL, NULL, -1);
}

int backup_call_make(struct call *call, struct error *err)
{
	return chore_start(call, back_up, on_backed_up, "backup.failed", err);
}

static int receive(int stream, const char *backup_key, struct error *err)
{
	AUTO_FD int key = run_input(backup_key, strlen(backup_key), err);
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);

	if (key < 0 || data < 0 ||
	    run_program(WORDS(STEWARD_PATH, "restore"), stream, key, err) < 0 ||
	    db_check_file(RESTORE_DRAFT_DIR "/" STATE_DB_NAME, err) < 0 || restart_owe(err) < 0)
		return -1;
	if (rename(RESTORE_DRAFT_DIR, RESTORE_DIR) < 0) {
		const int result = fail_errno(err, "keep the backup");

		restart_forgive();
		return result;
	}
	return fsync(data) < 0 ? fail_errno(err, "keep the backup") : 0;
}

/* Its database is read by root, so this takes the key that would open a root shell. */
static int restore(struct call *call, struct error *err)
{
	const char *own_key = reader_text(&call->tail), *backup_key = reader_text(&call->tail);
	struct machine_facts facts;
	int result;

	if (facts_read(&facts, err) < 0)
		return -1;
	if (!facts.persistent)
		return fail(err, ERR_CONFLICT,
			    "this appliance runs from memory: install it, or give it a data disk");
	if (chore_admit(own_key, "a restore", err) < 0)
		return -1;
	result = receive(call->fd, backup_key, err);
	dir_delete(RESTORE_DRAFT_DIR);
	return result;
}

static void on_restored(struct call *call)
{
	chore_record(call, "backup.received", "it replaces all the state at the restart");
	call_done(call, NULL, NULL, -1);
}

int backup_call_restore(struct call *call, struct error *err)
{
	if (membership)
		return fail(
			err, ERR_CONFLICT,
			"this appliance is a node of a cluster: have it leave, and then restore it");
	return chore_start(call, restore, on_restored, "backup.refused", err);
}
