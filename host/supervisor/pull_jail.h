/*
 * pull_jail.h - starting `fetcher`, and making the connections that it asks for. Every call blocks.
 * `number` is a seat, which no two have at once.
 */
#pragma once

#include "lib/fetcher_protocol.h"
#include "pull.h"
#include "uplink.h"

#define SEATS_OF_SIGN_INS 4

/* Those below PULLS_MAX are pulls'. */
enum {
	SEAT_SYSLOG = PULLS_MAX,
	SEAT_DISCOVERY,
	SEAT_SIGN_IN_FIRST,
	SEAT_COUNT = SEAT_SIGN_IN_FIRST + SEATS_OF_SIGN_INS
};

int pull_jail_setup(struct error *err);
/* Gives a pidfd. `task` is one of fetcher_protocol.h's, and `link` is the fetcher's end. */
int pull_jail_start(unsigned number, const char *task, int link, const struct buf *order,
		    struct error *err);
/* Kills it and waits. Gives why it would have ended by itself, if it did so with no word. */
const char *pull_jail_end(int pidfd);

struct pull_destination {
	char name[AUTHORITY_SIZE]; /* or an address */
	uint16_t port;
	uint32_t timeout_s;
	struct resolvers resolvers;
};

/* Gives a connected socket, unless all that the name leads to is closed or silent. */
int pull_jail_dial(unsigned number, const struct pull_destination *to, struct error *err);
