/*
 * netlink.h - adding a route or a routing rule.
 */
#pragma once

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include "lib/base.h"

/* Of one 32-bit word, or two. */
struct netlink_attribute {
	uint16_t type, words;
	uint32_t value[2];
};

struct netlink_entry {
	union {
		struct rtmsg route;
		struct fib_rule_hdr rule;
	};
	struct netlink_attribute attributes[2];
};

/* `type` is RTM_NEWROUTE or RTM_NEWRULE. Gives 0 if it is there already, too; or -1 with errno. */
int netlink_add(uint16_t type, const struct netlink_entry *entry);
