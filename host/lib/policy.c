/*
 * policy.c - the encoding of a policy: a version, then each field as in reader.h. Stored ceilings
 * and saved sandboxes hold it, so a released version never changes.
 */
#include "lib/policy.h"

#include <string.h>

#include "lib/policy_check.h"

#define VERSION 1

static void put_text(struct buf *out, const char *text)
{
	buf_text(out, text ? text : "");
}

static void put_rules(struct buf *out, const struct policy_rule *rules, uint32_t count)
{
	buf_u32(out, count);
	for (const struct policy_rule *rule = rules; rule < rules + count; rule++) {
		put_text(out, rule->name);
		buf_u8(out, rule->has_network);
		buf_u32(out, rule->network);
		buf_u8(out, rule->prefix_len);
		buf_u8(out, rule->protocols);
		buf_u16(out, rule->port_first);
		buf_u16(out, rule->port_last);
		put_text(out, rule->methods);
		put_text(out, rule->path);
		buf_u8(out, rule->opaque);
	}
}

static void put_proxy(struct buf *out, const struct policy_proxy *proxy)
{
	buf_u8(out, proxy->kind);
	put_text(out, proxy->host);
	buf_u16(out, proxy->port);
	put_text(out, proxy->user);
	put_text(out, proxy->password);
	buf_u8(out, proxy->tls);
	put_text(out, proxy->tls_name);
	put_text(out, proxy->tls_ca);
}

static void put_credentials(struct buf *out, const struct policy *policy)
{
	buf_u32(out, policy->binding_count);
	for (uint32_t i = 0; i < policy->binding_count; i++) {
		put_text(out, policy->bindings[i].secret);
		put_text(out, policy->bindings[i].host);
		put_text(out, policy->bindings[i].header);
	}
	buf_u32(out, policy->header_count);
	for (uint32_t i = 0; i < policy->header_count; i++) {
		put_text(out, policy->headers[i].host);
		put_text(out, policy->headers[i].name);
		put_text(out, policy->headers[i].value);
	}
	buf_u32(out, policy->grant_count);
	for (uint32_t i = 0; i < policy->grant_count; i++)
		put_text(out, policy->grants[i]);
}

void policy_encode(const struct policy *policy, struct buf *out)
{
	buf_u8(out, VERSION);
	put_rules(out, policy->allow, policy->allow_count);
	put_rules(out, policy->deny, policy->deny_count);
	buf_u32(out, policy->resolver_count);
	for (uint32_t i = 0; i < policy->resolver_count; i++)
		buf_u32(out, policy->resolvers[i]);
	put_proxy(out, &policy->proxy);
	buf_u64(out, policy->bytes_per_s);
	buf_u32(out, policy->flows);
	put_text(out, policy->site_ca);
	buf_u16(out, policy->mappable_first);
	buf_u16(out, policy->mappable_last);
	buf_u8(out, policy->offline);
	buf_u32(out, policy->mapping_count);
	for (uint32_t i = 0; i < policy->mapping_count; i++) {
		buf_u8(out, policy->mappings[i].protocol);
		buf_u16(out, policy->mappings[i].host_port);
		buf_u16(out, policy->mappings[i].guest_port);
	}
	put_credentials(out, policy);
}

void policy_encode_public(const struct policy *policy, struct buf *out)
{
	AUTO_FREE struct policy *shown = xmemdup(policy, sizeof(*policy));

	shown->proxy.password = NULL;
	for (uint32_t i = 0; i < shown->header_count; i++)
		shown->headers[i].value = NULL;
	policy_encode(shown, out);
}

static uint32_t take_count(struct reader *r, uint32_t max)
{
	const uint32_t count = reader_u32(r);

	r->bad |= count > max;
	return r->bad ? 0 : count;
}

static uint32_t take_rules(struct reader *r, struct policy_rule *rules)
{
	const uint32_t count = take_count(r, POLICY_RULES_MAX);

	for (struct policy_rule *rule = rules; rule < rules + count; rule++) {
		rule->name = reader_text(r);
		rule->has_network = reader_u8(r);
		rule->network = reader_u32(r);
		rule->prefix_len = reader_u8(r);
		rule->protocols = reader_u8(r);
		rule->port_first = reader_u16(r);
		rule->port_last = reader_u16(r);
		rule->methods = reader_text(r);
		rule->path = reader_text(r);
		rule->opaque = reader_u8(r);
	}
	return count;
}

static void take_proxy(struct reader *r, struct policy_proxy *proxy)
{
	proxy->kind = reader_u8(r);
	proxy->host = reader_text(r);
	proxy->port = reader_u16(r);
	proxy->user = reader_text(r);
	proxy->password = reader_text(r);
	proxy->tls = reader_u8(r);
	proxy->tls_name = reader_text(r);
	proxy->tls_ca = reader_text(r);
}

static void take_credentials(struct reader *r, struct policy *policy)
{
	policy->binding_count = take_count(r, POLICY_BINDINGS_MAX);
	for (uint32_t i = 0; i < policy->binding_count; i++) {
		policy->bindings[i].secret = reader_text(r);
		policy->bindings[i].host = reader_text(r);
		policy->bindings[i].header = reader_text(r);
	}
	policy->header_count = take_count(r, POLICY_HEADERS_MAX);
	for (uint32_t i = 0; i < policy->header_count; i++) {
		policy->headers[i].host = reader_text(r);
		policy->headers[i].name = reader_text(r);
		policy->headers[i].value = reader_text(r);
	}
	policy->grant_count = take_count(r, POLICY_GRANTS_MAX);
	for (uint32_t i = 0; i < policy->grant_count; i++)
		policy->grants[i] = reader_text(r);
}

/* A failed reader gives zeros and empty texts: with no bytes, that is the zeroed policy. */
static void take_fields(struct reader *r, struct policy *policy)
{
	policy->allow_count = take_rules(r, policy->allow);
	policy->deny_count = take_rules(r, policy->deny);
	policy->resolver_count = take_count(r, POLICY_RESOLVERS_MAX);
	for (uint32_t i = 0; i < policy->resolver_count; i++)
		policy->resolvers[i] = reader_u32(r);
	take_proxy(r, &policy->proxy);
	policy->bytes_per_s = reader_u64(r);
	policy->flows = reader_u32(r);
	policy->site_ca = reader_text(r);
	policy->mappable_first = reader_u16(r);
	policy->mappable_last = reader_u16(r);
	policy->offline = reader_u8(r);
	policy->mapping_count = take_count(r, POLICY_MAPPINGS_MAX);
	for (uint32_t i = 0; i < policy->mapping_count; i++) {
		policy->mappings[i].protocol = reader_u8(r);
		policy->mappings[i].host_port = reader_u16(r);
		policy->mappings[i].guest_port = reader_u16(r);
	}
	take_credentials(r, policy);
}

static int decode(struct policy *policy, struct reader bytes, enum policy_layer layer,
		  struct error *err)
{
	const size_t max =
		layer == POLICY_CEILING ? POLICY_CEILING_LEN_MAX : POLICY_REQUEST_LEN_MAX;
	struct reader r;
	uint8_t version;

	if (bytes.left > max)
		return fail(err, ERR_INVALID, "the network policy is over the limit of %zu KiB",
			    max / KIB);
	if (bytes.left)
		buf_add(&policy->encoded, bytes.at, bytes.left);
	r = buf_reader(&policy->encoded);
	version = reader_u8(&r);
	take_fields(&r, policy);
	if (version > VERSION)
		return fail(err, ERR_INVALID, "the network policy is of a later version, %u",
			    version);
	if (bytes.bad || (bytes.left && (version != VERSION || !reader_done(&r))))
		return fail(err, ERR_INVALID, "the network policy is malformed");
	return policy_check(policy, layer, err);
}

struct policy *policy_decode(struct reader bytes, enum policy_layer layer, struct error *err)
{
	struct policy *policy = xcalloc(1, sizeof(*policy));

	if (decode(policy, bytes, layer, err) == 0)
		return policy;
	policy_free(policy);
	return NULL;
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	if (policy->encoded.len)
		explicit_bzero(policy->encoded.data, policy->encoded.len);
	buf_free(&policy->encoded);
	free(policy);
}
