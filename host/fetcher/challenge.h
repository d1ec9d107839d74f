/*
 * challenge.h - how a registry asks for a login: WWW-Authenticate, of RFC 9110.
 */
#pragma once

#include "lib/base.h"

struct challenge {
	enum {
		CHALLENGE_NONE,
		CHALLENGE_BASIC,
		CHALLENGE_BEARER
	} scheme; /* in rising preference */
	char realm[2 * KIB],
		service[KIB]; /* of a bearer's; empty if they are missing or too long */
};

/* Gives the best of a list of challenges. */
struct challenge challenge_choose(const char *list);
