/*
 * appliance.c - sets up the supervisor's modules, and stands in for what measures or records.
 */
#include "lib/test.h"

#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#undef AUDIT_DIR /* Linux has one too */
#include <sys/stat.h>

#include "appliance.h"
#include "attempt.h"
#include "audit.h"
#include "build.h"
#include "cache.h"
#include "capacity.h"
#include "common/cell.h"
#include "common/target.h"
#include "db.h"
#include "directory.h"
#include "flow_log.h"
#include "identity.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "sandbox.h"
#include "sign_in.h"
#include "snapshot.h"
#include "tenant.h"
#include "vault.h"
#include "volume_server.h"

#define EVENTS_FILE RUN_DIR "/events"
#define ATTEMPTS_FILE RUN_DIR "/attempts"
#define SIGN_INS_FILE RUN_DIR "/sign-ins"

static const struct {
	const char *name, *token;
} teams[] = { { OUR_NAME, OUR_TOKEN }, { THEIR_NAME, THEIR_TOKEN } };

WRAP(void, identity_describe, struct control_reply *reply, UNUSED struct buf *tail)
{
	reply->kind = CONTROL_IDENTITY;
}

WRAP(const char *, identity_urls, void)
{
	return "";
}

WRAP(int, capacity_measure, struct capacity *capacity, UNUSED struct error *failure)
{
	*capacity = (struct capacity){ .memory_total_mib = MIB,
				       .memory_available_mib = MIB,
				       .disk_total_mib = MIB,
				       .disk_available_mib = MIB };
	return 0;
}

/* No job empties the audit log's spool, so nothing may go into it. */
WRAP(void, audit_add, UNUSED enum audit_log log, struct event_source source,
     UNUSED const char *action, const char *detail)
{
	assert_in_range(strlen(source.team), 0, UUID_SIZE - 1);
	assert_in_range(strlen(source.actor), 0, UUID_SIZE - 1);
	assert_in_range(strlen(detail), 0, CONTROL_TAIL_MAX);
}

WRAP(void, audit_add_at, UNUSED uint64_t unix_ms, enum audit_log log, struct event_source source,
     const char *action, const char *detail)
{
	__wrap_audit_add(log, source, action, detail);
}

/* A long run would write gigabytes of them. */
WRAP(void, log_line, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(NULL, 0, fmt, args);
	va_end(args);
}

/* libFuzzer keeps no input after _exit(). */
WRAP(void, log_fatal, const char *fmt, ...)
{
	fail_with_error("the supervisor goes on", fmt);
}

WRAP(int, fsync, UNUSED int fd)
{
	return 0;
}

WRAP(int, fdatasync, UNUSED int fd)
{
	return 0;
}

/* puppets.c and dials.c stand in for those that are known to be made. This is for any other. */
static void forbid_reaching_out(void)
{
	static const char *const calls[] = { "socket",	      "kill",	      "pidfd_send_signal",
					     "clone3",	      "bpf",	      "mount",
					     "clock_settime", "settimeofday", "reboot",
					     "umount2" };
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		assert_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS),
					   seccomp_syscall_resolve_name(calls[i]), 0));
	assert_ok(seccomp_load(filter));
	seccomp_release(filter);
}

static void add_teams_and_keys(void)
{
	struct directory *directory = xcalloc(1, sizeof(*directory));

	directory->teams = xcalloc(ARRAY_LEN(teams), sizeof(*directory->teams));
	for (size_t i = 0; i < ARRAY_LEN(teams); i++, directory->team_count++) {
		TEXT_COPY(directory->teams[i].id, teams[i].name);
		TEXT_COPY(directory->teams[i].name, teams[i].name);
	}
	directory_install(directory);
	for (enum role role = ROLE_READ_ONLY; role <= ROLE_ADMINISTRATOR; role++) {
		struct control_key key = { .team_id = OUR_NAME, .role = role };

		TEXT_COPY(key.id, role_name(role));
		directory_install_key(&key, appliance_key(role));
	}
}

static void add_secret(const char *name)
{
	struct tenant *tenant = tenant_of(name, &err);
	struct control_secret info = { .id = "secret" };
	AUTO_BUF struct buf content = { 0 };

	TEXT_COPY(info.name, name);
	buf_text(&content, SECRET_VALUE);
	buf_u32(&content, 0);
	buf_text(&content, "");
	buf_u32(&content, 0);
	list_append(&tenant->secrets, &team_secret_new(&info, buf_reader(&content), &err)->link);
	tenant->secret_count++;
}

static void add_stored_things(const char *name, const char *token)
{
	struct snapshot *snapshot = snapshot_draft(name, name, &err);
	struct volume *volume = volume_draft(name, name, 1, &err);

	snapshot->info.vcpus = snapshot->info.memory_mib = snapshot->info.disk_mib = 1;
	snapshot_publish(snapshot);
	TEXT_COPY(volume->info.id, name);
	TEXT_COPY(volume->info.token, token);
	volume->state = VOLUME_READY;
	assert_ok(volume_server_gate(volume, &err));
	add_secret(name);
}

static void add_sandbox(const char *name, const char *token)
{
	struct sandbox *sandbox = sandbox_allocate();

	TEXT_COPY(sandbox->record.info.id, name);
	TEXT_COPY(sandbox->record.info.access_token, token);
	TEXT_COPY(sandbox->record.team, name);
	TEXT_COPY(sandbox->record.saved, name);
	sandbox->record.info.lifecycle.auto_resume = true;
	for (int part = 0; part < PART_COUNT; part++)
		if (part != PART_NETWORK)
			buf_u32(&sandbox->profile.parts[part], 0);
	sandbox_step(sandbox, EV_PAUSE);
}

static void on_audit_stored(void)
{
}

void appliance_setup(void)
{
	static const struct settings settings;

	assert_ok(loop_open(&err));
	cell_setup();
	forbid_reaching_out();
	cell_enter();
	assert_ok(mkdir("/run", 0700) | mkdir(RUN_DIR, 0700) | mkdir(DATA_DIR, 0700));
	add_teams_and_keys();
	assert_ok(event_setup(EVENTS_FILE, &err));
	assert_ok(sign_in_setup(SIGN_INS_FILE, &err));
	assert_ok(attempt_setup(ATTEMPTS_FILE, &err));
	assert_ok(audit_setup(&settings, on_audit_stored, &err));
	assert_ok(flow_log_setup(RUN_DIR "/flows", &err));
	assert_ok(vault_setup(DATA_DIR, &err));
	assert_ok(cache_setup(&err));
	sandbox_setup();
	for (size_t i = 0; i < ARRAY_LEN(teams); i++)
		add_stored_things(teams[i].name, teams[i].token);
	cell_leave();
}

void appliance_open_database(void)
{
	struct db db;

	assert_ok(db_setup(APPLIANCE_DATABASE, &err));
	db = db_begin(&err);
	for (size_t i = 0; i < ARRAY_LEN(teams); i++)
		db_run(&db,
		       "INSERT INTO teams (id, name, created_ms, max_sandboxes, max_vcpus,"
		       " max_memory_mib, max_disk_mib, max_lifetime_s, pause_on_shutdown)"
		       " VALUES (?1, ?1, 0, 0, 0, 0, 0, 0, 0)",
		       "t", teams[i].name);
	assert_ok(db_commit(&db));
}

void appliance_check_text(const char *text, size_t size)
{
	assert_non_null(memchr(text, '\0', size));
	for (; *text; text++)
		assert_in_range(*text, ' ', '~');
}

void appliance_check_error(const struct error *failure)
{
	assert_in_range(failure->kind, 0, ERR_KIND_COUNT - 1);
	appliance_check_text(failure->text, sizeof(failure->text));
}

void appliance_enter(void)
{
	cell_enter();
	for (size_t i = 0; i < ARRAY_LEN(teams); i++)
		if (!sandbox_find(teams[i].name, NULL, &err))
			add_sandbox(teams[i].name, teams[i].token);
}

static void zero_mapped_file(const char *path)
{
	struct stat file;

	assert_ok(stat(path, &file));
	assert_ok(truncate(path, 0) | truncate(path, file.st_size));
}

void appliance_leave(void)
{
	template_release(build_cancel_all(OUR_NAME, NULL));
	assert_null(build_cancel_all(OUR_NAME, NULL));
	zero_mapped_file(EVENTS_FILE);
	zero_mapped_file(SIGN_INS_FILE);
	zero_mapped_file(ATTEMPTS_FILE);
	cell_leave();
}
