/*
 * draft.c - the parts of a policy that both layers have, to and from JSON.
 * Trusts: nothing in a request. What the parts mean is checked by policy_decode().
 */
#include "draft.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

#define BYTES_PER_S_MAX (1024 * GIB)

struct draft *draft_new(struct fields *f)
{
	struct draft *draft = xcalloc(1, sizeof(*draft));

	draft->f = f;
	draft->texts = json_array();
	return draft;
}

void draft_drop(struct draft **draft)
{
	if (*draft)
		json_decref((*draft)->texts);
	free(*draft);
}

void draft_finish(struct draft *draft, enum policy_layer layer, struct buf *out)
{
	AUTO_POLICY struct policy *checked = NULL;
	size_t start = out->len;

	if (draft->f->bad)
		return;
	policy_encode(&draft->policy, out);
	checked =
		policy_decode(reader_of(out->data + start, out->len - start), layer, draft->f->err);
	draft->f->bad = !checked;
}

const char *draft_keep(struct draft *draft, const char *text, size_t len)
{
	json_t *copy = json_stringn_nocheck(text, len);

	return json_array_append_new(draft->texts, copy) == 0 ? json_string_value(copy) : "";
}

const char *draft_lowercase(struct draft *draft, const char *text)
{
	AUTO_FREE char *lower = xstrdup(text);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return draft_keep(draft, lower, strlen(lower));
}

json_t *draft_list(struct fields *f, json_t *object, const char *name, json_type type, size_t max)
{
	json_t *list = field_get(object, name);
	bool sound = !list || json_is_array(list);

	for (size_t i = 0; i < json_array_size(list); i++)
		sound = sound && json_typeof(json_array_get(list, i)) == type;
	if (!sound)
		field_fault(f, "%s must be a list of %s", name,
			    type == JSON_STRING ? "strings" : "objects");
	if (json_array_size(list) > max)
		field_fault(f, "%s is over the limit of %zu entries", name, max);
	return f->bad ? NULL : list;
}

uint8_t draft_protocol(struct fields *f, const char *name)
{
	for (uint8_t protocol = 1; protocol & POLICY_ANY_PROTOCOL; protocol *= 2)
		if (strcmp(name, policy_protocol_name(protocol)) == 0)
			return protocol;
	field_fault(f, "a protocol is tcp, udp or icmp, not \"%.32s\"", name);
	return 0;
}

void draft_resolvers(struct draft *draft, json_t *object, const char *name)
{
	json_t *list = draft_list(draft->f, object, name, JSON_STRING, POLICY_RESOLVERS_MAX);

	draft->policy.resolver_count = (uint32_t)json_array_size(list);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));

		if (!policy_parse_address(text, &draft->policy.resolvers[i]))
			field_fault(draft->f, "%s: \"%.64s\" is not an IPv4 address", name, text);
	}
}

static void read_proxy_tls(struct fields *f, json_t *tls, struct policy_proxy *proxy)
{
	field_only(f, tls, (const char *const[]){ "enabled", "serverName", "caCert", NULL });
	proxy->tls = field_flag(f, tls, "enabled", false);
	proxy->tls_name = field_text(f, tls, "serverName");
	proxy->tls_ca = field_text(f, tls, "caCert");
	if (!proxy->tls && (*proxy->tls_name || *proxy->tls_ca))
		field_fault(f, "the proxy's serverName and caCert need tls.enabled");
}

void draft_proxy(struct draft *draft, json_t *proxy, enum policy_proxy_kind kind)
{
	struct policy_proxy *out = &draft->policy.proxy;
	struct fields *f = draft->f;
	const char *address = field_text(f, proxy, "address");
	size_t len = strcspn(address, ":");
	uint64_t port = 0;

	if (!len || !address[len] ||
	    !text_to_number(address + len + 1, strlen(address + len + 1), UINT16_MAX, &port) ||
	    !port)
		field_fault(f, "the proxy's address must be HOST:PORT");
	out->kind = (uint8_t)kind;
	out->host = draft_lowercase(draft, draft_keep(draft, address, len));
	out->port = (uint16_t)port;
	out->user = field_text(f, proxy, "username");
	out->password = field_text(f, proxy, "password");
	if (*out->password && !*out->user)
		field_fault(f, "the proxy's password needs a username");
	read_proxy_tls(f, field_object(f, proxy, "tls"), out);
}

void draft_limits(struct draft *draft, json_t *object)
{
	draft->policy.bytes_per_s =
		field_number(draft->f, object, "maxBytesPerSecond", BYTES_PER_S_MAX, 0);
	draft->policy.flows =
		(uint32_t)field_number(draft->f, object, "maxFlows", POLICY_FLOWS_MAX, 0);
}

json_t *json_of_address(uint32_t address)
{
	char text[POLICY_ADDRESS_SIZE];

	policy_format_address(address, text);
	return json_string(text);
}

json_t *json_of_network(const struct policy_rule *rule)
{
	char text[POLICY_ADDRESS_SIZE];

	policy_format_address(rule->network, text);
	return rule->prefix_len == 32 ? json_string(text)
				      : json_sprintf("%s/%u", text, rule->prefix_len);
}

json_t *json_of_resolvers(const struct policy *policy)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < policy->resolver_count; i++)
		json_array_append_new(list, json_of_address(policy->resolvers[i]));
	return list;
}

json_t *json_of_proxy(const struct policy_proxy *proxy)
{
	json_t *out = json_object(), *tls;

	if (proxy->kind == POLICY_PROXY_NONE)
		return out;
	json_object_set_new(out, "address", json_sprintf("%s:%u", proxy->host, proxy->port));
	json_set_text(out, "username", proxy->user);
	if (!proxy->tls)
		return out;
	tls = json_pack("{sb}", "enabled", true);
	json_set_text(tls, "serverName", proxy->tls_name);
	json_set_text(tls, "caCert", proxy->tls_ca);
	json_object_set_new(out, "tls", tls);
	return out;
}

void json_set_limits(json_t *object, const struct policy *policy)
{
	if (policy->bytes_per_s)
		json_object_set_new(object, "maxBytesPerSecond",
				    json_of_number(policy->bytes_per_s));
	if (policy->flows)
		json_object_set_new(object, "maxFlows", json_of_number(policy->flows));
}

void json_set_filled(json_t *object, const char *name, json_t *value)
{
	if (json_array_size(value) || json_object_size(value))
		json_object_set(object, name, value);
	json_decref(value);
}
