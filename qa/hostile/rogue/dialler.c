/*
 * dialler.c - a flood of vsock connections to the host, which offers none.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "rogue.h"

#define PORTS 1100U /* guest-init's own numbers, and the first that the host dials from */
#define DIALS_MAX 1000000U

static bool is_reset(unsigned port)
{
	const struct sockaddr_vm host = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_HOST,
		.svm_port = port,
	};
	const struct timeval patience = { .tv_sec = 60 };
	const int fd = socket(AF_VSOCK, SOCK_STREAM, 0);
	bool reset;

	if (fd < 0 || setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT_OLD, &patience,
				 sizeof(patience)) < 0)
		rogue_fail("make a socket");
	reset = connect(fd, (const void *)&host, sizeof(host)) < 0 && errno == ECONNRESET;
	close(fd);
	return reset;
}

int dialler_flood(void)
{
	unsigned dials = 0, resets = 0;

	puts("flooding");
	while (dials < PORTS || (dials < DIALS_MAX && !rogue_is_interrupted()))
		resets += is_reset(dials++ % PORTS);
	printf("%u %u\n", dials, resets);
	return 0;
}
