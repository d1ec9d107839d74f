/*
 * caller.c - sends requests through a gate, as api does.
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "appliance.h"
#include "caller.h"
#include "common/wire.h"
#include "handlers.h"
#include "lib/loop.h"
#include "lib/message.h"

static int gate, api = -1;
static void (*hear)(const struct control_request *, const struct control_reply *, struct reader);
static struct {
	struct control_request request;
	bool is_open;
} asked[CALLER_REQUESTS_MAX + 1]; /* by serial */
static uint32_t serial;

void caller_setup(void (*given)(const struct control_request *, const struct control_reply *,
				struct reader))
{
	int far_end;

	hear = given;
	gate = wire_open(SOCK_SEQPACKET, &far_end);
	assert_ok(call_setup(far_end, dispatch, &err));
}

void caller_connect(void)
{
	drop_fd(&api);
	assert_ok(api = gate_connect(gate, SOCK_SEQPACKET));
	serial = 0;
	loop_turn(0);
}

void caller_ask(struct control_request request, enum role role, const struct buf *tail, int fd)
{
	assert_in_range(++serial, 1, CALLER_REQUESTS_MAX);
	request.serial = serial;
	if (role != ROLE_NONE)
		TEXT_COPY(request.key, appliance_key(role));
	asked[serial].request = request;
	asked[serial].is_open =
		message_send(api, &request, sizeof(request), tail->data, tail->len, fd) == 0;
}

void caller_listen(void)
{
	static struct {
		struct control_reply reply;
		uint8_t tail[CONTROL_TAIL_MAX];
	} in;
	const struct control_reply *reply = &in.reply;
	ssize_t len;

	for (loop_turn(0); (len = message_receive(api, &in, sizeof(in), NULL)) > 0; loop_turn(0)) {
		if (reply->kind == CONTROL_IDENTITY)
			continue;
		assert_in_range(reply->kind, CONTROL_DONE, CONTROL_FAILED);
		assert_in_range(reply->serial, 1, serial);
		assert_true(asked[reply->serial].is_open);
		asked[reply->serial].is_open = reply->kind == CONTROL_ITEM;
		if (reply->kind == CONTROL_FAILED)
			assert_non_null(memchr(reply->error.text, 0, sizeof(reply->error.text)));
		hear(&asked[reply->serial].request, reply,
		     reader_of(in.tail, (size_t)len - sizeof(*reply)));
	}
}

void caller_hang_up(void)
{
	for (uint32_t i = 1; i <= serial; i++)
		assert_false(asked[i].is_open);
	drop_fd(&api);
	loop_turn(0);
}
