/*
 * gunzip.h - a gzip stream, unpacked a bounded piece at a time.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

struct gunzip;

struct gunzip *gunzip_new(void);
void gunzip_free(struct gunzip *gunzip);

/* Takes what it can from `in` and adds at most `max` bytes to `out`. Members may follow each other.
 */
int gunzip_run(struct gunzip *gunzip, struct buf *in, struct buf *out, size_t max,
	       struct error *err);
/* Whether all that was taken has come out, and its checksum has been found right. */
bool gunzip_is_whole(const struct gunzip *gunzip);
