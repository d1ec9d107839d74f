/*
 * ration.c - a party gets another place only while it has fewer than are free, so each leaves as
 * many as it takes.
 * Runs in: supervisor.
 */
#include "node/ration.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "handlers.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "node/holding.h"
#include "node/mirror.h"

_Static_assert(RATION_KEYED + RATION_KEYLESS + RATION_NOTES <= CONTROL_PENDING_MAX * 3 / 4,
	       "a connection to another node has room for reports and moves");

struct pool {
	size_t max, taken;
	const char *whose;
	void *parties; /* by name */
};

struct party {
	char name[UUID_SIZE];
	struct pool *pool;
	size_t taken;
	struct link held; /* notes, which are a party for each node that they go to */
	struct timer soon;
};

/* Anyone can make up a token or a key, and so be any number of parties. */
static struct pool keyed = { RATION_KEYED, .whose = "with a key" };
static struct pool keyless = { RATION_KEYLESS, .whose = "with no known key" };
static struct pool notes;

static int compare_parties(const void *a, const void *b)
{
	return strcmp(((const struct party *)a)->name, ((const struct party *)b)->name);
}

/* An administrator stands apart, so as to be able to revoke the key that took its team's places. */
static struct party party_of(struct call *call, const struct control_key *caller)
{
	struct party party = { .pool = &keyless };
	const struct etcd_entry *entry;

	if (caller && *caller->team_id) {
		party.pool = &keyed;
		TEXT_COPY(party.name,
			  caller->role == ROLE_ADMINISTRATOR ? caller->id : caller->team_id);
	} else if (access_needs_token(call) || call->request.op == OP_SANDBOX_PROBE) {
		TEXT_SEAL(call->request.open.id);
		entry = mirror_find(KIND_SANDBOX, call->request.open.id);
		TEXT_COPY(party.name, entry ? holding_read(entry).team : call->request.open.id);
	} else {
		snprintf(party.name, sizeof(party.name), "%u", call->request.op);
	}
	return party;
}

static struct party *find(const struct party *wanted)
{
	struct party **found =
		(struct party **)tfind(wanted, &wanted->pool->parties, compare_parties);

	return found ? *found : NULL;
}

static void release(struct call *call);

static void take_place(struct call *call, const struct party *wanted)
{
	struct party *party = find(wanted);

	if (!party) {
		party = xcalloc(1, sizeof(*party));
		*party = *wanted;
		list_init(&party->held);
		if (!tsearch(party, &party->pool->parties, compare_parties))
			log_fatal("out of memory");
	}
	party->taken++;
	party->pool->taken++;
	call->route.party = party;
	call->release = release;
}

bool ration_admit(struct call *call, const struct control_key *caller)
{
	struct party wanted;
	const struct party *party;
	size_t taken;
	struct error err;

	if (call->route.party || call_is_from_peer(call) || call->request.op == OP_AUDIT_NOTE)
		return true;
	wanted = party_of(call, caller);
	party = find(&wanted);
	taken = party ? party->taken : 0;
	if (taken < wanted.pool->max - wanted.pool->taken) {
		take_place(call, &wanted);
		return true;
	}
	error_set(&err, ERR_EXHAUSTED,
		  "%zu such requests are already waiting for other nodes or etcd: that is their "
		  "share of this node's limit of %zu %s",
		  taken, wanted.pool->max, wanted.pool->whose);
	call_fail(call, &err);
	return false;
}

bool ration_admit_note(struct call *call, const char *node)
{
	struct party wanted = { .pool = &notes }, *party;

	if (call->route.party)
		return true;
	TEXT_COPY(wanted.name, node);
	party = find(&wanted);
	if (party && (party->taken == RATION_NOTES || !list_empty(&party->held))) {
		list_append(&party->held, &call->link);
		return false;
	}
	take_place(call, &wanted);
	return true;
}

/* One at a time: a note may be answered at once, and the last one takes the party with it. */
static void on_soon(struct timer *timer)
{
	struct party *party = CONTAINER_OF(timer, struct party, soon);
	struct call *call = LIST_FIRST(&party->held, struct call, link);

	list_remove(&call->link);
	take_place(call, party);
	if (party->taken < RATION_NOTES && !list_empty(&party->held))
		timer_start(timer, 0, on_soon);
	dispatch(call);
}

static void release(struct call *call)
{
	struct party *party = call->route.party;

	party->pool->taken--;
	party->taken--;
	if (!list_empty(&party->held)) {
		timer_start(&party->soon, 0, on_soon);
	} else if (!party->taken) {
		tdelete(party, &party->pool->parties, compare_parties);
		free(party);
	}
}
