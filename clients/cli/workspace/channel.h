/*
 * channel.h - a stream of frames to the guest's half of a workspace. Requests are added to `out`,
 * and go out while replies are awaited, so that neither end waits for the other.
 */
#pragma once

#include "lib/workspace_protocol.h"
#include "sandbox.h"

/* A zeroed one is closed. */
struct channel {
	struct http http; /* its body is what has come in */
	struct buf out;
	size_t delivered;
	bool is_open;
};

int channel_open(struct channel *channel, const struct server *server,
		 const struct sandbox *sandbox, struct error *err);
void channel_close(struct channel *channel);

/* Adds a request whose payload is one text, or two. */
void channel_ask(struct channel *channel, enum workspace_frame type, const char *first,
		 const char *second);
/* Waits until little is left in `out`. */
int channel_drain(struct channel *channel, struct error *err);
/* Whether channel_receive() would not wait. */
bool channel_has_frame(struct channel *channel);
/* The frame stays valid until the next call of any of these. FRAME_ERROR becomes a failure. */
int channel_receive(struct channel *channel, struct frame *frame, struct error *err);
/* The failure for a frame that is out of place or malformed. */
int channel_reject(const struct frame *frame, struct error *err);
