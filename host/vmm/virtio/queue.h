/*
 * queue.h - a split virtqueue, from the device's side.
 * Everything in it is the guest's and can change at any time. A queue that breaks a rule is marked
 * broken and gives nothing more until its device is reset.
 */
#pragma once

#include <linux/virtio_ring.h>

#include "memory.h"
#include "virtio/span.h"

#define CHAIN_PARTS_MAX 128

/* One request: what the device may read, then what it may write. */
struct chain {
	uint16_t head;
	struct span readable, writable;
	struct iovec parts[CHAIN_PARTS_MAX];
};

/* What the driver sets. It is fixed once the queue has started. */
struct queue_layout {
	uint32_t size;
	uint64_t descriptors_gpa, available_gpa, used_gpa;
};

struct queue {
	struct queue_layout layout;
	bool started, broken;
	uint16_t next_available, next_used;
	uint16_t published; /* the next_used that the guest has been shown */
	uint32_t budget; /* chains left in this turn, so that a busy guest cannot hold a thread */
	bool over_budget;
	const struct memory *memory;
	volatile struct vring_desc *descriptors;
	volatile struct vring_avail *available;
	volatile struct vring_used *used;
};

/* Checks the layout. Gives false, and leaves the queue stopped, if it is unsound. */
bool queue_start(struct queue *queue, const struct memory *memory, uint32_t size_max);

void queue_begin_turn(struct queue *queue);
/* Takes the next chain, or gives false. */
bool queue_pop(struct queue *queue, struct chain *chain);
/* Returns the last `count` chains that were popped, and not pushed, to the guest's side. */
void queue_unpop(struct queue *queue, uint16_t count);
/* Finishes a chain. The guest sees it at the end of the turn. */
void queue_push(struct queue *queue, uint16_t head, size_t written);
/* Gives whether the guest should be interrupted. */
bool queue_end_turn(struct queue *queue);
