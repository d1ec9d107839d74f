/*
 * report.h - telling the supervisor.
 */
#pragma once

#include "lib/bundle_protocol.h"
#include "lib/file.h"

/* `len` bytes follow the report. */
static inline int report_send(int fd, const struct bundle_report *report, const void *bytes,
			      size_t len, struct error *err)
{
	if (fd_write(fd, report, sizeof(*report)) < 0 || fd_write(fd, bytes, len) < 0)
		return fail(err, ERR_UNAVAILABLE, "the supervisor has gone");
	return 0;
}
