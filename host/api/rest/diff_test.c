#include "diff.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

#define FILE_MODE (S_IFREG | 0644)
#define DIR_MODE (S_IFDIR | 0755)

static struct request req;
static struct diff diff;

static int set_up(UNUSED void **state)
{
	req = (struct request){ .state = &diff };
	diff = (struct diff){ .limit = DEFAULT_LIMIT };
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (int i = 0; i < SIDE_COUNT; i++)
		buf_free(&diff.sides[i].call.in);
	diff_release(&diff);
	buf_free(&req.reply.body);
	pairs_free(&req.reply.headers);
	return 0;
}

static void say(int side, const char *path, uint32_t image_mode, uint32_t mode, uint8_t content)
{
	const uint8_t rest[FINGERPRINT_REST_LEN] = { [FINGERPRINT_REST_LEN - 1] = content };
	struct buf *in = &diff.sides[side].call.in;
	size_t begun = frame_begin(in, FRAME_DIFFERENCE);

	buf_text(in, path);
	buf_u32(in, image_mode);
	buf_u32(in, mode);
	buf_add(in, rest, sizeof(rest));
	frame_end(in, begun);
}

static void end_both(void)
{
	for (int i = 0; i < SIDE_COUNT; i++)
		frame_add(&diff.sides[i].call.in, FRAME_END, NULL, 0);
}

static void assert_changes(const char *expected, bool is_truncated)
{
	AUTO_FREE char *text = xasprintf("{\"changes\":[%s", bytes_as_text(&req.reply.body));
	AUTO_JSON json_t *reply = json_loads(text, 0, NULL);
	const json_t *changes = json_object_get(reply, "changes");
	AUTO_BUF struct buf seen = { 0 };

	assert_true(req.reply.done);
	for (size_t i = 0; i < json_array_size(changes); i++) {
		const char *path, *change, *type;

		assert_ok(json_unpack(json_array_get(changes, i), "{ss ss ss!}", "path", &path,
				      "change", &change, "type", &type));
		buf_printf(&seen, "%s %s %s;", change, type, path);
	}
	assert_string_equal(bytes_as_text(&seen), expected);
	assert_ptr_equal(json_object_get(reply, "truncated"), json_boolean(is_truncated));
}

static void a_path_that_one_side_lacks_is_as_the_image_has_it(UNUSED void **state)
{
	say(FROM, "/a", 0, DIR_MODE, 0);
	say(FROM, "/a/b", FILE_MODE, 0, 0);
	say(FROM, "/a.c", FILE_MODE, FILE_MODE, 1);
	say(TO, "/a/c", 0, S_IFLNK | 0777, 1);
	say(TO, "/b", DIR_MODE, 0, 0);
	end_both();
	assert_ok(merge(&req, &err));
	assert_changes("removed directory /a;added file /a/b;added symlink /a/c;"
		       "changed file /a.c;removed directory /b;",
		       false);
}

static void a_path_that_both_have_is_compared(UNUSED void **state)
{
	say(FROM, "/gone", FILE_MODE, 0, 0);
	say(TO, "/gone", FILE_MODE, 0, 0);
	say(FROM, "/mode", 0, FILE_MODE, 1);
	say(TO, "/mode", 0, FILE_MODE | 0111, 1);
	say(FROM, "/same", 0, FILE_MODE, 1);
	say(TO, "/same", 0, FILE_MODE, 1);
	say(FROM, "/text", 0, FILE_MODE, 1);
	say(TO, "/text", 0, FILE_MODE, 2);
	say(FROM, "/\xff", FILE_MODE, 0, 0);
	say(TO, "/\xff", FILE_MODE, S_IFIFO, 0);
	end_both();
	assert_ok(merge(&req, &err));
	assert_changes("changed file /mode;changed file /text;added other /\xef\xbf\xbd;", false);
}

static void only_a_change_beyond_the_limit_truncates(UNUSED void **state)
{
	for (uint64_t limit = 1; limit <= 2; limit++) {
		diff.limit = limit;
		say(TO, "/a", 0, FILE_MODE, 0);
		say(TO, "/b", 0, FILE_MODE, 0);
		end_both();
		assert_ok(merge(&req, &err));
		assert_changes(limit == 1 ? "added file /a;" : "added file /a;added file /b;",
			       limit == 1);
		tear_down(NULL);
		set_up(NULL);
	}
}

static void nothing_is_decided_until_both_have_spoken(UNUSED void **state)
{
	say(TO, "/a", 0, FILE_MODE, 0);
	assert_ok(merge(&req, &err));
	assert_int_equal(req.reply.body.len, 0);
	diff.sides[FROM].call.ended = true;
	assert_fails(merge(&req, &err), ERR_UNAVAILABLE, "ended before the call was complete");
}

static void a_guest_cannot_repeat_or_disorder_paths(UNUSED void **state)
{
	static const char *const bad[] = { "/m", "/a", "/", "z", "" };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		diff.sides[FROM].has_ended = true;
		say(TO, "/m", 0, FILE_MODE, 0);
		say(TO, bad[i], 0, FILE_MODE, 0);
		assert_fails(merge(&req, &err), ERR_INTERNAL, "malformed frame");
		tear_down(NULL);
		set_up(NULL);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_path_that_one_side_lacks_is_as_the_image_has_it),
		TEST(a_path_that_both_have_is_compared),
		TEST(only_a_change_beyond_the_limit_truncates),
		TEST(nothing_is_decided_until_both_have_spoken),
		TEST(a_guest_cannot_repeat_or_disorder_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
