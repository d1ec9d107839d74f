/*
 * lookup.h - asks the site's resolvers. Only a name and a type go out, never a guest's own bytes.
 */
#pragma once

#include "dns.h"
#include "stream.h"
#include "team.h"

struct lookup_key {
	struct resolvers resolvers;
	uint16_t type;
	bool optional; /* an upstream proxy can do without it, so a silence is remembered too */
	char name[ADDRESS_NAME_SIZE]; /* checked, and allowed */
};

/* A zeroed one is idle. */
struct lookup {
	struct lookup_key key;
	struct buf reply; /* once it is done; empty if no resolver answered */
	void (*done)(struct lookup *);

	struct buf query;
	struct watch datagrams;
	struct stream stream; /* for a reply that did not fit a datagram */
	struct timer timer;
	uint32_t tries;
};

/* Set `key` first. `done` is called later, from the loop, and may stop the lookup and free it. */
void lookup_start(struct lookup *lookup, void (*done)(struct lookup *));
void lookup_stop(struct lookup *lookup);
void lookup_forget_all(void);
