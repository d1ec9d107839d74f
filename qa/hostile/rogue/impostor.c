/*
 * impostor.c - speaking to the host in guest-init's place, on sockets borrowed from it.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "lib/file.h"
#include "lib/guest_protocol.h"
#include "rogue.h"

#define INIT_FDS 64
#define CALLS_MAX 1000
#define REPLY_LEN_MAX (4 * MIB)
#define NAME_MARK "lie-"

/* Each keeps its number, by which guest-init's epoll set knows it. */
static void borrow_descriptors(void)
{
	const int init = fcntl((int)syscall(SYS_pidfd_open, 1, 0), F_DUPFD, INIT_FDS);

	if (init < 0)
		rogue_fail("open guest-init");
	for (int fd = STDERR_FILENO + 1; fd < INIT_FDS; fd++) {
		const int copy = (int)syscall(SYS_pidfd_getfd, init, fd, 0);

		if (copy >= 0 && copy != fd) {
			dup2(copy, fd);
			close(copy);
		}
	}
}

static int find_socket(unsigned port, bool listening)
{
	for (int fd = 0; fd < INIT_FDS; fd++) {
		struct sockaddr_vm address = { 0 };
		socklen_t len = sizeof(address), flag_len = sizeof(int);
		int listens;

		if (getsockname(fd, (void *)&address, &len) == 0 &&
		    address.svm_family == AF_VSOCK && address.svm_port == port &&
		    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_len) == 0 &&
		    listens == listening)
			return fd;
	}
	rogue_fail("find guest-init's socket");
}

static void hide_from_init(int socket_fd)
{
	for (int fd = 0; fd < INIT_FDS; fd++)
		if (epoll_ctl(fd, EPOLL_CTL_DEL, socket_fd, NULL) == 0)
			return;
	rogue_fail("find guest-init's epoll set");
}

/* The file is a u32 count and a u32 length; that many bytes to send once; the rest to repeat. */
static void send_file(int fd, const char *path)
{
	AUTO_BUF struct buf content = { 0 };
	AUTO_FD int file = open(path, O_RDONLY);
	uint32_t repeats, head_len;
	const void *head;
	struct error err;
	struct reader r;

	if (file < 0 || fd_read_all(file, REPLY_LEN_MAX, &content, &err) < 0)
		return;
	r = buf_reader(&content);
	repeats = reader_u32(&r);
	head_len = reader_u32(&r);
	head = reader_take(&r, head_len);
	if (!head || fd_write(fd, head, head_len) < 0)
		return;
	while (repeats-- && fd_write(fd, r.at, r.left) == 0)
		continue;
}

/* A request that has NAME_MARK in a text names its reply. Any other goes by its type. */
static void answer(int fd, const char *folder)
{
	char request[4096] = { 0 }, path[4200];
	const ssize_t len = read(fd, request, sizeof(request) - 1);
	const char *name = memmem(request, sizeof(request), NAME_MARK, strlen(NAME_MARK));

	if (len <= 0)
		return;
	if (name)
		snprintf(path, sizeof(path), "%s/%s", folder, name + strlen(NAME_MARK));
	else
		snprintf(path, sizeof(path), "%s/%u", folder, (uint8_t)request[4]);
	puts(strrchr(path, '/') + 1);
	send_file(fd, path);
}

int impostor_answer_calls(const char *folder)
{
	struct pollfd listener = { .events = POLLIN };

	borrow_descriptors();
	listener.fd = find_socket(GUEST_PORT_CALL, true);
	hide_from_init(listener.fd);
	puts("listening");
	for (int i = 0; i < CALLS_MAX && poll(&listener, 1, -1) > 0; i++) {
		AUTO_FD int fd = accept(listener.fd, NULL, NULL);

		if (fd >= 0)
			answer(fd, folder);
	}
	return 0;
}

int impostor_send_control(const char *path)
{
	int control;

	puts("ready");
	getchar();
	borrow_descriptors();
	control = find_socket(GUEST_PORT_CONTROL, false);
	send_file(control, path);
	return 0;
}
