/*
 * inner.h - a request that a handler makes of this same router, as a client would. So it is
 * checked, limited and served exactly as a client's is, and counts against the same peer.
 *
 * Open one, add to its `req.headers`, and send it. Read `req.reply`, and take from its body with
 * reply_consume(). The outer request is woken whenever that may have changed.
 */
#pragma once

#include "request.h"

struct inner {
	struct request req;
	struct task *owner;
	struct task reaper; /* the owner of one that is abandoned */
};

struct inner *inner_open(struct request *outer, const char *method, const char *target);
/* Takes over the bytes of `body`, which may be NULL. */
void inner_send(struct inner *inner, struct buf *body);
/* As when a client goes away. `inner` may be NULL. */
void inner_close(struct inner *inner);
/* Lets one that has been sent run to its end, unheard. It must have a deadline. */
void inner_abandon(struct inner *inner);
