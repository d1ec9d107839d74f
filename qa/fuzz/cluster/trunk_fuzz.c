/*
 * trunk_fuzz.c - the frames that another node sends, while this end reads, writes and hangs up.
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "channel.h"
#include "common/target.h"
#include "lib/loop.h"
#include "lib/message.h"

static struct trunk trunk;
static int fds[8]; /* the first channel's, and then the last few that came through it */
static size_t taken;
static bool is_broken;

static void on_output(UNUSED struct trunk *own)
{
}

static void begin(void)
{
	int pair[2];

	assert_ok(loop_open(&err));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair));
	memset(fds, -1, sizeof(fds));
	fds[0] = pair[0];
	taken = is_broken = 0;
	trunk_open(&trunk, pair[1], false, on_output);
}

static void step(uint8_t op, struct reader args)
{
	static uint8_t bytes[CHANNEL_MESSAGE_MAX];
	int *fd = &fds[op == 'F' ? 0 : reader_u8(&args) % ARRAY_LEN(fds)], came = -1;

	if (is_broken)
		return;
	if (op == 'F') {
		buf_add(&trunk.in, args.at, args.left);
		is_broken = trunk_receive(&trunk, &err) < 0;
	} else if (op == 'R' && message_receive(*fd, bytes, sizeof(bytes), &came) > 0 &&
		   came >= 0) {
		fd = &fds[1 + taken++ % (ARRAY_LEN(fds) - 1)];
		drop_fd(fd);
		*fd = came;
	} else if (op == 'W') {
		send(*fd, args.at, args.left, MSG_DONTWAIT | MSG_NOSIGNAL);
	} else if (op == 'C') {
		drop_fd(fd);
	}
	loop_turn(0);
	buf_free(&trunk.out);
	trunk_resume(&trunk);
}

static void end(void)
{
	trunk_close(&trunk);
	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		drop_fd(&fds[i]);
	loop_close();
}

const struct target target = { .begin = begin, .step = step, .end = end };
