/*
 * policy_ranges.h - what the evaluator and the compiler of policies both go by.
 */
#pragma once

#include "lib/policy.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define DNS_PORT 53

struct policy_range {
	uint32_t network;
	uint8_t prefix_len;
	bool never; /* no rule opens it */
};

#define DOTTED(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

/* Those that are never open come first. */
static const struct policy_range policy_special_ranges[] = {
	{ DOTTED(0, 0, 0, 0), 8, true },
	{ DOTTED(169, 254, 0, 20), 30, true }, /* a guest's own link */
	{ DOTTED(224, 0, 0, 0), 3, true }, /* multicast, and the proxy's peer addresses */
	{ DOTTED(10, 0, 0, 0), 8, false },
	{ DOTTED(100, 64, 0, 0), 10, false },
	{ DOTTED(127, 0, 0, 0), 8, false },
	{ DOTTED(168, 63, 129, 16), 32, false }, /* Azure's host agent */
	{ DOTTED(169, 254, 0, 0), 16, false },
	{ DOTTED(172, 16, 0, 0), 12, false },
	{ DOTTED(192, 0, 0, 0), 24, false },
	{ DOTTED(192, 88, 99, 0), 24, false },
	{ DOTTED(192, 168, 0, 0), 16, false },
	{ DOTTED(198, 18, 0, 0), 15, false },
};

static inline uint32_t policy_mask(uint8_t prefix_len)
{
	return prefix_len ? UINT32_MAX << (32 - prefix_len) : 0;
}

static inline const struct policy_range *policy_range_of(uint32_t address)
{
	for (size_t i = 0; i < ARRAY_LEN(policy_special_ranges); i++) {
		const struct policy_range *range = &policy_special_ranges[i];

		if ((address & policy_mask(range->prefix_len)) == range->network)
			return range;
	}
	return NULL;
}

/* Whether the rule's network lies inside a special range, and so opens that part of it. */
static inline bool policy_rule_is_special(const struct policy_rule *rule)
{
	const struct policy_range *range = policy_range_of(rule->network);

	return rule->has_network && range && rule->prefix_len >= range->prefix_len;
}

static inline bool policy_rule_has_name(const struct policy_rule *rule)
{
	return rule->name && *rule->name;
}

/* Whether some of the sandbox's HTTPS may need a header added. */
static inline bool policy_injects(const struct policy *request)
{
	return request->header_count || request->grant_count;
}
