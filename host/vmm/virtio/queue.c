/*
 * queue.c - walking a guest's descriptor rings.
 * Runs in: vmm. Trusts: nothing in guest memory. Each field is read once, through a volatile
 * pointer. Virtio is little-endian, as is every host that this builds for.
 */
#include "virtio/queue.h"

#include <stdatomic.h>

static void *find_ring(const struct memory *memory, uint64_t gpa, uint64_t len, uint64_t alignment)
{
	return gpa % alignment ? NULL : memory_find(memory, gpa, len, true);
}

static void *find_used_ring(const struct queue *queue)
{
	return find_ring(queue->memory, queue->layout.used_gpa,
			 sizeof(struct vring_used) +
				 queue->layout.size * sizeof(struct vring_used_elem),
			 VRING_USED_ALIGN_SIZE);
}

bool queue_start(struct queue *queue, const struct memory *memory, uint32_t size_max)
{
	const struct queue_layout *layout = &queue->layout;
	const uint64_t size = layout->size;

	if (size == 0 || size > size_max || (size & (size - 1)))
		return false;
	queue->memory = memory;
	queue->descriptors = find_ring(memory, layout->descriptors_gpa,
				       size * sizeof(struct vring_desc), VRING_DESC_ALIGN_SIZE);
	queue->available = find_ring(memory, layout->available_gpa,
				     sizeof(struct vring_avail) + size * sizeof(uint16_t),
				     VRING_AVAIL_ALIGN_SIZE);
	queue->used = find_used_ring(queue);
	queue->started = queue->descriptors && queue->available && queue->used;
	return queue->started;
}

void queue_begin_turn(struct queue *queue)
{
	queue->budget = queue->layout.size;
	queue->over_budget = false;
}

static bool add_part(const struct queue *queue, struct chain *chain, const struct vring_desc *part)
{
	bool writable = part->flags & VRING_DESC_F_WRITE;
	struct span *span = writable ? &chain->writable : &chain->readable;
	int count = chain->readable.count + chain->writable.count;
	void *at = memory_find(queue->memory, part->addr, part->len, writable);

	if (!at || part->len == 0 || count == CHAIN_PARTS_MAX ||
	    (part->flags & VRING_DESC_F_INDIRECT) || (!writable && chain->writable.count))
		return false;
	if (span->count++ == 0)
		span->parts = &chain->parts[count];
	chain->parts[count] = (struct iovec){ at, part->len };
	span->len += part->len;
	return true;
}

/* A loop in the chain ends at CHAIN_PARTS_MAX. */
static bool gather(const struct queue *queue, struct chain *chain)
{
	chain->readable = (struct span){ .parts = chain->parts };
	chain->writable = chain->readable;
	for (uint16_t index = chain->head; index < queue->layout.size;) {
		const volatile struct vring_desc *shared = &queue->descriptors[index];
		struct vring_desc part = { shared->addr, shared->len, shared->flags, shared->next };

		if (!add_part(queue, chain, &part))
			return false;
		if (!(part.flags & VRING_DESC_F_NEXT))
			return true;
		index = part.next;
	}
	return false;
}

bool queue_pop(struct queue *queue, struct chain *chain)
{
	uint16_t waiting;

	if (!queue->started || queue->broken)
		return false;
	waiting = (uint16_t)(queue->available->idx - queue->next_available);
	if (waiting == 0)
		return false;
	if (queue->budget == 0) {
		queue->over_budget = true;
		return false;
	}
	atomic_thread_fence(memory_order_acquire);
	chain->head = queue->available->ring[queue->next_available % queue->layout.size];
	if (waiting > queue->layout.size || !gather(queue, chain)) {
		queue->broken = true;
		return false;
	}
	queue->next_available++;
	queue->budget--;
	return true;
}

void queue_unpop(struct queue *queue, uint16_t count)
{
	queue->next_available = (uint16_t)(queue->next_available - count);
	queue->budget += count;
}

void queue_push(struct queue *queue, uint16_t head, size_t written)
{
	volatile struct vring_used_elem *entry =
		&queue->used->ring[queue->next_used++ % queue->layout.size];

	entry->id = head;
	entry->len = (uint32_t)MIN(written, UINT32_MAX);
}

bool queue_end_turn(struct queue *queue)
{
	if (!queue->started || queue->published == queue->next_used)
		return false;
	find_used_ring(queue); /* which notes it as written */
	atomic_thread_fence(memory_order_release);
	queue->used->idx = queue->next_used;
	queue->published = queue->next_used;
	atomic_thread_fence(
		memory_order_seq_cst); /* pairs with the driver's, as it goes to sleep */
	return !(queue->available->flags & VRING_AVAIL_F_NO_INTERRUPT);
}
