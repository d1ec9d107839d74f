/*
 * attachment.c - the entries of each sandbox and team in the maps.
 * Runs in: supervisor. A sandbox's entry in `guests` is written last and removed first, and
 * whatever fails removes it: so a TAP has all of its policy or drops everything.
 */
#include "attachment.h"

#include <netinet/in.h>
#include <search.h>
#include <string.h>

#include "datapath.h"
#include "egress.h"
#include "lib/clock.h"
#include "lib/policy_ranges.h"
#include "request.h"
#include "slot.h"
#include "tap.h"
#include "uplink.h"
#include "vault.h"

_Static_assert(LINK_GUEST == GUEST_ADDRESS && LINK_GATEWAY == GUEST_GATEWAY, "one link");
_Static_assert(SLOTS_MAX <= BINDINGS_MAX, "a binding for each slot");

static struct attachment *by_slot[SLOTS_MAX];
static void *by_peer; /* a tree of the attachments' `peer` */
static struct policy_table table;

static int compare_peers(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint32_t));
}

struct attachment *attachment_of_slot(uint32_t slot)
{
	return by_slot[slot];
}

struct attachment *attachment_of_peer(uint32_t peer)
{
	uint32_t **found = (uint32_t **)tfind(&peer, &by_peer, compare_peers);

	return found ? CONTAINER_OF(*found, struct attachment, peer) : NULL;
}

const struct policy *attachment_request(const struct attachment *attachment)
{
	static const struct policy nothing;

	return attachment->own ? attachment->own : &nothing;
}

/* It follows the clock, so that a new supervisor does not repeat an earlier one's recent numbers.
 */
static uint32_t next_number(uint64_t *last)
{
	*last = MAX(*last + 1, clock_mono_ms());
	return (uint32_t)*last;
}

static void remove_mappings(const struct attachment *attachment)
{
	const struct policy *request = attachment_request(attachment);

	for (uint32_t i = 0; i < request->mapping_count; i++) {
		const struct mapping_key key = request_mapping_key(&request->mappings[i]);
		struct mapping mapping;

		if (datapath_get(MAP_MAPPINGS, &key, &mapping) &&
		    mapping.peer == htonl(attachment->peer))
			datapath_delete(MAP_MAPPINGS, &key);
	}
}

/* One that the ceiling no longer allows, or that another sandbox has taken since, stays closed. */
static int put_mappings(const struct attachment *attachment, struct error *err)
{
	const struct policy *request = attachment_request(attachment);

	for (uint32_t i = 0; i < request->mapping_count; i++) {
		const struct policy_mapping *asked = &request->mappings[i];
		const struct mapping_key key = request_mapping_key(asked);
		struct mapping mapping = { .peer = htonl(attachment->peer) };

		if (datapath_get(MAP_MAPPINGS, &key, &mapping) &&
		    mapping.peer != htonl(attachment->peer))
			continue;
		mapping.guest_port = htons(asked->guest_port);
		if (!policy_may_map(attachment->tenant->ceiling.policy, asked->host_port))
			datapath_delete(MAP_MAPPINGS, &key);
		else if (datapath_put(MAP_MAPPINGS, &key, &mapping, err) < 0)
			return -1;
	}
	return 0;
}

static int apply(const struct attachment *attachment, struct error *err)
{
	static uint64_t last_epoch;
	const struct policy *ceiling = attachment->tenant->ceiling.policy;
	const struct policy *request = attachment_request(attachment);
	struct guest guest = {
		.ifindex = attachment->ifindex,
		.peer = htonl(attachment->peer),
		.team = attachment->tenant->number,
		.epoch = next_number(&last_epoch),
		.narrowed = attachment->own != NULL,
		.flows_max = policy_flows(ceiling, request),
		.bytes_per_s = policy_bytes_per_s(ceiling, request),
	};

	TEXT_COPY(guest.id, attachment->id);
	if (guest.narrowed)
		policy_compile_request(ceiling, request, &table);
	if ((!guest.narrowed || datapath_put(MAP_TABLES, &attachment->peer, &table, err) == 0) &&
	    put_mappings(attachment, err) == 0 &&
	    datapath_put(MAP_GUESTS, &guest.ifindex, &guest, err) == 0)
		return 0;
	datapath_delete(MAP_GUESTS, &guest.ifindex);
	return -1;
}

static void tell_sandbox(const struct attachment *attachment)
{
	egress_send(attachment->tenant->egress,
		    &(struct egress_order){ .op = EGRESS_SANDBOX, .peer = attachment->peer },
		    &attachment_request(attachment)->encoded);
}

static void tell_team(struct tenant *tenant)
{
	const struct credential *ca = &tenant->ceiling.ca;
	const struct resolvers *resolvers = uplink_resolvers(LEG_EGRESS);
	struct egress_order order = { .op = EGRESS_TEAM, .resolver_count = resolvers->count };
	AUTO_WIPE struct buf tail = { 0 };

	memcpy(order.resolvers, resolvers->addresses, sizeof(order.resolvers));
	buf_text(&tail, ca->key ? ca->certificate : "");
	buf_text(&tail, ca->key ? ca->key : "");
	policy_encode(tenant->ceiling.policy, &tail);
	egress_send(tenant->egress, &order, &tail);
}

void attachment_tell_secret(struct tenant *tenant, const struct team_secret *secret, bool gone)
{
	AUTO_WIPE struct buf tail = { 0 };

	buf_text(&tail, secret->info.name);
	if (!gone) {
		buf_text(&tail, secret->info.placeholder);
		buf_text(&tail, secret->bound.header);
		buf_list(&tail, secret->bound.hosts);
		buf_text(&tail, secret->value);
	}
	egress_send(tenant->egress,
		    &(struct egress_order){ .op = gone ? EGRESS_SECRET_GONE : EGRESS_SECRET },
		    &tail);
}

void attachment_brief(void *owner)
{
	struct tenant *tenant = owner;

	tell_team(tenant);
	LIST_EACH(secret, &tenant->secrets, struct team_secret, link)
		attachment_tell_secret(tenant, secret, false);
	LIST_EACH(attachment, &tenant->attachments, struct attachment, link)
		tell_sandbox(attachment);
}

/* Beside the ceiling, `egress` may reach the resolvers and the proxy that it is told to use. */
static void compile_host(const struct policy *ceiling)
{
	const struct resolvers *system = uplink_resolvers(LEG_EGRESS);
	const uint32_t *resolvers =
		ceiling->resolver_count ? ceiling->resolvers : system->addresses;
	struct policy_rule own[POLICY_RESOLVERS_MAX + 1];
	size_t count = ceiling->resolver_count ? ceiling->resolver_count : system->count;

	for (size_t i = 0; i < count; i++)
		own[i] = (struct policy_rule){ .has_network = true,
					       .network = resolvers[i],
					       .prefix_len = 32,
					       .port_first = DNS_PORT,
					       .port_last = DNS_PORT };
	if (ceiling->proxy.kind != POLICY_PROXY_NONE) {
		own[count] = (struct policy_rule){ .protocols = POLICY_TCP,
						   .port_first = ceiling->proxy.port,
						   .port_last = ceiling->proxy.port };
		policy_parse_network(ceiling->proxy.host, &own[count++]);
	}
	policy_compile_host(ceiling, own, ceiling->allow_count ? count : 0, &table);
}

static int put_tables(const struct tenant *tenant, struct error *err)
{
	const uint32_t guests = TABLE_OF_CEILING(tenant->number),
		       host = TABLE_OF_HOST(tenant->number);

	policy_compile_ceiling(tenant->ceiling.policy, &table);
	if (datapath_put(MAP_TABLES, &guests, &table, err) == 0) {
		compile_host(tenant->ceiling.policy);
		if (datapath_put(MAP_TABLES, &host, &table, err) == 0)
			return 0;
	}
	datapath_delete(MAP_TABLES, &guests);
	datapath_delete(MAP_TABLES, &host);
	return -1;
}

int attachment_apply_ceiling(struct tenant *tenant, struct error *err)
{
	int result;

	if (!tenant->egress)
		return 0;
	result = put_tables(tenant, err);
	LIST_EACH(attachment, &tenant->attachments, struct attachment, link)
		if (apply(attachment, err) < 0)
			result = -1;
	tell_team(tenant);
	return result;
}

static int activate(struct tenant *tenant, struct error *err)
{
	if (tenant->egress)
		return 0;
	if (put_tables(tenant, err) < 0)
		return -1;
	tenant->egress = egress_new(tenant->number, tenant->team, tenant, err);
	return tenant->egress ? 0 : -1;
}

static int take_peer(struct attachment *attachment, bool resumes, struct error *err)
{
	static uint64_t last_peer;
	struct binding binding;
	struct guest earlier;
	__be32 peer;

	if (resumes && datapath_get(MAP_GUESTS, &attachment->ifindex, &earlier) &&
	    strcmp(earlier.id, attachment->id) == 0 &&
	    datapath_get(MAP_BINDINGS, &earlier.peer, &binding)) {
		attachment->peer = ntohl(earlier.peer);
		attachment->unrecorded = binding.unrecorded;
		return 0;
	}
	do {
		attachment->peer = PEER_NETWORK | (next_number(&last_peer) & ~PEER_MASK);
		peer = htonl(attachment->peer);
	} while (datapath_get(MAP_BINDINGS, &peer, &binding));
	return datapath_put(MAP_BINDINGS, &peer,
			    &(struct binding){ .ifindex = attachment->ifindex }, err);
}

int attachment_change(struct attachment *attachment, const struct buf *sealed, struct error *err)
{
	struct policy *request = NULL;

	if (sealed->len && !(request = request_open(attachment->tenant->team, sealed, err)))
		return -1;
	remove_mappings(attachment);
	policy_free(attachment->own);
	attachment->own = request;
	buf_free(&attachment->sealed);
	buf_add(&attachment->sealed, sealed->data, sealed->len);
	tell_sandbox(attachment);
	return apply(attachment, err);
}

struct attachment *attachment_new(const struct network_user *user, const struct buf *sealed,
				  bool resumes, struct error *err)
{
	struct tenant *tenant = tenant_of(user->team, err);
	const int ifindex = tenant && activate(tenant, err) == 0 ? tap_index(user->slot, err) : -1;
	struct attachment *attachment;

	if (ifindex < 0)
		return NULL;
	attachment = xcalloc(1, sizeof(*attachment));
	*attachment = (struct attachment){ .tenant = tenant,
					   .slot = user->slot,
					   .ifindex = (uint32_t)ifindex,
					   .gate = user->gate,
					   .log = flow_log_of(user->team, user->id) };
	TEXT_COPY(attachment->id, user->id);
	list_append(&tenant->attachments, &attachment->link);
	by_slot[user->slot] = attachment;
	egress_set_idle(tenant->egress, false);
	if (take_peer(attachment, resumes, err) == 0) {
		if (!tsearch(&attachment->peer, &by_peer, compare_peers))
			error_set(err, ERR_EXHAUSTED, "out of memory");
		else if (attachment_change(attachment, sealed, err) == 0)
			return attachment;
	}
	attachment_free(attachment);
	return NULL;
}

void attachment_free(struct attachment *attachment)
{
	struct tenant *tenant = attachment->tenant;
	const __be32 peer = htonl(attachment->peer);

	datapath_delete(MAP_GUESTS, &attachment->ifindex);
	datapath_delete(MAP_BINDINGS, &peer);
	if (attachment->peer)
		datapath_delete(MAP_TABLES, &attachment->peer);
	remove_mappings(attachment);
	egress_send(tenant->egress,
		    &(struct egress_order){ .op = EGRESS_SANDBOX_GONE, .peer = attachment->peer },
		    NULL);
	tdelete(&attachment->peer, &by_peer, compare_peers);
	by_slot[attachment->slot] = NULL;
	list_remove(&attachment->link);
	egress_set_idle(tenant->egress, list_empty(&tenant->attachments));
	flow_log_retire(&attachment->log);
	policy_free(attachment->own);
	buf_free(&attachment->sealed);
	free(attachment);
}

static bool is_attached_peer(const void *key)
{
	return attachment_of_peer(ntohl(*(const __be32 *)key)) != NULL;
}

static bool is_attached_guest(const void *key)
{
	struct guest guest;

	return datapath_get(MAP_GUESTS, key, &guest) && is_attached_peer(&guest.peer);
}

static bool is_attached_mapping(const void *key)
{
	const struct attachment *attachment;
	struct mapping mapping;

	attachment = datapath_get(MAP_MAPPINGS, key, &mapping)
			     ? attachment_of_peer(ntohl(mapping.peer))
			     : NULL;
	for (uint32_t i = 0; attachment && i < attachment_request(attachment)->mapping_count; i++) {
		const struct mapping_key asked = request_mapping_key(&attachment->own->mappings[i]);

		if (memcmp(&asked, key, sizeof(asked)) == 0)
			return true;
	}
	return false;
}

/* A team's tables are written anew before it has a sandbox or an `egress`. */
static bool is_attached_table(const void *key)
{
	const uint32_t number = *(const uint32_t *)key;

	return number < PEER_NETWORK || attachment_of_peer(number);
}

void attachment_prune(void)
{
	datapath_prune(MAP_GUESTS, is_attached_guest);
	datapath_prune(MAP_BINDINGS, is_attached_peer);
	datapath_prune(MAP_MAPPINGS, is_attached_mapping);
	datapath_prune(MAP_TABLES, is_attached_table);
}
