/*
 * site.h - as much of a supervisor as an administrator's settings need, for write_site.c and
 * site_test.c. It has no `api`, and a thread stands for the `fetcher` that reaches syslog.
 */
#pragma once

#include "root.h"

#include <pthread.h>
#include <sys/socket.h>

#include "audit.h"
#include "directory.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/loop.h"
#include "lib/steward_protocol.h"
#include "pull_jail.h"
#include "setup.h"
#include "sign_in.h"
#include "syslog_server.h"
#include "vault.h"

#define TURN_UNTIL(condition)                                                       \
	for (const uint64_t deadline_ms = clock_mono_ms() + 60000; !(condition);) { \
		assert_true(clock_mono_ms() < deadline_ms);                         \
		loop_turn(10);                                                      \
	}

static struct settings settings;

static struct {
	struct pull_destination to;
	struct buf order, records;
	int link;
	bool is_held; /* it is not told of new records */
} fetcher;

static inline void *take_records(UNUSED void *arg)
{
	static const struct fetcher_reply taken;
	static uint8_t page[MIB];

	for (ssize_t len; (len = recv(fetcher.link, page, sizeof(page), 0)) > 0;) {
		buf_add(&fetcher.records, page + 1, (size_t)len - 1);
		send(fetcher.link, &taken, sizeof(taken), 0);
	}
	return NULL;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(pull_jail_dial) __wrap_pull_jail_dial;
__typeof__(pull_jail_start) __wrap_pull_jail_start;

int __wrap_pull_jail_dial(UNUSED unsigned number, const struct pull_destination *to,
			  UNUSED struct error *failure)
{
	fetcher.to = *to;
	return test_file(0);
}

int __wrap_pull_jail_start(UNUSED unsigned number, UNUSED const char *task, int link,
			   const struct buf *order, UNUSED struct error *failure)
{
	pthread_t thread;

	buf_add(&fetcher.order, order->data, order->len);
	fetcher.link = dup(link);
	assert_false(pthread_create(&thread, NULL, take_records, NULL) || pthread_detach(thread));
	return test_file(0);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static inline void on_audit_stored(void)
{
	if (!fetcher.is_held)
		syslog_server_wake();
}

/* In the order of the supervisor's main(). Only the first call does anything. */
static inline void site_start(void)
{
	struct db db;

	if (real_root >= 0)
		return;
	enter_root();
	assert_ok(settings_read(SETTINGS_FILE, &settings, &err));
	assert_ok(loop_open(&err));
	assert_ok(job_setup(&err));
	assert_ok(event_setup(RUN_DIR "/events", &err));
	assert_ok(sign_in_setup(RUN_DIR "/sign-ins", &err));
	assert_ok(db_setup(DATA_DIR "/" STATE_DB_NAME, &err));
	assert_ok(setup_run(SETUP_DIR, &err));
	assert_ok(vault_setup(DATA_DIR, &err));
	db = db_begin(&err);
	directory_install(directory_load(&db));
	assert_ok(db_commit(&db));
	assert_ok(audit_setup(&settings, on_audit_stored, &err));
}

/* Until every record is on the disk, and with `is_sent` at the syslog server too. */
static inline void site_settle(bool is_sent)
{
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		TURN_UNTIL(audit_view(log).stored == audit_view(log).state.records);
	TURN_UNTIL(!is_sent || !syslog_server_unsent());
}
