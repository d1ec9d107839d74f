/*
 * main.c - steward: the one program that writes to raw disks, the firmware and the TPM.
 * Runs as: root, for one task, started by the initrd, init or the supervisor.
 */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "backup.h"
#include "etcd.h"
#include "installed.h"
#include "keeping.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/run.h"
#include "machine.h"
#include "menu.h"
#include "root.h"
#include "state.h"
#include "storage.h"
#include "trial.h"
#include "update.h"

static int do_root(char **words, struct error *err)
{
	return root_open(words[0], err);
}

static int do_storage(UNUSED char **words, struct error *err)
{
	if (storage_prepare(err) == 0)
		return 0;
	trial_leave_cause(err->text);
	return -1;
}

static int do_interpreter(UNUSED char **words, struct error *err)
{
	return storage_add_interpreter(err);
}

static int do_etcd(UNUSED char **words, struct error *err)
{
	return etcd_unpack(err);
}

static int do_console(UNUSED char **words, UNUSED struct error *err)
{
	menu_serve();
}

static int do_receive(UNUSED char **words, struct error *err)
{
	return update_receive(STDIN_FILENO, err);
}

static int do_media(UNUSED char **words, struct error *err)
{
	return update_find_on_media(err);
}

static int do_apply(char **words, struct error *err)
{
	return update_apply(*words[0] == '1', *words[1] == '1', err);
}

static int do_commit(UNUSED char **words, struct error *err)
{
	return trial_commit(err);
}

static int do_abandon(char **words, struct error *err)
{
	return trial_abandon(words[0], err);
}

static int do_copy_state(UNUSED char **words, struct error *err)
{
	return state_clone(DATA_DIR, BACKUP_DIR, err);
}

static int do_backup(UNUSED char **words, struct error *err)
{
	return backup_send(STDOUT_FILENO, err);
}

static int do_admit(char **words, struct error *err)
{
	AUTO_BUF struct buf key = { 0 };

	if (fd_read_all(STDIN_FILENO, KIB, &key, err) < 0)
		return -1;
	return keeping_check((const char *)key.data, words[0], err);
}

static int do_restore(UNUSED char **words, struct error *err)
{
	AUTO_BUF struct buf key = { 0 };

	if (fd_read_all(STDOUT_FILENO, KIB, &key, err) < 0)
		return -1;
	return backup_receive(STDIN_FILENO, (const char *)key.data, err);
}

static int do_reset(char **words, struct error *err)
{
	return installed_reset(words[0], err);
}

static int do_clock(char **words, struct error *err)
{
	return machine_set_clock(strtoull(words[0], NULL, 10), err);
}

/* Those that can be refused are the supervisor's chores. */
enum lock { UNLOCKED, LOCKED_OR_REFUSED, LOCKED_IN_TURN };

static const struct task {
	const char *name;
	int (*carry_out)(char **words, struct error *err);
	int word_count;
	enum lock lock;
	bool is_for_log; /* its failure goes to a console, not to a program */
} tasks[] = {
	{ "root", do_root, 1, UNLOCKED, true }, /* HASH:BLOCKS */
	{ "storage", do_storage, 0, UNLOCKED, true },
	{ "interpreter", do_interpreter, 0, UNLOCKED, true },
	{ "etcd", do_etcd, 0, UNLOCKED, false },
	{ "console", do_console, 0, UNLOCKED, true },
	{ "receive", do_receive, 0, LOCKED_OR_REFUSED, false }, /* a bundle, on standard input */
	{ "media", do_media, 0, LOCKED_OR_REFUSED, false },
	{ "apply", do_apply, 2, LOCKED_OR_REFUSED,
	  false }, /* HAD_ADDRESS MAY_LOSE_MEMORY, as 0 or 1 */
	{ "commit", do_commit, 0, LOCKED_IN_TURN, false },
	{ "abandon", do_abandon, 1, LOCKED_IN_TURN, true }, /* CAUSE */
	{ "copy-state", do_copy_state, 0, UNLOCKED, false },
	{ "backup", do_backup, 0, LOCKED_OR_REFUSED, false }, /* to standard output */
	{ "admit", do_admit, 1, UNLOCKED, false }, /* PURPOSE; a recovery key on standard input */
	/* A backup on standard input. Its key is in the file that stands for standard output. */
	{ "restore", do_restore, 0, LOCKED_OR_REFUSED, false },
	{ "reset", do_reset, 1, LOCKED_OR_REFUSED, false }, /* who asks, for the audit log */
	{ "clock", do_clock, 1, UNLOCKED, false }, /* UNIX_SECONDS */
};

static int run(const struct task *task, char **words, struct error *err)
{
	if ((task->lock == LOCKED_OR_REFUSED && machine_follow_supervisor(err) < 0) ||
	    (task->lock && machine_lock(task->lock == LOCKED_IN_TURN, err) < 0))
		return -1;
	return task->carry_out(words, err);
}

int main(int argc, char **argv)
{
	struct error err;

	umask(077);
	signal(SIGPIPE, SIG_IGN);
	for (const struct task *task = tasks; argc > 1 && task < tasks + ARRAY_LEN(tasks); task++) {
		int result;

		if (strcmp(argv[1], task->name) != 0 || argc != 2 + task->word_count)
			continue;
		result = run(task, argv + 2, &err);
		if (result < 0 && task->is_for_log)
			log_fatal("%s", err.text);
		run_exit(result, &err);
	}
	log_fatal("this program is started only by the appliance itself");
}
