/*
 * fingerprint.c - a file's status and the CRC-32 of its content, with holes left unread.
 */
#include "fingerprint.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <zlib.h>

#include "lib/file.h"

#define CHUNK_LEN (32 * KIB)

int fingerprint_begin(struct fingerprint *print, int dir_fd, const char *name)
{
	struct stat status;

	*print = (struct fingerprint){ 0 };
	if (dir_fd < 0)
		return 0;
	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -1;
	print->mode = status.st_mode;
	print->uid = status.st_uid;
	print->gid = status.st_gid;
	print->size = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) ? (uint64_t)status.st_size
									 : status.st_rdev;
	return 0;
}

/* Zeros only shift the CRC's register, which is its complement. */
static uint32_t add_zeros(uint32_t crc, off_t len)
{
	return ~(uint32_t)crc32_combine(~crc, 0, len);
}

static int add_content(struct fingerprint *print, int fd)
{
	const off_t size = (off_t)print->size;
	uint8_t chunk[CHUNK_LEN];

	for (off_t at = 0; at < size;) {
		off_t data = lseek(fd, at, SEEK_DATA);
		size_t len;

		if (data < 0 && errno != ENXIO)
			return -1;
		data = data < 0 ? size : MIN(data, size);
		len = MIN(CHUNK_LEN, (size_t)(size - data));
		if (fd_read_at(fd, chunk, len, (uint64_t)data) < 0)
			return -1;
		print->crc = (uint32_t)crc32_z(add_zeros(print->crc, data - at), chunk, len);
		at = data + (off_t)len;
	}
	return 0;
}

static int add_link(struct fingerprint *print, int dir_fd, const char *name)
{
	char text[PATH_MAX];
	ssize_t len = readlinkat(dir_fd, name, text, sizeof(text));

	if (len < 0)
		return -1;
	print->crc = (uint32_t)crc32_z(0, (const uint8_t *)text, (size_t)len);
	return 0;
}

int fingerprint_finish(struct fingerprint *print, int dir_fd, const char *name)
{
	AUTO_FD int fd = -1;

	if (S_ISLNK(print->mode))
		return add_link(print, dir_fd, name);
	if (!S_ISREG(print->mode) || !print->size)
		return 0;
	fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -1 : add_content(print, fd);
}

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b)
{
	return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid && a->size == b->size &&
	       a->crc == b->crc;
}
