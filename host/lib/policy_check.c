/*
 * policy_check.c - refusing a policy that could not be enforced as it is written.
 * Trusts: nothing in it. An error never quotes a header's value or a password.
 */
#include "lib/policy_check.h"

#include <string.h>
#include <strings.h>

#include "lib/policy_ranges.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TOKEN_CHARACTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"
#define HEADER_NAME_LEN_MAX 128
#define PROXY_CREDENTIAL_LEN_MAX 255
#define BYTES_PER_S_MIN KIB

int policy_check_pattern(const char *pattern, struct error *err)
{
	if (strcmp(pattern, "*") == 0 ||
	    policy_is_name(strncmp(pattern, "*.", 2) == 0 ? pattern + 2 : pattern))
		return 0;
	return fail(err, ERR_INVALID, "\"%.100s\" is not a host name, or *. and a host name",
		    pattern);
}

int policy_check_header(const char *name, struct error *err)
{
	static const char *const reserved[] = {
		"connection", "content-length",	   "expect",  "host", "keep-alive", "te",
		"trailer",    "transfer-encoding", "upgrade",
	};
	const size_t len = strlen(name);

	if (len < 1 || len > HEADER_NAME_LEN_MAX || strspn(name, TOKEN_CHARACTERS) != len)
		return fail(err, ERR_INVALID, "\"%.100s\" is not the name of a header", name);
	for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
		if (strcasecmp(name, reserved[i]) == 0)
			return fail(err, ERR_INVALID, "the header %s cannot be set", name);
	return 0;
}

bool policy_is_header_value(const char *text)
{
	for (const uint8_t *at = (const uint8_t *)text; *at; at++)
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			return false;
	return true;
}

static bool is_method_list(const char *list)
{
	for (const char *at = list;; at++) {
		const size_t len = strspn(at, CAPITALS "-");

		at += len;
		if (!len || *at != ',')
			return len && !*at;
	}
}

static bool is_plain_path(const char *path)
{
	for (const uint8_t *at = (const uint8_t *)path; *at; at++)
		if (*at <= ' ' || *at >= 0x7f || strchr("?#*\\", *at))
			return false;
	return *path == '/' && !strstr(path, "/..");
}

static int check_network(const struct policy_rule *rule, bool opens, struct error *err)
{
	if (rule->prefix_len > 32 || (rule->network & ~policy_mask(rule->prefix_len)) ||
	    (!rule->has_network && rule->prefix_len))
		return fail(err, ERR_INVALID, "its network is malformed");
	if (opens && policy_rule_is_special(rule) && policy_range_of(rule->network)->never)
		return fail(err, ERR_INVALID, "no rule can open that range of addresses");
	if (rule->protocols > POLICY_ANY_PROTOCOL)
		return fail(err, ERR_INVALID, "its protocol is unknown");
	if (rule->port_first > rule->port_last || (!rule->port_first && rule->port_last))
		return fail(err, ERR_INVALID, "its ports are not a range within 1 to 65535");
	if (rule->port_first && rule->protocols == POLICY_ICMP)
		return fail(err, ERR_INVALID, "ICMP has no ports");
	return 0;
}

static int check_http(const struct policy_rule *rule, struct error *err)
{
	const bool restricts = *rule->methods || *rule->path;

	if (!*rule->name && (restricts || rule->opaque))
		return fail(err, ERR_INVALID, "methods, a path and opaque need a host name");
	if (*rule->name && rule->protocols && rule->protocols != POLICY_TCP)
		return fail(err, ERR_INVALID, "a host name is for TCP only: give an address");
	if (rule->opaque && restricts)
		return fail(err, ERR_INVALID, "an opaque rule can see no method or path");
	if (*rule->methods && !is_method_list(rule->methods))
		return fail(err, ERR_INVALID, "its methods are not capitals, such as GET,HEAD");
	if (*rule->path && !is_plain_path(rule->path))
		return fail(err, ERR_INVALID,
			    "its path must start with /, and hold no query, wildcard or ..");
	return *rule->name ? policy_check_pattern(rule->name, err) : 0;
}

static int check_rule(const struct policy_rule *rule, enum policy_layer layer, bool allows,
		      struct error *err)
{
	if (!*rule->name && !rule->has_network)
		return fail(err, ERR_INVALID, "it has neither a host name nor an address");
	if (*rule->name && !allows)
		return fail(err, ERR_INVALID, "only addresses can be denied, not names");
	if (layer == POLICY_REQUEST &&
	    (rule->protocols || rule->port_first || *rule->methods || *rule->path || rule->opaque ||
	     (*rule->name && rule->has_network)))
		return fail(err, ERR_INVALID, "a sandbox's rule is only a name or an address");
	if (check_network(rule, allows && layer == POLICY_CEILING, err) < 0)
		return -1;
	return check_http(rule, err);
}

static int check_proxy(const struct policy_proxy *proxy, struct error *err)
{
	uint32_t address;

	if (proxy->kind == POLICY_PROXY_NONE)
		return 0;
	if (proxy->kind > POLICY_PROXY_SOCKS5)
		return fail(err, ERR_INVALID, "the proxy is of an unknown kind");
	if (!proxy->port ||
	    (!policy_is_name(proxy->host) && !policy_parse_address(proxy->host, &address)))
		return fail(err, ERR_INVALID, "the proxy needs a name or IPv4 address, and a port");
	if (strlen(proxy->user) > PROXY_CREDENTIAL_LEN_MAX ||
	    strlen(proxy->password) > PROXY_CREDENTIAL_LEN_MAX)
		return fail(err, ERR_INVALID, "the proxy's user or password is over %d bytes",
			    PROXY_CREDENTIAL_LEN_MAX);
	if (*proxy->password && !*proxy->user)
		return fail(err, ERR_INVALID, "the proxy has a password but no user");
	if (!proxy->tls && (*proxy->tls_name || *proxy->tls_ca))
		return fail(err, ERR_INVALID, "the proxy has TLS options, but TLS is off");
	return 0;
}

static int check_ceiling(const struct policy *policy, struct error *err)
{
	if (policy->offline || policy->header_count || policy->mapping_count || policy->grant_count)
		return fail(err, ERR_INVALID, "a team's policy holds what only a sandbox's can");
	if (strlen(policy->site_ca) > POLICY_SITE_CA_LEN_MAX)
		return fail(err, ERR_INVALID, "the site's CA is over the limit of %lu KiB",
			    POLICY_SITE_CA_LEN_MAX / KIB);
	/* OpenSSL skips one only at the very start, and these certificates follow others. */
	if (strstr(policy->site_ca, "\xef\xbb\xbf"))
		return fail(err, ERR_INVALID, "the site's CA holds a byte-order mark: remove it");
	if ((policy->mappable_first || policy->mappable_last) &&
	    (policy->mappable_first < POLICY_MAPPABLE_FIRST ||
	     policy->mappable_last > POLICY_MAPPABLE_LAST ||
	     policy->mappable_first > policy->mappable_last))
		return fail(err, ERR_INVALID, "the mappable ports must be a range within %d to %d",
			    POLICY_MAPPABLE_FIRST, POLICY_MAPPABLE_LAST);
	for (uint32_t i = 0; i < policy->binding_count; i++) {
		const struct policy_binding *binding = &policy->bindings[i];

		if (!*binding->secret)
			return fail(err, ERR_INVALID, "binding %u names no secret", i + 1);
		if (policy_check_pattern(binding->host, err) < 0 ||
		    policy_check_header(binding->header, err) < 0)
			return fail_wrap(err, "binding %u", i + 1);
	}
	return 0;
}

static int check_mappings(const struct policy *policy, struct error *err)
{
	for (uint32_t i = 0; i < policy->mapping_count; i++) {
		const struct policy_mapping *mapping = &policy->mappings[i];

		if ((mapping->protocol != POLICY_TCP && mapping->protocol != POLICY_UDP) ||
		    !mapping->host_port || !mapping->guest_port)
			return fail(err, ERR_INVALID, "mapping %u needs TCP or UDP, and two ports",
				    i + 1);
		for (const struct policy_mapping *other = policy->mappings; other < mapping;
		     other++)
			if (other->protocol == mapping->protocol &&
			    (other->host_port == mapping->host_port ||
			     other->guest_port == mapping->guest_port))
				return fail(err, ERR_INVALID, "mapping %u repeats a port", i + 1);
	}
	return 0;
}

static int check_request(const struct policy *policy, struct error *err)
{
	if (policy->binding_count || *policy->site_ca || policy->mappable_first ||
	    policy->mappable_last)
		return fail(err, ERR_INVALID, "a sandbox's policy holds what only a team's can");
	for (uint32_t i = 0; i < policy->header_count; i++) {
		const struct policy_header *header = &policy->headers[i];

		if (policy_check_pattern(header->host, err) < 0 ||
		    policy_check_header(header->name, err) < 0)
			return fail_wrap(err, "a header rule");
		if (!policy_is_header_value(header->value))
			return fail(err, ERR_INVALID, "the value of %s holds a control character",
				    header->name);
	}
	return check_mappings(policy, err);
}

int policy_check(const struct policy *policy, enum policy_layer layer, struct error *err)
{
	for (uint32_t i = 0; i < policy->allow_count; i++)
		if (check_rule(&policy->allow[i], layer, true, err) < 0)
			return fail_wrap(err, "allow rule %u", i + 1);
	for (uint32_t i = 0; i < policy->deny_count; i++)
		if (check_rule(&policy->deny[i], layer, false, err) < 0)
			return fail_wrap(err, "deny rule %u", i + 1);
	for (uint32_t i = 0; i < policy->resolver_count; i++) {
		const struct policy_range *range = policy_range_of(policy->resolvers[i]);

		if (range && range->never)
			return fail(err, ERR_INVALID, "resolver %u cannot have that address",
				    i + 1);
	}
	if (policy->flows > POLICY_FLOWS_MAX)
		return fail(err, ERR_INVALID, "the limit on flows is over %d", POLICY_FLOWS_MAX);
	if (policy->bytes_per_s && policy->bytes_per_s < BYTES_PER_S_MIN)
		return fail(err, ERR_INVALID, "the limit on bandwidth is under %lu bytes a second",
			    BYTES_PER_S_MIN);
	if (check_proxy(&policy->proxy, err) < 0)
		return -1;
	return layer == POLICY_CEILING ? check_ceiling(policy, err) : check_request(policy, err);
}
