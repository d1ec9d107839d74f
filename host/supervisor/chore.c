/*
 * chore.c - the one job that maintenance has.
 * Runs in: supervisor.
 */
#include "chore.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "audit.h"
#include "job.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"

#define STALL_S 120
#define RESTART_DELAY_MS 1000

static struct {
	struct job job;
	struct call *call; /* NULL when idle */
	chore_work_fn *work;
	chore_done_fn *done;
	const char *refusal;
	bool is_last;
} chore;

void chore_record(const struct call *call, const char *action, const char *fmt, ...)
{
	char detail[sizeof(struct error)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(detail, sizeof(detail), fmt, args);
	va_end(args);
	event_emit((struct event_source){ "", call->key.id, "", false }, action, "%s", detail);
	audit_hurry();
}

static int run(UNUSED struct job *job, struct error *err)
{
	const struct timeval stall = { .tv_sec = STALL_S };
	const int fd = chore.call->fd;

	if (fd >= 0 && (fcntl(fd, F_SETFL, 0) < 0 ||
			setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof(stall)) < 0 ||
			setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof(stall)) < 0))
		return fail_errno(err, "take the stream");
	return chore.work(chore.call, err);
}

static void on_restart(UNUSED struct timer *timer)
{
	kill(1, SIGTERM);
}

/* Soon, so that an answer gets out first. */
static void restart_if_owed(void)
{
	static struct timer timer;

	chore.is_last = restart_is_owed();
	if (chore.is_last)
		timer_start(&timer, RESTART_DELAY_MS, on_restart);
}

void chore_setup(void)
{
	dir_delete(BACKUP_DIR);
	dir_delete(RESTORE_DRAFT_DIR);
	restart_if_owed();
	if (chore.is_last)
		log_line("the last supervisor left maintenance that needs a restart");
}

static void on_run(UNUSED struct job *job, const struct error *failure)
{
	struct call *call = chore.call;
	struct error err;

	chore.call = NULL;
	restart_if_owed();
	if (!failure) {
		chore.done(call);
		return;
	}
	err = *failure;
	if (chore.is_last)
		error_wrap(&err, "it may yet take effect, so the appliance is restarting");
	chore_record(call, chore.refusal, "%s", err.text);
	call_fail(call, &err);
}

int chore_start(struct call *call, chore_work_fn *work, chore_done_fn *done, const char *refusal,
		struct error *err)
{
	if (chore.call || chore.is_last)
		return fail(err, ERR_CONFLICT,
			    chore.call ? "other maintenance is in progress"
				       : "the appliance is restarting");
	chore.call = call;
	chore.work = work;
	chore.done = done;
	chore.refusal = refusal;
	job_start(&chore.job, run, on_run);
	return 0;
}

int chore_admit(const char *typed, const char *purpose, struct error *err)
{
	AUTO_FD int key = run_input(typed, strlen(typed), err);

	return key < 0 ? -1 : run_program(WORDS(STEWARD_PATH, "admit", purpose), key, -1, err);
}
