/*
 * root.h - for readers and writers whose paths are fixed.
 */
#pragma once

#include "lib/test_root.h"

#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/settings.h"

static int real_root = -1;

static inline void leave_root(void)
{
	assert_false(fchdir(real_root) || chroot("."));
}

static inline bool change_root(void)
{
	real_root = open("/", O_PATH | O_CLOEXEC);
	return real_root >= 0 && !mkdir("../proc", 0700) &&
	       !mount("/proc", "../proc", NULL, MS_BIND | MS_REC, NULL) && !chroot("..") &&
	       !chdir(DATA_DIR) && !mkdir("/run", 0700) && !mkdir(RUN_DIR, 0700);
}

/*
 * Makes the working directory, which is named `data`, this process's DATA_DIR. A failure ends the
 * process, or later tests would use the machine's own.
 */
static inline void enter_root(void)
{
	if (real_root >= 0)
		return;
	test_become_root();
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    !change_root()) {
		print_error("change the root: %s\n", strerror(errno));
		exit(1);
	}
	assert_ok(atexit(leave_root)); /* the leak checker reads the program for its names */
}

static inline void put_file(const char *path, const char *text)
{
	AUTO_FD int fd = creat(path, 0600);

	assert_ok(fd_write(fd, text, strlen(text)));
}
