/*
 * guest_link_fuzz.c - the guest protocol as a vmm reads it. The supervisor gets at most one answer
 * to each question, whatever the guest says.
 *
 *   B  u8 is booting      open the control stream; nothing happens before this
 *   Q  u8 patience        the supervisor asks on the control stream
 *   C                     or on the call port
 *   W                     or has the guest thawed
 *   F  u8 port, frame     the guest sends a frame
 *   R  u8 port, bytes     or any bytes
 *   X  u8 port            or closes the stream
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "common/args.h"
#include "common/replay.h"
#include "common/target.h"
#include "common/wire.h"
#include "guest_control.h"
#include "virtio/devices.h"

static int guest[2] = { -1, -1 }; /* its ends of the two streams */
static bool is_open, is_lost, is_waiting;

void vsock_connect(UNUSED struct device *device, int fd, uint32_t port, UNUSED bool is_call)
{
	int *end = &guest[port == GUEST_PORT_CALL];

	drop_fd(end);
	*end = fd;
}

static void on_answer(const struct error *failure)
{
	assert_true(is_waiting);
	is_waiting = false;
	if (failure)
		assert_in_range(failure->kind, 0, ERR_KIND_COUNT - 1);
}

static void on_lost(UNUSED const struct error *cause)
{
	assert_false(is_lost);
	is_lost = true;
}

static void ask(uint8_t op, uint8_t patience)
{
	AUTO_BUF struct buf request = { 0 };

	frame_add(&request, FRAME_QUIESCE, NULL, 0);
	is_waiting = op != 'W';
	if (op == 'Q')
		guest_control_ask(&request, on_answer, patience * 100U);
	else if (op == 'C')
		assert_ok(guest_control_call(&request, on_answer, &err));
	else
		guest_control_thaw();
}

static void settle(void)
{
	for (int i = 0; i < 8; i++)
		loop_turn(0);
}

static void step(uint8_t op, struct reader args)
{
	const uint8_t first = reader_u8(&args);
	int *end = &guest[first % 2];
	AUTO_BUF struct buf bytes = { 0 };

	if (op == 'B' && !is_open) {
		guest_control_open(NULL, first, on_lost);
		is_open = true;
	}
	if (!is_open || is_lost)
		return;
	if ((op == 'Q' || op == 'C' || op == 'W') && !is_waiting && !guest_control_is_stuck())
		ask(op, first);
	else if (op == 'F')
		args_add_frame(args, &bytes);
	else if (op == 'R')
		buf_add(&bytes, args.at, args.left);
	else if (op == 'X')
		drop_fd(end);
	wire_send(*end, bytes.data, bytes.len);
	settle();
}

static void setup(void)
{
	assert_ok(loop_open(&err));
}

/* A guest that is booting is dialled until it answers. Once it has, its end is final. */
static void end(void)
{
	static const uint8_t ok[] = { 0, FRAME_OK, 0 };

	for (int tries = 0; is_open && !is_lost; tries++) {
		assert_in_range(tries, 0, 2);
		guest_control_abandon();
		is_waiting = false;
		step('W', reader_of(ok, 1));
		step('F', reader_of(ok, sizeof(ok)));
		step('X', reader_of(ok, 1));
		replay_advance(1000);
		settle();
	}
	guest_control_abandon();
	drop_fd(&guest[0]);
	drop_fd(&guest[1]);
	is_open = is_lost = is_waiting = false;
}

const struct target target = { setup, .step = step, .end = end };
