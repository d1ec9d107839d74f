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

static size_t count_notes(void)
{
	glob_t found = { 0 };
	const size_t count = glob(NOTES_DIR "/*", GLOB_NOSORT, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

int note_add(const char *action, struct error *err, const char *fmt, ...)
{
	AUTO_FREE char *name = xasprintf("%020" PRIu64, clock_ns(CLOCK_REALTIME));
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, NOTES_DIR, err);
	AUTO_BUF struct buf note = { 0 };
	char detail[400];
	va_list args;

	va_start(args, fmt);
	vsnprintf(detail, sizeof(detail), fmt, args);
	va_end(args);
	buf_text(&note, action);
	buf_text(&note, detail);
	if (count_notes() >= NOTES_MAX)
		return fail(err, ERR_EXHAUSTED, "too many records are waiting for the audit log");
	return dir_fd < 0 ? -1 : file_replace(dir_fd, name, note.data, note.len, err);
}

void note_await_taken(void)
{
	for (int waited = 0; waited < AWAIT_S && count_notes(); waited++)
		sleep(1);
	sleep(SENDING_S);
}
