/*
 * network.c - starting the network, and binding sandboxes to it. Each request that is not empty is
 * kept under /run, for the next supervisor.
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
#include "uplink.h"
#include "vault.h"

#define OBJECT_PATH SYSTEM_DIR "/bpf/network.bpf.o"
#define PIN_DIR "/sys/fs/bpf"
#define ROOT_CGROUP_DIR "/sys/fs/cgroup"
#define REQUESTS_DIR RUN_DIR "/requests"
#define SEALED_LEN_MAX (POLICY_REQUEST_LEN_MAX + KIB)

static int requests_fd;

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

	requests_fd = dir_ensure(AT_FDCWD, REQUESTS_DIR, err);
	if (requests_fd < 0 || datapath_open(OBJECT_PATH, PIN_DIR, err) < 0 ||
	    egress_setup(&hooks, err) < 0 || datapath_guard_sockets(ROOT_CGROUP_DIR, err) < 0 ||
	    uplink_setup(settings, on_resolvers_changed, err) < 0 ||
	    flow_log_setup(RUN_DIR "/flows", err) < 0 || vault_setup(DATA_DIR, err) < 0)
		return -1;
	return tenant_setup(err);
}

int network_start(struct error *err)
{
	attachment_prune();
	return recorder_start(err) < 0 || datapath_start(err) < 0 ? -1 : 0;
}

int network_prepare(const char *team, struct reader policy, struct text_list env,
		    struct buf *sealed, struct error *err)
{
	struct tenant *tenant = tenant_of(team, err);
	AUTO_POLICY struct policy *request =
		tenant ? policy_decode(policy, POLICY_REQUEST, err) : NULL;

	if (!request || request_grant(tenant, request, env, err) < 0 ||
	    request_check(tenant, request, err) < 0 ||
	    request_check_mappings(tenant, request, 0, err) < 0)
		return -1;
	return request_seal(team, request, sealed, err);
}

/* An empty file, too, takes the place of one that is there. */
static int keep(const char *id, const struct buf *sealed, struct error *err)
{
	return file_replace(requests_fd, id, sealed->data, sealed->len, err);
}

int network_bind(const struct network_user *user, const struct buf *sealed, struct error *err)
{
	if (attachment_of_slot(user->slot))
		return fail(err, ERR_INTERNAL, "slot %u is bound already", user->slot);
	if (!attachment_new(user, sealed, false, err))
		return -1;
	if (!sealed->len || keep(user->id, sealed, err) == 0)
		return 0;
	network_unbind(user->slot);
	return -1;
}

int network_change(uint32_t slot, const struct buf *sealed, struct error *err)
{
	struct attachment *attachment = attachment_of_slot(slot);

	recorder_drain(attachment->tenant);
	return keep(attachment->id, sealed, err) < 0 ? -1
						     : attachment_change(attachment, sealed, err);
}

int network_adopt(const struct network_user *user, struct error *err)
{
	AUTO_BUF struct buf sealed = { 0 };
	struct attachment *attachment;

	if (file_read(requests_fd, user->id, SEALED_LEN_MAX, &sealed, err) < 0 &&
	    err->kind != ERR_NOT_FOUND)
		return -1;
	attachment = attachment_new(user, &sealed, true, err);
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
	unlinkat(requests_fd, attachment->id, 0);
	attachment_free(attachment);
}

const struct buf *network_request(uint32_t slot)
{
	return &attachment_of_slot(slot)->sealed;
}

char *network_trust(uint32_t slot)
{
	return tenant_trust(attachment_of_slot(slot)->tenant);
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
