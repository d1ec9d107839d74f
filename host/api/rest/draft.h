/*
 * draft.h - a policy that is being read from JSON, and the parts that a team's ceiling and a
 * sandbox's request spell alike. Failure sticks, as in field.h.
 */
#pragma once

#include "field.h"
#include "lib/policy.h"

struct draft {
	struct fields *f;
	json_t *texts; /* holds those of the policy's that are not in the document */
	struct policy policy;
};

/* The document must outlive the draft. */
struct draft *draft_new(struct fields *f);
void draft_drop(struct draft **draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_drop)))

/* Appends the encoded policy. One that the supervisor would not take is a fault. */
void draft_finish(struct draft *draft, enum policy_layer layer, struct buf *out);

/* A copy that lasts as long as the draft. */
const char *draft_keep(struct draft *draft, const char *text, size_t len);
const char *draft_lowercase(struct draft *draft, const char *text);

/* A list of at most `max` items of one type, or NULL. */
json_t *draft_list(struct fields *f, json_t *object, const char *name, json_type type, size_t max);
uint8_t draft_protocol(struct fields *f, const char *name);
void draft_resolvers(struct draft *draft, json_t *object, const char *name);
void draft_proxy(struct draft *draft, json_t *proxy, enum policy_proxy_kind kind);
void draft_limits(struct draft *draft, json_t *object);

json_t *json_of_address(uint32_t address);
json_t *json_of_network(const struct policy_rule *rule);
json_t *json_of_resolvers(const struct policy *policy);
json_t *json_of_proxy(const struct policy_proxy *proxy);
void json_set_limits(json_t *object, const struct policy *policy);
/* Sets a list or an object, unless it is empty. Releases `value`. */
void json_set_filled(json_t *object, const char *name, json_t *value);
