/*
 * saved.c - the files of a saved machine.
 * Runs in: supervisor, which wrote the manifest and reads none of the others.
 */
#include "saved.h"

#include <dirent.h>
#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/conf.h"
#include "lib/file.h"

#define MACHINE_FIELD(member, kind)                                                           \
	.name = #member, .type = (kind), .offset = offsetof(struct manifest, machine.member), \
	.size = sizeof(((struct manifest *)0)->machine.member)

int saved_read_manifest(int dir_fd, struct manifest *manifest, struct error *err)
{
	static const struct conf_field fields[] = {
		{ CONF_FIELD(struct manifest, version, CONF_NUMBER), .max = UINT32_MAX },
		{ MACHINE_FIELD(image, CONF_TEXT) },
		{ MACHINE_FIELD(system, CONF_TEXT) },
		{ MACHINE_FIELD(user, CONF_TEXT) },
		{ MACHINE_FIELD(vcpus, CONF_NUMBER), .min = 1, .max = VMM_VCPUS_MAX },
		{ MACHINE_FIELD(memory_mib, CONF_NUMBER), .min = 1, .max = INT32_MAX },
		{ MACHINE_FIELD(disk_mib, CONF_NUMBER), .min = 1, .max = INT32_MAX },
		{ CONF_FIELD(struct manifest, layers, CONF_NUMBER), .min = 1,
		  .max = VMM_LAYERS_MAX },
	};
	int result;

	*manifest = (struct manifest){ 0 };
	result = conf_read(dir_fd, "manifest", fields, ARRAY_LEN(fields), manifest, err);
	if (manifest->version > MANIFEST_VERSION) /* it comes first, before any name that is new */
		return fail(err, ERR_INCOMPATIBLE, "manifest version %u is from a later Redoubt",
			    manifest->version);
	if (result == 0 && (!manifest->version || !manifest->layers))
		return fail(err, ERR_INVALID, "the manifest is cut short");
	return result;
}

int saved_write_manifest(int dir_fd, const struct manifest *manifest, struct error *err)
{
	const struct builtin_template *machine = &manifest->machine;
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "version = %d\nimage = %s\nsystem = %s\nuser = %s\n", MANIFEST_VERSION,
		   machine->image, machine->system, machine->user);
	buf_printf(&text, "vcpus = %u\nmemory_mib = %u\ndisk_mib = %u\nlayers = %u\n",
		   machine->vcpus, machine->memory_mib, machine->disk_mib, manifest->layers);
	return file_replace(dir_fd, "manifest", text.data, text.len, err);
}

int saved_open(int dir_fd, const char *name, struct error *err)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

	return fd < 0 ? fail_errno(err, "open %s", name) : fd;
}

int saved_open_layer(int dir_fd, uint32_t layer, struct error *err)
{
	AUTO_FREE char *name = xasprintf("memory.%u", layer);

	return saved_open(dir_fd, name, err);
}

int saved_open_draft(int dir_fd, struct error *err)
{
	int fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? fail_errno(err, "make a file") : fd;
}

int saved_clone(int fd, int dir_fd, const char *path, struct error *err)
{
	AUTO_FD int clone = openat(dir_fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (clone >= 0 && ioctl(clone, FICLONE, fd) == 0)
		return take_fd(&clone);
	if (errno == ENOSPC)
		return fail(err, ERR_EXHAUSTED, "the appliance's data disk is full");
	return fail_errno(err, "clone a file");
}

int saved_seal(int dir_fd, const char *name, int fd, struct error *err)
{
	AUTO_FD int sealed = saved_clone(fd, dir_fd, name, err);

	if (sealed < 0)
		return -1;
	return fsync(sealed) < 0 ? fail_errno(err, "sync %s", name) : 0;
}

/* Holes are left out: they would each be a page of zeros. */
static int pin_file(int fd)
{
	off_t start, end = 0;

	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	while ((start = lseek(fd, end, SEEK_DATA)) >= 0) {
		size_t len;
		void *at;

		end = lseek(fd, start, SEEK_HOLE);
		len = (size_t)(end - start);
		posix_fadvise(fd, start, end - start, POSIX_FADV_WILLNEED);
		at = mmap(NULL, len, PROT_READ, MAP_SHARED, fd, start);
		if (at == MAP_FAILED || madvise(at, len, MADV_DONTFORK) < 0 ||
		    madvise(at, len, MADV_RANDOM) < 0 || mlock(at, len) < 0)
			return -1;
	}
	return errno == ENXIO ? 0 : -1;
}

int saved_pin_memory(int dir_fd, const struct manifest *manifest, struct error *err)
{
	for (uint32_t i = 0; i < manifest->layers; i++) {
		AUTO_FD int fd = saved_open_layer(dir_fd, i, err);

		if (fd < 0)
			return -1;
		if (pin_file(fd) < 0)
			return fail_errno(err, "keep saved memory resident");
	}
	return 0;
}

void saved_delete(int parent_fd, const char *name)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir) {
		drop_fd(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(dir));)
		unlinkat(fd, entry->d_name, 0);
	closedir(dir);
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}
