/*
 * usage.c - adding up a team's sandboxes and stored state.
 * Runs in: supervisor.
 */
#include "usage.h"

#include <inttypes.h>

#include "bundle.h"
#include "capacity.h"
#include "catalogue.h"
#include "directory.h"
#include "handlers.h"
#include "image.h"
#include "node/census.h"
#include "pressure.h"
#include "snapshot.h"
#include "volume.h"
#include "workshop.h"

static struct quota usage_of_guests(const char *team)
{
	struct quota used = roster_usage(team);

	workshop_add_usage(team, &used);
	census_add_elsewhere(team, &used);
	return used;
}

struct quota usage_of(const char *team)
{
	struct quota used = usage_of_guests(team);

	used.disk_mib +=
		snapshot_stored_mib(team) + volume_reserved_mib(team) + bundle_reserved_mib(team);
	used.disk_mib += catalogue_stored_mib(team) + image_stored_mib(team);
	return used;
}

static const struct control_team *find_team(const char *id, struct error *err)
{
	const struct control_team *team = directory_team(id, err);

	if (!team || !admin_is_deleting(id))
		return team;
	error_set(err, ERR_CONFLICT, "the team is being deleted");
	return NULL;
}

uint64_t usage_room_mib(const char *team_id)
{
	struct error ignored;
	const struct control_team *team = directory_team(team_id, &ignored);
	const uint64_t limit = team ? team->quota.disk_mib : 0, used = usage_of(team_id).disk_mib;

	return limit ? limit - MIN(limit, used) : UINT64_MAX;
}

uint32_t usage_limit_timeout(const char *team_id, uint32_t timeout_s)
{
	struct error ignored;
	const struct control_team *team = directory_team(team_id, &ignored);

	return team && team->quota.lifetime_s ? (uint32_t)MIN(timeout_s, team->quota.lifetime_s)
					      : timeout_s;
}

int usage_fail_lifetime(const char *team, struct error *err)
{
	return fail(err, ERR_INVALID,
		    "the timeout is too long: the team's quota on a sandbox's lifetime is %" PRIu32
		    " s",
		    usage_limit_timeout(team, UINT32_MAX));
}

int usage_admit_guest(uint32_t memory_mib, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0)
		return -1;
	pressure_note(&capacity);
	return capacity_admit(&capacity, memory_mib, sandbox_count_starting(), err);
}

int usage_admit_spare(uint32_t memory_mib, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0)
		return -1;
	if (capacity_pressure(&capacity, PRESSURE_POOLS) != PRESSURE_NONE)
		return fail(err, ERR_EXHAUSTED, "the appliance has no memory to spare");
	return capacity_admit(&capacity, memory_mib, sandbox_count_starting(), err);
}

int usage_admit_sandbox(const char *team_id, const struct control_template *size,
			uint32_t timeout_s, struct error *err)
{
	const struct control_team *team = find_team(team_id, err);
	struct quota used;

	if (!team)
		return -1;
	/* Only a quota of disk needs all that the team has stored to be added up. */
	used = team->quota.disk_mib ? usage_of(team_id) : usage_of_guests(team_id);
	if (usage_limit_timeout(team_id, timeout_s) < timeout_s)
		return usage_fail_lifetime(team_id, err);
	if (capacity_check_quota(&team->quota, &used, size, err) < 0)
		return -1;
	return usage_admit_guest(size->memory_mib, err);
}

int usage_admit_volume(const char *team_id, uint32_t size_mib, struct error *err)
{
	const struct control_team *team = find_team(team_id, err);
	const struct quota used = usage_of(team_id);

	if (!team ||
	    capacity_check_quota(&(struct quota){ .disk_mib = team->quota.disk_mib }, &used,
				 &(struct control_template){ .disk_mib = size_mib }, err) < 0)
		return -1;
	return usage_admit_capture(NULL, err);
}

int usage_admit_capture(const char *team_id, struct error *err)
{
	const struct control_team *team = team_id ? find_team(team_id, err) : NULL;
	struct capacity capacity;

	if (team_id && !team)
		return -1;
	if (team && team->quota.disk_mib && usage_of(team_id).disk_mib >= team->quota.disk_mib)
		return fail(err, ERR_EXHAUSTED,
			    "the team has used its quota of %" PRIu64
			    " MiB of disk: delete checkpoints, snapshots, templates or images",
			    team->quota.disk_mib);
	return capacity_measure(&capacity, err) < 0 ? -1 : capacity_check_disk(&capacity, err);
}
