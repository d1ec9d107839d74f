/*
 * microvm.c - stands in for the gate. A call's answer is there before its request, so nothing
 * waits.
 */
#include "microvm.h"

#include <sys/socket.h>

#include "common/args.h"
#include "common/target.h"
#include "common/wire.h"

static struct buf answer, later;
static int guest = -1;

/* Packets keep the two parts of the answer apart. */
WRAP(int, gate_connect, UNUSED int gate, UNUSED int type)
{
	int fd;

	drop_fd(&guest);
	fd = wire_open(SOCK_SEQPACKET, &guest);
	wire_send(guest, answer.data, answer.len);
	wire_send(guest, later.data, later.len);
	shutdown(guest, SHUT_WR);
	return fd;
}

void microvm_step(uint8_t op, struct reader args)
{
	if (op == 'F')
		args_add_frame(args, &answer);
	else if (op == 'R' || op == 'L')
		buf_add(op == 'R' ? &answer : &later, args.at, args.left);
}

const struct buf *microvm_answer(void)
{
	return &answer;
}

void microvm_take_request(struct buf *out)
{
	wire_receive(guest, out);
}

void microvm_reset(void)
{
	drop_fd(&guest);
	buf_free(&answer);
	buf_free(&later);
}
