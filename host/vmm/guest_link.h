/*
 * guest_link.h - a stream of the vmm's own to guest-init, so that the supervisor reads no guest
 * bytes.
 */
#pragma once

#include "virtio/device.h"

struct guest_link {
	/* One request has been answered. `failure` is NULL for OK, or for an exit with 0. */
	void (*answered)(const struct error *failure);
	/* `misspoke`: it was not the guest that closed it, but we, for what the guest sent. */
	void (*closed)(bool misspoke);

	struct watch watch;
	struct buf in, out;
	uint32_t awaited;
};

int guest_link_open(struct guest_link *link, struct device *vsock, uint32_t port,
		    struct error *err);
/* Sends one request: a whole frame. */
void guest_link_ask(struct guest_link *link, const void *frame, size_t len);
/* Does not call closed(). */
void guest_link_close(struct guest_link *link);
