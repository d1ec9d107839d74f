/*
 * note.c - a file in NOTES_DIR for each, named after its time.
 * Runs in: steward.
 */
#include "note.h"

#include <glob.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/steward_protocol.h"

#define NOTES_MAX 1000
#define AWAIT_S 15
#define SENDING_S 2

static size_t count_notes(const char *dir)
{
	AUTO_FREE char *pattern = xasprintf("%s/*", dir);
	glob_t found = { 0 };
	const size_t count = glob(pattern, GLOB_NOSORT, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

static int store(const char *dir, const struct buf *note, struct error *err)
{
	AUTO_FREE char *name = xasprintf("%020" PRIu64, clock_ns(CLOCK_REALTIME));
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, dir, err);

	if (count_notes(dir) >= NOTES_MAX)
		return fail(err, ERR_EXHAUSTED, "too many records are waiting for the audit log");
	return dir_fd < 0 ? -1 : file_replace(dir_fd, name, note->data, note->len, err);
}

int note_add(const char *action, struct error *err, const char *fmt, ...)
{
	AUTO_BUF struct buf note = { 0 };
	char detail[400];
	va_list args;

	va_start(args, fmt);
	vsnprintf(detail, sizeof(detail), fmt, args);
	va_end(args);
	buf_text(&note, action);
	buf_text(&note, detail);
	return store(NOTES_DIR, &note, err) < 0 ? store(SPARE_NOTES_DIR, &note, err) : 0;
}

void note_await_taken(void)
{
	for (int waited = 0;
	     waited < AWAIT_S && count_notes(NOTES_DIR) + count_notes(SPARE_NOTES_DIR); waited++)
		sleep(1);
	sleep(SENDING_S);
}
