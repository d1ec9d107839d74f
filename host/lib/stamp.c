/*
 * stamp.c - a file's mode, size and times.
 * Runs in: guest-init, redoubt.
 */
#include "lib/stamp.h"

#include "lib/clock.h"

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct stamp stamp_of(const struct stat *status, uint64_t tick_ms)
{
	const uint64_t now = clock_ns(CLOCK_REALTIME), modified = nanoseconds(status->st_mtim);

	return (struct stamp){
		.mode = status->st_mode,
		.size = (uint64_t)status->st_size,
		.modified_ns = modified,
		.changed_ns = nanoseconds(status->st_ctim),
		.settled = MAX(now, modified) - MIN(now, modified) > tick_ms * 1000000,
	};
}

bool stamp_holds(const struct stamp *then, const struct stamp *now)
{
	return then->settled && then->mode == now->mode && then->size == now->size &&
	       then->modified_ns == now->modified_ns && then->changed_ns == now->changed_ns;
}

void stamp_write(struct buf *out, const struct stamp *stamp)
{
	buf_u32(out, stamp->mode);
	buf_u64(out, stamp->size);
	buf_u64(out, stamp->modified_ns);
	buf_u64(out, stamp->changed_ns);
	buf_u8(out, stamp->settled);
}

struct stamp stamp_read(struct reader *r)
{
	struct stamp stamp = { .mode = reader_u32(r) };

	stamp.size = reader_u64(r);
	stamp.modified_ns = reader_u64(r);
	stamp.changed_ns = reader_u64(r);
	stamp.settled = reader_u8(r);
	return stamp;
}
