/*
 * whereabouts.c - finding a sandbox by its entry or its id's mark, and choosing nodes for
 * sandboxes. Runs in: supervisor. A wrong guess here costs only a hop: holding.c decides who may
 * run what.
 */
#include "node/whereabouts.h"

#include <string.h>

#include "builtin.h"
#include "capacity.h"
#include "catalogue.h"
#include "directory.h"
#include "node/census.h"
#include "node/forward.h"
#include "node/gather.h"
#include "node/mirror.h"
#include "node/moving.h"
#include "node/parcel.h"
#include "node/stored.h"
#include "node/volumes.h"
#include "snapshot.h"
#include "usage.h"

static struct sandbox *find_here(const char *id)
{
	struct error ignored;
	struct sandbox *sandbox = sandbox_find(id, NULL, &ignored);

	return sandbox && !sandbox->is_forfeit ? sandbox : NULL;
}

const struct node *whereabouts_of(const char *id)
{
	const struct etcd_entry *entry = mirror_find(KIND_SANDBOX, id);

	if (find_here(id))
		return NULL;
	return entry ? fleet_find(holding_read(entry).node) : fleet_find_maker(id);
}

int whereabouts_send_back(struct call *call, const char *why)
{
	struct error err;

	error_set(&err, ERR_CONFLICT, "%s: try again", why);
	call_decline(call, &err);
	return 1;
}

_Static_assert(PLACEMENT_TRIES == CALL_REFUSALS_MAX, "a call remembers each refusal");

static bool has_refused(const struct call *call, const struct node *node)
{
	for (size_t i = 0; i < PLACEMENT_TRIES; i++)
		if (strcmp(call->route.refused[i], node->record.id) == 0)
			return true;
	return false;
}

static int fail_as_refused(struct call *call, struct error *err)
{
	call->route.may_go_elsewhere = false;
	*err = call->route.refusal;
	return -1;
}

/* No other node is tried for a team at its quota: that one's figures might only be older. */
static int check_quota(const char *id, const struct control_template *size, struct error *err)
{
	const struct control_team *team = directory_team_by_id(id);
	const struct quota *quota = team ? &team->quota : &(struct quota){ 0 };
	struct quota used;

	if (!(quota->sandboxes | quota->vcpus | quota->memory_mib | quota->disk_mib))
		return 0;
	used = usage_of(id);
	return census_check(id, err) < 0 ? -1 : capacity_check_quota(quota, &used, size, err);
}

/* Gives 0 if the choice is this node. */
static int choose(struct call *call, struct wish *wish, bool settles, struct error *err)
{
	struct node *node;

	memcpy(wish->refused, call->route.refused, sizeof(wish->refused));
	node = fleet_place(wish, err);
	if (!node)
		return call->route.tries ? fail_as_refused(call, err) : -1;
	placement_charge(&node->candidate, wish);
	call->request.relay.is_chosen = call->route.is_placed = true;
	return fleet_is_own(node) ? 0 : forward_to(call, node, settles);
}

static bool resumes(const struct call *call, const struct sandbox *sandbox)
{
	const uint32_t op = call->request.op;

	return stored_needs_files(call, sandbox) &&
	       (op == OP_SANDBOX_CONNECT || !*call->request.key);
}

/* This node is its keeper, or has been chosen to be. */
static int keep_stored(struct call *call, const struct etcd_entry *entry,
		       const struct sandbox *stored, struct error *err)
{
	const struct control_sandbox *info = &stored->record.info;
	const struct control_template size = { .vcpus = info->vcpus,
					       .memory_mib = info->memory_mib };
	const bool is_here = find_here(entry->name);

	if (!stored_needs_files(call, stored))
		return is_here ? 0 : stored_answer(call, entry, stored, err) < 0 ? -1 : 1;
	if (resumes(call, stored) && call->request.op != OP_PEER_RESUME &&
	    check_quota(stored->record.team, &size, err) < 0)
		return -1;
	call->route.may_go_elsewhere = resumes(call, stored) || !is_here;
	if (call->route.may_go_elsewhere && fleet_own()->record.is_draining &&
	    !call->request.relay.is_chosen)
		return fail(err, ERR_UNAVAILABLE, "node %s is being drained, and no other took it",
			    membership->node);
	return is_here ? 0 : stored_adopt(call, stored, err) < 0 ? -1 : 1;
}

static int direct_stored(struct call *call, const struct etcd_entry *entry,
			 const struct sandbox *stored, bool settles, struct error *err)
{
	const struct node *keeper = fleet_find(holding_read(entry).node);
	const bool from_disk =
		call->request.op == OP_SANDBOX_CONNECT && call->request.sandbox.from_disk;
	struct wish wish = stored_wish(entry, stored, from_disk);
	int result;

	if (call->request.relay.is_chosen || (fleet_is_own(keeper) && !has_refused(call, keeper)))
		return keep_stored(call, entry, stored, err);
	if (call_is_from_peer(call))
		return whereabouts_send_back(call, "the sandbox has moved");
	if (keeper && keeper->live_revision && !has_refused(call, keeper))
		return forward_to(call, keeper, settles);
	if (forward_can_sync(call))
		return forward_after_sync(call, false);
	if (!stored_needs_files(call, stored))
		return stored_answer(call, entry, stored, err) < 0 ? -1 : 1;
	result = choose(call, &wish, settles, err);
	return result ? result : keep_stored(call, entry, stored, err);
}

static int follow_stored(struct call *call, const struct etcd_entry *entry, bool settles,
			 struct error *err)
{
	struct sandbox stored;
	const int result = stored_open(entry, &stored, err) < 0
				   ? -1
				   : direct_stored(call, entry, &stored, settles, err);

	profile_free(&stored.profile);
	return result;
}

static int follow_held(struct call *call, const struct node *node, bool settles, struct error *err)
{
	const char *id = call->request.sandbox.id;

	if (!node || fleet_is_own(node))
		return 0;
	if ((call_is_from_peer(call) || node->record.is_lost) && forward_can_sync(call))
		return forward_after_sync(call, false);
	if (call_is_from_peer(call))
		return whereabouts_send_back(call, "the sandbox has moved");
	if (node->record.is_lost)
		return fail(
			err, ERR_NOT_FOUND,
			"sandbox %s was not found: its node %s is lost, with all that was running "
			"there. Start another from a snapshot",
			id, node->record.id);
	return has_refused(call, node) ? fail_as_refused(call, err)
				       : forward_to(call, node, settles);
}

int whereabouts_follow(struct call *call, bool settles, struct error *err)
{
	const char *id = call->request.sandbox.id;
	const struct sandbox *here;
	const struct etcd_entry *entry;

	TEXT_SEAL(call->request.sandbox.id);
	call->route.may_go_elsewhere = false;
	if (!*id && call->request.op == OP_SANDBOX_OPEN_SIGNED && !call_is_from_peer(call)) {
		gather_start(call);
		return 1;
	}
	entry = mirror_find(KIND_SANDBOX, id);
	here = find_here(id);
	if (*call->key.team_id && (here || entry) &&
	    strcmp(here ? here->record.team : holding_read(entry).team, call->key.team_id) != 0)
		return 0;
	if (moving_defer(call, id) || stored_defer(call, id))
		return 1;
	if (entry && holding_read(entry).is_stored && (!here || here->state == SB_PAUSED))
		return follow_stored(call, entry, settles, err);
	return here ? 0 : follow_held(call, whereabouts_of(id), settles, err);
}

static void take_parcel(struct wish *wish, const struct etcd_entry *entry)
{
	const struct parcel parcel = parcel_read(entry ? entry->parcel : reader_of(NULL, 0));

	wish->origin = parcel.origin;
	wish->processor = parcel.processor;
}

/* A built-in template that is not ready here may be elsewhere. */
static int wish_for(const struct call *call, struct wish *wish, struct control_template *size,
		    struct error *err)
{
	const char *team = call->key.team_id, *asked = call->request.create.template;
	const struct snapshot *snapshot = snapshot_find(team, asked);
	const struct template *template = snapshot ? NULL : catalogue_find(team, asked, err);

	if (snapshot) {
		const struct control_snapshot *info = &snapshot->info;
		AUTO_FREE char *name =
			xasprintf("%s %s", team, *info->name ? info->name : info->id);

		*size = (struct control_template){ .vcpus = info->vcpus,
						   .memory_mib = info->memory_mib,
						   .disk_mib = info->disk_mib };
		wish->source = snapshot->saved;
		take_parcel(wish, mirror_find(KIND_SNAPSHOTS, name));
	} else if (template) {
		*size = template->info;
		wish->source =
			template->info.is_builtin ? template->info.id : template->info.build_id;
		take_parcel(wish, mirror_find(KIND_BUILDS, template->info.build_id));
	} else if (!builtin_has(asked)) {
		return -1;
	}
	wish->vcpus = size->vcpus;
	wish->memory_mib = size->memory_mib;
	return 0;
}

/* Gives NULL, with no error's text, if it mounts none that the cluster has. */
static const struct node *node_of_mounts(const char *team, struct text_list mounts,
					 struct error *err)
{
	const struct node *first = NULL;

	*err = (struct error){ 0 };
	for (uint32_t i = 0; i < mounts.count / 2; i++) {
		const char *name = reader_text(&mounts.items);
		const struct node *node = volumes_find_node(team, name);

		reader_text(&mounts.items); /* its path */
		if (first && node && node != first) {
			error_set(
				err, ERR_INVALID,
				"volume \"%.64s\" is on node %s, and another that it mounts is on %s",
				name, node->record.id, first->record.id);
			return NULL;
		}
		first = first ? first : node;
	}
	return first;
}

static int go_to_volumes(struct call *call, const struct node *node, const char *labels,
			 struct error *err)
{
	if (!placement_has_labels(&node->candidate, labels))
		return fail(err, ERR_INVALID,
			    "its volumes are on node %s, which lacks the labels %.120s",
			    node->record.id, labels);
	if (has_refused(call, node))
		return fail_as_refused(call, err);
	if (node->record.is_lost)
		return fail(err, ERR_UNAVAILABLE, "its volumes are on node %s, which is lost",
			    node->record.id);
	return fleet_is_own(node) || call_is_from_peer(call) ? 0 : forward_to(call, node, false);
}

int whereabouts_place(struct call *call, struct error *err)
{
	struct control_create *create = &call->request.create;
	struct reader tail = call->tail;
	struct wish wish = { .labels = placement_labels_of(reader_list(&tail)),
			     .source = "",
			     .origin = "" };
	struct control_template size = { .vcpus = 1 };
	AUTO_FREE char *affinity = NULL;
	const struct node *pinned;
	int result = 0;

	TEXT_SEAL(create->template);
	TEXT_SEAL(create->idempotency_key);
	reader_list(&tail); /* its variables */
	pinned = node_of_mounts(call->key.team_id, reader_list(&tail), err);
	if (*err->text || placement_check_labels(wish.labels, err) < 0 ||
	    wish_for(call, &wish, &size, err) < 0)
		return -1;
	/* A repeat must find the first, whatever the quota or the load has become. */
	if (!*create->idempotency_key && check_quota(call->key.team_id, &size, err) < 0)
		return -1;
	affinity = xasprintf("%s%s", create->idempotency_key,
			     *create->idempotency_key ? call->key.team_id : "");
	wish.affinity = affinity;
	if (pinned)
		result = go_to_volumes(call, pinned, wish.labels, err);
	else if (*affinity && call->route.tries)
		result = fail_as_refused(call, err);
	else if (!call_is_from_peer(call) && !call->route.is_placed)
		result = choose(call, &wish, false, err);
	if (result)
		return result;
	call->route.may_go_elsewhere = !pinned && !*affinity;
	if (!pinned && fleet_own()->record.is_draining)
		return fail(err, ERR_UNAVAILABLE, "node %s is being drained", membership->node);
	if (*wish.source)
		census_note_cached(wish.source);
	return 0;
}

int whereabouts_check_alone(const struct call *call, struct error *err)
{
	struct reader tail = call->tail;

	if (*placement_labels_of(reader_list(&tail)))
		return fail(err, ERR_INVALID,
			    "metadata: " LABELS_KEY
			    " chooses among the nodes of a cluster, and this "
			    "appliance is in none");
	return 0;
}
