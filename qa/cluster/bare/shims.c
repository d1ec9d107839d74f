/*
 * shims.c - the ways in which a bare node's programs differ from the appliance's.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/file.h"
#include "lib/jail.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
PRINTF(4)
int __real_file_set(int dir_fd, const char *path, struct error *err, const char *fmt, ...);
PRINTF(4)
int __wrap_file_set(int dir_fd, const char *path, struct error *err, const char *fmt, ...);
int __real_jail_spawn(const struct jail *jail, pid_t *pid, struct error *err);
int __wrap_jail_spawn(const struct jail *jail, pid_t *pid, struct error *err);
int __wrap_prlimit(pid_t pid, int resource, const struct rlimit *next, struct rlimit *old);
int __wrap_pressure_setup(struct error *err);
int __wrap_status_check(struct error *problem);

/* It has no cgroup controllers, and the kernel's settings are not its own, but for its network's.
 */
int __wrap_file_set(int dir_fd, const char *path, struct error *err, const char *fmt, ...)
{
	static const char *const own[] = { "/proc/sys/net/", "cgroup.kill", "cgroup.freeze" };
	char value[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(value, sizeof(value), fmt, args);
	va_end(args);
	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		if (strncmp(path, own[i], strlen(own[i])) == 0)
			return __real_file_set(dir_fd, path, err, "%s", value);
	return 0;
}

/* Nor is the machine's memory its own to watch. */
int __wrap_pressure_setup(UNUSED struct error *err)
{
	return 0;
}

/* Its programs ask for no more than any other process of this machine has. */
int __wrap_jail_spawn(const struct jail *jail, pid_t *pid, struct error *err)
{
	struct jail modest = *jail;
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	modest.max_open_files = (unsigned)MIN(jail->max_open_files, files.rlim_max);
	modest.oom_score_adj = 1000;
	return __real_jail_spawn(&modest, pid, err);
}

/* And they keep the limits that they start with. */
int __wrap_prlimit(UNUSED pid_t pid, UNUSED int resource, UNUSED const struct rlimit *next,
		   UNUSED struct rlimit *old)
{
	return 0;
}

/* It has no KVM, so it starts no sandbox. It reports itself ready, so that placement asks it to. */
int __wrap_status_check(UNUSED struct error *problem)
{
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
