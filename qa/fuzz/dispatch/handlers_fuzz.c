/*
 * handlers_fuzz.c - any request from api, through the supervisor's dispatcher and its handlers.
 * Every job fails with its work undone, so this reaches all that is checked on the event loop, and
 * what is undone afterwards. Each request is answered once, and tells no token to the wrong key.
 *
 *   S  u16 offset, bytes          they go into the next request, after its key
 *   Q  u8 op, u8 role, payload    that request, with this tail. With 128 in `role`, also a stream
 *   B                             the id of the newest build goes into it
 *   J                             the oldest job ends
 *   X                             api hangs up, and connects again
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "appliance.h"
#include "build.h"
#include "caller.h"
#include "common/args.h"
#include "common/replay.h"
#include "common/target.h"
#include "common/wire.h"
#include "jobs.h"

#define WITH_STREAM 128
#define BODY_AT offsetof(struct control_request, create)
#define DAY_MS (24 * 3600000UL)

static const struct error undone = { ERR_UNAVAILABLE, "no job is done here" };

static struct control_request next;
static bool has_named_secrets; /* so a reply may only be repeating one */

static bool has(const void *bytes, size_t len, const char *text)
{
	return len && memmem(bytes, len, text, strlen(text));
}

static bool tells_too_much(const void *bytes, size_t len, bool may_change)
{
	return has(bytes, len, THEIR_TOKEN) || has(bytes, len, SECRET_VALUE) ||
	       (!may_change && has(bytes, len, OUR_TOKEN));
}

/* The part that could hold a token. Unlike gcc, clang leaves the rest of a union as it finds it. */
static struct reader member_of(enum control_op op, const struct control_reply *reply)
{
	if (reply->kind == CONTROL_FAILED)
		return reader_of(reply->error.text, strlen(reply->error.text));
	if (op == OP_VOLUME_GET || (op == OP_VOLUME_LIST && reply->kind == CONTROL_ITEM))
		return reader_of(&reply->volume, sizeof(reply->volume));
	if (op == OP_SANDBOX_GET || (op == OP_SANDBOX_LIST && reply->kind == CONTROL_ITEM))
		return reader_of(&reply->sandbox, sizeof(reply->sandbox));
	return reader_of("", 0);
}

static void hear(const struct control_request *asked, const struct control_reply *reply,
		 struct reader tail)
{
	const struct reader member = member_of(asked->op, reply);
	const bool may_change = strcmp(asked->key, appliance_key(ROLE_MEMBER)) == 0 ||
				strcmp(asked->key, appliance_key(ROLE_ADMINISTRATOR)) == 0;

	if (has_named_secrets)
		return;
	assert_false(tells_too_much(tail.at, tail.left, may_change));
	assert_false(tells_too_much(member.at, member.left, may_change));
}

static void ask(struct reader args)
{
	const uint8_t op = reader_u8(&args), flags = reader_u8(&args);
	const enum role role = flags % (ROLE_ADMINISTRATOR + 1);
	AUTO_FD int far_end = -1, near_end = -1;
	AUTO_BUF struct buf tail = { 0 };

	if (flags & WITH_STREAM)
		near_end = wire_open(SOCK_STREAM, &far_end);
	args_add_payload(args, &tail);
	next.op = op;
	has_named_secrets |= tells_too_much(&next, sizeof(next), false) ||
			     tells_too_much(tail.data, tail.len, false);
	caller_ask(next, role, &tail, far_end);
	memset(&next, 0, sizeof(next));
}

static void patch(struct reader args)
{
	const size_t at = BODY_AT + reader_u16(&args) % (sizeof(next) - BODY_AT);

	if (args.left)
		memcpy((uint8_t *)&next + at, args.at, MIN(args.left, sizeof(next) - at));
}

static void name_newest_build(void)
{
	BUILD_EACH(build)
		TEXT_COPY(next.template.build, build->info.build_id);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'S')
		patch(args);
	else if (op == 'Q')
		ask(args);
	else if (op == 'B')
		name_newest_build();
	else if (op == 'J' && jobs_oldest())
		jobs_skip(&undone);
	else if (op == 'X')
		caller_connect();
	caller_listen();
}

static void end_jobs(void)
{
	for (int count = 0; caller_listen(), jobs_oldest(); count++) {
		assert_in_range(count, 0, 64 * KIB);
		jobs_skip(&undone);
	}
}

static void setup(void)
{
	appliance_setup();
	caller_setup(hear);
}

static void begin(void)
{
	appliance_enter();
	memset(&next, 0, sizeof(next));
	has_named_secrets = false;
	caller_connect();
}

static void end(void)
{
	end_jobs();
	replay_advance(DAY_MS);
	end_jobs();
	caller_hang_up();
	appliance_leave();
	end_jobs();
}

const struct target target = { setup, begin, step, end };
