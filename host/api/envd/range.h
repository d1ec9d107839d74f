/*
 * range.h - the Range header, for one span of bytes.
 */
#pragma once

#include "lib/base.h"

/* As FRAME_READ takes it. */
struct range {
	int64_t offset; /* negative: from the end */
	uint64_t length; /* UINT64_MAX: to the end */
};

/* False for anything but one well-formed span. HTTP lets a server send the whole file then. */
bool range_parse(const char *header, struct range *range);
/* What a file of `size` bytes has of it, with an offset from the start. The length may be 0. */
struct range range_within(struct range range, uint64_t size);
