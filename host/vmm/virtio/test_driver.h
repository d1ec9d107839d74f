/*
 * test_driver.h - a guest's side of virtio, for unit tests. It drives one device at a time.
 */
#pragma once

#include "lib/test.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "virtio/devices.h"

#define RAM_LEN (8 * MIB)
#define RING_SIZE 16
#define RUNNING                                                                               \
	(VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK | \
	 VIRTIO_CONFIG_S_DRIVER_OK)

static struct memory memory;
static struct device *device;
static struct vring rings[DEVICE_QUEUES_MAX];
static uint16_t descriptors_used[DEVICE_QUEUES_MAX];
static _Atomic unsigned interrupts;

/* Devices live as long as the program, so the leak checker is shown where they are. */
static struct device *devices[64];
static size_t device_count;

struct part {
	uint64_t gpa;
	uint32_t len;
	uint16_t flags;
};

#define READS(gpa, len) { gpa, len, 0 }
#define WRITES(gpa, len) { gpa, len, VRING_DESC_F_WRITE }

static inline void count_interrupt(UNUSED void *controller, UNUSED unsigned pin)
{
	interrupts++;
}

static inline uint32_t get(uint64_t offset)
{
	uint32_t value;

	device_mmio_read(device, offset, &value, sizeof(value));
	return value;
}

static inline void set(uint64_t offset, uint32_t value)
{
	device_mmio_write(device, offset, &value, sizeof(value));
}

static inline uint32_t gpa_of(const void *at)
{
	return (uint32_t)((const uint8_t *)at - memory.ram);
}

static inline void driver_open(void)
{
	assert_ok(loop_open(&err));
	assert_ok(memory_open(&memory, RAM_LEN, &err));
}

static inline void driver_close(void)
{
	device_pause(device);
	loop_close();
	memory_close(&memory);
}

static inline void attach(struct device *new_device)
{
	device = devices[device_count++] = new_device;
	interrupts = 0;
	assert_ok(device_attach(device, &memory, (struct irq){ .raise = count_interrupt }, &err));
}

static inline void negotiate(void)
{
	set(VIRTIO_MMIO_STATUS, 0);
	set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
	set(VIRTIO_MMIO_DRIVER_FEATURES, 1); /* version 1 */
	set(VIRTIO_MMIO_STATUS, RUNNING & ~VIRTIO_CONFIG_S_DRIVER_OK);
}

/* Resets the device and brings it up as Linux does. The rings are in the first MiB. */
static inline void start(void)
{
	negotiate();
	memset(memory.ram, 0, MIB);
	for (uint32_t i = 0; i < device->type->queue_count; i++) {
		vring_init(&rings[i], RING_SIZE, memory.ram + 64 * KIB * (i + 1), PAGE_LEN);
		descriptors_used[i] = 0;
		set(VIRTIO_MMIO_QUEUE_SEL, i);
		set(VIRTIO_MMIO_QUEUE_NUM, RING_SIZE);
		set(VIRTIO_MMIO_QUEUE_DESC_LOW, gpa_of(rings[i].desc));
		set(VIRTIO_MMIO_QUEUE_AVAIL_LOW, gpa_of(rings[i].avail));
		set(VIRTIO_MMIO_QUEUE_USED_LOW, gpa_of(rings[i].used));
		set(VIRTIO_MMIO_QUEUE_READY, 1);
	}
	set(VIRTIO_MMIO_STATUS, RUNNING);
	device_resume(device);
}

/* Makes a chain available, and gives its head. */
#define OFFER(queue, ...) \
	offer(queue, (struct part[]){ __VA_ARGS__ }, ARRAY_LEN(((struct part[]){ __VA_ARGS__ })))
static inline uint16_t offer(size_t queue, const struct part *parts, size_t count)
{
	struct vring *ring = &rings[queue];
	uint16_t head = descriptors_used[queue] % RING_SIZE;

	pthread_mutex_lock(&device->lock);
	for (size_t i = 0; i < count; i++) {
		uint16_t index = descriptors_used[queue]++ % RING_SIZE;

		ring->desc[index] = (struct vring_desc){
			.addr = parts[i].gpa,
			.len = parts[i].len,
			.flags = parts[i].flags | (i + 1 < count ? VRING_DESC_F_NEXT : 0),
			.next = (uint16_t)((index + 1) % RING_SIZE),
		};
	}
	ring->avail->ring[ring->avail->idx++ % RING_SIZE] = head;
	pthread_mutex_unlock(&device->lock);
	return head;
}

/* How many bytes the device wrote to the chain that it finished last. */
static inline uint32_t last_written(size_t queue)
{
	return rings[queue].used->ring[(uint16_t)(rings[queue].used->idx - 1) % RING_SIZE].len;
}

static inline bool needs_reset(void)
{
	return get(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}
