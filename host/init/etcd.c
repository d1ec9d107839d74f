/*
 * etcd.c - etcd's jail. It is Debian's build, so its root holds it, its C library and its settings,
 * with one directory that it can write. It sees only sealed values, and can start no process.
 */
#include "etcd.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "lib/file.h"
#include "lib/jail.h"
#include "lib/steward_protocol.h"
#include "output.h"
#include "service.h"
#include "system.h"

#define OPEN_FILES_MAX 65536
#define TASKS_MAX 4096

/* What Go's runtime, glibc's loader and etcd use, beyond what jail_filter.c gives every program. */
static const char *const allowed[] = {
	/* Starting, threads, memory and time. */
	"mmap",
	"mprotect",
	"madvise",
	"mincore",
	"set_robust_list",
	"rseq",
	"prlimit64",
	"getrlimit",
	"setrlimit",
	"sigaltstack",
	"sched_getaffinity",
	"sched_yield",
	"nanosleep",
	"clock_nanosleep",
	"gettimeofday",
	"getpid",
	"gettid",
	"tgkill",
	"getuid",
	"geteuid",
	"getgid",
	"getegid",
	"uname",
	"getrandom",
	/* Files. */
	"openat",
	"access",
	"faccessat",
	"faccessat2",
	"newfstatat",
	"fstat",
	"readlinkat",
	"getcwd",
	"getdents64",
	"read",
	"pread64",
	"pwrite64",
	"writev",
	"lseek",
	"fcntl",
	"flock",
	"fsync",
	"fdatasync",
	"fallocate",
	"ftruncate",
	"mkdirat",
	"renameat",
	"unlinkat",
	"fchmod",
	"fchmodat",
	/* Connections. */
	"epoll_create1",
	"epoll_ctl",
	"epoll_pwait",
	"eventfd2",
	"pipe2",
	"bind",
	"listen",
	"accept4",
	"connect",
	"shutdown",
	"getsockname",
	"getpeername",
	"getsockopt",
	"setsockopt",
};

static const struct jail_rule conditional[] = {
	{ "socket", JAIL_ARG_IS(0, AF_INET) },
	{ "socket", JAIL_ARG_IS(0, AF_INET6), .refuse_with = EAFNOSUPPORT }, /* Go tries it */
	{ "socket", JAIL_ARG_IS(0, AF_NETLINK),
	  .refuse_with = EAFNOSUPPORT }, /* for a default host */
	{ "socket", JAIL_ARG_IS(0, AF_UNIX),
	  .refuse_with = EAFNOSUPPORT }, /* for systemd's journal */
	{ "clone3",
	  .refuse_with = ENOSYS }, /* so that glibc uses clone, whose flags can be checked */
	{ "ioctl", .refuse_with = ENOTTY }, /* whether its log is a terminal */
	{ "splice", .refuse_with = EINVAL }, /* Go falls back to copying */
	{ "sendfile", .refuse_with = EINVAL }, /* likewise */
	{ "copy_file_range", .refuse_with = ENOSYS }, /* likewise */
};

static struct {
	struct buf filter;
	struct output log;
	bool has_log;
} etcd;

static int prepare(struct error *err)
{
	struct jail_rule rules[ARRAY_LEN(allowed) + ARRAY_LEN(conditional)];

	for (size_t i = 0; i < ARRAY_LEN(rules); i++)
		rules[i] = i < ARRAY_LEN(allowed) ? (struct jail_rule){ .call = allowed[i] }
						  : conditional[i - ARRAY_LEN(allowed)];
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
		.oom_score_adj = -999,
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

static int launch(struct service *service, struct error *err)
{
	AUTO_FD int cgroup = -1;

	if (access(ETCD_CONFIG_FILE, F_OK) < 0)
		return fail(err, ERR_NOT_FOUND, "this node is no member of etcd");
	cgroup = dir_ensure(AT_FDCWD, CGROUP_DIR "/etcd", err);
	if (cgroup >= 0 && file_set(cgroup, "pids.max", err, "%d", TASKS_MAX) == 0 &&
	    prepare(err) == 0 && spawn(service, cgroup, err) == 0)
		return 0;
	err->kind = ERR_INTERNAL; /* so that it is tried again */
	return -1;
}

/* Its log survives a kill as it does a power cut, and one that is told of is no longer a member. */
void etcd_reconsider(void)
{
	static struct service service = { .name = "etcd", .launch = launch };

	if (service.child.pid)
		kill(service.child.pid, SIGKILL);
	else
		service_start(&service);
}
