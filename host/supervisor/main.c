/*
 * main.c - the supervisor: the one program that holds KVM, the network, the disks and the keys.
 * Runs as: root, started by init. It may be killed at any moment, so it has no way of stopping in
 * order: all that matters is on the disk or under /run before it is acknowledged.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "directory.h"
#include "event.h"
#include "handlers.h"
#include "identity.h"
#include "lib/file.h"
#include "lib/log.h"
#include "network.h"
#include "pool.h"
#include "setup.h"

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
	pool_restock(false);
}

static int start(struct error *err)
{
	umask(077);
	signal(SIGPIPE, SIG_IGN);
	fcntl(SUPERVISOR_FD_GATE, F_SETFD, FD_CLOEXEC);
	if (settings_read(SETTINGS_FILE, &settings, err) < 0 || vm_setup(err) < 0 ||
	    loop_open(err) < 0 || job_setup(err) < 0 || event_setup(RUN_DIR "/events", err) < 0 ||
	    db_setup(DATA_DIR "/state.db", err) < 0 || setup_run(SETUP_DIR, err) < 0 ||
	    load_directory(err) < 0 || identity_setup(&settings, call_push_identity, err) < 0 ||
	    network_setup(&settings, err) < 0)
		return -1;
	pool_setup(settings.pool_size);
	status_setup(&settings);
	sandbox_setup(pool_restock);
	if (network_start(err) < 0)
		return -1;
	template_setup(on_template_settled);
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
	loop_run();
	return 0;
}
