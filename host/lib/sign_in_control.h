/*
 * sign_in_control.h - the parts of control_protocol.h that are about signing in from a browser.
 */
#pragma once

#include <string.h>

/*
 * A sign-in's secret goes where a key does. It is the cookie's half, the joint, then the proof. No
 * header can hold the joint, so none can carry the whole.
 */
#define SIGN_IN_HALF_LEN 31 /* of [a-z2-7]: 155 random bits */
#define SIGN_IN_JOINT '\n'

#define SIGN_IN_LIFETIME_S (8UL * 3600)
#define SIGN_IN_TEAMS_MAX 32 /* that one user may switch among */

static inline bool sign_in_is_secret(const char *key)
{
	return strchr(key, SIGN_IN_JOINT) != NULL;
}

/* Its tail is: text secret (empty unless it is new), then text team, u8 role, for each team. */
struct control_sign_in {
	char name[NAME_SIZE], team_name[NAME_SIZE];
	uint32_t role;
	uint8_t by_provider;
	uint64_t expires_ms;
};
