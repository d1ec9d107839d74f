/*
 * network.c - a sandbox's network options: on create, in its description, and while it runs.
 * Trusts: the supervisor's answers, and nothing in a request.
 *
 * Every option bears on what a sandbox can reach or who can reach it, so none is skipped.
 */
#include <arpa/inet.h>
#include <string.h>

#include "draft.h"
#include "handlers.h"

#define IDENTITY_PREFIX "${e2b.identity."
#define REDACTED "[redacted]"

#define CHANGEABLE_OPTIONS \
	"allowOut", "denyOut", "rules", "dnsServers", "egressProxy", "maxBytesPerSecond", "maxFlows"
#define CREATE_OPTIONS                                                                 \
	"allowPublicTraffic", "maskRequestHost", "exposeLocalhostPorts", "httpsPorts", \
		"portMappings"

static bool is_ipv6(const char *text)
{
	AUTO_FREE char *address = xmemdup(text, strcspn(text, "/"));
	struct in6_addr parsed;

	return inet_pton(AF_INET6, address, &parsed) == 1;
}

static bool is_pattern(const char *text)
{
	return policy_is_name(strncmp(text, "*.", 2) == 0 ? text + 2 : text);
}

/* No IPv6 ever leaves a sandbox, so a rule that denies some is already in force. */
static void read_denied(struct draft *draft, json_t *network)
{
	json_t *list = draft_list(draft->f, network, "denyOut", JSON_STRING, POLICY_RULES_MAX);
	struct policy *policy = &draft->policy;

	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));

		if (policy_parse_network(text, &policy->deny[policy->deny_count]))
			policy->deny_count++;
		else if (!is_ipv6(text))
			field_fault(draft->f,
				    "denyOut takes addresses and CIDR blocks, not \"%.64s\"", text);
	}
}

static bool denies_the_rest(const struct policy *policy)
{
	for (uint32_t i = 0; i < policy->deny_count; i++)
		if (policy->deny[i].prefix_len == 0)
			return true;
	return policy->offline;
}

static void read_allowed(struct draft *draft, json_t *network)
{
	json_t *list = draft_list(draft->f, network, "allowOut", JSON_STRING, POLICY_RULES_MAX);
	struct policy *policy = &draft->policy;

	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));
		struct policy_rule *rule = &policy->allow[policy->allow_count++];

		if (policy_parse_network(text, rule))
			continue;
		rule->name = draft_lowercase(draft, text);
		if (is_ipv6(text))
			field_fault(draft->f,
				    "allowOut: %.64s is IPv6, which sandboxes do not have", text);
		else if (!is_pattern(rule->name) && strcmp(text, "*") != 0)
			field_fault(draft->f,
				    "allowOut: \"%.64s\" is not an address, a CIDR block or a name",
				    text);
		else if (!denies_the_rest(policy))
			field_fault(draft->f,
				    "allowOut has the name %.64s, so denyOut must have 0.0.0.0/0 "
				    "(ALL_TRAFFIC): nothing else would be denied",
				    text);
	}
}

static void read_headers(struct draft *draft, const char *host, json_t *rule)
{
	json_t *transform = field_object(draft->f, rule, "transform"), *value;
	json_t *headers = field_object(draft->f, transform, "headers");
	struct policy *policy = &draft->policy;
	const char *name;

	field_only(draft->f, rule, (const char *const[]){ "transform", NULL });
	field_only(draft->f, transform, (const char *const[]){ "headers", NULL });
	json_object_foreach(headers, name, value) {
		const char *text = json_string_value(value);

		if (!text)
			field_fault(draft->f, "rules: the value of %.64s must be a string", name);
		else if (strstr(text, IDENTITY_PREFIX))
			field_fault(draft->f, "rules: " IDENTITY_PREFIX "...} is not supported: "
					      "this version of Redoubt has no workload identity");
		else if (strcmp(text, REDACTED) == 0)
			field_fault(draft->f, "rules: give the value of %.64s, not " REDACTED,
				    name);
		else if (policy->header_count == POLICY_HEADERS_MAX)
			field_fault(draft->f, "rules is over the limit of %d headers",
				    POLICY_HEADERS_MAX);
		else
			policy->headers[policy->header_count++] =
				(struct policy_header){ host, name, text };
	}
}

static void read_rules(struct draft *draft, json_t *network)
{
	json_t *rules = field_object(draft->f, network, "rules"), *list;
	const char *key;

	json_object_foreach(rules, key, list) {
		const char *host = draft_lowercase(draft, key);

		if (!is_pattern(host))
			field_fault(draft->f, "rules: \"%.64s\" is not a name or *.name", key);
		else if (!json_is_array(list) || json_array_size(list) > 1 ||
			 (json_array_size(list) && !json_is_object(json_array_get(list, 0))))
			field_fault(draft->f, "rules: %.64s must have a list of one rule", key);
		else
			read_headers(draft, host, json_array_get(list, 0));
	}
}

/* E2B spells this one way in a request, and the other in a description. */
static bool is_offline(struct fields *f, json_t *body)
{
	return !field_flag(f, body, "allow_internet_access", true) ||
	       !field_flag(f, body, "allowInternetAccess", true);
}

static void read_changeable(struct draft *draft, json_t *body, json_t *network)
{
	static const char *const proxy_options[] = { "address", "username", "password", "tls",
						     NULL };
	json_t *proxy = field_object(draft->f, network, "egressProxy");

	draft->policy.offline = is_offline(draft->f, body);
	read_denied(draft, network);
	read_allowed(draft, network);
	read_rules(draft, network);
	draft_resolvers(draft, network, "dnsServers");
	draft_limits(draft, network);
	field_only(draft->f, proxy, proxy_options);
	if (proxy)
		draft_proxy(draft, proxy, POLICY_PROXY_SOCKS5);
}

static void read_mappings(struct draft *draft, json_t *network)
{
	static const char *const names[] = { "protocol", "hostPort", "sandboxPort", NULL };
	struct fields *f = draft->f;
	json_t *list = draft_list(f, network, "portMappings", JSON_OBJECT, POLICY_MAPPINGS_MAX);

	draft->policy.mapping_count = (uint32_t)json_array_size(list);
	for (size_t i = 0; i < json_array_size(list); i++) {
		struct policy_mapping *mapping = &draft->policy.mappings[i];
		json_t *item = json_array_get(list, i);
		const char *protocol = field_text(f, item, "protocol");

		field_only(f, item, names);
		field_require(f, item, "hostPort");
		field_require(f, item, "sandboxPort");
		mapping->protocol = *protocol ? draft_protocol(f, protocol) : POLICY_TCP;
		mapping->host_port = (uint16_t)field_number(f, item, "hostPort", UINT16_MAX, 0);
		mapping->guest_port = (uint16_t)field_number(f, item, "sandboxPort", UINT16_MAX, 0);
	}
}

void network_read_request(struct fields *f, json_t *body, struct buf *out)
{
	json_t *network = field_object(f, body, "network");
	AUTO_DRAFT struct draft *draft = NULL;

	/* Most creates ask for nothing, and no bytes at all say that. */
	if (!json_object_size(network) && !is_offline(f, body))
		return;
	draft = draft_new(f);
	field_only(f, network, (const char *const[]){ CHANGEABLE_OPTIONS, CREATE_OPTIONS, NULL });
	read_changeable(draft, body, network);
	read_mappings(draft, network);
	draft_finish(draft, POLICY_REQUEST, out);
}

static int ask_change(struct request *req, enum control_op op, struct draft *draft)
{
	struct control_request message = request_message(req, op);
	AUTO_BUF struct buf tail = { 0 };

	TEXT_COPY(message.sandbox.id, req->sandbox);
	draft_finish(draft, POLICY_REQUEST, &tail);
	return draft->f->bad ? -1 : request_ask(req, &message, &tail, reply_no_content);
}

int network_update(struct request *req, struct error *err)
{
	static const char *const fixed[] = { CREATE_OPTIONS };
	struct fields f = { err, false };
	AUTO_DRAFT struct draft *draft = draft_new(&f);

	for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
		if (field_get(req->json, fixed[i]))
			field_fault(&f, "the option %s cannot be changed by this request",
				    fixed[i]);
	field_only(&f, req->json,
		   (const char *const[]){ CHANGEABLE_OPTIONS, "allow_internet_access", NULL });
	read_changeable(draft, req->json, req->json);
	return ask_change(req, OP_NETWORK_SET, draft);
}

int network_map(struct request *req, struct error *err)
{
	struct fields f = { err, false };
	AUTO_DRAFT struct draft *draft = draft_new(&f);

	field_only(&f, req->json, (const char *const[]){ "portMappings", NULL });
	field_require(&f, req->json, "portMappings");
	read_mappings(draft, req->json);
	return ask_change(req, OP_NETWORK_MAP, draft);
}

static json_t *describe_targets(const struct policy_rule *rules, uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, rules[i].has_network ? json_of_network(&rules[i])
								 : json_of_text(rules[i].name));
	return list;
}

static json_t *describe_rules(const struct policy *policy)
{
	json_t *rules = json_object();

	for (uint32_t i = 0; i < policy->header_count; i++) {
		const struct policy_header *header = &policy->headers[i];
		json_t *rule, *headers;

		if (!json_object_get(rules, header->host))
			json_object_set_new(rules, header->host,
					    json_pack("[{s{s{}}}]", "transform", "headers"));
		rule = json_array_get(json_object_get(rules, header->host), 0);
		headers = json_object_get(json_object_get(rule, "transform"), "headers");
		json_object_set_new(headers, header->name, json_string(REDACTED));
	}
	return rules;
}

static json_t *describe_mappings(const struct policy *policy)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < policy->mapping_count; i++) {
		const struct policy_mapping *mapping = &policy->mappings[i];

		json_array_append_new(list, json_pack("{ss si si}", "protocol",
						      policy_protocol_name(mapping->protocol),
						      "hostPort", mapping->host_port, "sandboxPort",
						      mapping->guest_port));
	}
	return list;
}

static int on_request(struct request *req, const struct answer *answer, struct error *err)
{
	json_t *sandbox = *(json_t **)req->state, *network = json_object_get(sandbox, "network");
	AUTO_POLICY struct policy *policy =
		policy_decode(buf_reader(&answer->tail), POLICY_REQUEST, err);

	if (!policy)
		return -1;
	json_object_set_new(sandbox, "allowInternetAccess", json_boolean(!policy->offline));
	json_set_filled(network, "allowOut", describe_targets(policy->allow, policy->allow_count));
	json_set_filled(network, "denyOut", describe_targets(policy->deny, policy->deny_count));
	json_set_filled(network, "rules", describe_rules(policy));
	json_set_filled(network, "dnsServers", json_of_resolvers(policy));
	json_set_filled(network, "egressProxy", json_of_proxy(&policy->proxy));
	json_set_filled(network, "portMappings", describe_mappings(policy));
	json_set_limits(network, policy);
	return reply_json(req, 200, json_incref(sandbox));
}

static void release_description(void *state)
{
	drop_json(state);
}

int network_reply_with_options(struct request *req, json_t *sandbox)
{
	*(json_t **)request_state_new(req, sizeof(json_t *), release_description) = sandbox;
	return request_ask_sandbox(req, OP_NETWORK_GET, 0, on_request);
}
