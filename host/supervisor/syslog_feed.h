/*
 * syslog_feed.h - passes the stored audit logs to a jailed `fetcher`, and keeps how far it has got.
 * Both calls block.
 */
#pragma once

#include "audit.h"
#include "uplink.h"

struct syslog_progress {
	struct audit_place at[AUDIT_LOG_COUNT];
	uint64_t number[AUDIT_LOG_COUNT]; /* of the last record sent */
};

struct syslog_feed {
	/* The caller fills in these before each call. */
	struct buf order; /* a syslog_entry, or empty */
	struct audit_view views[AUDIT_LOG_COUNT];
	struct resolvers resolvers;

	struct syslog_progress next;
	/* Where it goes back to if the connection is lost, and what takes that one's place next. */
	struct syslog_progress safe, safe_next;
	uint64_t marked_ms, unmarked_len; /* when `safe_next` was taken, and what was sent since */
	struct error skipped; /* with no text, unless records were deleted before they were sent */
	int link, pidfd;
};

/* For a new order: hangs up, and goes to where that server was left, or to the oldest record. */
void syslog_feed_restart(struct syslog_feed *feed);
/* Connects if need be, and sends a page of each log. */
int syslog_feed_send(struct syslog_feed *feed, struct error *err);
