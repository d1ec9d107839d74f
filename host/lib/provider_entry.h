/*
 * provider_entry.h - a site's OpenID Connect provider. docs/sign-in.md gives the meaning of each
 * part. No text is the struct's own, and none is NULL.
 */
#pragma once

#include "lib/buf.h"
#include "lib/reference.h"

/* Groups are left out: a provider that has no such scope refuses the whole request. */
#define PROVIDER_SCOPES_DEFAULT "openid profile email"
#define PROVIDER_GROUPS_CLAIM_DEFAULT "groups"
#define PROVIDER_MAPPINGS_MAX 256
#define PROVIDER_URL_MAX 512
#define PROVIDER_CODE_MAX (8 * KIB)
#define PROVIDER_SUBJECT_MAX 255

struct provider_mapping {
	const char *group;
	const char *team; /* a name, or an id. What is stored has ids */
	uint8_t role;
};

struct provider_entry {
	const char *label, *issuer, *client_id, *client_secret;
	const char *ca; /* PEM, trusted in place of the public roots */
	const char *scopes; /* with a space between two */
	const char *groups_claim;
	uint32_t lifetime_s;
	uint32_t mapping_count;
	struct provider_mapping mappings[PROVIDER_MAPPINGS_MAX];
};

/* What its discovery document said. */
struct provider_endpoints {
	const char *authorization, *token, *keys;
	const char *user_info; /* may be empty */
	bool takes_secret_in_body; /* and not by HTTP's Basic scheme */
	bool names_itself; /* in each answer that the browser brings back, as RFC 9207 has it */
};

/*
 * The encodings are stored, and begin with their versions. Reading checks all, and the texts stay
 * in the reader's span.
 */
void provider_entry_encode(const struct provider_entry *entry, struct buf *out);
int provider_entry_read(struct reader *r, struct provider_entry *entry, struct error *err);
void provider_entry_encode_endpoints(const struct provider_endpoints *endpoints, struct buf *out);
int provider_entry_read_endpoints(struct reader *r, struct provider_endpoints *endpoints,
				  struct error *err);

/* Gives the HOST[:PORT] of an https URL. False for any other, or one with a login or a fragment. */
bool provider_entry_authority(const char *url, char authority[AUTHORITY_SIZE]);
/* Whether that is where `url` is served. */
bool provider_entry_serves(const char *url, const char *name, uint16_t port);
