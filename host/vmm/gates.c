/*
 * gates.c - accepting streams from api. Each supervisor that adopts this vmm brings one more gate.
 * Runs in: vmm.
 */
#include "gates.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "lib/message.h"
#include "virtio/devices.h"

#define GATES_MAX 8

static struct watch gates[GATES_MAX];
static size_t gates_added;
static struct device *device;

/* A mount's stream is marked with its port. It is no call, so it keeps no guest awake. */
static bool accept_stream(int gate)
{
	uint8_t mark;
	const int fd = gate_accept_marked(gate, &mark);

	if (fd >= 0 && mark >= GUEST_PORT_MOUNTS)
		vsock_connect(device, fd, mark, false);
	else if (fd >= 0)
		vsock_connect(device, fd, GUEST_PORT_CALL, true);
	return fd >= 0;
}

static void on_gate(struct watch *watch, UNUSED uint32_t events)
{
	if (!accept_stream(watch->fd) && errno == EPIPE)
		watch_close(watch);
}

int gates_add(struct device *vsock, int fd, struct error *err)
{
	struct watch *gate = &gates[gates_added++ % GATES_MAX];

	device = vsock;
	watch_close(gate);
	if (watch_start(gate, fd, EPOLLIN, on_gate, err) < 0) {
		close(fd);
		return -1;
	}
	return 0;
}

void gates_close_all(void)
{
	for (struct watch *gate = gates; gate < gates + GATES_MAX; gate++) {
		if (!watch_active(gate))
			continue;
		shutdown(gate->fd, SHUT_RDWR);
		while (accept_stream(gate->fd))
			continue;
		watch_close(gate);
	}
}
