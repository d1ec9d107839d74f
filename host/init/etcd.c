/*
 * etcd.c - etcd's jail. It is Debian's build, so its root holds it, its C library and its settings,
 * with one directory that it can write. It sees only sealed values, and can start no process.
 */
#include "etcd.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "lib/jail.h"
#include "lib/steward_protocol.h"
#include "output.h"
#include "programs.h"
#include "service.h"
#include "system.h"

#define OPEN_FILES_MAX 65536
#define TASKS_MAX 4096
#define MEMORY_MAX_MIB 8192

/* Beyond what jail_filter.c gives every program. The cgroup programs judge where it dials. */
static const struct jail_rule rules[] = {
	{ .call = "mmap" }, /* the loader maps the C library's code */
	{ .call = "mprotect" }, /* likewise */
	{ .call = "access" }, /* the loader looks for a list to preload */
	{ .call = "set_robust_list" }, /* glibc, as a thread starts */
	{ .call = "rseq" }, /* likewise */
	{ .call = "madvise" }, /* Go gives memory back; the database's map */
	{ .call = "mincore" }, /* Go finds the size of a page */
	{ .call = "prlimit64" }, /* Go raises its limit on files, and etcd watches it */
	{ .call = "getrlimit" }, /* likewise */
	{ .call = "setrlimit" }, /* likewise */
	{ .call = "sigaltstack" }, /* Go's stacks for signals */
	{ .call = "tgkill" }, /* Go preempts its own threads; it sees no other process */
	{ .call = "getpid" }, /* likewise */
	{ .call = "gettid" }, /* likewise */
	{ .call = "sched_getaffinity" }, /* Go counts the processors */
	{ .call = "sched_yield" }, /* Go's locks */
	{ .call = "nanosleep" }, /* Go's scheduler */
	{ .call = "clock_nanosleep" }, /* glibc, when a thread cannot start yet */
	{ .call = "gettimeofday" }, /* when the clock source has no vDSO */
	{ .call = "getuid" }, /* Go asks whether it is set-user-ID */
	{ .call = "geteuid" }, /* likewise */
	{ .call = "getgid" }, /* likewise */
	{ .call = "getegid" }, /* likewise */
	{ .call = "uname" }, /* the host's name, and the kernel's version */
	{ .call = "getrandom" }, /* TLS */

	{ .call = "openat" }, /* its settings and its data; its root has nothing else */
	{ .call = "faccessat" }, /* whether they exist */
	{ .call = "faccessat2" }, /* likewise */
	{ .call = "newfstatat" }, /* their sizes and modes */
	{ .call = "fstat" }, /* likewise */
	{ .call = "readlinkat" }, /* Go looks for its own program */
	{ .call = "getcwd" }, /* making a path absolute */
	{ .call = "getdents64" }, /* listing its logs and snapshots */
	{ .call = "read" }, /* files and connections */
	{ .call = "writev" }, /* likewise */
	{ .call = "pread64" }, /* the database */
	{ .call = "pwrite64" }, /* likewise */
	{ .call = "flock" }, /* locking it */
	{ .call = "fcntl" }, /* locking the log; non-blocking files */
	{ .call = "lseek" }, /* the end of the log */
	{ .call = "fallocate" }, /* room for the log */
	{ .call = "ftruncate" }, /* growing the database, and cutting the log */
	{ .call = "fsync" }, /* a commit */
	{ .call = "fdatasync" }, /* likewise */
	{ .call = "mkdirat" }, /* its data's folders */
	{ .call = "fchmod" }, /* keeping them private */
	{ .call = "fchmodat" }, /* likewise */
	{ .call = "renameat" }, /* a finished log or snapshot takes its name */
	{ .call = "unlinkat" }, /* old ones go */

	{ .call = "epoll_create1" }, /* Go's loop */
	{ .call = "epoll_ctl" }, /* watching connections */
	{ .call = "epoll_pwait" }, /* waiting for them */
	{ .call = "eventfd2" }, /* waking that loop */
	{ .call = "pipe2" }, /* likewise, in an older Go */
	{ "socket", JAIL_ARG_IS(0, AF_INET) }, /* its two ports, and other members */
	{ .call = "bind" }, /* its two ports */
	{ .call = "listen" }, /* likewise */
	{ .call = "accept4" }, /* nodes and members */
	{ .call = "connect" }, /* other members, and its gateway to itself */
	{ .call = "shutdown" }, /* ending a connection */
	{ .call = "getsockname" }, /* Go describes a connection */
	{ .call = "getpeername" }, /* likewise */
	{ .call = "getsockopt" }, /* how a connect ended */
	{ .call = "setsockopt" }, /* no delay, keep-alive, reusing a port */

	{ "socket", JAIL_ARG_IS(0, AF_INET6), .refuse_with = EAFNOSUPPORT }, /* Go tries it */
	/* It looks for a default host. */
	{ "socket", JAIL_ARG_IS(0, AF_NETLINK), .refuse_with = EAFNOSUPPORT },
	/* It looks for systemd's journal. */
	{ "socket", JAIL_ARG_IS(0, AF_UNIX), .refuse_with = EAFNOSUPPORT },
	{ "clone3", .refuse_with = ENOSYS }, /* so glibc uses clone, whose flags are checked */
	{ "ioctl", .refuse_with = ENOTTY }, /* whether its log is a terminal */
	{ "splice", .refuse_with = EINVAL }, /* Go falls back to copying */
	{ "sendfile", .refuse_with = EINVAL }, /* likewise */
	{ "copy_file_range", .refuse_with = ENOSYS }, /* likewise */
};

static struct {
	struct buf filter;
	struct output log;
	bool has_log;
	ino_t config; /* that it was last started with */
} etcd;

static int prepare(struct error *err)
{
	if (!etcd.has_log && output_open(&etcd.log, OUTPUT_LOGGED, err) < 0)
		return -1;
	etcd.has_log = true;
	return etcd.filter.len ? 0 : jail_compile(rules, ARRAY_LEN(rules), true, &etcd.filter, err);
}

static int spawn(struct service *service, int cgroup, struct error *err)
{
	AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const int fds[] = { null, null, etcd.log.fd };
	const struct jail jail = {
		.path = "/usr/bin/etcd",
		.argv = (char *const[]){ ARG("etcd"), ARG("--config-file=/" ETCD_CONFIG_NAME),
					 NULL },
		.uid = JAIL_UID_ETCD,
		.cgroup_fd = cgroup,
		.fds = fds,
		.fd_count = ARRAY_LEN(fds),
		.max_open_files = OPEN_FILES_MAX,
		.oom_score_adj = JAIL_OOM_LAST,
		.host_network = true,
		.filter = &etcd.filter,
		.root = ETCD_ROOT_DIR,
		.store = ETCD_STORE_DIR,
	};
	pid_t pid;
	AUTO_FD int pidfd = jail_spawn(&jail, &pid, err);

	if (pidfd < 0)
		return -1;
	child_adopt(&service->child, pid);
	return 0;
}

/* 0 if there is none. It is replaced and never rewritten, and a tmpfs uses no number twice. */
static ino_t identify_config(void)
{
	struct stat status;

	return stat(ETCD_CONFIG_FILE, &status) < 0 ? 0 : status.st_ino;
}

static int launch(struct service *service, struct error *err)
{
	AUTO_FD int cgroup = -1;

	etcd.config = identify_config();
	if (!etcd.config)
		return fail(err, ERR_NOT_FOUND, "this node is no member of etcd");
	cgroup = programs_open_cgroup(CGROUP_DIR "/etcd", err);
	if (cgroup >= 0 && file_set(cgroup, "pids.max", err, "%d", TASKS_MAX) == 0 &&
	    file_set(cgroup, "memory.max", err, "%dM", MEMORY_MAX_MIB) == 0 && prepare(err) == 0 &&
	    spawn(service, cgroup, err) == 0)
		return 0;
	err->kind = ERR_INTERNAL; /* so that it is tried again */
	return -1;
}

/* Its log survives a kill as it does a power cut. Asked to stop, it would wait for its watches. */
void etcd_reconsider(void)
{
	static struct service service = { .name = "etcd", .launch = launch };

	if (identify_config() != etcd.config)
		service_replace(&service);
}
