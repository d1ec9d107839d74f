/*
 * network.c - starting the network, and binding sandboxes to it.
 * Runs in: supervisor.
 */
#include "network.h"

#include <stdio.h>
#include <string.h>

#include "datapath.h"
#include "directory.h"
#include "egress.h"
#include "lib/file.h"
#include "lib/log.h"
#include "recorder.h"
#include "request.h"
#include "sandbox.h"
#include "uplink.h"

#define OBJECT_PATH SYSTEM_DIR "/bpf/network.bpf.o"
#define PIN_DIR "/sys/fs/bpf"
#define ROOT_CGROUP_DIR "/sys/fs/cgroup"

static void on_resolvers_changed(void)
{
	struct error err;

	LIST_EACH(tenant, tenant_list(), struct tenant, link)
		if (attachment_apply_ceiling(tenant, &err) < 0)
			log_line("%s", err.text);
}

int network_setup(const struct settings *settings, struct error *err)
{
	static const struct egress_hooks hooks = { attachment_brief, recorder_take };

	if (datapath_open(OBJECT_PATH, PIN_DIR, err) < 0 || egress_setup(&hooks, err) < 0 ||
	    datapath_guard_sockets(ROOT_CGROUP_DIR, err) < 0 ||
	    uplink_setup(settings, on_resolvers_changed, err) < 0 ||
	    flow_log_setup(RUN_DIR "/flows", err) < 0)
		return -1;
	return tenant_setup(err);
}

int network_start(struct error *err)
{
	attachment_prune();
	return recorder_start(err) < 0 || datapath_start(err) < 0 ? -1 : 0;
}

/* A mapped port can lead to one sandbox only, so no mapping is inherited. */
static struct policy *inherit(const char *team, const struct buf *inherited, struct error *err)
{
	struct policy *request = request_open(team, inherited, err);

	if (request)
		request->mapping_count = 0;
	return request;
}

int network_inherit(const char *team, const struct buf *inherited, struct buf *sealed,
		    struct error *err)
{
	AUTO_POLICY struct policy *request = NULL;

	if (!inherited->len)
		return 0;
	request = inherit(team, inherited, err);
	return request ? request_seal(team, request, sealed, err) : -1;
}

static int check_not_kept(const struct sandbox *holder, const struct policy *request,
			  struct error *err)
{
	const struct buf *sealed = &holder->profile.parts[PART_NETWORK];
	const struct tenant *tenant = sealed->len ? tenant_of(holder->record.team, err) : NULL;
	AUTO_POLICY struct policy *kept = tenant ? request_open(tenant->team, sealed, err) : NULL;

	for (uint32_t i = 0; kept && i < kept->mapping_count; i++) {
		const uint16_t port = kept->mappings[i].host_port;

		for (uint32_t j = 0; j < request->mapping_count; j++)
			if (request->mappings[j].host_port == port &&
			    request->mappings[j].protocol == kept->mappings[i].protocol &&
			    policy_may_map(tenant->ceiling.policy, port))
				return fail(err, ERR_CONFLICT,
					    "the appliance's port %u is kept for a sandbox that is"
					    " paused or starting",
					    port);
	}
	return 0;
}

int network_check_kept_ports(const struct policy *request, struct error *err)
{
	static const enum sandbox_state unbound[] = { SB_PREPARING, SB_LAUNCHING, SB_PAUSED,
						      SB_RESUMING };

	for (size_t i = 0; request->mapping_count && i < ARRAY_LEN(unbound); i++)
		SANDBOX_EACH(holder, unbound[i])
			if (check_not_kept(holder, request, err) < 0)
				return -1;
	return 0;
}

int network_prepare(const char *team, struct reader policy, const struct buf *fallback,
		    struct text_list env, struct buf *sealed, struct error *err)
{
	struct tenant *tenant = tenant_of(team, err);
	AUTO_POLICY struct policy *request =
		tenant ? policy_decode(policy, POLICY_REQUEST, err) : NULL;

	if (request && fallback && fallback->len && request_is_empty(request)) {
		policy_free(request);
		request = inherit(team, fallback, err);
	}
	if (!request || request_grant(tenant, request, env, err) < 0 ||
	    request_check(tenant, request, err) < 0 ||
	    request_check_mappings(tenant, request, 0, err) < 0 ||
	    network_check_kept_ports(request, err) < 0)
		return -1;
	return request_seal(team, request, sealed, err);
}

int network_bind(const struct network_user *user, struct error *err)
{
	if (attachment_of_slot(user->slot))
		return fail(err, ERR_INTERNAL, "slot %u is bound already", user->slot);
	return attachment_new(user, user->request, false, err) ? 0 : -1;
}

int network_change(uint32_t slot, const struct buf *sealed, struct error *err)
{
	struct attachment *attachment = attachment_of_slot(slot);

	recorder_drain(attachment->tenant);
	return attachment_change(attachment, sealed, err);
}

int network_adopt(const struct network_user *user, struct error *err)
{
	struct attachment *attachment = attachment_new(user, user->request, true, err);

	if (!attachment)
		return -1;
	flow_log_keep(&attachment->log);
	return 0;
}

void network_unbind(uint32_t slot)
{
	struct attachment *attachment = attachment_of_slot(slot);

	if (!attachment)
		return;
	datapath_delete(MAP_GUESTS, &attachment->ifindex); /* so that no record comes too late */
	recorder_settle(attachment);
	attachment_free(attachment);
}

char *network_trust(const char *team, struct error *err)
{
	const struct tenant *tenant = tenant_of(team, err);

	return tenant ? tenant_trust(tenant) : NULL;
}

static void on_egress_gone(void *tenant)
{
	tenant_free(tenant);
}

void network_forget_teams(void)
{
	struct error err;

	LIST_EACH(tenant, tenant_list(), struct tenant, link) {
		if (directory_team(tenant->team, &err) || !list_empty(&tenant->attachments))
			continue;
		list_remove(&tenant->link);
		if (tenant->egress)
			egress_free(tenant->egress, on_egress_gone);
		else
			tenant_free(tenant);
	}
}
