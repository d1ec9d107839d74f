/*
 * network.h - what a sandbox's life needs of the network. For the event loop's thread only.
 *
 * A sandbox's *request* is its layer of policy, sealed for its team. It names no slot, so it can be
 * saved and bound again anywhere. An empty one asks for all that the team's ceiling allows.
 */
#pragma once

#include "lib/buf.h"
#include "lib/policy.h"
#include "lib/settings.h"

/* It blocks. Nothing passes until network_start(), which comes after each network_adopt(). */
int network_setup(const struct settings *settings, struct error *err);
int network_start(struct error *err);

/*
 * Checks the policy that a create came with, and the placeholders in `env`, and seals a request.
 * If the policy asks for nothing, `fallback`, which may be NULL, is inherited.
 */
int network_prepare(const char *team, struct reader policy, const struct buf *fallback,
		    struct text_list env, struct buf *sealed, struct error *err);
/* Refuses to map a port that a paused or starting sandbox will need. */
int network_check_kept_ports(const struct policy *request, struct error *err);
/* Gives a fork's request. */
int network_inherit(const char *team, const struct buf *inherited, struct buf *sealed,
		    struct error *err);

struct network_user {
	uint32_t slot;
	const char *team, *id;
	int gate; /* this number must be its gate until network_unbind() */
	const struct buf *request;
};

/* A slot that is not bound drops everything. Each binding starts with no flows. */
int network_bind(const struct network_user *user, struct error *err);
/* Takes over an earlier supervisor's binding, with its flows. */
int network_adopt(const struct network_user *user, struct error *err);
/* Replaces a bound slot's request. */
int network_change(uint32_t slot, const struct buf *sealed, struct error *err);
/* Does nothing to a slot that is not bound. */
void network_unbind(uint32_t slot);

/* The certificates that the team's guests must trust, which may be none; or NULL. */
char *network_trust(const char *team, struct error *err);

/* Lets go of all that deleted teams had. */
void network_forget_teams(void);
