/*
 * request.h - checking, sealing and opening a sandbox's layer of policy.
 */
#pragma once

#include "bpf/layout.h"
#include "tenant.h"

/* Adds the placeholders in `env` to the grants. The policy then points into the tenant. */
int request_grant(struct tenant *tenant, struct policy *request, struct text_list env,
		  struct error *err);
/* Refuses resolvers, a proxy or header rules that could not be honoured. */
int request_check(struct tenant *tenant, const struct policy *request, struct error *err);
/* Refuses ports that cannot be mapped for the sandbox with this peer address (0: a new one). */
int request_check_mappings(const struct tenant *tenant, const struct policy *request, uint32_t peer,
			   struct error *err);
struct mapping_key request_mapping_key(const struct policy_mapping *mapping);

bool request_is_empty(const struct policy *request);
/* One that asks for nothing is sealed as no bytes. */
int request_seal(const char *team, const struct policy *request, struct buf *sealed,
		 struct error *err);
struct policy *request_open(const char *team, const struct buf *sealed, struct error *err);
