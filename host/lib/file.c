/*
 * file.c - whole reads and writes.
 */
#include "lib/file.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

int fd_write(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = write(fd, (const char *)bytes + done, len - done);

		if (n < 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(n, 0);
	}
	return 0;
}

int fd_write_at(int fd, const void *bytes, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t n =
			pwrite(fd, (const char *)bytes + done, len - done, (off_t)(offset + done));

		if (n < 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(n, 0);
	}
	return 0;
}

int fd_read(int fd, void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = read(fd, (char *)bytes + done, len - done);

		if (n == 0)
			errno = ENODATA;
		if (n <= 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(n, 0);
	}
	return 0;
}

int fd_read_at(int fd, void *bytes, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));

		if (n == 0)
			errno = ENODATA;
		if (n <= 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(n, 0);
	}
	return 0;
}

int fd_read_all(int fd, size_t max, struct buf *out, struct error *err)
{
	const size_t step = 4 * KIB;

	for (size_t total = 0; total <= max;) {
		char *room = buf_reserve(out, step);
		ssize_t n = read(fd, room, step);

		if (n == 0) {
			*room = '\0';
			return 0;
		}
		if (n < 0 && errno != EINTR)
			return fail_errno(err, "read");
		out->len += (size_t)MAX(n, 0);
		total += (size_t)MAX(n, 0);
	}
	return fail(err, ERR_INVALID, "it is larger than %zu bytes", max);
}

int file_read(int dir_fd, const char *path, size_t max, struct buf *out, struct error *err)
{
	AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		return fail(err, ERR_NOT_FOUND, "there is no file %s", path);
	if (fd < 0)
		return fail_errno(err, "open %s", path);
	return fd_read_all(fd, max, out, err) < 0 ? fail_wrap(err, "%s", path) : 0;
}

int file_set(int dir_fd, const char *path, struct error *err, const char *fmt, ...)
{
	AUTO_FD int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);
	char text[256];
	va_list args;
	int len;

	if (fd < 0)
		return fail_errno(err, "open %s", path);
	va_start(args, fmt);
	len = vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (len < 0 || (size_t)len >= sizeof(text))
		return fail(err, ERR_INTERNAL, "the value for %s is too long", path);
	return fd_write(fd, text, (size_t)len) < 0 ? fail_errno(err, "set %s", path) : 0;
}

int file_replace(int dir_fd, const char *name, const void *bytes, size_t len, struct error *err)
{
	AUTO_FREE char *draft = xasprintf("%s.new", name);
	AUTO_FD int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fd_write(fd, bytes, len) < 0 || fsync(fd) < 0 ||
	    renameat(dir_fd, draft, dir_fd, name) < 0 || fsync(dir_fd) < 0) {
		fail_errno(err, "write %s", name);
		unlinkat(dir_fd, draft, 0);
		return -1;
	}
	return 0;
}

int dir_ensure(int dir_fd, const char *path, struct error *err)
{
	int fd;

	if (mkdirat(dir_fd, path, 0700) < 0 && errno != EEXIST)
		return fail_errno(err, "make %s", path);
	fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "open %s", path) : fd;
}

static int delete_entry(const char *path, UNUSED const struct stat *file, UNUSED int kind,
			UNUSED struct FTW *place)
{
	remove(path);
	return 0;
}

void *file_map(const char *path, size_t len, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	void *bytes = MAP_FAILED;

	if (fd >= 0 && ftruncate(fd, (off_t)len) == 0)
		bytes = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bytes != MAP_FAILED)
		return bytes;
	error_set_errno(err, "map %s", path);
	return NULL;
}

void dir_delete(const char *path)
{
	nftw(path, delete_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
