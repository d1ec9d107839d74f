/*
 * request.c - a request is refused if any part of it would have no effect.
 * Runs in: supervisor. It is sealed because it may hold a proxy's password and headers' values.
 */
#include "request.h"

#include <netinet/in.h>
#include <string.h>

#include "datapath.h"
#include "uplink.h"
#include "vault.h"

static const struct team_secret *find_secret(struct tenant *tenant, const char *placeholder,
					     size_t len, struct error *err)
{
	const struct team_secret *secret = tenant_secret_for(tenant, placeholder, len);

	if (!secret)
		error_set(err, ERR_INVALID, "no secret of the team has the placeholder %.*s",
			  (int)len, placeholder);
	return secret;
}

static bool is_bound(const struct policy *ceiling, const struct team_secret *secret)
{
	for (uint32_t i = 0; i < ceiling->binding_count; i++)
		if (policy_binds(ceiling, &secret->bound, ceiling->bindings[i].host, NULL))
			return true;
	return secret->bound.hosts.count > 0;
}

static int grant(const struct policy *ceiling, struct policy *request,
		 const struct team_secret *secret, struct error *err)
{
	for (uint32_t i = 0; i < request->grant_count; i++)
		if (request->grants[i] == secret->info.placeholder)
			return 0;
	if (!is_bound(ceiling, secret))
		return fail(err, ERR_INVALID,
			    "the secret %.64s is bound to no host: give it hosts and a header, or"
			    " bind it in the team's policy",
			    secret->info.name);
	if (request->grant_count == POLICY_GRANTS_MAX)
		return fail(err, ERR_INVALID, "the variables name over %d secrets",
			    POLICY_GRANTS_MAX);
	request->grants[request->grant_count++] = secret->info.placeholder;
	return 0;
}

int request_grant(struct tenant *tenant, struct policy *request, struct text_list env,
		  struct error *err)
{
	size_t len;

	request->grant_count = 0;
	for (uint32_t i = 0; i < env.count; i++) {
		for (const char *at = reader_text(&env.items);
		     (at = policy_find_placeholder(at, &len)); at += len) {
			const struct team_secret *secret = find_secret(tenant, at, len, err);

			if (!secret || grant(tenant->ceiling.policy, request, secret, err) < 0)
				return -1;
		}
	}
	return 0;
}

static int check_header(struct tenant *tenant, const struct policy_header *header,
			struct error *err)
{
	size_t len;

	for (const char *at = header->value; (at = policy_find_placeholder(at, &len)); at += len) {
		const struct team_secret *secret = find_secret(tenant, at, len, err);

		if (!secret)
			return -1;
		if (!policy_binds(tenant->ceiling.policy, &secret->bound, header->host,
				  header->name))
			return fail(err, ERR_FORBIDDEN,
				    "the secret %.48s is not bound to the header %.32s of %.64s, by"
				    " itself or by the team's policy",
				    secret->info.name, header->name, header->host);
	}
	return 0;
}

int request_check(struct tenant *tenant, const struct policy *request, struct error *err)
{
	for (uint32_t i = 0; i < request->header_count; i++)
		if (check_header(tenant, &request->headers[i], err) < 0)
			return -1;
	return policy_check_request(tenant->ceiling.policy, request, err);
}

struct mapping_key request_mapping_key(const struct policy_mapping *mapping)
{
	return (struct mapping_key){ htons(mapping->host_port),
				     mapping->protocol == POLICY_TCP ? IPPROTO_TCP : IPPROTO_UDP };
}

int request_check_mappings(const struct tenant *tenant, const struct policy *request, uint32_t peer,
			   struct error *err)
{
	for (uint32_t i = 0; i < request->mapping_count; i++) {
		const struct mapping_key key = request_mapping_key(&request->mappings[i]);
		const uint16_t port = request->mappings[i].host_port;
		struct mapping taken;

		if (!policy_may_map(tenant->ceiling.policy, port))
			return fail(err, ERR_FORBIDDEN,
				    "the team's policy does not let port %u be mapped", port);
		if (uplink_is_own_port(port) ||
		    (datapath_get(MAP_MAPPINGS, &key, &taken) && taken.peer != htonl(peer)))
			return fail(err, ERR_CONFLICT, "the appliance's port %u is in use", port);
	}
	return 0;
}

bool request_is_empty(const struct policy *request)
{
	static const struct policy nothing;
	AUTO_WIPE struct buf empty = { 0 }, plain = { 0 };

	policy_encode(&nothing, &empty);
	policy_encode(request, &plain);
	return plain.len == empty.len && memcmp(plain.data, empty.data, empty.len) == 0;
}

int request_seal(const char *team, const struct policy *request, struct buf *sealed,
		 struct error *err)
{
	AUTO_WIPE struct buf plain = { 0 };

	if (request_is_empty(request))
		return 0;
	policy_encode(request, &plain);
	if (plain.len > POLICY_REQUEST_LEN_MAX)
		return fail(err, ERR_INVALID, "the network policy is over the limit of %lu KiB",
			    POLICY_REQUEST_LEN_MAX / KIB);
	vault_seal(team, buf_reader(&plain), sealed);
	return 0;
}

struct policy *request_open(const char *team, const struct buf *sealed, struct error *err)
{
	AUTO_WIPE struct buf plain = { 0 };

	if (vault_open(team, buf_reader(sealed), &plain, err) == 0)
		return policy_decode(buf_reader(&plain), POLICY_REQUEST, err);
	error_wrap(err, "open the sandbox's network policy");
	return NULL;
}
