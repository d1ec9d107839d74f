/*
 * rng.c - virtio-rng, fed by the host's kernel.
 * Runs in: vmm.
 */
#include <linux/virtio_ids.h>
#include <sys/random.h>

#include "virtio/devices.h"

static void rng_serve(struct device *device)
{
	struct queue *queue = &device->regs.queues[0];
	struct chain *chain = &device->chain;
	uint8_t bytes[256]; /* getrandom() never cuts this many short */

	while (queue_pop(queue, chain)) {
		ssize_t len = getrandom(bytes, MIN(sizeof(bytes), chain->writable.len), 0);

		len = MAX(len, 0);
		span_write(&chain->writable, bytes, (size_t)len);
		queue_push(queue, chain->head, (size_t)len);
	}
}

struct device *rng_new(void)
{
	static const struct device_type type = {
		.name = "rng",
		.id = VIRTIO_ID_RNG,
		.queue_count = 1,
		.queue_size = 16,
		.serve = rng_serve,
	};
	struct device *device = xcalloc(1, sizeof(*device));

	device->type = &type;
	return device;
}
