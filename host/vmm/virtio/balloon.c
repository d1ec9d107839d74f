/*
 * balloon.c - virtio-balloon, for free page reporting alone: it never asks to be inflated.
 * Runs in: vmm.
 *
 * A dropped page that a layer covers reads again as it was saved, not as zeros. That is the guest's
 * own past, and a driver expects nothing of a reported page unless VIRTIO_BALLOON_F_PAGE_POISON is
 * offered. In return, reporting never splits a mapping.
 */
#include <linux/virtio_balloon.h>
#include <linux/virtio_ids.h>

#include "dirty.h"
#include "virtio/devices.h"

enum { QUEUE_INFLATE, QUEUE_DEFLATE, QUEUE_REPORTS, QUEUE_COUNT };

static void drop_pages(const struct memory *memory, const struct span *span)
{
	for (int i = 0; i < span->count; i++) {
		const struct iovec *part = &span->parts[i];

		if (((uintptr_t)part->iov_base | part->iov_len) % PAGE_LEN == 0)
			dirty_discard(memory, part->iov_base, part->iov_len);
	}
}

static void balloon_serve(struct device *device)
{
	struct chain *chain = &device->chain;

	for (int i = 0; i < QUEUE_COUNT; i++) {
		struct queue *queue = &device->regs.queues[i];

		while (queue_pop(queue, chain)) {
			if (i == QUEUE_REPORTS)
				drop_pages(device->memory, &chain->writable);
			queue_push(queue, chain->head, 0);
		}
	}
}

struct device *balloon_new(void)
{
	static const struct device_type type = {
		.name = "balloon",
		.id = VIRTIO_ID_BALLOON,
		.features = FEATURE(VIRTIO_BALLOON_F_REPORTING),
		.queue_count = QUEUE_COUNT,
		.queue_size = 32,
		.serve = balloon_serve,
	};
	struct device *device = xcalloc(1, sizeof(*device));

	device->type = &type;
	return device;
}
