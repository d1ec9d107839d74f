/*
 * syslog_server.c - the administrator's choice of server, and when to try it.
 * Runs in: supervisor. No answer holds the client's key.
 */
#include "syslog_server.h"

#include <errno.h>
#include <string.h>

#include "job.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "lib/syslog_entry.h"
#include "pki.h"
#include "syslog_feed.h"
#include "vault.h"

#define ENTRY_VERSION 1
#define ENTRY_FILE "syslog"
#define RETRY_MS 5000
#define FAREWELL_MS 10000
/* One failure is usually an idle connection that the server has closed. */
#define FAILURES_TOLD 2

static const struct event_source own_fault = { "", ACTOR_SYSTEM, "", true };

static struct buf chosen; /* a syslog_entry, or empty */
static bool is_new_choice;
static struct syslog_progress progress;
static struct error problem;
static unsigned failures;
static struct timer retry;

static struct {
	struct job job;
	bool is_busy, restarts, was_connected;
	struct syslog_feed feed;
} sending = { .feed = { .link = -1, .pidfd = -1 } };

static struct {
	struct job job;
	struct call *call; /* NULL if there is none in progress */
	/* The old server is told of the change first, if it takes that record in time. */
	struct timer farewell;
	uint64_t record;
} change;

static bool is_caught_up(void)
{
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		if (!audit_place_reached(progress.at[log], audit_view(log).end))
			return false;
	return true;
}

uint64_t syslog_server_unsent(void)
{
	uint64_t count = 0;

	for (enum audit_log log = 0; chosen.len && log < AUDIT_LOG_COUNT; log++) {
		const uint64_t newest = audit_view(log).state.records;

		count += newest - MIN(newest, progress.number[log]);
	}
	return count;
}

static int send_some(UNUSED struct job *job, struct error *err)
{
	if (!sending.restarts)
		return syslog_feed_send(&sending.feed, err);
	syslog_feed_restart(&sending.feed);
	return 0;
}

static void on_retry(UNUSED struct timer *timer)
{
	syslog_server_wake();
}

static void on_failed(const struct error *failure)
{
	if (++failures == FAILURES_TOLD)
		event_emit(own_fault, "syslog.failed", "%s", failure->text);
	if (failures < FAILURES_TOLD)
		return;
	problem = *failure;
	timer_start(&retry, RETRY_MS, on_retry);
}

static void switch_over(struct timer *timer);

/* A server that takes one page on each connection makes no progress, so that is no recovery. */
static void on_sent(UNUSED struct job *job, const struct error *failure)
{
	if (*sending.feed.skipped.text)
		event_emit(own_fault, "syslog.skipped", "%s", sending.feed.skipped.text);
	sending.feed.skipped = (struct error){ 0 };
	if (!is_new_choice) {
		progress = sending.feed.next;
		if (failure) {
			on_failed(failure);
		} else if (sending.was_connected || is_caught_up()) {
			failures = 0;
			problem = (struct error){ 0 };
		}
	}
	sending.is_busy = false;
	if (timer_active(&change.farewell) &&
	    (*problem.text || progress.number[AUDIT_ACTIONS] >= change.record))
		switch_over(&change.farewell);
	syslog_server_wake();
}

void syslog_server_wake(void)
{
	struct syslog_feed *feed = &sending.feed;

	if (sending.is_busy ||
	    (!is_new_choice && (!chosen.len || timer_active(&retry) || is_caught_up())))
		return;
	sending.is_busy = true;
	sending.restarts = is_new_choice;
	sending.was_connected = feed->pidfd >= 0;
	if (is_new_choice) {
		vault_wipe(&feed->order);
		buf_add(&feed->order, chosen.data, chosen.len);
		is_new_choice = false;
	}
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		feed->views[log] = audit_view(log);
	feed->resolvers = *uplink_resolvers(LEG_MANAGEMENT);
	job_start(&sending.job, send_some, on_sent);
}

static void choose(struct reader encoded)
{
	vault_wipe(&chosen);
	buf_add(&chosen, encoded.at, encoded.left);
	is_new_choice = true;
	progress = (struct syslog_progress){ 0 };
	problem = (struct error){ 0 };
	failures = 0;
	timer_stop(&retry);
	syslog_server_wake();
}

static void switch_over(struct timer *timer)
{
	timer_stop(timer);
	choose(change.call->tail);
	call_done(change.call, NULL, NULL, -1);
	change.call = NULL;
}

/* It is not in the vault, whose key a restore replaces while the audit log goes on. */
static int load(struct error *err)
{
	AUTO_WIPE struct buf stored = { 0 };
	struct syslog_entry entry;
	struct reader r;

	if (file_read(AT_FDCWD, AUDIT_DIR "/" ENTRY_FILE, CONTROL_TAIL_MAX + 1, &stored, err) < 0)
		return -1;
	r = buf_reader(&stored);
	if (reader_u8(&r) != ENTRY_VERSION)
		return fail(err, ERR_INCOMPATIBLE, "they are from a later Redoubt");
	if (syslog_entry_read(r, &entry, err) < 0)
		return -1;
	choose(r);
	return 0;
}

void syslog_server_setup(void)
{
	struct error err;

	if (load(&err) < 0 && err.kind != ERR_NOT_FOUND)
		event_emit(own_fault, "syslog.failed", "its settings must be given again: %s",
			   err.text);
}

int syslog_server_call_get(struct call *call, struct error *err)
{
	struct control_reply reply = { .syslog.unsent = syslog_server_unsent() };
	AUTO_BUF struct buf tail = { 0 };
	struct syslog_entry entry;

	if (syslog_entry_read(buf_reader(&chosen), &entry, err) < 0)
		return fail(err, ERR_NOT_FOUND,
			    "the audit log is sent to no server; `redoubt syslog set` names one");
	buf_text(&tail, entry.host);
	buf_u16(&tail, entry.port);
	buf_text(&tail, entry.ca);
	buf_text(&tail, entry.certificate);
	TEXT_COPY(reply.syslog.problem, problem.text);
	call_done(call, &reply, &tail, -1);
	return 0;
}

static int store(UNUSED struct job *job, struct error *err)
{
	const struct reader encoded = change.call->tail;
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, AUDIT_DIR, err);
	AUTO_WIPE struct buf stored = { 0 };
	struct syslog_entry entry;

	if (dir_fd < 0)
		return -1;
	if (!encoded.left)
		return (unlinkat(dir_fd, ENTRY_FILE, 0) < 0 && errno != ENOENT) || fsync(dir_fd) < 0
			       ? fail_errno(err, "forget the syslog server")
			       : 0;
	if (syslog_entry_read(encoded, &entry, err) < 0 ||
	    pki_check_roots("the CA", entry.ca, err) < 0)
		return -1;
	buf_u8(&stored, ENTRY_VERSION);
	buf_add(&stored, encoded.at, encoded.left);
	return file_replace(dir_fd, ENTRY_FILE, stored.data, stored.len, err);
}

static void on_changed(UNUSED struct job *job, const struct error *failure)
{
	struct call *call = change.call;
	const struct event_source source = { call->key.team_id, call->key.id, "", false };
	struct syslog_entry entry;
	struct error ignored;

	if (failure) {
		change.call = NULL;
		call_fail(call, failure);
		return;
	}
	if (syslog_entry_read(call->tail, &entry, &ignored) == 0)
		event_emit(source, "syslog.set", "%s:%u", entry.host, entry.port);
	else
		event_emit(source, "syslog.removed", "%s", "");
	change.record = audit_view(AUDIT_ACTIONS).state.records;
	timer_start(&change.farewell, chosen.len && !*problem.text ? FAREWELL_MS : 0, switch_over);
}

int syslog_server_call_set(struct call *call, struct error *err)
{
	if (change.call)
		return fail(err, ERR_CONFLICT,
			    "another change of the syslog server is in progress");
	change.call = call;
	job_start(&change.job, store, on_changed);
	return 0;
}
