/*
 * dispatch.c - who may ask for what. Policy is a column, so no handler can forget it.
 * Runs in: supervisor, which checks each key itself: api never names a team or a role.
 */
#include "audit.h"
#include "audit_notes.h"
#include "builtin.h"
#include "handlers.h"
#include "node/census.h"
#include "node/cluster_calls.h"
#include "node/forward.h"
#include "node/moving.h"
#include "node/routing.h"
#include "operation.h"
#include "provider_calls.h"
#include "provider_flow.h"
#include "sign_in_calls.h"
#include "syslog_server.h"
#include "trial.h"

static const struct route {
	int (*handle)(struct call *, struct error *);
	enum role needs;
	bool needs_template;
	bool takes_turn; /* it waits for any operation on the sandbox that it names */
	bool is_urgent; /* it frees, revokes or reads: it is served while the audit log is behind */
	bool changes_nothing; /* it is served during a trial, as all that a read-only key may ask is
			       */
} routes[OP_COUNT] = {
	[OP_WHOAMI] = { status_whoami, ROLE_READ_ONLY },
	/* With no key it tells only whether all is well. */
	[OP_STATUS] = { status_get, ROLE_NONE, .changes_nothing = true },
	[OP_SANDBOX_GET] = { sandbox_call_get, ROLE_READ_ONLY },
	[OP_SANDBOX_LIST] = { listing_call, ROLE_READ_ONLY },
	[OP_SANDBOX_EVENTS] = { sandbox_call_events, ROLE_READ_ONLY },

	[OP_SANDBOX_CREATE] = { create_call, ROLE_MEMBER, .needs_template = true },
	[OP_SANDBOX_CONNECT] = { sandbox_call_connect, ROLE_MEMBER, .takes_turn = true },
	[OP_SANDBOX_TIMEOUT] = { sandbox_call_timeout, ROLE_MEMBER, .takes_turn = true },
	[OP_SANDBOX_KILL] = { sandbox_call_kill, ROLE_MEMBER, .takes_turn = true,
			      .is_urgent = true },

	[OP_SANDBOX_PAUSE] = { pause_call, ROLE_MEMBER, .takes_turn = true },
	[OP_SANDBOX_FORK] = { fork_call, ROLE_MEMBER, .takes_turn = true },
	[OP_CHECKPOINT_CREATE] = { checkpoint_call_create, ROLE_MEMBER, .takes_turn = true },
	[OP_CHECKPOINT_LIST] = { checkpoint_call_list, ROLE_READ_ONLY, .takes_turn = true },
	[OP_CHECKPOINT_DELETE] = { checkpoint_call_delete, ROLE_MEMBER, .takes_turn = true,
				   .is_urgent = true },
	[OP_CHECKPOINT_ROLLBACK] = { checkpoint_call_rollback, ROLE_MEMBER, .takes_turn = true },
	[OP_INSPECTION_BEGIN] = { inspection_call_begin, ROLE_MEMBER, .takes_turn = true },
	[OP_INSPECTION_END] = { inspection_call_end, ROLE_MEMBER, .is_urgent = true },
	[OP_SNAPSHOT_CREATE] = { snapshot_call_create, ROLE_MEMBER, .takes_turn = true },
	[OP_SNAPSHOT_LIST] = { snapshot_call_list, ROLE_READ_ONLY },
	[OP_SNAPSHOT_DELETE] = { snapshot_call_delete, ROLE_MEMBER, .is_urgent = true },
	[OP_SNAPSHOT_EXPORT] = { export_call, ROLE_MEMBER },
	[OP_SNAPSHOT_IMPORT] = { import_call, ROLE_MEMBER, .needs_template = true },

	[OP_TEAM_CREATE] = { admin_change, ROLE_ADMINISTRATOR },
	[OP_TEAM_UPDATE] = { admin_change, ROLE_ADMINISTRATOR },
	[OP_TEAM_DELETE] = { admin_change, ROLE_ADMINISTRATOR, .is_urgent = true },
	[OP_TEAM_LIST] = { admin_list_teams, ROLE_ADMINISTRATOR, .is_urgent = true,
			   .changes_nothing = true },
	[OP_KEY_CREATE] = { admin_change, ROLE_ADMINISTRATOR },
	[OP_KEY_REVOKE] = { admin_change, ROLE_ADMINISTRATOR, .is_urgent = true },
	[OP_KEY_LIST] = { admin_list_keys, ROLE_ADMINISTRATOR, .is_urgent = true,
			  .changes_nothing = true },
	[OP_CERTIFICATE_SET] = { admin_change, ROLE_ADMINISTRATOR },

	[OP_SANDBOX_PROBE] = { access_probe, ROLE_NONE },
	[OP_SANDBOX_BEFORE_COMMAND] = { access_before_command, ROLE_NONE },
	[OP_SANDBOX_OPEN] = { access_open, ROLE_NONE },
	[OP_SANDBOX_OPEN_SIGNED] = { access_open_signed, ROLE_NONE },

	[OP_NETWORK_GET] = { network_call_get, ROLE_READ_ONLY },
	[OP_NETWORK_SET] = { network_call_set, ROLE_MEMBER, .takes_turn = true },
	[OP_NETWORK_MAP] = { network_call_map, ROLE_MEMBER, .takes_turn = true },
	[OP_NETWORK_LOG] = { network_call_log, ROLE_READ_ONLY },
	[OP_NETWORK_TEAM_LOG] = { network_call_team_log, ROLE_READ_ONLY },
	[OP_NETWORK_EXPLAIN] = { network_call_explain, ROLE_READ_ONLY },
	[OP_POLICY_GET] = { tenant_call_get_policy, ROLE_READ_ONLY },
	[OP_POLICY_SET] = { tenant_call_change, ROLE_ADMINISTRATOR },
	[OP_SECRET_CREATE] = { tenant_call_change, ROLE_MEMBER },
	[OP_SECRET_UPDATE] = { tenant_call_change, ROLE_MEMBER },
	[OP_SECRET_GET] = { tenant_call_get_secret, ROLE_READ_ONLY },
	[OP_SECRET_LIST] = { tenant_call_list_secrets, ROLE_READ_ONLY },
	[OP_SECRET_DELETE] = { tenant_call_change, ROLE_MEMBER, .is_urgent = true },

	[OP_TEMPLATE_LIST] = { template_call_list, ROLE_READ_ONLY, .needs_template = true },
	[OP_TEMPLATE_GET] = { template_call_get, ROLE_READ_ONLY, .needs_template = true },
	[OP_TEMPLATE_DELETE] = { template_call_delete, ROLE_MEMBER, .is_urgent = true },
	[OP_TEMPLATE_TAG] = { template_call_tag, ROLE_MEMBER },
	[OP_TEMPLATE_UNTAG] = { template_call_untag, ROLE_MEMBER },
	[OP_BUILD_CREATE] = { build_call_create, ROLE_MEMBER },
	[OP_BUILD_START] = { build_call_start, ROLE_MEMBER, .needs_template = true },
	[OP_BUILD_STATUS] = { build_call_status, ROLE_READ_ONLY },
	[OP_BUILD_LIST] = { build_call_list, ROLE_READ_ONLY },
	[OP_BUILD_CANCEL] = { build_call_cancel, ROLE_MEMBER, .is_urgent = true },
	[OP_UPLOAD_BEGIN] = { upload_call_begin, ROLE_MEMBER },
	[OP_UPLOAD_PUT] = { upload_call_put, ROLE_NONE },

	[OP_REGISTRY_SET] = { registry_call_change, ROLE_ADMINISTRATOR },
	[OP_REGISTRY_LIST] = { registry_call_list, ROLE_READ_ONLY },
	[OP_REGISTRY_DELETE] = { registry_call_change, ROLE_ADMINISTRATOR, .is_urgent = true },
	[OP_REGISTRY_PULL] = { pull_call, ROLE_MEMBER },

	[OP_IMAGE_LIST] = { image_call_list, ROLE_READ_ONLY },
	[OP_IMAGE_GET] = { image_call_get, ROLE_READ_ONLY },
	[OP_IMAGE_IMPORT] = { image_call_import, ROLE_MEMBER },
	[OP_IMAGE_DELETE] = { image_call_delete, ROLE_MEMBER, .is_urgent = true },

	[OP_VOLUME_CREATE] = { volume_call_create, ROLE_MEMBER },
	[OP_VOLUME_GET] = { volume_call_get, ROLE_READ_ONLY },
	[OP_VOLUME_LIST] = { volume_call_list, ROLE_READ_ONLY },
	[OP_VOLUME_DELETE] = { volume_call_delete, ROLE_MEMBER, .is_urgent = true },
	[OP_VOLUME_OPEN] = { volume_call_open, ROLE_NONE },

	[OP_AUDIT_NOTE] = { audit_notes_call, ROLE_NONE, .changes_nothing = true },
	[OP_AUDIT_READ] = { audit_call_read, ROLE_ADMINISTRATOR, .is_urgent = true,
			    .changes_nothing = true },
	[OP_SYSLOG_GET] = { syslog_server_call_get, ROLE_ADMINISTRATOR, .is_urgent = true,
			    .changes_nothing = true },
	[OP_SYSLOG_SET] = { syslog_server_call_set, ROLE_ADMINISTRATOR },
	[OP_METRICS] = { status_measure, ROLE_READ_ONLY },
	[OP_GAUGES] = { status_list_gauges, ROLE_READ_ONLY },

	[OP_UPDATE_GET] = { update_call_get, ROLE_ADMINISTRATOR, .is_urgent = true,
			    .changes_nothing = true },
	[OP_UPDATE_STAGE] = { update_call_stage, ROLE_ADMINISTRATOR },
	[OP_UPDATE_APPLY] = { update_call_apply, ROLE_ADMINISTRATOR },
	[OP_BACKUP] = { backup_call_make, ROLE_ADMINISTRATOR },
	[OP_RESTORE] = { backup_call_restore, ROLE_ADMINISTRATOR },
	[OP_SUPPORT] = { machine_call_support, ROLE_ADMINISTRATOR, .is_urgent = true,
			 .changes_nothing = true },
	[OP_CLOCK_SET] = { machine_call_set_clock, ROLE_ADMINISTRATOR },
	[OP_RESET] = { machine_call_reset, ROLE_ADMINISTRATOR },

	[OP_SIGN_IN] = { sign_in_call_by_key, ROLE_READ_ONLY },
	[OP_SIGN_IN_GET] = { sign_in_call_get, ROLE_READ_ONLY },
	[OP_SIGN_IN_SWITCH] = { sign_in_call_switch, ROLE_READ_ONLY },
	[OP_SIGN_OUT] = { sign_in_call_end, ROLE_READ_ONLY },

	[OP_PROVIDER_GET] = { provider_call_get, ROLE_ADMINISTRATOR, .is_urgent = true,
			      .changes_nothing = true },
	[OP_PROVIDER_SET] = { provider_call_change, ROLE_ADMINISTRATOR },
	[OP_PROVIDER_REMOVE] = { provider_call_change, ROLE_ADMINISTRATOR, .is_urgent = true },
	[OP_PROVIDER_LABEL] = { provider_call_label, ROLE_NONE, .changes_nothing = true },
	[OP_PROVIDER_BEGIN] = { provider_flow_begin, ROLE_NONE, .changes_nothing = true },
	[OP_PROVIDER_FINISH] = { provider_flow_finish, ROLE_NONE, .changes_nothing = true },

	[OP_CLUSTER_GET] = { cluster_call_get, ROLE_ADMINISTRATOR, .is_urgent = true,
			     .changes_nothing = true },
	[OP_CLUSTER_INIT] = { cluster_call_enter, ROLE_ADMINISTRATOR },
	[OP_CLUSTER_SET] = { cluster_call_set, ROLE_ADMINISTRATOR },
	[OP_CLUSTER_INVITE] = { cluster_call_invite, ROLE_ADMINISTRATOR },
	[OP_CLUSTER_REDEEM] = { cluster_call_redeem, ROLE_NONE },
	[OP_CLUSTER_JOIN] = { cluster_call_enter, ROLE_ADMINISTRATOR },
	[OP_CLUSTER_ABANDON] = { cluster_call_abandon, ROLE_ADMINISTRATOR },
	[OP_NODE_CHANGE] = { cluster_call_change_node, ROLE_ADMINISTRATOR },
	[OP_NODE_REMOVE] = { cluster_call_change_node, ROLE_ADMINISTRATOR },
	[OP_PEER_REPORT] = { census_call_report, ROLE_NONE, .changes_nothing = true },
	[OP_PEER_VOUCH] = { forward_call_vouch, ROLE_READ_ONLY },
	[OP_PEER_RESUME] = { moving_call_resume, ROLE_NONE, .needs_template = true },
};

/* Creates that wait for a slow template must not fill a connection of api's. */
#define WAITING_MAX (CONTROL_PENDING_MAX / 8)

static struct link waiting = { &waiting, &waiting };
static size_t waiting_count;

static int authorize(struct call *call, enum role needs, struct error *err)
{
	const struct control_key *key;

	TEXT_SEAL(call->request.key);
	if (needs == ROLE_NONE && !*call->request.key)
		return 0;
	key = sign_in_authenticate(call->request.key, err);
	if (!key)
		return -1;
	if (key->role < needs)
		return fail(err, ERR_FORBIDDEN, "this needs %s key, and this one's role is %s",
			    needs == ROLE_MEMBER ? "a member's" : "an administrator's",
			    role_name(key->role));
	call->key = *key;
	return 0;
}

static struct sandbox *find_busy(struct call *call)
{
	struct sandbox *sandbox;
	struct error ignored;

	TEXT_SEAL(call->request.sandbox.id);
	sandbox = sandbox_find(call->request.sandbox.id, call->key.team_id, &ignored);
	return sandbox && sandbox->operation ? sandbox : NULL;
}

static bool must_wait(struct call *call)
{
	if (builtin_await("base"))
		return true;
	if (call->request.op != OP_SANDBOX_CREATE || waiting_count >= WAITING_MAX)
		return false;
	TEXT_SEAL(call->request.create.template);
	return builtin_await(call->request.create.template);
}

static int route_call(struct call *call, struct error *err)
{
	const struct route *route = call->request.op < OP_COUNT ? &routes[call->request.op] : NULL;
	struct sandbox *busy;
	int routed;

	if (!route || !route->handle)
		return fail(err, ERR_UNSUPPORTED, "there is no request %u", call->request.op);
	routed = routing_prepare(call, err);
	if (!routed)
		routed = authorize(call, route->needs, err) < 0 ? -1 : routing_direct(call, err);
	if (routed)
		return MIN(routed, 0);
	if (route->needs != ROLE_READ_ONLY && !route->changes_nothing && trial_admit(err) < 0)
		return -1;
	if (route->needs >= ROLE_MEMBER && !route->is_urgent && audit_admit(err) < 0)
		return -1;
	busy = route->takes_turn ? find_busy(call) : NULL;
	if (busy)
		return operation_defer(busy, call, err);
	if (!route->needs_template || !must_wait(call))
		return route->handle(call, err);
	list_append(&waiting, &call->link);
	waiting_count++;
	return 0;
}

void dispatch(struct call *call)
{
	struct error err;

	if (route_call(call, &err) < 0 && !routing_reconsider(call, &err))
		call_fail(call, &err);
}

void dispatch_waiting(void)
{
	for (size_t left = waiting_count; left; left--) {
		struct call *call = LIST_FIRST(&waiting, struct call, link);

		list_remove(&call->link);
		waiting_count--;
		dispatch(call);
	}
}
