/*
 * channel.h - Unix sockets carried over one stream of bytes. For the event loop's thread.
 *
 * A channel joins a socket here to one of the same type on the far node. A socket that is sent
 * through a SOCK_SEQPACKET one becomes a channel too, and its hang-up is passed on. So a gate
 * (lib/message.h) works from afar as it does at home, and neither end can tell.
 *
 * Each has a window, so one that is not read holds up no other.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"
#include "lib/list.h"

#define CHANNEL_WINDOW (128 * KIB)
#define CHANNEL_MESSAGE_MAX (160 * KIB)
#define CHANNELS_MAX 60000 /* over all trunks */

struct trunk {
	struct buf in, out; /* its owner adds to one, and takes from the other */
	void (*has_output)(struct trunk *trunk); /* it must not close the trunk */

	struct link channels, stalled;
	void *by_number;
	uint64_t next_number;
};

/* Takes over `fd`, a SOCK_SEQPACKET socket, as its first channel. One of the two ends dialled. */
void trunk_open(struct trunk *trunk, int fd, bool has_dialled, void (*has_output)(struct trunk *));
/* Every socket hangs up. */
void trunk_close(struct trunk *trunk);

/* Takes the whole frames of `in`. It fails if the far end has broken a rule. */
int trunk_receive(struct trunk *trunk, struct error *err);
/* For when `out` has shrunk. */
void trunk_resume(struct trunk *trunk);
/* Adds a frame that only shows that this end is alive. */
void trunk_ping(struct trunk *trunk);
