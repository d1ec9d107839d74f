/*
 * census.h - how loaded the other nodes are, and what teams use on them. For the event loop's
 * thread.
 *
 * Each node reports to the leader once a period. The answer has what each team uses everywhere
 * else, and the reports of a few more nodes. None of it goes through etcd, where every node would
 * be sent every report.
 */
#pragma once

#include "call.h"
#include "node/fleet.h"

#define CENSUS_SAMPLE 32 /* reports in one answer */

static inline uint64_t census_period_ms(size_t nodes)
{
	return MAX(1000, 2 * nodes);
}

/* Reports, if it is time to. */
void census_tick(void);
/* OP_PEER_REPORT */
int census_call_report(struct call *call, struct error *err);

/* Adds what the team uses on other nodes. On an appliance that is alone, that is nothing. */
void census_add_elsewhere(const char *team, struct quota *used);
/* Fails if those figures are too old to hold a team to its quota. */
int census_check(struct error *err);
/* Counts anew the paused sandboxes that are in S3 and on no node that reports. */
void census_count_strays(void);

/* This node has the files of a template or a snapshot. */
void census_note_cached(const char *source);
/* For the leader: what the node used no longer counts. */
void census_forget(struct node *node);
