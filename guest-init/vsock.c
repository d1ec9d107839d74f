/*
 * vsock.c - listening sockets. A process in the guest could dial one too, and is turned away.
 */
#include "vsock.h"

#include <errno.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

int vsock_listen(unsigned port, int backlog, struct error *err)
{
	const struct sockaddr_vm address = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_ANY,
		.svm_port = port,
	};
	AUTO_FD int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const void *)&address, sizeof(address)) < 0 ||
	    listen(fd, backlog) < 0)
		return fail_errno(err, "listen on vsock port %u", port);
	return take_fd(&fd);
}

int vsock_accept(int listener)
{
	struct sockaddr_vm peer = { 0 };
	socklen_t len = sizeof(peer);
	int fd = accept4(listener, (void *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 || peer.svm_cid == VMADDR_CID_HOST)
		return fd;
	close(fd);
	errno = EAGAIN;
	return -1;
}
