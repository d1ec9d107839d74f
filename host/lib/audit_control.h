/*
 * audit_control.h - the parts of control_protocol.h that are about the audit log and metrics.
 */
#pragma once

#include "lib/audit_line.h"

#define AUDIT_PAGE_MAX (96 * KIB)

/* A log is a row of segments, each named by the number of the head that begins it. */
struct audit_place {
	uint64_t segment, offset;
};

enum audit_seek {
	AUDIT_GO_ON, /* from `at`, as far as `end` */
	AUDIT_AFTER, /* from the last head that is not past `number` */
	AUDIT_LAST, /* likewise, with `number` counted back from the newest record */
};

struct control_audit_page {
	uint32_t log, seek;
	/* In a reply to a seek: that of the record before the first one wanted. */
	uint64_t number;
	struct audit_place at, end;
};

static inline bool audit_place_reached(struct audit_place at, struct audit_place end)
{
	return at.segment > end.segment || (at.segment == end.segment && at.offset >= end.offset);
}

/* What api has seen and the supervisor has not. */
enum audit_note {
	NOTE_COMMAND_START,
	NOTE_COMMAND_SIGNAL,
	NOTE_FILE_READ,
	NOTE_FILE_WRITE,
	NOTE_FILE_CHANGE,
	NOTE_WORKSPACE,
	NOTE_VOLUME_READ,
	NOTE_VOLUME_WRITE,
	NOTE_VOLUME_CHANGE,
	NOTE_PORT,
	NOTE_REFUSAL,
	NOTE_COUNT
};

struct control_syslog {
	uint64_t unsent; /* records, of all logs */
	char problem[240]; /* empty if there is none */
};

#define CREATE_BOUNDS_MS { 1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000 }
#define CREATE_BOUND_COUNT 13

struct control_metrics {
	uint64_t running, paused, starting;
	uint64_t creates, create_ns, creates_within[CREATE_BOUND_COUNT];
	struct control_audit_state {
		uint64_t records, unwritten, lost;
	} audit[AUDIT_LOG_COUNT];
	uint64_t syslog_unsent;
};

#define GAUGE_PERIOD_S 5
#define GAUGES_KEPT 720

/* The whole appliance, at the end of one period. */
struct control_gauge {
	uint64_t time_ms;
	uint32_t running, paused, pooled;
	uint32_t shared_mib, private_mib, available_mib;
	uint32_t busy_permille; /* of all processors */
	uint32_t creates, create_mean_us, create_max_us;
};
