/*
 * state.c - reflinks of the database.
 * Runs in: steward.
 */
#include "state.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "lib/file.h"
#include "lib/steward_protocol.h"

/* SQLite's journal is there if the last supervisor ended in a transaction. */
static const char *const state_files[] = { STATE_DB_NAME, STATE_JOURNAL_NAME };

int state_clone(const char *from_dir, const char *to_dir, struct error *err)
{
	AUTO_FD int from = dir_ensure(AT_FDCWD, from_dir, err);
	AUTO_FD int to = from < 0 ? -1 : dir_ensure(AT_FDCWD, to_dir, err);

	if (to < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(state_files); i++) {
		AUTO_FD int original = openat(from, state_files[i], O_RDONLY | O_CLOEXEC);
		AUTO_FD int copy = -1;

		if (original < 0 && (errno != ENOENT || i == 0))
			return fail_errno(err, "open %s/%s", from_dir, state_files[i]);
		unlinkat(to, state_files[i], 0);
		if (original < 0)
			continue;
		copy = openat(to, state_files[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (copy < 0 || ioctl(copy, FICLONE, original) < 0 || fsync(copy) < 0)
			return fail_errno(err, "copy %s to %s", state_files[i], to_dir);
	}
	return fsync(to) < 0 ? fail_errno(err, "sync %s", to_dir) : 0;
}
