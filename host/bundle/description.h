/*
 * description.h - the payload of an export's first record (docs/export.md).
 */
#pragma once

#include "lib/bundle_protocol.h"

void description_encode(const struct bundle_snapshot *snapshot, struct buf *out);
/* Fills a zeroed `snapshot`. It checks only that all fits: the supervisor judges the values. */
int description_decode(struct reader r, struct bundle_snapshot *snapshot, struct error *err);
