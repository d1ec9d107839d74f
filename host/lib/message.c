/*
 * message.c - datagrams and descriptors over Unix sockets.
 * Trusts: nothing that a peer sends; surplus descriptors are closed.
 */
#include "lib/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static void *unconst(const void *p)
{
	union {
		const void *in;
		void *out;
	} cast = { .in = p };

	return cast.out;
}

int message_send(int sock, const void *head, size_t head_len, const void *tail, size_t tail_len,
		 int fd)
{
	struct iovec parts[] = { { unconst(head), head_len }, { unconst(tail), tail_len } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };
	union rights rights = { .space = { 0 } };

	if (fd >= 0) {
		rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(rights.space + CMSG_LEN(0), &fd, sizeof(fd));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	return sendmsg(sock, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

ssize_t message_receive(int sock, void *bytes, size_t size, int *fd)
{
	struct iovec part = { bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union rights rights = { .space = { 0 } };
	AUTO_FD int received = -1;
	ssize_t len;

	if (fd) {
		*fd = -1;
		message.msg_control = &rights;
		/* CMSG_SPACE() has padding in which the kernel would fit a second descriptor. */
		message.msg_controllen = CMSG_LEN(sizeof(int));
	}
	len = recvmsg(sock, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (len < 0)
		return errno == ECONNRESET ? 0 : -1;
	if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&received, rights.space + CMSG_LEN(0), sizeof(int));
	if (message.msg_flags & MSG_TRUNC) {
		drop_fd(&received);
		errno = EMSGSIZE;
		return -1;
	}
	if (fd && len > 0)
		*fd = take_fd(&received);
	return len;
}

int gate_pass(int gate, int fd, uint8_t mark)
{
	return message_send(gate, &mark, sizeof(mark), NULL, 0, fd);
}

int gate_connect_marked(int gate, int type, uint8_t mark)
{
	int pair[2], saved;

	if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;
	if (gate_pass(gate, pair[1], mark) == 0) {
		close(pair[1]);
		return pair[0];
	}
	saved = errno;
	close(pair[0]);
	close(pair[1]);
	errno = saved;
	return -1;
}

int gate_accept_marked(int gate, uint8_t *mark)
{
	int fd;
	ssize_t len = message_receive(gate, mark, sizeof(*mark), &fd);

	if (len == 0)
		errno = EPIPE;
	else if (fd < 0 && (len > 0 || errno == EMSGSIZE))
		errno = EBADMSG;
	return fd;
}

int gate_connect(int gate, int type)
{
	return gate_connect_marked(gate, type, 0);
}

int gate_accept(int gate)
{
	uint8_t mark;

	return gate_accept_marked(gate, &mark);
}
