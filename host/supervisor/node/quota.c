/*
 * quota.c - what a team has on other nodes, and the calls that wait for newer reports of it.
 * Runs in: supervisor.
 */
#include "node/quota.h"

#include <string.h>

#include "capacity.h"
#include "directory.h"
#include "handlers.h"
#include "lib/clock.h"
#include "lib/loop.h"
#include "node/census.h"
#include "node/holding.h"
#include "node/mirror.h"
#include "node/volumes.h"
#include "usage.h"

#define PERIODS_OF_DOUBT 3 /* for the other node's report, for this one's, and one to spare */
#define POLL_MS 100

static struct link waiting = { &waiting, &waiting };
static size_t waiting_count;
static struct timer poll;

static void on_poll(UNUSED struct timer *timer)
{
	for (size_t left = waiting_count; left; left--) {
		struct call *call = LIST_FIRST(&waiting, struct call, link);

		list_remove(&call->link);
		waiting_count--;
		dispatch(call);
	}
}

static bool is_in_doubt(const struct call *call, const char *team)
{
	const uint64_t age_ms = clock_mono_ms() - call->arrived_ns / 1000000;
	struct quota elsewhere = { 0 };
	struct error ignored;

	census_add_elsewhere(team, &elsewhere);
	return (elsewhere.sandboxes || elsewhere.disk_mib || census_check(&ignored) < 0) &&
	       age_ms < PERIODS_OF_DOUBT * census_period_ms(fleet_count());
}

int quota_admit(struct call *call, const char *id, const struct control_template *size,
		struct error *err)
{
	const struct control_team *team = directory_team_by_id(id);
	const struct quota *quota = team ? &team->quota : &(struct quota){ 0 };
	struct quota used;

	if (!(quota->sandboxes | quota->vcpus | quota->memory_mib | quota->disk_mib))
		return 0;
	used = usage_of(id);
	if (census_check(err) == 0 && capacity_check_quota(quota, &used, size, err) == 0)
		return 0;
	if (waiting_count == QUOTA_WAITING_MAX || !is_in_doubt(call, id))
		return -1;
	list_append(&waiting, &call->link);
	waiting_count++;
	if (!timer_active(&poll))
		timer_start(&poll, POLL_MS, on_poll);
	return 1;
}

int quota_check_unused(const struct control_team *team, struct error *err)
{
	if (!membership)
		return 0;
	if (volumes_has_any(team->id))
		return fail(err, ERR_CONFLICT, "the team \"%s\" still has volumes", team->name);
	MIRROR_EACH(entry, KIND_SANDBOX)
		if (holding_read(entry).is_stored &&
		    strcmp(holding_read(entry).team, team->id) == 0)
			return fail(err, ERR_CONFLICT, "the team \"%s\" still has paused sandboxes",
				    team->name);
	return 0;
}
