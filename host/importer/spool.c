/*
 * spool.c - buffered writing and copying.
 * Runs in: importer.
 */
#include "spool.h"

#include <errno.h>
#include <string.h>

#include "lib/file.h"
#include "progress.h"

/* To share blocks, the kernel first waits for them to reach the disk. */
#define SHARE_MIN MIB

int spool_fail(struct error *err)
{
	if (errno == ENOSPC || errno == EDQUOT)
		return fail(err, ERR_EXHAUSTED, "the appliance's disk has no room for the image");
	return fail_errno(err, "store the image");
}

int spool_fail_too_large(struct error *err)
{
	return fail(err, ERR_INVALID, "the image is over the limit of %lu GiB",
		    IMPORTER_LEN_MAX / GIB);
}

int spool_flush(struct spool *spool, struct error *err)
{
	if (fd_write_at(spool->fd, spool->bytes, spool->held, spool->end - spool->held) < 0)
		return spool_fail(err);
	spool->held = 0;
	return 0;
}

int spool_seek(struct spool *spool, uint64_t offset, struct error *err)
{
	if (offset != spool->end && spool_flush(spool, err) < 0)
		return -1;
	spool->end = offset;
	return 0;
}

static int count_held(struct spool *spool, size_t len, struct error *err)
{
	spool->held += len;
	spool->end += len;
	if (spool->end > IMPORTER_LEN_MAX)
		return spool_fail_too_large(err);
	return spool->held == sizeof(spool->bytes) ? spool_flush(spool, err) : 0;
}

int spool_add(struct spool *spool, const void *bytes, size_t len, struct error *err)
{
	for (size_t done = 0, part; done < len; done += part) {
		part = MIN(len - done, sizeof(spool->bytes) - spool->held);
		memcpy(spool->bytes + spool->held, (const uint8_t *)bytes + done, part);
		if (count_held(spool, part, err) < 0)
			return -1;
	}
	return 0;
}

/* Gives how much the kernel took. A plain copy does the rest, or meets the same error. */
static uint64_t share(struct spool *spool, int fd, uint64_t offset, uint64_t len)
{
	off_t from = (off_t)offset, to = (off_t)spool->end;
	const ssize_t taken = copy_file_range(fd, &from, spool->fd, &to, len, 0);

	spool->end = (uint64_t)to;
	return taken < 0 ? 0 : (uint64_t)taken;
}

int spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t len, struct error *err)
{
	uint64_t done = 0;

	if (len >= SHARE_MIN) {
		if (spool_flush(spool, err) < 0)
			return -1;
		done = share(spool, fd, offset, len);
	}
	for (size_t part; done < len; done += part) {
		part = MIN(len - done, sizeof(spool->bytes) - spool->held);
		if (fd_read_at(fd, spool->bytes + spool->held, part, offset + done) < 0)
			return spool_fail(err);
		if (count_held(spool, part, err) < 0)
			return -1;
	}
	return 0;
}
