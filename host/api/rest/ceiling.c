/*
 * ceiling.c - a team's network policy, as one JSON document.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "bytes.h"
#include "draft.h"
#include "handlers.h"
#include "text.h"

#define METHODS_MAX 16

/* "443" or "8000-8100". */
static void read_ports(struct fields *f, json_t *object, const char *name, uint16_t *first,
		       uint16_t *last)
{
	const char *text = field_text(f, object, name);
	size_t len = strcspn(text, "-");
	const char *end = text[len] ? text + len + 1 : text;
	uint64_t low = 0, high = 0;

	if (field_get(object, name) &&
	    (!text_to_number(text, len, UINT16_MAX, &low) ||
	     !text_to_number(end, strlen(end), UINT16_MAX, &high) || !low || low > high))
		field_fault(f, "%s must be a port or a range, such as 443 or 8000-8100", name);
	*first = (uint16_t)low;
	*last = (uint16_t)high;
}

static void set_ports(json_t *object, const char *name, uint16_t first, uint16_t last)
{
	if (first)
		json_object_set_new(object, name,
				    first == last ? json_sprintf("%u", first)
						  : json_sprintf("%u-%u", first, last));
}

/* An empty list would read as "none", but an absent one means "all". */
static json_t *read_choices(struct fields *f, json_t *rule, const char *name, size_t max)
{
	json_t *list = draft_list(f, rule, name, JSON_STRING, max);

	if (list && !json_array_size(list))
		field_fault(f, "%s is empty: leave it out to mean all", name);
	return list;
}

static const char *read_methods(struct draft *draft, json_t *rule)
{
	json_t *list = read_choices(draft->f, rule, "methods", METHODS_MAX);
	AUTO_BUF struct buf joined = { 0 };

	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *method = json_string_value(json_array_get(list, i));

		if (!*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
			field_fault(draft->f, "\"%.32s\" is not a method, such as GET", method);
		buf_printf(&joined, "%s%s", i ? "," : "", method);
	}
	return draft_keep(draft, bytes_as_text(&joined), joined.len);
}

static void read_rule(struct draft *draft, json_t *item, struct policy_rule *rule)
{
	static const char *const names[] = { "host",	"network", "protocols", "ports",
					     "methods", "path",	   "opaque",	NULL };
	struct fields *f = draft->f;
	json_t *protocols = read_choices(f, item, "protocols", 3);
	const char *network = field_text(f, item, "network");

	field_only(f, item, names);
	rule->name = draft_lowercase(draft, field_text(f, item, "host"));
	if (field_get(item, "network") && !policy_parse_network(network, rule))
		field_fault(f, "\"%.64s\" is not an IPv4 address or CIDR block", network);
	for (size_t i = 0; i < json_array_size(protocols); i++)
		rule->protocols |=
			draft_protocol(f, json_string_value(json_array_get(protocols, i)));
	read_ports(f, item, "ports", &rule->port_first, &rule->port_last);
	rule->methods = read_methods(draft, item);
	rule->path = field_text(f, item, "path");
	rule->opaque = field_flag(f, item, "opaque", false);
}

static uint32_t read_rules(struct draft *draft, json_t *body, const char *name,
			   struct policy_rule *rules)
{
	json_t *list = draft_list(draft->f, body, name, JSON_OBJECT, POLICY_RULES_MAX);

	for (size_t i = 0; i < json_array_size(list); i++)
		read_rule(draft, json_array_get(list, i), &rules[i]);
	return (uint32_t)json_array_size(list);
}

static void read_bindings(struct draft *draft, json_t *body)
{
	static const char *const names[] = { "secret", "host", "header", NULL };
	struct fields *f = draft->f;
	json_t *list = draft_list(f, body, "bindings", JSON_OBJECT, POLICY_BINDINGS_MAX);

	draft->policy.binding_count = (uint32_t)json_array_size(list);
	for (size_t i = 0; i < json_array_size(list); i++) {
		struct policy_binding *binding = &draft->policy.bindings[i];
		json_t *item = json_array_get(list, i);

		field_only(f, item, names);
		for (const char *const *name = names; *name; name++)
			field_require(f, item, *name);
		binding->secret = draft_lowercase(draft, field_text(f, item, "secret"));
		binding->host = draft_lowercase(draft, field_text(f, item, "host"));
		binding->header = field_text(f, item, "header");
	}
}

static void read_proxy(struct draft *draft, json_t *body)
{
	static const char *const names[] = {
		"type", "address", "username", "password", "tls", NULL
	};
	json_t *proxy = field_object(draft->f, body, "proxy");
	const char *type = field_text(draft->f, proxy, "type");

	field_only(draft->f, proxy, names);
	if (strcmp(type, "http") == 0)
		draft_proxy(draft, proxy, POLICY_PROXY_HTTP);
	else if (strcmp(type, "socks5") == 0)
		draft_proxy(draft, proxy, POLICY_PROXY_SOCKS5);
	else if (proxy)
		field_fault(draft->f, "the proxy's type must be http or socks5");
}

static void read_ceiling(struct fields *f, json_t *body, struct buf *out)
{
	static const char *const names[] = {
		"revision", "allow",	     "deny",	 "bindings",	      "resolvers", "proxy",
		"siteCA",   "mappablePorts", "maxFlows", "maxBytesPerSecond", NULL,
	};
	AUTO_DRAFT struct draft *draft = draft_new(f);
	struct policy *policy = &draft->policy;

	field_only(f, body, names);
	policy->allow_count = read_rules(draft, body, "allow", policy->allow);
	policy->deny_count = read_rules(draft, body, "deny", policy->deny);
	read_bindings(draft, body);
	draft_resolvers(draft, body, "resolvers");
	read_proxy(draft, body);
	policy->site_ca = field_text(f, body, "siteCA");
	read_ports(f, body, "mappablePorts", &policy->mappable_first, &policy->mappable_last);
	draft_limits(draft, body);
	draft_finish(draft, POLICY_CEILING, out);
}

static json_t *describe_rule(const struct policy_rule *rule)
{
	json_t *out = json_object(), *protocols = json_array(), *methods = json_array();
	AUTO_FREE char *joined = xstrdup(rule->methods);

	for (uint8_t protocol = 1; protocol & POLICY_ANY_PROTOCOL; protocol *= 2)
		if (rule->protocols & protocol)
			json_array_append_new(protocols,
					      json_string(policy_protocol_name(protocol)));
	for (char *rest = joined; rest && *rest;)
		json_array_append_new(methods, json_of_text(strsep(&rest, ",")));
	json_set_text(out, "host", rule->name);
	if (rule->has_network)
		json_object_set_new(out, "network", json_of_network(rule));
	json_set_filled(out, "protocols", protocols);
	set_ports(out, "ports", rule->port_first, rule->port_last);
	json_set_filled(out, "methods", methods);
	json_set_text(out, "path", rule->path);
	if (rule->opaque)
		json_object_set_new(out, "opaque", json_true());
	return out;
}

static json_t *describe_rules(const struct policy_rule *rules, uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, describe_rule(&rules[i]));
	return list;
}

static json_t *describe_bindings(const struct policy *policy)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < policy->binding_count; i++) {
		const struct policy_binding *binding = &policy->bindings[i];

		json_array_append_new(list, json_pack("{so so so}", "secret",
						      json_of_text(binding->secret), "host",
						      json_of_text(binding->host), "header",
						      json_of_text(binding->header)));
	}
	return list;
}

static int on_ceiling(struct request *req, const struct answer *answer, struct error *err)
{
	AUTO_POLICY struct policy *policy =
		policy_decode(buf_reader(&answer->tail), POLICY_CEILING, err);
	json_t *out, *proxy;

	if (!policy)
		return -1;
	out = json_pack("{so so so so}", "revision", json_of_number(answer->reply.revision),
			"allow", describe_rules(policy->allow, policy->allow_count), "deny",
			describe_rules(policy->deny, policy->deny_count), "bindings",
			describe_bindings(policy));
	proxy = json_of_proxy(&policy->proxy);
	if (json_object_size(proxy))
		json_set_text(proxy, "type",
			      policy->proxy.kind == POLICY_PROXY_HTTP ? "http" : "socks5");
	json_set_filled(out, "resolvers", json_of_resolvers(policy));
	json_set_filled(out, "proxy", proxy);
	json_set_text(out, "siteCA", policy->site_ca);
	set_ports(out, "mappablePorts", policy->mappable_first, policy->mappable_last);
	json_set_limits(out, policy);
	return reply_json(req, 200, out);
}

static int ask(struct request *req, struct control_request *message, const struct buf *tail,
	       struct error *err)
{
	const char *team = req->params[0] ? req->params[0] : "";

	if (!TEXT_COPY(message->team.name, team))
		return fail(err, ERR_NOT_FOUND, "there is no team \"%.64s...\"", team);
	return request_ask(req, message, tail, on_ceiling);
}

int ceiling_get(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_POLICY_GET);

	return ask(req, &message, NULL, err);
}

int ceiling_set(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_POLICY_SET);
	AUTO_BUF struct buf tail = { 0 };
	struct fields f = { err, false };

	message.team.revision = field_number(&f, req->json, "revision", UINT64_MAX, 0);
	read_ceiling(&f, req->json, &tail);
	return f.bad ? -1 : ask(req, &message, &tail, err);
}
