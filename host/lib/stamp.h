/*
 * stamp.h - tells that a file is as it was, without reading it.
 */
#pragma once

#include <sys/stat.h>

#include "lib/buf.h"

/* A zeroed one is of nothing. It is encoded in this order. */
struct stamp {
	uint32_t mode;
	uint64_t size, modified_ns, changed_ns;
	/* Its time is far enough from now that a write would change it. Clocks move in ticks. */
	bool settled;
};

struct stamp stamp_of(const struct stat *status, uint64_t tick_ms);
/* Whether what was learnt of the file at `then` still holds. */
bool stamp_holds(const struct stamp *then, const struct stamp *now);

void stamp_write(struct buf *out, const struct stamp *stamp);
struct stamp stamp_read(struct reader *r);
