/*
 * mmio.c - the registers of the virtio-mmio transport, version 2.
 * Runs in: vmm, on vCPU threads. Trusts: nothing. A write out of order is dropped, so features and
 * queue layouts cannot change under a device that is using them.
 */
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>

#include "virtio/device.h"

#define MAGIC 0x74726976 /* "virt" */
#define VENDOR 0x54424452 /* "RDBT" */

static uint64_t offered(const struct device *device)
{
	return device->type->features | FEATURE(VIRTIO_F_VERSION_1);
}

bool device_offers(const struct device *device, uint64_t features)
{
	return (features & FEATURE(VIRTIO_F_VERSION_1)) && !(features & ~offered(device));
}

static struct queue *selected_queue(struct device *device)
{
	uint32_t index = device->regs.queue_index;

	return index < device->type->queue_count ? &device->regs.queues[index] : NULL;
}

static uint32_t read_register(struct device *device, uint64_t offset)
{
	const struct queue *queue = selected_queue(device);
	uint32_t word = device->regs.device_features_word;

	switch (offset) {
	case VIRTIO_MMIO_MAGIC_VALUE:
		return MAGIC;
	case VIRTIO_MMIO_VERSION:
		return 2;
	case VIRTIO_MMIO_DEVICE_ID:
		return device->type->id;
	case VIRTIO_MMIO_VENDOR_ID:
		return VENDOR;
	case VIRTIO_MMIO_DEVICE_FEATURES:
		return word < 2 ? (uint32_t)(offered(device) >> (32 * word)) : 0;
	case VIRTIO_MMIO_QUEUE_NUM_MAX:
		return queue ? device->type->queue_size : 0;
	case VIRTIO_MMIO_QUEUE_READY:
		return queue && queue->started;
	case VIRTIO_MMIO_STATUS:
		return device->regs.status;
	case VIRTIO_MMIO_SHM_LEN_LOW:
	case VIRTIO_MMIO_SHM_LEN_HIGH:
		return UINT32_MAX; /* there is no shared memory region */
	default:
		return 0;
	}
}

void device_mmio_read(struct device *device, uint64_t offset, void *data, size_t len)
{
	uint64_t config_offset = offset - VIRTIO_MMIO_CONFIG;
	uint32_t value;

	memset(data, 0, len);
	if (offset >= VIRTIO_MMIO_CONFIG && config_offset < device->config_len)
		memcpy(data, (const uint8_t *)device->config + config_offset,
		       MIN(len, device->config_len - config_offset));
	if (offset >= VIRTIO_MMIO_CONFIG || len != sizeof(value))
		return;
	if (offset == VIRTIO_MMIO_INTERRUPT_STATUS) { /* with no wait for a turn to end */
		value = device->interrupts;
	} else {
		pthread_mutex_lock(&device->lock);
		value = read_register(device, offset);
		pthread_mutex_unlock(&device->lock);
	}
	memcpy(data, &value, sizeof(value));
}

static void set_half(uint64_t *whole, bool high, uint32_t value)
{
	*whole = high ? (uint32_t)*whole | (uint64_t)value << 32 : (*whole >> 32 << 32) | value;
}

static void write_status(struct device *device, uint32_t status)
{
	struct device_registers *regs = &device->regs;

	if (status == 0) {
		*regs = (struct device_registers){ 0 };
		device->interrupts = 0;
		device->was_reset = true;
	}
	if (!device_offers(device, regs->features))
		status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
	if (!((regs->status | status) & VIRTIO_CONFIG_S_FEATURES_OK))
		status &= ~(uint32_t)VIRTIO_CONFIG_S_DRIVER_OK;
	regs->status |= status & 0xff; /* only a reset clears a bit */
	device_kick(device);
}

static void write_queue(struct device *device, uint64_t offset, uint32_t value)
{
	const uint32_t phase = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;
	struct queue *queue = selected_queue(device);
	bool high = offset & sizeof(value);

	if (!queue || queue->started ||
	    (device->regs.status & phase) != VIRTIO_CONFIG_S_FEATURES_OK)
		return;
	switch (offset) {
	case VIRTIO_MMIO_QUEUE_NUM:
		queue->layout.size = value;
		break;
	case VIRTIO_MMIO_QUEUE_DESC_LOW:
	case VIRTIO_MMIO_QUEUE_DESC_HIGH:
		set_half(&queue->layout.descriptors_gpa, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
	case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
		set_half(&queue->layout.available_gpa, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_USED_LOW:
	case VIRTIO_MMIO_QUEUE_USED_HIGH:
		set_half(&queue->layout.used_gpa, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_READY:
		if (value == 1)
			queue->broken =
				!queue_start(queue, device->memory, device->type->queue_size);
		break;
	default:
		break;
	}
}

static void write_register(struct device *device, uint64_t offset, uint32_t value)
{
	struct device_registers *regs = &device->regs;

	switch (offset) {
	case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
		regs->device_features_word = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
		regs->driver_features_word = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES:
		if (regs->driver_features_word < 2 && !(regs->status & VIRTIO_CONFIG_S_FEATURES_OK))
			set_half(&regs->features, regs->driver_features_word, value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		regs->queue_index = value;
		break;
	case VIRTIO_MMIO_STATUS:
		write_status(device, value);
		break;
	default:
		write_queue(device, offset, value);
	}
}

void device_mmio_write(struct device *device, uint64_t offset, const void *data, size_t len)
{
	uint32_t value;

	if (len != sizeof(value) || offset >= VIRTIO_MMIO_CONFIG)
		return;
	memcpy(&value, data, sizeof(value));
	if (offset == VIRTIO_MMIO_INTERRUPT_ACK) {
		atomic_fetch_and(&device->interrupts, ~value);
	} else if (offset == VIRTIO_MMIO_QUEUE_NOTIFY) {
		device_kick(device);
	} else {
		pthread_mutex_lock(&device->lock);
		write_register(device, offset, value);
		pthread_mutex_unlock(&device->lock);
	}
}
