/*
 * block_fuzz.c - virtio-blk. The disk's file never changes its length.
 *
 *   f   the host's disk becomes full, or has room again
 */
#include "lib/test.h"

#include <errno.h>

#include "driver.h"

#define DISK_LEN (256 * KIB)

static int disk;
static bool is_full;

WRAP(ssize_t, pwritev, int fd, const struct iovec *parts, int count, off_t offset)
{
	errno = ENOSPC;
	return is_full ? -1 : __real_pwritev(fd, parts, count, offset);
}

static struct device *open_block(UNUSED const struct memory *memory)
{
	disk = test_file(DISK_LEN);
	is_full = false;
	return block_new(disk, &err);
}

static void step(UNUSED struct device *device, uint8_t op, UNUSED struct reader args)
{
	is_full ^= op == 'f';
}

static void close_block(UNUSED struct device *device)
{
	assert_int_equal(lseek(disk, 0, SEEK_END), DISK_LEN);
	close(disk);
}

const struct fuzzed_device fuzzed_device = { open_block, step, .close = close_block };
