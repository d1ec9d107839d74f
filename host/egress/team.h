/*
 * team.h - what the supervisor has said of the team: its ceiling, its secrets and its sandboxes.
 * A policy or a secret is good until the next order, so nothing keeps a pointer into one.
 */
#pragma once

#include "lib/egress_protocol.h"
#include "lib/list.h"

#define TEAM_CONNECTIONS_MAX 8192
#define TEAM_QUERIES_MAX 2048
#define GUEST_QUERIES_MAX 128

enum activity_kind { ACTIVITY_CONNECTION, ACTIVITY_QUERY, ACTIVITY_KIND_COUNT };

struct guest {
	struct link link;
	uint32_t peer;
	struct policy *request;
	struct link activities;
	uint32_t counts[ACTIVITY_KIND_COUNT];
	uint32_t unrecorded; /* refusals that the supervisor has yet to hear of */
};

struct activity;

/* Either may free the activity, but no other. */
struct activity_ops {
	enum activity_kind kind;
	void (*review)(struct activity *); /* the rules have changed. It may be NULL */
	void (*end)(struct activity *); /* the sandbox has gone */
};

/* Work that is under way for a guest. */
struct activity {
	struct link link;
	struct guest *guest;
	const struct activity_ops *ops;
};

struct secret {
	struct link link;
	struct policy_secret about;
	const char *value;
	struct buf encoded;
};

struct resolvers {
	uint32_t count, addresses[POLICY_RESOLVERS_MAX];
};

/* Orders. Each takes the policy, or copies the bytes. */
void team_set_ceiling(struct policy *ceiling, const struct resolvers *appliance);
int team_set_secret(struct reader encoded, struct error *err);
void team_remove_secret(const char *name);
void team_set_guest(uint32_t peer, struct policy *request);
void team_remove_guest(uint32_t peer);
void team_close(void);

const struct policy *team_ceiling(void);
struct link *team_guests(void);
/* Each gives NULL if there is none. */
struct guest *team_guest(uint32_t peer);
const struct secret *team_secret(const char *placeholder, size_t len);
const struct policy_proxy *team_proxy(const struct guest *guest);

/* With `guest` NULL: the administrator's, which no request can choose. */
struct resolvers team_resolvers(const struct guest *guest);
/* With `guest` NULL: by the ceiling alone. */
struct policy_answer team_decide(const struct guest *guest, struct policy_question question);

/* Fails with ERR_EXHAUSTED if the guest or the team has too many of that kind. */
int activity_start(struct activity *activity, struct guest *guest, const struct activity_ops *ops,
		   struct error *err);
void activity_stop(struct activity *activity);
