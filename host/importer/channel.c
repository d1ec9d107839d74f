/*
 * channel.c - an I/O manager on pread and pwrite. libext2fs writes a whole block for each change to
 * an inode, so the last block written is held back until another is.
 * Runs in: importer.
 */
#include "channel.h"

#include <errno.h>
#include <string.h>

#include "content.h"
#include "lib/file.h"

struct channel {
	struct struct_io_channel io;
	int fd;
	bool is_holding;
	uint64_t held_offset;
	uint8_t held[BLOCK_LEN];
};

static struct channel *channel_of(io_channel io)
{
	return CONTAINER_OF(io, struct channel, io);
}

static errcode_t channel_open(const char *name, UNUSED int flags, io_channel *io)
{
	struct channel *channel = xcalloc(1, sizeof(*channel));

	channel->fd = (int)strtol(name, NULL, 10);
	channel->io = (struct struct_io_channel){ .magic = EXT2_ET_MAGIC_IO_CHANNEL,
						  .manager = &channel_manager,
						  .block_size = BLOCK_LEN };
	*io = &channel->io;
	return 0;
}

static errcode_t channel_flush(io_channel io)
{
	struct channel *channel = channel_of(io);

	if (channel->is_holding &&
	    fd_write_at(channel->fd, channel->held, BLOCK_LEN, channel->held_offset) < 0)
		return errno;
	channel->is_holding = false;
	return 0;
}

static errcode_t channel_close(io_channel io)
{
	free(channel_of(io));
	return 0;
}

static errcode_t channel_set_block_size(io_channel io, int size)
{
	io->block_size = size;
	return 0;
}

/* A negative count is of bytes. */
static size_t len_of(io_channel io, int count)
{
	return count < 0 ? (size_t)-count : (size_t)count * (size_t)io->block_size;
}

static bool is_held(const struct channel *channel, uint64_t offset, size_t len)
{
	return channel->is_holding && offset == channel->held_offset && len == BLOCK_LEN;
}

static errcode_t channel_read(io_channel io, unsigned long long block, int count, void *bytes)
{
	struct channel *channel = channel_of(io);
	const uint64_t offset = block * (unsigned)io->block_size;
	const size_t len = len_of(io, count);

	if (is_held(channel, offset, len)) {
		memcpy(bytes, channel->held, len);
		return 0;
	}
	return channel_flush(io) || fd_read_at(channel->fd, bytes, len, offset) < 0 ? errno : 0;
}

static errcode_t channel_write(io_channel io, unsigned long long block, int count,
			       const void *bytes)
{
	struct channel *channel = channel_of(io);
	const uint64_t offset = block * (unsigned)io->block_size;
	const size_t len = len_of(io, count);

	if (!is_held(channel, offset, len) && channel_flush(io))
		return errno;
	if (len != BLOCK_LEN)
		return fd_write_at(channel->fd, bytes, len, offset) < 0 ? errno : 0;
	memcpy(channel->held, bytes, len);
	channel->held_offset = offset;
	channel->is_holding = true;
	return 0;
}

static errcode_t channel_read_low(io_channel io, unsigned long block, int count, void *bytes)
{
	return channel_read(io, block, count, bytes);
}

static errcode_t channel_write_low(io_channel io, unsigned long block, int count, const void *bytes)
{
	return channel_write(io, block, count, bytes);
}

struct struct_io_manager channel_manager = {
	.magic = EXT2_ET_MAGIC_IO_MANAGER,
	.name = "descriptor",
	.open = channel_open,
	.close = channel_close,
	.set_blksize = channel_set_block_size,
	.read_blk = channel_read_low,
	.write_blk = channel_write_low,
	.flush = channel_flush,
	.read_blk64 = channel_read,
	.write_blk64 = channel_write,
};
