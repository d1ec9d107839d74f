/*
 * sign_in.h - the browsers that are signed in. They are kept under /run, so they outlive the
 * supervisor but not a reboot. For the event loop's thread; a result lasts until the next call.
 */
#pragma once

#include "secret.h"

#define SIGN_INS_MAX 4096
/* Of one key or user. A further one takes the place of its oldest, once that is old enough. */
#define SIGN_INS_EACH 64
#define SIGN_IN_REPLACED_AFTER_MS 60000

struct sign_in_grant {
	char team[UUID_SIZE];
	uint8_t role;
};

struct sign_in {
	uint8_t digest[DIGEST_LEN];
	char holder[UUID_SIZE]; /* the id of a key, or of a user: the actor in the audit log */
	char name[NAME_SIZE];
	char provider[UUID_SIZE]; /* the revision of its settings; empty if it is by key */
	uint32_t grant_count, current;
	struct sign_in_grant grants[SIGN_IN_TEAMS_MAX];
	uint64_t began_ms, due_ms; /* on the monotonic clock, so that setting the date ends none */
	uint64_t expires_ms; /* the date that was last given for `due_ms` */
	bool is_signed_out;
};

int sign_in_setup(const char *path, struct error *err);
/* Those by any other revision have ended. "" if there is no provider. */
void sign_in_set_provider(const char *revision);

/* Takes the holder, name, provider and grants of `draft`, and fills in `secret`. */
struct sign_in *sign_in_add(const struct sign_in *draft, uint32_t lifetime_s, char secret[KEY_SIZE],
			    struct error *err);
/* NULL, with ERR_UNAUTHENTICATED and the cause, unless it is in force. */
struct sign_in *sign_in_find(const char *secret, struct error *err);
/* The date at which one that is in force will expire. */
uint64_t sign_in_expiry_ms(struct sign_in *sign_in);

/* As directory_authenticate(), for the secret of a key or of a sign-in. */
const struct control_key *sign_in_authenticate(const char *secret, struct error *err);
/* In a cluster: `find` gives whose a sign-in of another node is, or NULL. */
void sign_in_trust(const struct control_key *(*find)(const char *secret));
