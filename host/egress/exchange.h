/*
 * exchange.h - HTTP/1 between a guest and one server, a request at a time. Each request is decided
 * and recorded before any of it goes on. Heads are written anew; the bytes of bodies never change.
 */
#pragma once

#include "credential.h"
#include "destination.h"
#include "http.h"
#include "stream.h"

enum exchange_outcome {
	EXCHANGE_WAITING,
	EXCHANGE_MOVED,
	EXCHANGE_UPGRADED, /* what follows is no longer HTTP */
	EXCHANGE_OVER, /* send the guest what is queued for it, and close */
	EXCHANGE_BROKEN, /* reset both */
};

struct exchange {
	const struct destination *to;
	struct stream *guest, *server; /* `guest` has TLS only if `server` has been verified */
	struct http request, reply;
	struct credentials credentials;
	bool asked_upgrade, has_replied;
};

void exchange_open(struct exchange *exchange, const struct destination *to, struct stream *guest,
		   struct stream *server);
enum exchange_outcome exchange_step(struct exchange *exchange);
/* What the rules now say of the request that is under way, or else of the connection. */
struct policy_answer exchange_review(const struct exchange *exchange);
/* It may be zeroed. */
void exchange_close(struct exchange *exchange);
