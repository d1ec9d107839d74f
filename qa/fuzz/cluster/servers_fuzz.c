/*
 * servers_fuzz.c - what etcd and S3 answer. What the supervisor is told of it is well formed, and
 * no object opens but one that was sealed for its name.
 *
 *   A  u16 status, bytes     one more reply. With none left, the server is out of reach
 *   O  bytes                 one more, which is those bytes as a sound object
 *   E  u8 which, u8 member_op   a request to etcd that has one answer
 *   W  u64 revision          follows etcd, until no reply is left
 *   S  u8 object_op          a request to S3
 */
#include "lib/test.h"

#include <poll.h>

#include "common/replay.h"
#include "common/target.h"
#include "envelope.h"
#include "etcd.h"
#include "follow.h"
#include "gateway.h"
#include "s3.h"

#define REPLIES_MAX 16
#define NAME "a/0"
#define PIECE_LEN 100 /* of a stream */

struct setup setup = { "c", .lease = 1, .lease_s = 10, .etcd = { "", "", "" } };

static const uint8_t secret[OBJECT_KEY_LEN];
static struct {
	long status;
	struct buf body;
	bool is_sealed;
} replies[REPLIES_MAX];
static size_t reply_count, taken;
static uint8_t object_op; /* of the request to S3; 0 while etcd is followed */
static bool has_asked;

WRAP(int, web_perform, UNUSED CURL *curl, struct exchange *exchange, struct error *failure)
{
	const bool has_reply = taken < reply_count;
	struct reader body = has_reply ? buf_reader(&replies[taken].body) : reader_of(NULL, 0);
	bool goes_on = has_reply;

	buf_free(&exchange->reply);
	exchange->was_sent = has_reply;
	exchange->status = has_reply ? replies[taken++].status : 0;
	while (body.left && goes_on) {
		const size_t len = exchange->goes_on ? MIN(body.left, PIECE_LEN) : body.left;

		buf_add(&exchange->reply, reader_take(&body, len), len);
		goes_on = !exchange->goes_on || exchange->goes_on(exchange);
	}
	*(char *)buf_reserve(&exchange->reply, 1) = '\0';
	return goes_on ? 0 : fail(failure, ERR_UNAVAILABLE, "no reply");
}

WRAP(int, usleep, UNUSED useconds_t us)
{
	replay_advance(60000);
	return 0;
}

/* The supervisor hangs up after the last reply. */
WRAP(int, poll, struct pollfd *fds, nfds_t count, int wait_ms)
{
	return count == 1 ? taken == reply_count : __real_poll(fds, count, wait_ms);
}

WRAP(int, cluster_receive, UNUSED int fd, struct buf *content, struct error *failure)
{
	if (has_asked)
		return fail(failure, ERR_UNAVAILABLE, "no more");
	has_asked = true;
	buf_u8(content, object_op);
	buf_text(content, NAME);
	return 0;
}

WRAP(void, cluster_send_error, UNUSED int fd, const struct error *failure)
{
	assert_non_null(memchr(failure->text, 0, sizeof(failure->text)));
}

WRAP(int, cluster_send, UNUSED int fd, struct reader content, UNUSED struct error *failure)
{
	struct step news;

	if (object_op == OBJECT_GET && has_asked)
		assert_true(replies[taken - 1].is_sealed);
	while (object_op == OBJECT_LIST && content.left) {
		const char *name = reader_text(&content);

		assert_true(strcmp(name, NAME) > 0 && strlen(name) < OBJECT_NAME_SIZE);
		assert_null(strchr(name, '.'));
	}
	if (!object_op)
		reader_take(&content, sizeof(uint8_t) + sizeof(uint64_t));
	while (!object_op && step_next(&content, &news))
		assert_true(news.type == STEP_PUT || news.type == STEP_DELETE);
	assert_false(content.bad);
	return 0;
}

static void add_reply(bool is_sealed, struct reader args)
{
	if (reply_count == REPLIES_MAX)
		return;
	replies[reply_count].is_sealed = is_sealed;
	replies[reply_count].status = is_sealed ? 200 : reader_u16(&args);
	if (is_sealed)
		assert_ok(
			envelope_seal(secret, "/c/" NAME, args, &replies[reply_count].body, &err));
	else if (!args.bad)
		buf_add(&replies[reply_count].body, args.at, args.left);
	reply_count++;
}

static void ask_etcd(struct reader args)
{
	static int (*const all[])(struct reader, struct buf *, struct error *) = {
		etcd_beat,
		etcd_head,
		etcd_commit,
		etcd_members,
	};
	const size_t which = reader_u8(&args) % ARRAY_LEN(all);
	AUTO_BUF struct buf request = { 0 }, answer = { 0 };

	if (all[which] == etcd_commit)
		step_add(&request, (struct step){ STEP_DELETE, .key = "a" });
	else
		buf_u8(&request, reader_u8(&args));
	all[which](buf_reader(&request), &answer, &err);
}

static void ask_s3(uint8_t op)
{
	static const char *const settings[] = {
		"http://s3", "bucket", "region", "id", "secret", ""
	};
	AUTO_BUF struct buf first = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		buf_text(&first, settings[i]);
	buf_add(&first, secret, sizeof(secret));
	object_op = op;
	has_asked = false;
	s3_serve(-1, buf_reader(&first));
}

static void step(uint8_t op, struct reader args)
{
	object_op = 0;
	if (op == 'A' || op == 'O')
		add_reply(op == 'O', args);
	else if (op == 'E')
		ask_etcd(args);
	else if (op == 'W')
		follow_run(-1, reader_u64(&args));
	else if (op == 'S')
		ask_s3(OBJECT_PUT + (reader_u8(&args) - 1U) % OBJECT_LIST);
}

static void set_up(void)
{
	json_object_seed(1);
	gateway_aim("https://a,https://b");
}

static void end(void)
{
	while (reply_count)
		buf_free(&replies[--reply_count].body);
	taken = 0;
}

const struct target target = { set_up, .step = step, .end = end };
