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

static void on_gate(struct watch *watch, UNUSED uint32_t events)
{
	int fd = gate_accept(watch->fd);

	if (fd >= 0)
		vsock_connect(device, fd, GUEST_PORT_CALL, true);
	else if (errno == EPIPE)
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
		for (int fd; (fd = gate_accept(gate->fd)) >= 0;)
			vsock_connect(device, fd, GUEST_PORT_CALL, true);
		watch_close(gate);
	}
}
