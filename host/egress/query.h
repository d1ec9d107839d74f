/*
 * query.h - one DNS query from a guest, however it came: decided, recorded, and forwarded only if
 * its name is allowed.
 */
#pragma once

#include "lookup.h"

/* A zeroed one is idle. */
struct query {
	struct buf reply; /* empty if the message deserves none */
	void (*done)(struct query *);

	const struct guest *guest;
	size_t reply_max;
	struct buf message;
	struct dns_question question;
	struct lookup lookup;
};

/* True if `reply` is ready now. Otherwise `done` is called when it is, and may free the query. */
bool query_start(struct query *query, const struct guest *guest, struct reader message,
		 size_t reply_max, void (*done)(struct query *));
/* Whether the lookup that is under way may go on, after a change of the rules. */
bool query_is_allowed(const struct query *query);
void query_stop(struct query *query);
