/*
 * main.c - the supervisor: the one program that holds KVM, the network, the disks and the keys.
 * Runs as: root, started by init. It may be killed at any moment: all that matters is on the disk
 * or under /run before it is acknowledged. SIGTERM says that the appliance is shutting down.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "attempt.h"
#include "audit.h"
#include "audit_notes.h"
#include "builtin.h"
#include "bulletin.h"
#include "bundle.h"
#include "cache.h"
#include "catalogue.h"
#include "chore.h"
#include "copies.h"
#include "directory.h"
#include "event.h"
#include "handlers.h"
#include "identity.h"
#include "image.h"
#include "lib/file.h"
#include "lib/heap.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"
#include "network.h"
#include "node/departure.h"
#include "node/duty.h"
#include "node/membership.h"
#include "pause.h"
#include "pool.h"
#include "pressure.h"
#include "provider.h"
#include "pull.h"
#include "renewal.h"
#include "reserve.h"
#include "setup.h"
#include "sign_in.h"
#include "snapshot.h"
#include "syslog_server.h"
#include "trial.h"
#include "volume.h"
#include "workshop.h"

static struct settings settings;

static int load_directory(struct error *err)
{
	struct db db = db_begin(err);

	directory_install(directory_load(&db));
	return db_commit(&db);
}

static void on_template_settled(void)
{
	dispatch_waiting();
	pool_restock();
}

static bool is_sandbox(const char *id)
{
	struct error ignored;

	return sandbox_find(id, NULL, &ignored) != NULL;
}

static bool is_stored(const char *saved)
{
	return pause_uses(saved) || snapshot_uses(saved);
}

/* What no row or record names was being made or deleted when the last supervisor ended. */
static int load_sandboxes(struct error *err)
{
	if (copies_setup(err) < 0)
		return -1;
	sandbox_setup();
	if (pause_setup(err) < 0 || snapshot_setup(err) < 0 || catalogue_setup(err) < 0)
		return -1;
	saved_prune(SAVED_DIR, is_stored);
	if (history_setup(is_sandbox, err) < 0)
		return -1;
	SANDBOX_EACH(sandbox, SB_PAUSED) {
		if (history_load(&sandbox->history, sandbox->record.info.id, err) < 0)
			return -1;
		sandbox->history_size = history_measure(&sandbox->history);
		roster_update(sandbox);
	}
	return 0;
}

static void on_audit_stored(void)
{
	audit_notes_resume();
	syslog_server_wake();
}

static _Noreturn void on_stopped(void)
{
	_exit(0);
}

static void on_paused(void)
{
	audit_close(on_stopped);
}

static void on_terminate(struct watch *watch, UNUSED uint32_t events)
{
	watch_stop(watch);
	pause_for_shutdown(on_paused);
}

/* Before any thread starts, so that all of them block it. */
static int watch_for_shutdown(struct error *err)
{
	static struct watch watch;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return watch_start(&watch, signalfd(-1, &signals, SFD_CLOEXEC), EPOLLIN, on_terminate, err);
}

static int start(struct error *err)
{
	umask(077);
	signal(SIGPIPE, SIG_IGN);
	fcntl(SUPERVISOR_FD_GATE, F_SETFD, FD_CLOEXEC);
	if (settings_read(SETTINGS_FILE, &settings, err) < 0 || vm_setup(err) < 0 ||
	    loop_open(err) < 0 || watch_for_shutdown(err) < 0 || job_setup(err) < 0 ||
	    event_setup(RUN_DIR "/events", err) < 0 ||
	    sign_in_setup(RUN_DIR "/sign-ins", err) < 0 ||
	    db_setup(DATA_DIR "/" STATE_DB_NAME, err) < 0 || setup_run(SETUP_DIR, err) < 0 ||
	    membership_setup(err) < 0 || departure_setup(err) < 0 || load_directory(err) < 0 ||
	    audit_setup(&settings, on_audit_stored, err) < 0 ||
	    identity_setup(&settings, call_push_identity, err) < 0 || bundle_setup(err) < 0 ||
	    network_setup(&settings, err) < 0)
		return -1;
	reserve_setup(DATA_DIR);
	pool_setup(settings.pool_size);
	if (status_setup(&settings, err) < 0 || volume_setup(err) < 0 || load_sandboxes(err) < 0 ||
	    network_start(err) < 0 || pressure_setup(err) < 0)
		return -1;
	if (image_setup(err) < 0 || cache_setup(err) < 0 || workshop_setup(err) < 0 ||
	    pull_setup(err) < 0 || builtin_setup(&settings, on_template_settled, err) < 0)
		return -1;
	if (provider_setup(err) < 0 || attempt_setup(RUN_DIR "/attempts", err) < 0 ||
	    duty_setup(err) < 0)
		return -1;
	syslog_server_setup();
	chore_setup();
	trial_setup(renewal_start);
	if (bulletin_setup(err) < 0)
		return -1;
	return call_setup(SUPERVISOR_FD_GATE, dispatch, err);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc == 3 && strcmp(argv[1], "--check-setup") == 0) {
		if (setup_check(argv[2], &err) < 0)
			log_fatal("%s", err.text);
		return 0;
	}
	if (argc != 1)
		log_fatal("usage: supervisor [--check-setup DIRECTORY]");
	if (start(&err) < 0)
		log_fatal("%s", err.text);
	heap_retain();
	loop_run();
	return 0;
}
