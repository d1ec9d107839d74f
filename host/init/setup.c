/*
 * setup.c - checks and copies the configuration volume. Everything is checked before a disk is
 * formatted, because afterwards the volume is ignored and a mistake could not be corrected.
 * Runs in: init's storage child.
 */
#include "setup.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "child.h"
#include "lib/file.h"
#include "programs.h"

#define VOLUME_DIR "/run/" LABEL_SETUP
#define SETTINGS_NAME "redoubt.conf"
#define FILE_MAX (64 * KIB)

static const char *const secrets[] = { "admin.key", "ca.pem", "ca.key" };

static int check_terminal(const char *name, struct error *err)
{
	AUTO_FREE char *path = xasprintf("/dev/%s", name);
	AUTO_FREE char *class = xasprintf("/sys/class/tty/%s", name);
	AUTO_FD int fd = access(class, F_OK) < 0
				 ? -1
				 : open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || !isatty(fd))
		return fail(err, ERR_INVALID, "rescue_shell: this machine has no terminal %s",
			    name);
	return 0;
}

int setup_open(const struct disk *volume, struct settings *settings, struct error *err)
{
	char *const check[] = { ARG(SUPERVISOR_PATH), ARG("--check-setup"), ARG(VOLUME_DIR), NULL };

	if (strcmp(volume->type, "xfs") == 0)
		return fail(err, ERR_INVALID, "it must be FAT or ISO 9660, not XFS");
	if (mkdir(VOLUME_DIR, 0700) < 0 ||
	    mount(volume->path, VOLUME_DIR, volume->type,
		  MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return fail_errno(err, "mount it");
	if (access(VOLUME_DIR "/" SETTINGS_NAME, F_OK) < 0)
		return fail(err, ERR_INVALID, "it has no file named " SETTINGS_NAME);
	if (settings_read(VOLUME_DIR "/" SETTINGS_NAME, settings, err) < 0)
		return -1;
	if (*settings->rescue_shell && check_terminal(settings->rescue_shell, err) < 0)
		return -1;
	return child_run(check, err);
}

static int copy_if_present(const char *name, const char *to_dir, struct error *err)
{
	AUTO_FREE char *path = xasprintf(VOLUME_DIR "/%s", name);
	AUTO_BUF struct buf content = { 0 };
	AUTO_FD int dir_fd = -1;

	if (file_read(AT_FDCWD, path, FILE_MAX, &content, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	dir_fd = dir_ensure(AT_FDCWD, to_dir, err);
	return dir_fd < 0 ? -1 : file_replace(dir_fd, name, content.data, content.len, err);
}

int setup_install(struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(secrets); i++)
		if (copy_if_present(secrets[i], SETUP_DIR, err) < 0)
			return -1;
	if (copy_if_present(SETTINGS_NAME, DATA_DIR, err) < 0)
		return -1;
	if (umount(VOLUME_DIR) < 0 || rmdir(VOLUME_DIR) < 0)
		return fail_errno(err, "unmount the configuration volume");
	return 0;
}
