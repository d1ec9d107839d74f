/*
 * audit_policy.c - a policy is taken as a set of lines.
 * Runs in: supervisor.
 */
#include "audit_policy.h"

#include <inttypes.h>
#include <string.h>

#include "audit.h"
#include "secret.h"

static void add_rules(struct buf *lines, const char *verb, const struct policy_rule *rules,
		      uint32_t count)
{
	char text[POLICY_RULE_TEXT_SIZE];

	for (uint32_t i = 0; i < count; i++) {
		policy_format_rule(&rules[i], text);
		buf_printf(lines, "%s %s\n", verb, text);
	}
}

static void add_settings(struct buf *lines, const struct policy *policy)
{
	uint8_t digest[DIGEST_LEN];

	if (policy->offline)
		buf_printf(lines, "offline\n");
	if (policy->proxy.kind != POLICY_PROXY_NONE)
		buf_printf(lines, "proxy %s:%u\n", policy->proxy.host, policy->proxy.port);
	if (policy->bytes_per_s)
		buf_printf(lines, "%" PRIu64 " bytes a second\n", policy->bytes_per_s);
	if (policy->flows)
		buf_printf(lines, "%u flows\n", policy->flows);
	if (policy->mappable_first)
		buf_printf(lines, "mappable ports %u-%u\n", policy->mappable_first,
			   policy->mappable_last);
	if (!policy->site_ca || !*policy->site_ca)
		return;
	secret_digest(policy->site_ca, digest);
	buf_printf(lines, "site CA with SHA-256 ");
	for (size_t i = 0; i < DIGEST_LEN; i++)
		buf_printf(lines, "%02x", digest[i]);
	buf_u8(lines, '\n');
}

/* Each line has a newline on both sides. */
static struct buf describe(const struct policy *policy)
{
	char address[POLICY_ADDRESS_SIZE];
	struct buf lines = { 0 };

	buf_u8(&lines, '\n');
	add_rules(&lines, "allow", policy->allow, policy->allow_count);
	add_rules(&lines, "deny", policy->deny, policy->deny_count);
	for (uint32_t i = 0; i < policy->resolver_count; i++) {
		policy_format_address(policy->resolvers[i], address);
		buf_printf(&lines, "resolver %s\n", address);
	}
	for (uint32_t i = 0; i < policy->binding_count; i++)
		buf_printf(&lines, "secret %s in %s to %s\n", policy->bindings[i].secret,
			   policy->bindings[i].header, policy->bindings[i].host);
	for (uint32_t i = 0; i < policy->header_count; i++)
		buf_printf(&lines, "header %s to %s\n", policy->headers[i].name,
			   policy->headers[i].host);
	for (uint32_t i = 0; i < policy->mapping_count; i++)
		buf_printf(&lines, "map %s port %u to %u\n",
			   policy_protocol_name(policy->mappings[i].protocol),
			   policy->mappings[i].host_port, policy->mappings[i].guest_port);
	add_settings(&lines, policy);
	return lines;
}

static void record_missing(struct event_source source, const char *action, const struct buf *from,
			   const struct buf *in)
{
	struct reader lines = reader_of(from->data + 1, from->len - 1), line;

	while (audit_line_next(&lines, &line)) {
		AUTO_FREE char *detail = xmemdup(line.at, line.left);

		if (!memmem(in->data, in->len, line.at - 1, line.left + 2))
			audit_add(AUDIT_ACTIONS, source, action, detail);
	}
}

void audit_policy_change(struct event_source source, const struct policy *old,
			 const struct policy *new)
{
	AUTO_BUF struct buf before = describe(old), after = describe(new);

	record_missing(source, "rule.removed", &before, &after);
	record_missing(source, "rule.added", &after, &before);
}
