/*
 * policy_text.c - addresses, names and rules as text.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/policy_ranges.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_" DIGITS
#define NAME_LEN_MAX 253
#define LABEL_LEN_MAX 63

bool policy_parse_address(const char *text, uint32_t *address)
{
	struct in_addr parsed;

	if (inet_pton(AF_INET, text, &parsed) != 1)
		return false;
	*address = ntohl(parsed.s_addr);
	return true;
}

bool policy_parse_network(const char *text, struct policy_rule *rule)
{
	const size_t len = strcspn(text, "/");
	char dotted[POLICY_ADDRESS_SIZE] = "";
	unsigned long prefix_len = 32;
	uint32_t address;

	if (len >= sizeof(dotted))
		return false;
	memcpy(dotted, text, len);
	if (text[len]) {
		const char *suffix = text + len + 1;
		const size_t digits = strspn(suffix, DIGITS);

		if (digits < 1 || digits > 2 || suffix[digits])
			return false;
		prefix_len = strtoul(suffix, NULL, 10);
	}
	if (prefix_len > 32 || !policy_parse_address(dotted, &address))
		return false;
	rule->has_network = true;
	rule->prefix_len = (uint8_t)prefix_len;
	rule->network = address & policy_mask(rule->prefix_len);
	return true;
}

void policy_format_address(uint32_t address, char text[POLICY_ADDRESS_SIZE])
{
	const struct in_addr value = { htonl(address) };

	inet_ntop(AF_INET, &value, text, POLICY_ADDRESS_SIZE);
}

/* "other" unless it is exactly one of POLICY_TCP and so on. */
const char *policy_protocol_name(uint8_t protocol)
{
	switch (protocol) {
	case POLICY_TCP:
		return "tcp";
	case POLICY_UDP:
		return "udp";
	case POLICY_ICMP:
		return "icmp";
	default:
		return "other";
	}
}

void policy_format_rule(const struct policy_rule *rule, char text[POLICY_RULE_TEXT_SIZE])
{
	AUTO_BUF struct buf out = { 0 };
	char dotted[POLICY_ADDRESS_SIZE];

	policy_format_address(rule->network, dotted);
	if (policy_rule_has_name(rule))
		buf_printf(&out, "%s%s", rule->name, rule->has_network ? " at " : "");
	if (rule->has_network)
		buf_printf(&out, "%s", dotted);
	if (rule->has_network && rule->prefix_len < 32)
		buf_printf(&out, "/%u", rule->prefix_len);
	if (rule->protocols != POLICY_ANY_PROTOCOL)
		buf_printf(&out, "%s%s%s", rule->protocols & POLICY_TCP ? " tcp" : "",
			   rule->protocols & POLICY_UDP ? " udp" : "",
			   rule->protocols & POLICY_ICMP ? " icmp" : "");
	if (rule->port_first)
		buf_printf(&out, " port %u", rule->port_first);
	if (rule->port_last > rule->port_first)
		buf_printf(&out, "-%u", rule->port_last);
	if (rule->methods && *rule->methods)
		buf_printf(&out, " %s", rule->methods);
	if (rule->path && *rule->path)
		buf_printf(&out, " %s", rule->path);
	if (rule->opaque)
		buf_printf(&out, " opaque");
	buf_u8(&out, 0);
	snprintf(text, POLICY_RULE_TEXT_SIZE, "%s", (const char *)out.data);
}

bool policy_is_name(const char *name)
{
	if (strlen(name) > NAME_LEN_MAX)
		return false;
	for (const char *label = name;;) {
		const size_t len = strspn(label, WORD_CHARACTERS);

		if (len < 1 || len > LABEL_LEN_MAX)
			return false;
		if (label[len] != '.')
			return !label[len] && strspn(label, DIGITS) < len;
		label += len + 1;
	}
}

bool policy_name_matches(const char *pattern, const char *name)
{
	const size_t len = strlen(name);
	size_t suffix_len;

	if (*pattern != '*')
		return len && strcasecmp(pattern, name) == 0;
	suffix_len = strlen(pattern + 1);
	return len > suffix_len && strcasecmp(pattern + 1, name + len - suffix_len) == 0;
}

const char *policy_find_placeholder(const char *text, size_t *len)
{
	const size_t prefix_len = strlen(PLACEHOLDER_PREFIX);

	for (const char *at = text; (at = strstr(at, PLACEHOLDER_PREFIX)); at += prefix_len) {
		const size_t name_len = strspn(at + prefix_len, WORD_CHARACTERS ".");

		*len = prefix_len + name_len + 1;
		if (name_len && at[*len - 1] == '}' && *len < PLACEHOLDER_SIZE)
			return at;
	}
	return NULL;
}
