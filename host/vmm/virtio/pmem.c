/*
 * pmem.c - virtio-pmem, which tells the guest where its read-only image is mapped.
 * Runs in: vmm. The image cannot be written, so a flush has nothing to do and costs the host
 * nothing.
 */
#include <linux/virtio_ids.h>
#include <linux/virtio_pmem.h>

#include "virtio/devices.h"

struct pmem {
	struct device device;
	struct virtio_pmem_config config;
};

static void pmem_serve(struct device *device)
{
	const struct virtio_pmem_resp success = { 0 };
	struct queue *queue = &device->regs.queues[0];
	struct chain *chain = &device->chain;

	while (queue_pop(queue, chain)) {
		bool answered = span_write(&chain->writable, &success, sizeof(success));

		queue_push(queue, chain->head, answered ? sizeof(success) : 0);
	}
}

struct device *pmem_new(const struct region *image)
{
	static const struct device_type type = {
		.name = "pmem",
		.id = VIRTIO_ID_PMEM,
		.queue_count = 1,
		.queue_size = 16,
		.serve = pmem_serve,
	};
	struct pmem *pmem = xcalloc(1, sizeof(*pmem));

	pmem->config = (struct virtio_pmem_config){ .start = image->gpa, .size = image->len };
	pmem->device.type = &type;
	pmem->device.config = &pmem->config;
	pmem->device.config_len = sizeof(pmem->config);
	return &pmem->device;
}
