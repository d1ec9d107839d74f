/*
 * warm.c - making a warm snapshot.
 * Runs in: supervisor. Only templates that ship with the system come here, which is why a failed
 * boot's console may be shown.
 */
#include "warm.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "guest.h"
#include "lib/file.h"
#include "lib/log.h"

#define MKE2FS_PATH "/sbin/mke2fs"
#define GUEST_NAME "template"

/* The file is sparse, so its tables need no zeroing; no blocks are reserved, so full means full. */
static int format_disk(int fd, uint32_t disk_mib, struct error *err)
{
	char command[] = "mke2fs -q -F -t ext4 -b 4096 -m 0 -J size=16 "
			 "-E assume_storage_prezeroed=1,nodiscard /proc/self/fd/0";
	char *argv[16] = { NULL }, *rest = command;
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	for (size_t i = 0; rest; i++)
		argv[i] = strsep(&rest, " ");
	if (ftruncate(fd, (off_t)(disk_mib * MIB)) < 0)
		return fail_errno(err, "size the disk");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
	errno = posix_spawn(&pid, MKE2FS_PATH, &actions, NULL, argv, (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	if (errno || waitpid(pid, &status, 0) < 0)
		return fail_errno(err, "run mke2fs");
	return status ? fail(err, ERR_INTERNAL, "mke2fs failed") : 0;
}

static void show_console(int fd)
{
	AUTO_FREE char *text = xcalloc(VMM_CONSOLE_LEN + 1, 1);
	char *rest = text;

	if (fd_read_at(fd, text, VMM_CONSOLE_LEN, 0) < 0)
		return;
	for (char *line; (line = strsep(&rest, "\r\n"));)
		if (*line)
			log_line("guest: %s", line);
}

/* Takes it down the whole path of a sandbox, so that all that this needs is in the snapshot. */
static int exercise(struct vm *vm, const char *user, struct error *err)
{
	AUTO_BUF struct buf configuration = { 0 };

	if (guest_renew(vm, GUEST_NAME, err) < 0)
		return -1;
	configuration =
		guest_configuration(GUEST_NAME, GUEST_NAME, user, (struct text_list){ 0 }, "");
	if (vm_call(vm, VMM_TELL_GUEST, &configuration, -1, err) < 0)
		return -1;
	return guest_rehearse(vm, user, err);
}

static int save_file(struct vm *vm, enum vmm_op op, int dir_fd, const char *name, struct error *err)
{
	AUTO_FD int draft = saved_open_draft(dir_fd, err);

	if (draft < 0 || vm_call(vm, op, NULL, draft, err) < 0)
		return -1;
	return saved_seal(dir_fd, name, draft, err);
}

static int save(struct vm *vm, int disk, int dir_fd, struct error *err)
{
	if (guest_quiesce(vm, err) < 0 || vm_call(vm, VMM_PAUSE, NULL, -1, err) < 0 ||
	    save_file(vm, VMM_SAVE_STATE, dir_fd, "state", err) < 0 ||
	    save_file(vm, VMM_SAVE_MEMORY, dir_fd, "memory.0", err) < 0)
		return -1;
	return saved_seal(dir_fd, "disk", disk, err);
}

int warm_save(uint32_t slot, const struct builtin_template *machine, int dir_fd, struct error *err)
{
	struct manifest manifest = { .machine = *machine };
	struct vm vm = VM_IN_SLOT(slot);
	AUTO_FD int console = vm_open_console(err);
	AUTO_FD int disk = saved_open_draft(dir_fd, err);
	bool saved;

	if (console < 0 || disk < 0 || format_disk(disk, machine->disk_mib, err) < 0)
		return -1;
	saved = vm_boot(&vm, &manifest, disk, console, err) == 0 &&
		exercise(&vm, machine->user, err) == 0 && save(&vm, disk, dir_fd, err) == 0;
	vm_release(&vm);
	if (!saved) {
		show_console(console);
		return -1;
	}
	manifest.layers = 1;
	return saved_write_manifest(dir_fd, &manifest, err);
}

int warm_try(uint32_t slot, const struct manifest *manifest, int dir_fd, struct error *err)
{
	struct vm vm = VM_IN_SLOT(slot);
	bool ran = vm_restore(&vm, manifest, dir_fd, err) == 0 &&
		   exercise(&vm, manifest->machine.user, err) == 0;

	vm_release(&vm);
	return ran ? 0 : -1;
}
