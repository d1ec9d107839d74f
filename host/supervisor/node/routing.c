/*
 * routing.c - a table of ways, so that no handler knows of other nodes. whereabouts.c has the two
 * ways that are about sandboxes.
 * Runs in: supervisor.
 */
#include "node/routing.h"

#include <string.h>

#include "handlers.h"
#include "node/forward.h"
#include "node/gather.h"
#include "node/mirror.h"
#include "node/volumes.h"
#include "node/whereabouts.h"

#define TRIES_MAX (2 * PLACEMENT_TRIES) /* with those at a node that it has just left */

enum way {
	OF_NODE, /* it is about one node: this one, unless the request names another */
	ANYWHERE, /* every node would say the same, with no wait */
	CATALOGUE, /* here, once this node is up to date, if etcd can be reached */
	LEADER, /* so that such changes are made one at a time, as on one appliance */
	NEW_SANDBOX,
	SANDBOX,
	VOLUME,
	WORKSHOP, /* each team's builds go to one node, which has its cache */
	MAKER, /* the node that made the id, the token or the secret that it names */
	EVERYWHERE,
	PEERS, /* only another node may ask it */
};

enum {
	SETTLES = 1, /* it changes what all nodes share */
	WHEN_STALE = 2, /* it starts nothing and opens nothing, or is needed to repair the node */
	MAY_NAME = 4, /* a request may name a node where its sandbox was before */
};

/* clang-format off */
static const struct route {
	uint8_t way, flags;
} routes[OP_COUNT] = {
	[OP_WHOAMI] = { ANYWHERE, WHEN_STALE },
	[OP_STATUS] = { OF_NODE, WHEN_STALE },
	[OP_METRICS] = { OF_NODE, WHEN_STALE },
	[OP_GAUGES] = { OF_NODE, WHEN_STALE },
	[OP_UPDATE_GET] = { OF_NODE, WHEN_STALE },
	[OP_SUPPORT] = { OF_NODE, WHEN_STALE },
	[OP_CLOCK_SET] = { OF_NODE, WHEN_STALE },
	[OP_RESET] = { OF_NODE, WHEN_STALE },

	[OP_SANDBOX_CREATE] = { NEW_SANDBOX },
	[OP_SANDBOX_LIST] = { EVERYWHERE, WHEN_STALE },
	[OP_SANDBOX_GET] = { SANDBOX },
	[OP_SANDBOX_EVENTS] = { EVERYWHERE },
	[OP_SANDBOX_CONNECT] = { SANDBOX },
	[OP_SANDBOX_TIMEOUT] = { SANDBOX, WHEN_STALE },
	[OP_SANDBOX_KILL] = { SANDBOX, WHEN_STALE },
	[OP_SANDBOX_PAUSE] = { SANDBOX },
	[OP_SANDBOX_FORK] = { SANDBOX },
	[OP_SANDBOX_PROBE] = { SANDBOX },
	[OP_SANDBOX_OPEN] = { SANDBOX },
	[OP_SANDBOX_OPEN_SIGNED] = { SANDBOX },
	[OP_SANDBOX_BEFORE_COMMAND] = { SANDBOX },
	[OP_CHECKPOINT_CREATE] = { SANDBOX },
	[OP_CHECKPOINT_LIST] = { SANDBOX },
	[OP_CHECKPOINT_DELETE] = { SANDBOX },
	[OP_CHECKPOINT_ROLLBACK] = { SANDBOX },
	[OP_INSPECTION_BEGIN] = { SANDBOX },
	[OP_INSPECTION_END] = { MAKER, WHEN_STALE },
	[OP_NETWORK_GET] = { SANDBOX },
	[OP_NETWORK_SET] = { SANDBOX },
	[OP_NETWORK_MAP] = { SANDBOX },
	[OP_NETWORK_LOG] = { SANDBOX, MAY_NAME },
	[OP_NETWORK_EXPLAIN] = { SANDBOX },

	[OP_SNAPSHOT_CREATE] = { SANDBOX, SETTLES },
	[OP_SNAPSHOT_LIST] = { CATALOGUE },
	[OP_SNAPSHOT_DELETE] = { CATALOGUE },
	[OP_SNAPSHOT_EXPORT] = { CATALOGUE },
	[OP_SNAPSHOT_IMPORT] = { CATALOGUE },
	[OP_IMAGE_LIST] = { CATALOGUE },
	[OP_IMAGE_GET] = { CATALOGUE },
	[OP_IMAGE_IMPORT] = { CATALOGUE },
	[OP_IMAGE_DELETE] = { CATALOGUE },
	[OP_REGISTRY_PULL] = { CATALOGUE },

	[OP_TEMPLATE_LIST] = { CATALOGUE },
	[OP_TEMPLATE_GET] = { CATALOGUE },
	[OP_TEMPLATE_DELETE] = { WORKSHOP, SETTLES },
	[OP_TEMPLATE_TAG] = { WORKSHOP, SETTLES },
	[OP_TEMPLATE_UNTAG] = { WORKSHOP, SETTLES },
	[OP_BUILD_CREATE] = { WORKSHOP },
	[OP_UPLOAD_BEGIN] = { WORKSHOP },
	[OP_UPLOAD_PUT] = { MAKER },
	[OP_BUILD_START] = { MAKER },
	[OP_BUILD_STATUS] = { MAKER, SETTLES },
	[OP_BUILD_CANCEL] = { MAKER },
	[OP_BUILD_LIST] = { EVERYWHERE },

	[OP_TEAM_LIST] = { CATALOGUE },
	[OP_KEY_LIST] = { CATALOGUE },
	[OP_POLICY_GET] = { CATALOGUE },
	[OP_SECRET_GET] = { CATALOGUE },
	[OP_SECRET_LIST] = { CATALOGUE },
	[OP_REGISTRY_LIST] = { CATALOGUE },
	[OP_PROVIDER_GET] = { CATALOGUE },
	[OP_TEAM_CREATE] = { LEADER, SETTLES },
	[OP_TEAM_UPDATE] = { LEADER, SETTLES },
	[OP_TEAM_DELETE] = { LEADER, SETTLES },
	[OP_KEY_CREATE] = { LEADER, SETTLES },
	[OP_KEY_REVOKE] = { LEADER, SETTLES },
	[OP_CERTIFICATE_SET] = { LEADER, SETTLES },
	[OP_POLICY_SET] = { LEADER, SETTLES },
	[OP_SECRET_CREATE] = { LEADER, SETTLES },
	[OP_SECRET_UPDATE] = { LEADER, SETTLES },
	[OP_SECRET_DELETE] = { LEADER, SETTLES },
	[OP_REGISTRY_SET] = { LEADER, SETTLES },
	[OP_REGISTRY_DELETE] = { LEADER, SETTLES },
	[OP_PROVIDER_SET] = { LEADER, SETTLES },
	[OP_PROVIDER_REMOVE] = { LEADER, SETTLES },

	[OP_VOLUME_CREATE] = { VOLUME, SETTLES },
	[OP_VOLUME_GET] = { VOLUME },
	[OP_VOLUME_DELETE] = { VOLUME, SETTLES },
	[OP_VOLUME_OPEN] = { VOLUME },
	[OP_VOLUME_LIST] = { CATALOGUE },

	[OP_SIGN_IN] = { ANYWHERE, WHEN_STALE },
	[OP_SIGN_IN_GET] = { MAKER, WHEN_STALE },
	[OP_SIGN_IN_SWITCH] = { MAKER, WHEN_STALE },
	[OP_SIGN_OUT] = { MAKER, WHEN_STALE },
	[OP_PROVIDER_LABEL] = { ANYWHERE },
	[OP_PROVIDER_BEGIN] = { LEADER },
	[OP_PROVIDER_FINISH] = { LEADER },
	[OP_AUDIT_NOTE] = { MAKER },

	[OP_CLUSTER_GET] = { OF_NODE, WHEN_STALE },
	[OP_CLUSTER_ABANDON] = { OF_NODE, WHEN_STALE },
	[OP_CLUSTER_SET] = { CATALOGUE },
	[OP_CLUSTER_INVITE] = { LEADER },
	[OP_CLUSTER_REDEEM] = { CATALOGUE },
	[OP_NODE_CHANGE] = { LEADER, SETTLES },
	[OP_NODE_REMOVE] = { LEADER, SETTLES },
	[OP_PEER_REPORT] = { PEERS },
	[OP_PEER_VOUCH] = { PEERS, WHEN_STALE },
	[OP_PEER_RESUME] = { PEERS },
};
/* clang-format on */

int routing_prepare(struct call *call, struct error *err)
{
	const struct node *maker;

	if (!call_is_from_peer(call) && routes[call->request.op].way == PEERS)
		return fail(err, ERR_FORBIDDEN, "only another node may ask that");
	if (!membership)
		return 0;
	if (!call_is_from_peer(call) && !call->route.is_placed)
		call->request.relay = (struct control_relay){ 0 };
	if (call->request.relay.revision > mirror_revision() &&
	    call->request.op != OP_PEER_REPORT && forward_can_sync(call))
		return forward_after_sync(call, false);
	TEXT_SEAL(call->request.key);
	if (!sign_in_is_secret(call->request.key) || call->route.is_vouched)
		return 0;
	maker = fleet_find_maker(call->request.key);
	if (!maker || fleet_is_own(maker) || maker->record.is_lost ||
	    call->request.op == OP_PEER_VOUCH)
		return 0;
	return forward_for_sign_in(call, maker);
}

/* NULL for this node. */
static const struct node *maker_of(struct call *call)
{
	struct control_request *request = &call->request;

	switch (request->op) {
	case OP_INSPECTION_END:
		return fleet_find_maker(request->sandbox.id);
	case OP_UPLOAD_PUT:
		return fleet_find_maker(request->upload.token);
	case OP_BUILD_START:
	case OP_BUILD_STATUS:
	case OP_BUILD_CANCEL:
		return fleet_find_maker(request->template.build);
	case OP_AUDIT_NOTE:
		TEXT_SEAL(request->note.subject);
		return !*request->note.subject ? NULL
		       : strchr(request->note.subject, '_')
			       ? volumes_find_node(NULL, request->note.subject)
			       : whereabouts_of(request->note.subject);
	default:
		return fleet_find_maker(request->key);
	}
}

static const struct node *workshop_of(const struct call *call)
{
	struct wish wish = {
		.labels = "", .source = "", .origin = "", .affinity = call->key.team_id
	};
	struct error ignored;

	return fleet_place(&wish, &ignored);
}

/* A team's volumes go where its others are, so that one sandbox can mount them all. */
static const struct node *node_of_volume(struct call *call)
{
	const char *team = call->request.op == OP_VOLUME_OPEN ? NULL : call->key.team_id;
	const struct node *node;

	TEXT_SEAL(call->request.volume.name);
	node = volumes_find_node(team, call->request.volume.name);
	if (node || call->request.op != OP_VOLUME_CREATE)
		return node;
	node = volumes_find_node(team, NULL);
	return node ? node : workshop_of(call);
}

static int go_to(struct call *call, const struct node *node)
{
	if (!node || fleet_is_own(node) || call_is_from_peer(call))
		return 0;
	return forward_to(call, node, routes[call->request.op].flags & SETTLES);
}

static int go_to_leader(struct call *call, struct error *err)
{
	const struct node *leader = fleet_leader();

	if (!call->route.is_synced)
		return forward_after_sync(call, true);
	if (!leader)
		return fail(err, ERR_UNAVAILABLE, "the cluster has no leader just now: try again");
	if (call_is_from_peer(call) && !fleet_is_own(leader))
		return whereabouts_send_back(call, "this node is not the cluster's leader");
	return go_to(call, leader);
}

static int go_to_named(struct call *call, struct error *err)
{
	const char *id = call->request.node;
	const struct node *node = membership ? fleet_find(id) : NULL;
	const enum way way = routes[call->request.op].way;

	if (way != OF_NODE && way != CATALOGUE && way != ANYWHERE &&
	    !(routes[call->request.op].flags & MAY_NAME))
		return fail(err, ERR_INVALID,
			    "X-Redoubt-Node, or --node, does not apply to this request");
	if (way == ANYWHERE || strcmp(id, membership_node()) == 0)
		return 0;
	if (!node)
		return fail(err, ERR_NOT_FOUND, "there is no node %s", id);
	return go_to(call, node);
}

static int follow_way(struct call *call, struct error *err)
{
	const struct node *maker;

	switch (routes[call->request.op].way) {
	case CATALOGUE:
		if (forward_can_sync(call))
			return forward_after_sync(call, false);
		if (call->request.op != OP_VOLUME_LIST)
			return 0;
		volumes_list(call);
		return 1;
	case LEADER:
		return go_to_leader(call, err);
	case NEW_SANDBOX:
		return whereabouts_place(call, err);
	case SANDBOX:
		if (*call->request.node)
			return 0;
		return whereabouts_follow(call, routes[call->request.op].flags & SETTLES, err);
	case VOLUME:
		if (call->request.op == OP_VOLUME_CREATE && forward_can_sync(call))
			return forward_after_sync(call, false);
		return go_to(call, node_of_volume(call));
	case WORKSHOP:
		return forward_can_sync(call) ? forward_after_sync(call, false)
					      : go_to(call, workshop_of(call));
	case MAKER:
		maker = call->route.tries ? NULL : maker_of(call);
		return maker && maker->record.is_lost ? 0 : go_to(call, maker);
	case EVERYWHERE:
		if (call_is_from_peer(call))
			return 0;
		if (call->route.is_gathered)
			return whereabouts_follow(call, false, err);
		if (forward_can_sync(call))
			return forward_after_sync(call, false);
		gather_start(call);
		return 1;
	case PEERS:
		return call->request.op == OP_PEER_RESUME ? whereabouts_follow(call, false, err)
							  : 0;
	default:
		return 0;
	}
}

int routing_direct(struct call *call, struct error *err)
{
	int result;

	TEXT_SEAL(call->request.node);
	if (!*call->request.key)
		*call->request.node = '\0';
	if (membership && *call->request.key && !(routes[call->request.op].flags & WHEN_STALE) &&
	    mirror_check_fresh(err) < 0)
		return -1;
	result = *call->request.node ? go_to_named(call, err) : 0;
	if (result || (membership && !fleet_own()))
		return result;
	if (membership)
		return follow_way(call, err);
	return call->request.op == OP_SANDBOX_CREATE ? whereabouts_check_alone(call, err) : 0;
}

static bool may_be_news(const struct call *call, const struct error *failure)
{
	const enum way way = routes[call->request.op].way;

	if (failure->kind == ERR_UNAUTHENTICATED)
		return *call->request.key && !*call->key.id &&
		       !sign_in_is_secret(call->request.key);
	if (way == NEW_SANDBOX)
		return failure->kind == ERR_NOT_FOUND || failure->kind == ERR_INVALID ||
		       failure->kind == ERR_UNAVAILABLE;
	return failure->kind == ERR_NOT_FOUND && (way == SANDBOX || way == VOLUME || way == PEERS ||
						  way == MAKER || *call->request.node);
}

int routing_reconsider(struct call *call, const struct error *failure)
{
	if (!membership || call->request.op >= OP_COUNT)
		return 0;
	if (may_be_news(call, failure) && forward_can_sync(call)) {
		call->route.is_placed = false;
		return forward_after_sync(call, false);
	}
	if (!call->route.may_go_elsewhere ||
	    (failure->kind != ERR_EXHAUSTED && failure->kind != ERR_UNAVAILABLE))
		return 0;
	if (call_is_from_peer(call))
		call_decline(call, failure);
	else
		routing_take_back(call, membership->node, failure, true);
	return 1;
}

/* A node that says only where it is not has newer news than this one. */
void routing_take_back(struct call *call, const char *node, const struct error *why,
		       bool is_unreachable)
{
	struct call_route *route = &call->route;
	const enum way way = routes[call->request.op].way;
	const bool has_moved = !is_unreachable && why->kind == ERR_CONFLICT;
	const bool has_choice = !*call->request.node && (way == NEW_SANDBOX || way == SANDBOX ||
							 call->request.op == OP_AUDIT_NOTE);
	struct node *silent = is_unreachable ? fleet_find(node) : NULL;

	if (silent && !fleet_is_own(silent)) /* until it is next heard of */
		silent->report.is_ready = false;
	route->refusal = *why;
	if (has_moved)
		route->refusal.kind = ERR_UNAVAILABLE;
	for (size_t i = 0; i < PLACEMENT_TRIES && !has_moved; i++)
		if (!*route->refused[i]) {
			TEXT_COPY(route->refused[i], node);
			break;
		}
	if (*route->refused[PLACEMENT_TRIES - 1] || route->tries >= TRIES_MAX ||
	    (!has_moved && !has_choice)) {
		call_fail(call, &route->refusal);
		return;
	}
	route->tries++;
	route->is_placed = route->may_go_elsewhere = false;
	call_rewind(call);
	if (has_moved)
		forward_after_sync(call, false);
	else
		dispatch(call);
}
