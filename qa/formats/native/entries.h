/*
 * entries.h - a node with no etcd and no `api`, and a clock that is set by hand, for
 * write_entries.c and entries_test.c.
 */
#pragma once

#include "stored_node.h"

#include <time.h>

#include "audit.h"
#include "contents.h"
#include "node/cluster_calls.h"
#include "node/proposal.h"
#include "uplink.h"

static time_t now_s = INVITED_S;
static struct buf answer, steps; /* of the last call, and of the last proposal */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
__typeof__(proposal_commit) __wrap_proposal_commit;
__typeof__(proposal_start) __wrap_proposal_start;
__typeof__(call_done) __wrap_call_done;
__typeof__(event_emit) __wrap_event_emit;
__typeof__(audit_hurry) __wrap_audit_hurry;
__typeof__(courier_set_roll) __wrap_courier_set_roll;
__typeof__(uplink_set_nodes) __wrap_uplink_set_nodes;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ .tv_sec = now_s };
	return clock == CLOCK_REALTIME ? 0 : __real_clock_gettime(clock, time);
}

int __wrap_proposal_commit(struct proposal *proposal, UNUSED struct error *failure)
{
	buf_free(&steps);
	steps = proposal->steps;
	*proposal = (struct proposal){ 0 };
	return 0;
}

void __wrap_proposal_start(struct proposal *proposal, proposal_done_fn *done, void *context)
{
	__wrap_proposal_commit(proposal, &err);
	done(context, NULL);
}

void __wrap_call_done(UNUSED struct call *call, UNUSED struct control_reply *reply,
		      const struct buf *tail, UNUSED int fd)
{
	buf_free(&answer);
	buf_add(&answer, tail->data, tail->len);
}

void __wrap_event_emit(UNUSED struct event_source source, UNUSED const char *action,
		       UNUSED const char *fmt, ...)
{
}

void __wrap_audit_hurry(void)
{
}

bool __wrap_courier_set_roll(UNUSED struct reader roll)
{
	return true;
}

int __wrap_uplink_set_nodes(UNUSED uint32_t *addresses, UNUSED size_t count,
			    UNUSED struct error *failure)
{
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Gives the mirror one key of etcd, as news does. */
static inline void take_entry(const char *key, struct reader value)
{
	struct etcd_entry *entry = entry_open(key, 1, value, &err);

	assert_non_null(entry);
	list_append(mirror_list(entry->kind), &entry->link);
}

static inline int redeem(const char *secret)
{
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, secret);
	return cluster_call_redeem(&(struct call){ .tail = buf_reader(&tail) }, &err);
}
