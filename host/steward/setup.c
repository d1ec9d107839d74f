/*
 * setup.c - checks and copies the configuration volume. Everything is checked before a disk is
 * formatted, because afterwards the volume is ignored and a mistake could not be corrected.
 * Runs in: steward.
 */
#include "setup.h"

#include <errno.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "keeping.h"
#include "lib/file.h"
#include "lib/leg.h"
#include "lib/run.h"

#define VOLUME_DIR "/run/" LABEL_SETUP
#define FILE_MAX (64 * KIB)

static const char *const file_names[SETUP_FILES] = { SETTINGS_NAME, "admin.key", "ca.pem",
						     "ca.key" };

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

int setup_check_hardware(const struct settings *settings, struct error *err)
{
	struct leg legs[LEG_COUNT];

	if (*settings->rescue_shell && check_terminal(settings->rescue_shell, err) < 0)
		return -1;
	return legs_resolve(settings, "/sys/class/net", legs, err);
}

void setup_free(struct setup *setup)
{
	for (size_t i = 0; i < SETUP_FILES; i++)
		buf_free(&setup->files[i]);
}

static int read_if_present(const char *name, struct buf *content, struct error *err)
{
	AUTO_FREE char *path = xasprintf(VOLUME_DIR "/%s", name);

	return file_read(AT_FDCWD, path, FILE_MAX, content, err) < 0 && err->kind != ERR_NOT_FOUND
		       ? -1
		       : 0;
}

static int read_recovery_key(struct setup *setup, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (access(VOLUME_DIR "/recovery.key", F_OK) < 0)
		return 0;
	if (read_if_present("recovery.key", &text, err) < 0)
		return -1;
	if (memchr(text.data, 0, text.len))
		return fail(err, ERR_INVALID,
			    "recovery.key is binary or UTF-16: save it as plain text");
	setup->is_recovery_unseen = false;
	if (recovery_parse((const char *)text.data, &setup->recovery, err) < 0)
		return fail_wrap(err, "recovery.key");
	return 0;
}

static int read_mounted(struct setup *setup, struct error *err)
{
	if (access(VOLUME_DIR "/" SETTINGS_NAME, F_OK) < 0)
		return fail(err, ERR_INVALID, "it has no file named " SETTINGS_NAME);
	if (settings_read(VOLUME_DIR "/" SETTINGS_NAME, &setup->settings, err) < 0 ||
	    setup_check_hardware(&setup->settings, err) < 0 || read_recovery_key(setup, err) < 0 ||
	    run_program(WORDS(SUPERVISOR_PATH, "--check-setup", VOLUME_DIR), -1, -1, err) < 0)
		return -1;
	for (size_t i = 0; i < SETUP_FILES; i++)
		if (read_if_present(file_names[i], &setup->files[i], err) < 0)
			return -1;
	return 0;
}

static int read_volume(struct setup *setup, const struct disk *volume, struct error *err)
{
	int result;

	if (strcmp(volume->type, "xfs") == 0)
		return fail(err, ERR_INVALID, "it must be FAT or ISO 9660, not XFS");
	if ((mkdir(VOLUME_DIR, 0700) < 0 && errno != EEXIST) ||
	    mount(volume->path, VOLUME_DIR, volume->type,
		  MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return fail_errno(err, "mount it");
	result = read_mounted(setup, err);
	umount(VOLUME_DIR);
	rmdir(VOLUME_DIR);
	return result;
}

int setup_read(struct setup *setup, const struct disks *disks, struct error *err)
{
	const struct disk *volume;

	*setup = (struct setup){ .is_recovery_unseen = true };
	if (recovery_make(&setup->recovery, err) < 0 ||
	    disks_find_labelled(disks, LABEL_SETUP, &volume, err) < 0)
		return -1;
	if (!volume)
		return settings_read("/dev/null", &setup->settings, err);
	if (read_volume(setup, volume, err) < 0)
		return fail_wrap(err, "configuration volume %s", volume->path);
	return 0;
}

int setup_take_current(struct setup *setup, struct error *err)
{
	if (access(SETTINGS_FILE, F_OK) < 0)
		return 0;
	buf_free(&setup->files[0]);
	if (settings_read(SETTINGS_FILE, &setup->settings, err) < 0)
		return -1;
	return file_read(AT_FDCWD, SETTINGS_FILE, FILE_MAX, &setup->files[0], err);
}

int setup_store(const struct setup *setup, int data_fd, struct error *err)
{
	AUTO_FD int secrets_fd = dir_ensure(data_fd, SETUP_NAME, err);

	if (secrets_fd < 0)
		return -1;
	for (size_t i = 0; i < SETUP_FILES; i++) {
		const struct buf *file = &setup->files[i];

		if (file->len && file_replace(i ? secrets_fd : data_fd, file_names[i], file->data,
					      file->len, err) < 0)
			return -1;
	}
	return keeping_store(data_fd, &setup->recovery, setup->is_recovery_unseen, err);
}
