/*
 * forward.h - sends the audit log's lines to a syslog server, over TLS (RFC 5424 and 5425).
 */
#pragma once

#include "lib/syslog_entry.h"

/* Serves the supervisor until either end goes away. */
void forward_run(const struct syslog_entry *entry);
/* Appends a framed message for each line that is a record or a head. */
void forward_frame(const char *log, const char *own_address, struct reader lines, struct buf *out);
