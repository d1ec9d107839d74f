/*
 * audit_spool.h - records on their way to the disk: a ring of lines under /run, which outlives the
 * supervisor. The event loop adds to it, and one job at a time takes from it.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define AUDIT_SPOOL_LEN (4 * MIB)

struct audit_spool {
	_Atomic uint64_t added, taken; /* bytes, ever */
	_Atomic uint64_t origin; /* what added was when the ring was last empty */
	uint64_t lost, lost_told; /* records for which it had no room; the loop's to count */
	uint8_t ring[AUDIT_SPOOL_LEN];
};

struct audit_spool *audit_spool_open(const char *path, struct error *err);
size_t audit_spool_len(const struct audit_spool *spool);
/* False if there is no room. */
bool audit_spool_add(struct audit_spool *spool, const struct buf *line);
/* Copies the oldest whole lines, up to `max` bytes. Add their length to `taken` to drop them. */
struct buf audit_spool_peek(const struct audit_spool *spool, size_t max);
/* Drops the lines up to record `stored`. Gives the number of the newest record of either. */
uint64_t audit_spool_resume(struct audit_spool *spool, uint64_t stored);
