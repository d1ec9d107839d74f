/*
 * agent_kind.h - what differs between the agents that `run` knows.
 */
#pragma once

#include "provider.h"

/* What each agent is told of its sandbox. */
#define AGENT_NOTE_VARIABLE "REDOUBT_AGENT_NOTE"

struct agent_kind {
	const char *name; /* of its program, and of its template */
	const char *recipe; /* a Dockerfile */
	uint64_t memory_mib;
	/* A script for the guest's sh, whose arguments are the agent's. */
	const char *launcher;
	/* Sets the variables that the launcher and the agent read. `model` may be NULL. */
	void (*configure)(const struct provider *provider, const char *model, json_t *env);
};

extern const struct agent_kind agent_kind_pi, agent_kind_opencode;
