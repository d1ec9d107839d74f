/*
 * tenant.h - what a team has for the network: its ceiling, its CA and its secrets. All are read at
 * start-up and sealed in the database. For the event loop's thread, but for the two that store.
 */
#pragma once

#include "db.h"
#include "flow_log.h"
#include "lib/control_protocol.h"
#include "lib/list.h"
#include "lib/policy.h"
#include "pki.h"

struct team_secret {
	struct link link; /* oldest first */
	struct control_secret info;
	const char *value;
	struct text_list metadata;
	struct policy_secret bound;
	struct buf content; /* as OP_SECRET_CREATE's tail. The three above point into it */
};

struct ceiling {
	struct policy *policy;
	uint64_t revision;
	struct credential ca; /* none until a policy is first set */
};

struct tenant {
	struct link link;
	char team[UUID_SIZE];
	uint32_t number; /* below TEAM_NUMBERS; it lasts as long as this supervisor */
	struct ceiling ceiling;
	struct link secrets;
	size_t secret_count;
	struct flow_log log; /* of all its sandboxes */
	struct link attachments; /* network.c's */
	struct egress *egress; /* NULL until it first has a sandbox */
};

int tenant_setup(struct error *err);
/* Of a team's id. One that has stored nothing has an empty ceiling. */
struct tenant *tenant_of(const char *team, struct error *err);
struct link *tenant_list(void);
void tenant_free(struct tenant *tenant);

/* The certificates that its guests must trust, in PEM: "" while its ceiling allows nothing. */
char *tenant_trust(const struct tenant *tenant);
/* By name or id; and by placeholder. NULL if there is none. */
struct team_secret *tenant_secret(struct tenant *tenant, const char *name);
struct team_secret *tenant_secret_for(struct tenant *tenant, const char *placeholder, size_t len);

void ceiling_free(struct ceiling *ceiling);
void ceiling_store(struct db *db, const char *team, const struct ceiling *ceiling);

/* Checks and copies `content`. NULL, with ERR_INVALID, if it is not sound. */
struct team_secret *team_secret_new(const struct control_secret *info, struct reader content,
				    struct error *err);
void team_secret_free(struct team_secret *secret);
void team_secret_store(struct db *db, const char *team, const struct team_secret *secret);

/* For rows from other nodes. With no row, or one that cannot be read, the ceiling allows nothing.
 */
int tenant_replace_ceiling(struct tenant *tenant, struct db *row, struct error *err);
int tenant_load_secret(struct db *row, struct tenant *tenant, struct error *err);
