/*
 * upstream.h - asks an upstream proxy for a tunnel, by HTTP CONNECT or SOCKS5.
 */
#pragma once

#include "destination.h"
#include "http.h"
#include "stream.h"

/* A zeroed one has said nothing yet. */
struct upstream {
	enum { UPSTREAM_NEW, UPSTREAM_GREETED, UPSTREAM_LOGGING_IN, UPSTREAM_ASKED } stage;
	struct http reply;
};

/* Gives 1 once `stream` leads to the destination, 0 until then, or -1. It goes by name if it can.
 */
int upstream_step(struct upstream *upstream, const struct policy_proxy *proxy,
		  const struct destination *to, struct stream *stream, struct error *err);
void upstream_free(struct upstream *upstream);
