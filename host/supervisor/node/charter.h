/*
 * charter.h - all that makes a cluster this one: its settings and its keys. Every node has it.
 * Nothing in it is a way in: that takes a CA on the roll (roll.h), which an invitation brings.
 */
#pragma once

#include "lib/buf.h"
#include "lib/cluster_protocol.h"
#include "lib/control_protocol.h"
#include "pki.h"
#include "vault.h"

#define CLUSTER_ID_SIZE 17
#define CHARTER_BUILTINS 2

struct charter {
	const char *id, *settings[SETTING_COUNT];
	struct cluster_periods periods;
	const char *api_ca, *api_ca_key;
	const uint8_t *vault_key, *object_key;
	const char *builtin_ids[CHARTER_BUILTINS]; /* of charter_builtin_names */
	const char *seeds, *seed_cas; /* in an invitation: the URLs and CAs of the nodes' etcd */
};

extern const char *const charter_builtin_names[CHARTER_BUILTINS];

void charter_encode(const struct charter *charter, struct buf *out);
/* The result points into what `r` reads. */
int charter_read(struct reader r, struct charter *charter, struct error *err);
/* Puts the settings and periods that a request gives over the charter's, and checks them all. */
int charter_amend(struct charter *charter, struct text_list settings,
		  struct cluster_periods periods, struct error *err);

/* Encodes a new one, with this appliance's CA for the API. It blocks. */
int charter_make(struct text_list settings, struct cluster_periods periods, struct buf *out,
		 struct error *err);

/* An invitation is a new node's CA, and then the charter. */
void charter_invite(const struct charter *charter, const struct node_ca *ca, struct buf *out);
/* Checks all of one, and leaves `invitation` at its charter. */
int charter_accept(struct reader *invitation, struct node_ca *ca, struct error *err);

bool charter_has_same_etcd(const struct charter *a, const struct charter *b);

static inline bool charter_has_own_etcd(const struct charter *charter)
{
	return !*charter->settings[SETTING_ETCD_URLS];
}

/* A node is unreachable after this long, and lost after twice as long again. */
static inline uint32_t charter_lease_s(const struct charter *charter)
{
	return charter->periods.lost_s / 3;
}
