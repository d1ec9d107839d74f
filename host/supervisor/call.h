/*
 * call.h - api's connections, and the requests on them that have not been answered yet.
 */
#pragma once

#include "lib/buf.h"
#include "lib/control_protocol.h"
#include "lib/list.h"

#define CALL_REFUSALS_MAX 4

/* What node/routing.c has done about a call so far. */
struct call_route {
	bool is_synced, is_placed, is_vouched, is_gathered, may_go_elsewhere;
	/* api takes ERR_UNAVAILABLE for a restart, and would ask again at once, and again. */
	bool is_by_token;
	uint32_t tries;
	char refused[CALL_REFUSALS_MAX][NODE_ID_SIZE];
	struct error refusal; /* the last */
	struct party *party; /* whose place it has, if any: node/ration.h */
};

struct call {
	struct control_request request; /* as it came: its texts are not yet sealed */
	struct reader tail;
	size_t tail_len; /* before any of it was read */
	int fd; /* that came with it, or -1; it is closed with the answer */
	struct control_key key; /* the caller's, if the request needs one */
	uint64_t arrived_ns; /* on the monotonic clock */
	struct link link; /* for whoever puts the call off */
	struct client *client;
	struct call_route route;
	void (*release)(struct call *); /* if set, it is called as the call is answered */
};

/* Accepts connections from the gate. `handle` gets each call, and sees to it that it is answered.
 */
int call_setup(int gate, void (*handle)(struct call *), struct error *err);
/* Sends the current identity on every connection. */
void call_push_identity(void);

/* In these, `reply` and `tail` may be NULL. call_done() and call_fail() free the call. */
void call_item(struct call *call, struct control_reply *reply, const struct buf *tail);
void call_done(struct call *call, struct control_reply *reply, const struct buf *tail, int fd);
void call_fail(struct call *call, const struct error *err);

/* Its connection has closed, so no answer can arrive. */
bool call_is_abandoned(const struct call *call);
/* Whether api is connected. */
bool call_has_clients(void);

/* Takes over a connection from another node of the cluster. */
void call_add_peer(int fd, const struct control_reply *greeting);
bool call_is_from_peer(const struct call *call);
/* As call_fail(), with CONTROL_ELSEWHERE. */
void call_decline(struct call *call, const struct error *err);
/* Makes its tail unread again. */
void call_rewind(struct call *call);
