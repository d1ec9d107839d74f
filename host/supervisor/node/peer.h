/*
 * peer.h - calls to other nodes' supervisors. For the event loop's thread.
 *
 * To the node that is asked, the caller is one more client, like api: it checks the key itself, and
 * the gate or the stream that goes with a message is carried across (cluster/channel.h). A node may
 * ask itself in the same way.
 */
#pragma once

#include "node/fleet.h"

struct question {
	/*
	 * For each item, and then once for the answer, after which the question is the caller's
	 * again. It is never called from within peer_ask(). `fd` is closed afterwards.
	 */
	void (*hear)(struct question *question, struct control_reply *reply, struct reader tail,
		     int fd);
	/* With a failure: it did not come from that node; and that node may have had the request.
	 */
	bool is_cut_off, was_sent;
	char node[NODE_ID_SIZE];

	struct link link;
	struct control_request request;
	struct buf tail;
	size_t heard_len;
	int fd;
};

/* Accepts other nodes' connections. */
int peer_setup(struct error *err);
/* It copies the request and its tail. `fd`, which may be -1, must stay open until the answer. */
void peer_ask(struct question *question, const struct node *node,
	      const struct control_request *request, struct reader tail, int fd);
/* Only connects. Like any dial, it ends in departure_be_removed() if that node says so. */
void peer_knock(const struct node *node);
/* Fails all that waits for a node that is lost or removed. */
void peer_tidy(void);
