/*
 * pack.h - a snapshot's files to an export.
 */
#pragma once

#include "lib/bundle_protocol.h"

/* File n is read from descriptor `first_fd` + n. It reports only its progress. */
int pack(const struct bundle_snapshot *snapshot, int first_fd, int stream_fd, int reports_fd,
	 struct error *err);
