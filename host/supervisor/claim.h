/*
 * claim.h - sandboxes of a template, which are restored and given their identity before
 * anyone asks for them. A create then claims one, which is one message to the guest.
 */
#pragma once

#include "sandbox.h"
#include "template.h"

/* A create that waits for its sandbox. */
struct claim {
	uint32_t timeout_s;
	void (*done)(struct claim *, struct sandbox *, const struct error *failure);
};

/* Starts to restore one. Rehearsing makes that slower, and its first command faster. */
struct sandbox *claim_prepare(struct template *template, bool rehearse, struct error *err);
/* For one that is PREPARING or POOLED, unclaimed, and has been assigned. */
void claim_make(struct sandbox *sandbox, struct claim *claim);

/* For sandbox.c: the guest has answered the claim; or the sandbox has failed before it ran. */
int claim_complete(struct sandbox *sandbox, struct error *err);
void claim_lost(struct sandbox *sandbox, const struct error *cause);
