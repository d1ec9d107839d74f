/*
 * machine.c - a changed root, and stand-ins for each call that would reach beyond it.
 */
#include "lib/test.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/scratch.h"
#include "common/target.h"
#include "common/wire.h"
#include "identity.h"
#include "launch.h"
#include "lib/file.h"
#include "machine.h"
#include "walk.h"

#define COMMANDS_MAX 8
#define FIRST_PID 100

static char *root;
static int real_root = -1, real_cwd;
static struct {
	int input, output; /* its own ends */
} commands[COMMANDS_MAX];
static int started, ended, reaped, exit_status;
static char sandbox_id[64];

int identity_set_clock(UNUSED uint64_t unix_ns, UNUSED struct error *failure)
{
	return 0;
}

int identity_reseed(const uint8_t entropy[GUEST_ENTROPY_LEN], UNUSED struct error *failure)
{
	assert_non_null(entropy);
	return 0;
}

int identity_adopt(const char *id, UNUSED struct error *failure)
{
	const bool is_new = strcmp(id, sandbox_id) != 0;

	TEXT_COPY(sandbox_id, id);
	return is_new;
}

WRAP(int, vsock_listen, UNUSED unsigned port, UNUSED int backlog, struct error *failure)
{
	return fail(failure, ERR_UNSUPPORTED, "there is no vsock here");
}

WRAP(int, syncfs, UNUSED int fd)
{
	return 0;
}

WRAP(int, fsync, UNUSED int fd)
{
	return 0;
}

WRAP(int, kill, pid_t pid, UNUSED int number)
{
	assert_in_range(abs(pid), FIRST_PID, FIRST_PID + started - 1);
	return 0;
}

WRAP(pid_t, waitpid, UNUSED pid_t pid, int *status, UNUSED int options)
{
	*status = exit_status;
	return reaped < ended ? FIRST_PID + reaped++ : 0;
}

/* Only guest-init's own threads are detached from the start. */
WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
	if (!attributes)
		return __real_pthread_create(thread, attributes, run, argument);
	run(argument);
	return 0;
}

WRAP(struct launch *, launch_start, const struct command_request *request,
     const struct winsize *window, bool want_stdin, struct launch_ends *ends, struct error *failure)
{
	AUTO_FD int done = -1;
	struct command command;
	struct launch *launch;

	if (started == COMMANDS_MAX)
		error_set(failure, ERR_EXHAUSTED, "there are too many commands");
	if (started == COMMANDS_MAX || command_prepare(&command, request, failure) < 0)
		return NULL;
	assert_null(command.argv[request->argv.count]);
	launch = xcalloc(1, sizeof(*launch));
	launch->command = command;
	launch->pid = FIRST_PID + started;
	launch->done_fd = wire_open(SOCK_STREAM, &done);
	*ends = (struct launch_ends){ -1, { -1, -1 } };
	commands[started].input = want_stdin || window ? wire_open(SOCK_STREAM, &ends->input) : -1;
	commands[started++].output = wire_open(SOCK_STREAM, &ends->output[0]);
	return launch;
}

void machine_print(struct reader bytes)
{
	AUTO_BUF struct buf input = { 0 };

	if (!started)
		return;
	wire_send(commands[started - 1].output, bytes.at, bytes.left);
	wire_receive(commands[started - 1].input, &input);
}

void machine_end_commands(int status)
{
	for (; ended < started; ended++) {
		drop_fd(&commands[ended].input);
		drop_fd(&commands[ended].output);
	}
	exit_status = status;
	raise(SIGCHLD);
}

void machine_setup(void)
{
	root = xasprintf("%s/root", scratch_open());
	if (geteuid() != 0) {
		const uid_t uid = geteuid();
		const gid_t gid = getegid();

		assert_int_equal(unshare(CLONE_NEWUSER), 0);
		assert_ok(file_set(AT_FDCWD, "/proc/self/setgroups", &err, "deny"));
		assert_ok(file_set(AT_FDCWD, "/proc/self/uid_map", &err, "0 %u 1", uid));
		assert_ok(file_set(AT_FDCWD, "/proc/self/gid_map", &err, "0 %u 1", gid));
	}
	assert_ok(real_root = open("/", O_PATH | O_CLOEXEC));
	assert_ok(real_cwd = open(".", O_PATH | O_CLOEXEC));
}

static bool restore_root(void)
{
	return fchdir(real_root) == 0 && chroot(".") == 0 && fchdir(real_cwd) == 0;
}

/* A report needs the real root, for its symbols and to keep the input. */
void __asan_on_error(void);
void __asan_on_error(void)
{
	restore_root();
}

void __ubsan_on_report(void);
void __ubsan_on_report(void)
{
	restore_root();
}

static struct sigaction fuzzers_action;

static void on_abort(int number, siginfo_t *info, void *context)
{
	restore_root();
	fuzzers_action.sa_sigaction(number, info, context);
}

/* libFuzzer sets its handler after machine_setup(). */
static void precede_abort(void)
{
	if (!fuzzers_action.sa_sigaction)
		sigaction(SIGABRT,
			  &(struct sigaction){ .sa_sigaction = on_abort, .sa_flags = SA_SIGINFO },
			  &fuzzers_action);
}

static void put(const char *path, const char *text)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);

	assert_ok(fd_write(fd, text, strlen(text)));
}

/* Both users are root by number, which is all that a user namespace can give a file to. */
void machine_enter(void)
{
	precede_abort();
	assert_int_equal(mkdir(root, 0700), 0);
	assert_int_equal(chroot(root), 0);
	assert_int_equal(chdir("/"), 0);
	assert_int_equal(mkdir("/etc", 0755) | mkdir("/bin", 0755), 0);
	put("/etc/passwd", "root:x:0:0::/root:/bin/sh\nuser:x:0:0::/home/user:/bin/sh\n");
	put("/etc/group", "root:x:0:\nstaff:x:50:other,user\n");
	put("/bin/sh", "");
	started = ended = reaped = 0;
	*sandbox_id = '\0';
}

void machine_leave(void)
{
	assert_true(restore_root());
	assert_ok(walk_remove(root, &err));
}
