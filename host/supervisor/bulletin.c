/*
 * bulletin.c - writes the screen's file, and empties NOTES_DIR.
 * Runs in: supervisor.
 */
#include "bulletin.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "audit.h"
#include "handlers.h"
#include "identity.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"

#define ACTOR_MACHINE "machine"

#define RETRY_MS 200

/* They are read, then added, and deleted only once the audit log has them on the disk. */
static struct {
	struct watch arrivals;
	struct job job;
	struct timer retry;
	glob_t files;
	struct buf taken; /* u64 time, text action, text detail, for each */
	uint64_t last_record;
	bool is_busy, has_more;
} notes;

/* It is in memory, so this does not block. */
static void post_screen(struct timer *timer)
{
	struct screen screen = { .uptime_s = (uint32_t)(clock_mono_ms() / 1000),
				 .running = (uint32_t)sandbox_count(SB_RUNNING),
				 .paused = (uint32_t)sandbox_count(SB_PAUSED) };
	struct error problem;

	if (status_check(&problem) < 0)
		TEXT_COPY(screen.problem, problem.text);
	snprintf(screen.urls, sizeof(screen.urls), "%s", identity_urls());
	TEXT_COPY(screen.fingerprint, identity_fingerprint());
	screen_write(&screen, &problem);
	timer_start(timer, SCREEN_PERIOD_S * 1000UL, post_screen);
}

static int read_notes(UNUSED struct job *job, struct error *err)
{
	glob(NOTES_DIR "/*[0-9]", 0, NULL, &notes.files);
	glob(SPARE_NOTES_DIR "/*[0-9]", GLOB_APPEND, NULL, &notes.files);
	for (size_t i = 0; i < notes.files.gl_pathc; i++) {
		const char *path = notes.files.gl_pathv[i];
		AUTO_BUF struct buf note = { 0 };
		struct reader r;

		if (file_read(AT_FDCWD, path, KIB, &note, err) < 0)
			log_line("%s", err->text);
		r = buf_reader(&note);
		buf_u64(&notes.taken, strtoull(strrchr(path, '/') + 1, NULL, 10) / 1000000);
		buf_text(&notes.taken, reader_text(&r));
		buf_text(&notes.taken, reader_text(&r));
	}
	return 0;
}

static int delete_notes(UNUSED struct job *job, UNUSED struct error *err)
{
	for (size_t i = 0; i < notes.files.gl_pathc; i++)
		unlink(notes.files.gl_pathv[i]);
	globfree(&notes.files);
	notes.files = (glob_t){ 0 };
	return 0;
}

static void start_taking(void);

static void on_deleted(UNUSED struct job *job, UNUSED const struct error *failure)
{
	notes.is_busy = false;
	if (notes.has_more)
		start_taking();
}

static void await_stored(struct timer *timer)
{
	if (audit_view(AUDIT_ACTIONS).stored < notes.last_record)
		timer_start(timer, RETRY_MS, await_stored);
	else
		job_start(&notes.job, delete_notes, on_deleted);
}

static void add_notes(struct timer *timer)
{
	const struct event_source source = { "", ACTOR_MACHINE, "", false };
	struct error behind;

	if (audit_admit(&behind) < 0) {
		timer_start(timer, RETRY_MS, add_notes);
		return;
	}
	for (struct reader r = buf_reader(&notes.taken); r.left;) {
		const uint64_t unix_ms = reader_u64(&r);
		const char *action = reader_text(&r), *detail = reader_text(&r);
		const bool is_word =
			*action && !action[strspn(action, "abcdefghijklmnopqrstuvwxyz.")];

		audit_add_at(unix_ms, AUDIT_ACTIONS, source, is_word ? action : "audit.lost",
			     detail);
		audit_hurry();
	}
	buf_free(&notes.taken);
	notes.last_record = audit_view(AUDIT_ACTIONS).state.records;
	await_stored(timer);
}

static void on_read(UNUSED struct job *job, UNUSED const struct error *failure)
{
	add_notes(&notes.retry);
}

static void start_taking(void)
{
	notes.has_more = notes.is_busy;
	if (!notes.is_busy)
		job_start(&notes.job, read_notes, on_read);
	notes.is_busy = true;
}

static void on_arrival(struct watch *watch, UNUSED uint32_t events)
{
	char ignored[4 * KIB];

	if (read(watch->fd, ignored, sizeof(ignored)) > 0)
		start_taking();
}

int bulletin_setup(struct error *err)
{
	static struct timer timer;
	AUTO_FD int dir = dir_ensure(AT_FDCWD, NOTES_DIR, err);
	AUTO_FD int spare = dir_ensure(AT_FDCWD, SPARE_NOTES_DIR, err);
	AUTO_FD int arrivals = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (dir < 0 || spare < 0 || arrivals < 0 ||
	    inotify_add_watch(arrivals, NOTES_DIR, IN_MOVED_TO) < 0 ||
	    inotify_add_watch(arrivals, SPARE_NOTES_DIR, IN_MOVED_TO) < 0)
		return fail_errno(err, "watch " NOTES_DIR);
	post_screen(&timer);
	start_taking();
	return watch_start(&notes.arrivals, take_fd(&arrivals), EPOLLIN, on_arrival, err);
}
