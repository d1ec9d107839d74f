/*
 * workload.c - limits for the commands as a whole. A cgroup for each would cost every start
 * dozens of fresh pages.
 */
#include "workload.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "journal.h"
#include "launch.h"
#include "lib/file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define MEMORY_RESERVE_MIN (16 * MIB)
#define MEMORY_RESERVE_SHARE 32 /* the kernel's own needs grow with the machine */
#define TASKS_PER_MIB 2
#define OWN_PREFIX "0::/"
#define LINKS_WITH_ONE_CHILD 3

static int cgroup_fd = -1;

int workload_open(struct error *err)
{
	struct sysinfo system;
	uint64_t total, available, reserve;

	if (sysinfo(&system) < 0)
		return fail_errno(err, "measure memory");
	total = (uint64_t)system.totalram * system.mem_unit;
	available = (uint64_t)system.freeram * system.mem_unit;
	reserve = MIN(MEMORY_RESERVE_MIN + total / MEMORY_RESERVE_SHARE, available / 2);

	if (file_set(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", err, "+cpu +memory +pids") <
	    0)
		return -1;
	if (mkdir(CGROUP_ROOT "/workload", 0755) < 0)
		return fail_errno(err, "make the commands' cgroup");
	cgroup_fd = dir_ensure(AT_FDCWD, CGROUP_ROOT "/workload", err);
	if (cgroup_fd < 0 ||
	    file_set(cgroup_fd, "memory.max", err, "%lu", available - reserve) < 0 ||
	    file_set(cgroup_fd, "pids.max", err, "%lu", total / MIB * TASKS_PER_MIB) < 0)
		return -1;
	launch_confine(cgroup_fd);
	return 0;
}

void workload_record_kills(void)
{
	static const char label[] = "\noom_kill ";
	static unsigned long recorded;
	AUTO_BUF struct buf events = { 0 };
	struct error ignored;
	unsigned long kills;
	const char *at;

	if (cgroup_fd < 0 || file_read(cgroup_fd, "memory.events", 4 * KIB, &events, &ignored) < 0)
		return;
	at = strstr((const char *)events.data, label);
	kills = at ? strtoul(at + strlen(label), NULL, 10) : recorded;
	if (kills > recorded)
		journal_add(true, "the sandbox ran out of memory; processes killed: %lu",
			    kills - recorded);
	recorded = kills;
}

/*
 * Those that root has made beside ours, as Docker does. One may go at any time. Root may have moved
 * this process into one too, as scripts that nest containers do, and that one must run on.
 */
static void set_neighbours_frozen(bool frozen)
{
	AUTO_BUF struct buf own = { 0 };
	char *own_name;
	struct error ignored;
	struct stat info;
	DIR *root;

	if (fstatat(cgroup_fd, "..", &info, 0) < 0 || info.st_nlink == LINKS_WITH_ONE_CHILD)
		return;
	if (file_read(AT_FDCWD, "/proc/self/cgroup", 8 * KIB, &own, &ignored) < 0 ||
	    !(own_name = strstr((char *)own.data, OWN_PREFIX)))
		return;
	own_name += strlen(OWN_PREFIX);
	own_name[strcspn(own_name, "/\n")] = '\0';
	root = opendir(CGROUP_ROOT);
	if (!root)
		return;
	for (const struct dirent *entry; (entry = readdir(root));) {
		AUTO_FREE char *file = xasprintf(CGROUP_ROOT "/%s/cgroup.freeze", entry->d_name);

		if (entry->d_type == DT_DIR && *entry->d_name != '.' &&
		    strcmp(entry->d_name, own_name) != 0)
			file_set(AT_FDCWD, file, &ignored, "%d", frozen);
	}
	closedir(root);
}

int workload_set_frozen(bool frozen, struct error *err)
{
	set_neighbours_frozen(frozen);
	return file_set(cgroup_fd, "cgroup.freeze", err, "%d", frozen);
}
