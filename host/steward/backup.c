/*
 * backup.c - joins archive.c to a jailed `bundle`, which does the encryption.
 * Runs in: steward.
 */
#include "backup.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "archive.h"
#include "helper.h"
#include "keeping.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"
#include "note.h"

#define MOVING_DIR RESTORE_DIR ".moving"

/* What a backup replaces, and what means nothing without that. Its images join those here. */
static const char *const replaced[] = {
	STATE_DB_NAME, STATE_JOURNAL_NAME, VAULT_KEY_NAME, "saved", "templates",
	"imported",    "volumes",	   "history",	   "live",  "cache",
};

/* Gives our end of a pipe, whose other end the helper has in place of the one of its two that is
 * -1.
 */
static int start(struct helper *helper, const char *job, int in_fd, int out_fd,
		 const uint8_t key[BACKUP_KEY_LEN], struct error *err)
{
	AUTO_FD int key_fd = run_input(key, BACKUP_KEY_LEN, err);
	AUTO_FD int ours = -1, theirs = -1;
	int ends[2];

	if (key_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "start bundle");
	fcntl(ends[0], F_SETPIPE_SZ, (int)MIB); /* a smaller one is only slower */
	ours = ends[in_fd < 0];
	theirs = ends[in_fd >= 0];
	if (helper_start(helper, job, in_fd < 0 ? theirs : in_fd, in_fd < 0 ? out_fd : theirs,
			 key_fd, err) < 0)
		return -1;
	return take_fd(&ours);
}

int backup_send(int out_fd, struct error *err)
{
	uint8_t key[BACKUP_KEY_LEN];
	struct helper helper;
	struct error own;
	int pipe_fd, result;

	if (keeping_read(key, err) < 0)
		return -1;
	pipe_fd = start(&helper, "seal", -1, out_fd, key, err);
	if (pipe_fd < 0)
		return -1;
	result = archive_write(BACKUP_DIR, pipe_fd, &own);
	close(pipe_fd);
	if (helper_finish(&helper, err) < 0)
		return -1;
	*err = own;
	return result;
}

static int unpack(int in_fd, const uint8_t key[BACKUP_KEY_LEN], struct error *err)
{
	AUTO_FD int top = dir_ensure(AT_FDCWD, RESTORE_DRAFT_DIR, err);
	struct helper helper;
	struct error own;
	const int pipe_fd = top < 0 ? -1 : start(&helper, "unseal", in_fd, -1, key, err);
	int result;

	if (pipe_fd < 0)
		return -1;
	result = archive_read(pipe_fd, top, &own);
	close(pipe_fd);
	/* If the stream only ended early, the helper knows why. */
	if (helper_finish(&helper, err) < 0 && (result == 0 || own.kind == ERR_UNAVAILABLE))
		return -1;
	*err = own;
	if (result == 0 && syncfs(top) < 0)
		return fail_errno(err, "sync the data disk");
	return result;
}

int backup_receive(int in_fd, const char *typed, struct error *err)
{
	uint8_t key[BACKUP_KEY_LEN];
	struct recovery_key recovery;

	if (recovery_parse(typed, &recovery, err) < 0)
		return fail_wrap(err, "the backup's key");
	keeping_derive(&recovery, key);
	dir_delete(RESTORE_DRAFT_DIR);
	return unpack(in_fd, key, err);
}

static int move(const char *name, struct error *err)
{
	AUTO_FREE char *from = xasprintf(MOVING_DIR "/%s", name),
		       *to = xasprintf(DATA_DIR "/%s", name);

	return rename(from, to) < 0 && errno != ENOENT ? fail_errno(err, "restore %s", name) : 0;
}

static int move_all(struct error *err)
{
	AUTO_FD int images = dir_ensure(AT_FDCWD, IMAGES_DIR, err);
	glob_t found = { 0 };
	int result = MIN(images, 0);

	for (size_t i = 0; i < ARRAY_LEN(replaced) && result == 0; i++)
		result = move(replaced[i], err);
	glob(MOVING_DIR "/images/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
		result = move(found.gl_pathv[i] + sizeof(MOVING_DIR), err);
	globfree(&found);
	return result;
}

/* Either half can be done again, and XFS keeps changes to names in order. */
int backup_take_place(struct error *err)
{
	if (access(RESTORE_DIR, F_OK) == 0) {
		for (size_t i = 0; i < ARRAY_LEN(replaced); i++) {
			AUTO_FREE char *path = xasprintf(DATA_DIR "/%s", replaced[i]);

			dir_delete(path);
		}
		if (rename(RESTORE_DIR, MOVING_DIR) < 0)
			return fail_errno(err, "restore the backup");
	}
	if (access(MOVING_DIR, F_OK) < 0)
		return 0;
	if (move_all(err) < 0)
		return -1;
	log_line("the backup is restored");
	if (note_add("backup.restored", err, "it has taken the place of all the state") < 0)
		log_line("%s", err->text);
	dir_delete(MOVING_DIR);
	return 0;
}
