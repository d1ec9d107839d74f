/*
 * whereabouts.c - finding a sandbox by its entry or its id's mark, and choosing nodes for
 * sandboxes.
 * Runs in: supervisor. A wrong guess here costs only a hop: holding.c decides who may run what.
 */
#include "node/whereabouts.h"

#include <string.h>

#include "builtin.h"
#include "catalogue.h"
#include "handlers.h"
#include "network.h"
#include "node/census.h"
#include "node/forward.h"
#include "node/gather.h"
#include "node/mirror.h"
#include "node/moving.h"
#include "node/parcel.h"
#include "node/quota.h"
#include "node/stored.h"
#include "node/volumes.h"
#include "operation.h"
#include "request.h"
#include "snapshot.h"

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

/* For a call that would start it, or another of its size. A move is held to no quota. */
static int admit(struct call *call, const struct sandbox *sandbox, struct error *err)
{
	const struct control_sandbox *info = &sandbox->record.info;
	const struct control_template size = { .vcpus = info->vcpus,
					       .memory_mib = info->memory_mib };
	const uint32_t op = call->request.op;

	if (op == OP_SANDBOX_FORK ||
	    (sandbox->state == SB_PAUSED && op != OP_PEER_RESUME && resumes(call, sandbox)))
		return quota_admit(call, sandbox->record.team, &size, err);
	return 0;
}

/* Or it would run here with a mapped port closed. */
static int check_ports(const struct sandbox *stored, struct error *err)
{
	const struct buf *sealed = &stored->profile.parts[PART_NETWORK];
	const struct tenant *tenant = sealed->len ? tenant_of(stored->record.team, err) : NULL;
	AUTO_POLICY struct policy *request =
		tenant ? request_open(tenant->team, sealed, err) : NULL;

	if (!request ||
	    (request_check_mappings(tenant, request, 0, err) == 0 &&
	     network_check_kept_ports(request, err) == 0) ||
	    err->kind != ERR_CONFLICT)
		return 0;
	err->kind = ERR_UNAVAILABLE;
	return fail_wrap(err, "node %s cannot map its ports", membership->node);
}

/* This node is its keeper, or has been chosen to be. Want of room costs it no checkpoints. */
static int keep_stored(struct call *call, const struct etcd_entry *entry,
		       const struct sandbox *stored, struct error *err)
{
	const struct sandbox *here = find_here(entry->name);
	const bool is_unwanted = fleet_own()->record.is_draining && !call->request.relay.is_chosen;
	int admitted;

	if (!stored_needs_files(call, stored))
		return here ? 0 : stored_answer(call, entry, stored, err) < 0 ? -1 : 1;
	admitted = admit(call, stored, err);
	if (admitted)
		return admitted;
	call->route.may_go_elsewhere =
		!here || (resumes(call, stored) && (is_unwanted || !moving_has_checkpoints(here)));
	if (call->route.may_go_elsewhere && is_unwanted)
		return fail(err, ERR_UNAVAILABLE, "node %s is being drained, and no other took it",
			    membership->node);
	if (here)
		return 0;
	return check_ports(stored, err) < 0 || stored_adopt(call, stored, err) < 0 ? -1 : 1;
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

/* For a signed URL that names no sandbox. Gives 0 once the call does, and another node only that.
 */
static int find_signer(struct call *call, struct error *err)
{
	struct control_reply reply = { .sandbox.paused = false };
	const struct sandbox *signer;

	if (!call_is_from_peer(call) && access_admit_search(err) < 0)
		return -1;
	TEXT_SEAL(call->request.open.token);
	signer = access_find_signer(call);
	if (signer)
		TEXT_COPY(call->request.open.id, signer->record.info.id);
	TEXT_COPY(reply.sandbox.id, call->request.open.id);
	if (call_is_from_peer(call))
		call_done(call, &reply, NULL, -1);
	else if (!signer)
		gather_start(call);
	else
		return 0;
	return 1;
}

/* As on an appliance that is alone, one that traffic cannot resume is not found by any token. */
static int check_stored_token(struct call *call, const struct etcd_entry *entry, struct error *err)
{
	struct sandbox stored;
	int result = stored_open(entry, &stored, err);

	if (result == 0 && access_check(call, &stored, err) < 0)
		result = stored.record.info.lifecycle.auto_resume
				 ? -1
				 : sandbox_fail_paused(entry->name, err);
	profile_free(&stored.profile);
	return result;
}

/* A probe needs no token, so it takes no place among the calls that wait for its sandbox. */
static bool answer_probe(struct call *call, const struct sandbox *here)
{
	const char *id = call->request.open.id;

	if (!moving_has(id) && !stored_is_arriving(id) && !(here && here->state == SB_RESUMING))
		return false;
	call_done(call, NULL, NULL, -1);
	return true;
}

/* So that one that is moving never seems paused. */
static int await_arrival(struct call *call, struct sandbox *here, struct error *err)
{
	const char *id = call->request.sandbox.id;

	if (call->request.op == OP_SANDBOX_PROBE)
		return answer_probe(call, here);
	if (moving_defer(call, id) || stored_defer(call, id))
		return 1;
	if (here && here->state == SB_RESUMING)
		return operation_defer(here, call, err) < 0 ? -1 : 1;
	return 0;
}

/* Nothing waits, is fetched or is held to a quota until its key or its token has been checked. */
int whereabouts_follow(struct call *call, bool settles, struct error *err)
{
	const char *id = call->request.sandbox.id;
	const struct etcd_entry *entry;
	struct sandbox *here;
	bool is_stored;
	int taken;

	TEXT_SEAL(call->request.sandbox.id);
	call->route.may_go_elsewhere = false;
	call->route.is_by_token = !*call->request.key && call->request.op != OP_PEER_RESUME;
	taken = !*id && call->request.op == OP_SANDBOX_OPEN_SIGNED ? find_signer(call, err) : 0;
	if (taken)
		return taken;
	entry = mirror_find(KIND_SANDBOX, id);
	here = find_here(id);
	is_stored = entry && holding_read(entry).is_stored;
	if (*call->key.team_id && (here || entry) &&
	    strcmp(here ? here->record.team : holding_read(entry).team, call->key.team_id) != 0)
		return 0;
	if (access_needs_token(call)) {
		if (!here && !is_stored) /* only its holder has its tokens */
			return follow_held(call, whereabouts_of(id), settles, err);
		if (here && access_check(call, here, err) < 0)
			return 0; /* for its handler to refuse */
		if (!here && check_stored_token(call, entry, err) < 0)
			return -1;
	}
	taken = await_arrival(call, here, err);
	if (taken)
		return taken;
	if (is_stored && (!here || here->state == SB_PAUSED))
		return follow_stored(call, entry, settles, err);
	return here ? admit(call, here, err) : follow_held(call, whereabouts_of(id), settles, err);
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

/* Sets `*first` if it mounts any that the cluster has. Gives how many this node knows nothing of.
 */
static int find_mounts(const char *team, struct text_list mounts, const struct node **first,
		       struct error *err)
{
	int unknown = 0;

	for (uint32_t i = 0; i < mounts.count / 2; i++) {
		const char *name = reader_text(&mounts.items);
		const struct node *node = volumes_find_node(team, name);

		reader_text(&mounts.items); /* its path */
		if (*first && node && node != *first)
			return fail(
				err, ERR_INVALID,
				"volume \"%.64s\" is on node %s, and another that it mounts is on %s",
				name, node->record.id, (*first)->record.id);
		*first = *first ? *first : node;
		unknown += !node;
	}
	return unknown;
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
	if (fleet_is_own(node))
		return 0;
	return call_is_from_peer(call) ? whereabouts_send_back(call, "its volumes are elsewhere")
				       : forward_to(call, node, false);
}

/* Equal idempotency keys go to one node, which alone knows a repeat. */
static int go_to_place(struct call *call, struct wish wish, const struct node *pinned,
		       struct error *err)
{
	const char *key = call->request.create.idempotency_key;
	AUTO_FREE char *affinity = xasprintf("%s%s", key, *key ? call->key.team_id : "");

	wish.affinity = affinity;
	if (pinned)
		return go_to_volumes(call, pinned, wish.labels, err);
	if (*key && call->route.tries)
		return fail_as_refused(call, err);
	return call_is_from_peer(call) || call->route.is_placed ? 0
								: choose(call, &wish, false, err);
}

int whereabouts_place(struct call *call, struct error *err)
{
	const char *team = call->key.team_id, *key = call->request.create.idempotency_key;
	struct reader tail = call->tail;
	struct wish wish = { .labels = placement_labels_of(reader_list(&tail)),
			     .source = "",
			     .origin = "" };
	struct control_template size = { .vcpus = 1 };
	const struct node *pinned = NULL;
	int result;

	TEXT_SEAL(call->request.create.template);
	TEXT_SEAL(call->request.create.idempotency_key);
	call->route.may_go_elsewhere = false;
	if (roster_find(team, key)) /* whatever the quota or the nodes have become */
		return 0;
	reader_list(&tail); /* its variables */
	result = find_mounts(team, reader_list(&tail), &pinned, err);
	if (result > 0 && forward_can_sync(call))
		return forward_after_sync(call, false);
	if (result < 0 || placement_check_labels(wish.labels, err) < 0 ||
	    wish_for(call, &wish, &size, err) < 0)
		return -1;
	result = *key ? 0 : quota_admit(call, team, &size, err);
	if (!result)
		result = go_to_place(call, wish, pinned, err);
	if (!result && *key)
		result = quota_admit(call, team, &size, err);
	if (result)
		return result;
	call->route.may_go_elsewhere = !pinned && !*key;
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
