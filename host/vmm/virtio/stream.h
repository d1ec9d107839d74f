/*
 * stream.h - one vsock connection, and the host socket that it is joined to.
 *
 * Back-pressure runs both ways. The socket is read only while the guest has credit, straight into
 * its buffers. The guest gets credit only for bytes that the socket has taken, so at most
 * STREAM_WINDOW of its bytes wait here.
 */
#pragma once

#include <linux/virtio_vsock.h>

#include "lib/buf.h"
#include "lib/list.h"
#include "lib/loop.h"
#include "virtio/span.h"

#define STREAM_WINDOW (128 * KIB)

struct stream {
	struct link link;
	struct link turn; /* in line for a buffer of the guest's */
	struct watch socket; /* edge-triggered */
	void *owner;
	uint32_t host_port, guest_port;

	enum { STREAM_NEW, STREAM_REQUESTED, STREAM_OPEN, STREAM_RESET } phase;
	bool is_call, held;
	bool must_reset; /* the guest broke a rule */

	/* To the guest. Counts are modulo 2^32. */
	bool readable, hung_up, read_to_end, guest_deaf;
	uint32_t sent, guest_consumed, guest_window;

	/* From the guest. */
	struct buf backlog;
	bool guest_finished, write_shut, credit_asked;
	uint32_t forwarded, forwarded_told;
};

/* The socket has become ready. */
void stream_on_events(struct stream *stream, uint32_t events);
/* Takes a packet of the guest's. `header` is a private copy. */
void stream_receive(struct stream *stream, const struct virtio_vsock_hdr *header,
		    struct span *data);

bool stream_has_packet(const struct stream *stream);
/* Fills in the next packet, less its addresses, and its data. False if there was none after all. */
bool stream_make_packet(struct stream *stream, struct virtio_vsock_hdr *header, struct span *room);

/* Nothing more can pass either way. */
bool stream_is_spent(const struct stream *stream);
