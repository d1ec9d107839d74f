/*
 * jail.c - starting a program in its jail.
 * Runs in: init, supervisor. Between clone and exec the child shares the memory of a threaded
 * process, which spares copying its page tables. So it makes plain system calls only: no
 * allocation, no locks, and none of libc's setuid machinery. The thread whose errno it uses waits.
 */
#include "lib/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/message.h"
#include "lib/x86_64/raw.h"

#define CHILD_STACK_LEN (32 * KIB)

/*
 * Each jail copies the empty mount namespace and joins the empty network namespace. A network
 * namespace apiece would isolate nothing more, as no filter there allows socket(), and making and
 * ending one takes the kernel's global network lock.
 */
static int empty_mounts = -1, empty_network = -1;

/* The child writes the last two, since the memory is shared. */
struct child {
	const struct jail *jail;
	char oom_score[16];
	int program;
	const char *failed_step;
	int failed_errno;
};

static int send_namespace(int sock, int proc_fd, const char *path)
{
	AUTO_FD int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : message_send(sock, "n", 1, NULL, 0, fd);
}

static int make_empty_namespaces(int sock)
{
	const unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
	AUTO_FD int proc_fd = open("/proc/self/ns", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (proc_fd < 0 || unshare(CLONE_NEWNS | CLONE_NEWNET) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("empty", "/sys", "tmpfs", flags, "mode=0555,size=4k") < 0 || chdir("/sys") < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
		return -1;
	return send_namespace(sock, proc_fd, "mnt") < 0 ? -1 : send_namespace(sock, proc_fd, "net");
}

int jail_prepare(struct error *err)
{
	int pair[2], status = 0;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "prepare the jails");
	child = fork();
	if (child == 0)
		_exit(make_empty_namespaces(pair[1]) < 0 ? errno : 0);
	if (child > 0 && waitpid(child, &status, 0) == child) {
		empty_mounts = gate_accept(pair[0]);
		empty_network = gate_accept(pair[0]);
		errno = WEXITSTATUS(status);
	}
	if (empty_network < 0)
		fail_errno(err, "make the jails' empty namespaces");
	close(pair[0]);
	close(pair[1]);
	return empty_network < 0 ? -1 : 0;
}

static int load_filter(const struct buf *filter, unsigned flags)
{
	struct sock_fprog program = {
		.len = (unsigned short)(filter->len / sizeof(struct sock_filter)),
		.filter = (struct sock_filter *)(void *)filter->data,
	};

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0 ? 0 : -1;
}

int jail_tighten(const struct buf *filter, struct error *err)
{
	if (load_filter(filter, SECCOMP_FILTER_FLAG_TSYNC) < 0)
		return fail_errno(err, "tighten the seccomp filter");
	return 0;
}

/* Lays out the program's descriptors, then *program, and closes all others. */
static int arrange_fds(const struct jail *jail, int *program)
{
	const int count = (int)jail->fd_count + 1;
	int moved[JAIL_FDS_MAX + 1] = { 0 };

	for (int i = 0; i < count; i++) {
		int fd = i < count - 1 ? jail->fds[i] : *program;

		moved[i] = fd < 0 ? -1 : fcntl(fd, F_DUPFD, count);
		if (fd >= 0 && moved[i] < 0)
			return -1;
	}
	for (int i = 0; i < count; i++) {
		if (moved[i] < 0)
			close(i);
		else if (dup3(moved[i], i, i < count - 1 ? 0 : O_CLOEXEC) < 0)
			return -1;
	}
	*program = count - 1;
	return (int)syscall(SYS_close_range, count, ~0U, 0);
}

static int set_oom_score(const char *score)
{
	AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, score, strlen(score)) < 0 ? -1 : 0;
}

static int set_limit(int resource, rlim_t value)
{
	struct rlimit limit = { value, value };

	return (int)syscall(SYS_prlimit64, 0, resource, &limit, NULL);
}

static int drop_privilege(uid_t uid)
{
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0;)
		capability++;
	if (errno != EINVAL || syscall(SYS_setgroups, 0, NULL) < 0 ||
	    syscall(SYS_setresgid, uid, uid, uid) < 0 || syscall(SYS_setresuid, uid, uid, uid) < 0)
		return -1;
	return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
}

static int bind_dir(const char *from, const char *to, unsigned long flags)
{
	if (mount(from, to, NULL, MS_BIND, NULL) < 0)
		return -1;
	return mount(NULL, to, NULL, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | flags, NULL);
}

static int enter_root(const struct jail *jail, int *program)
{
	if (!jail->root)
		return setns(empty_mounts, CLONE_NEWNS) < 0 ? -1 : unshare(CLONE_NEWNS);
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    bind_dir(jail->root, jail->root, MS_RDONLY) < 0 || chdir(jail->root) < 0 ||
	    bind_dir(jail->store, "data", MS_NOEXEC) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0)
		return -1;
	*program = open(jail->path, O_PATH | O_CLOEXEC);
	return MIN(*program, 0);
}

/* Returns only on failure, with the step that failed. */
static const char *enter(const struct jail *jail, const char *oom_score, int program)
{
	char *const no_environment[] = { NULL };
	const uint64_t no_signals = 0;

	if (set_oom_score(oom_score) < 0)
		return "set its OOM score";
	if ((!jail->host_network && setns(empty_network, CLONE_NEWNET) < 0) ||
	    enter_root(jail, &program) < 0)
		return "enter its namespaces";
	if (arrange_fds(jail, &program) < 0)
		return "arrange its descriptors";
	if (set_limit(RLIMIT_NOFILE, jail->max_open_files) < 0 || set_limit(RLIMIT_CORE, 0) < 0 ||
	    setsid() < 0 ||
	    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof(no_signals)) < 0)
		return "set its limits";
	if (drop_privilege(jail->uid) < 0)
		return "drop privilege";
	if (load_filter(jail->filter, 0) < 0)
		return "load its seccomp filter";
	syscall(SYS_execveat, program, "", jail->argv, no_environment, AT_EMPTY_PATH);
	return "execute it";
}

static void run_child(void *argument)
{
	struct child *child = argument;

	child->failed_step = enter(child->jail, child->oom_score, child->program);
	child->failed_errno = errno;
	raw_call(SYS_exit, 127, 0, 0, 0);
}

int jail_spawn(const struct jail *jail, pid_t *pid, struct error *err)
{
	AUTO_FD int program = open(jail->root ? jail->root : jail->path, O_PATH | O_CLOEXEC);
	AUTO_FD int pidfd = -1;
	AUTO_FREE char *stack = xreallocarray(NULL, CHILD_STACK_LEN, 1);
	const struct raw_clone how = {
		.flags = CLONE_VM | CLONE_VFORK | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
			 CLONE_NEWCGROUP | CLONE_PIDFD | RAW_CLONE_CLEAR_SIGHAND |
			 RAW_CLONE_INTO_CGROUP,
		.pidfd = (uintptr_t)&pidfd,
		.exit_signal = SIGCHLD,
		.stack = (uintptr_t)stack,
		.stack_size = CHILD_STACK_LEN,
		.cgroup = (uint64_t)jail->cgroup_fd,
	};
	struct child child = { .jail = jail, .program = program };
	siginfo_t end;

	if (jail->fd_count > JAIL_FDS_MAX)
		return fail(err, ERR_INTERNAL, "%s is given too many descriptors", jail->argv[0]);
	if (program < 0)
		return fail_errno(err, "start %s", jail->argv[0]);
	snprintf(child.oom_score, sizeof(child.oom_score), "%d", jail->oom_score_adj);
	*pid = (pid_t)raw_clone(&how, run_child, &child);
	if (*pid > 0 && !child.failed_step)
		return take_fd(&pidfd);
	if (*pid > 0)
		waitid(P_PIDFD, (id_t)pidfd, &end, WEXITED);
	errno = *pid > 0 ? child.failed_errno : -*pid;
	return fail_errno(err, "start %s: %s", jail->argv[0],
			  *pid > 0 ? child.failed_step : "make its process");
}
