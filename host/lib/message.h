/*
 * message.h - datagrams between our programs, on SOCK_SEQPACKET sockets, with at most one fd.
 * Neither call blocks or raises SIGPIPE.
 */
#pragma once

#include <sys/types.h>

#include "lib/base.h"

/* Sends `head` and `tail` as one message, with a copy of `fd` unless it is -1. 0, or -1 with errno.
 */
int message_send(int sock, const void *head, size_t head_len, const void *tail, size_t tail_len,
		 int fd);

/*
 * Gives the message's length, 0 if the peer has gone, or -1 with errno: EAGAIN if there is none,
 * EMSGSIZE if it did not fit. *fd is the descriptor that came with it, or -1. With `fd` NULL the
 * kernel discards any.
 */
ssize_t message_receive(int sock, void *bytes, size_t size, int *fd);

/*
 * A gate is a socket over which one program opens connections to another, with no name to dial
 * and no wait: it makes a socket pair, sends one end through, and can write to the other at once.
 *
 * gate_connect() gives a non-blocking socket of `type`, or -1 with errno (EAGAIN: the far side is
 * not keeping up; EPIPE or ECONNRESET: it has gone). gate_accept() gives the other end, or -1 with
 * errno (EAGAIN, EPIPE, or EBADMSG for a message that was no connection).
 */
int gate_connect(int gate, int type);
int gate_accept(int gate);

/* The same, with a byte that says what the connection is for. The two above use 0. */
int gate_connect_marked(int gate, int type, uint8_t mark);
int gate_accept_marked(int gate, uint8_t *mark);
/* Sends a copy of a socket that is connected already. 0, or -1 with errno. */
int gate_pass(int gate, int fd, uint8_t mark);
