/*
 * destination.h - where a guest's connection leads, and what the rules say of that now.
 */
#pragma once

#include "address.h"
#include "team.h"

struct destination {
	struct guest *guest;
	char name[ADDRESS_NAME_SIZE]; /* checked; empty if it goes by its address alone */
	uint32_t address; /* 0 until the name is resolved */
	uint16_t port;
};

/* `method` and `path` may be NULL. */
static inline struct policy_answer destination_decide(const struct destination *to,
						      const char *method, const char *path)
{
	return team_decide(to->guest, (struct policy_question){ .name = to->name,
								.address = to->address,
								.protocol = POLICY_TCP,
								.port = to->port,
								.method = method,
								.path = path });
}
