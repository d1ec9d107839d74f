#include "guest_testing.h"

#define MODIFIED "Sun, 09 Sep 2001 01:46:40 GMT"

static void open_file(long offset, long length, long size)
{
	guest_expect_call(FRAME_READ, "ttqq", "", "d/é\".html", offset, length);
	guest_send(FRAME_OPENED, "qq", size, 1000000000000000000L);
}

static void get(const char *headers)
{
	client_request("GET", "/files?path=d/%C3%A9%22.html", headers, "");
}

static void send_whole(const char *text)
{
	guest_send(FRAME_DATA, "r", text);
	if (!world.req.reply.done)
		guest_send(FRAME_END, "");
}

static void a_short_file_has_its_true_length_and_is_never_a_page(UNUSED void **state)
{
	get(TO_ENVD);
	open_file(0, -1, 4096);
	send_whole("short");
	assert_refused(200, "short");
	assert_int_equal(world.req.reply.length, 5);
	assert_header("content-type", "application/octet-stream");
	assert_header("content-disposition", "attachment; filename*=UTF-8''%C3%A9%22.html");
	assert_header("x-content-type-options", "nosniff");
	assert_header("last-modified", MODIFIED);
}

static void a_long_file_never_differs_from_the_length_that_was_promised(UNUSED void **state)
{
	static const struct {
		long size, length;
		size_t received;
		bool broken;
	} cases[] = {
		{ WINDOW + 4, WINDOW + 4, WINDOW + 4, false },
		{ WINDOW + 1, WINDOW + 1, WINDOW + 1, false }, /* it grew */
		{ WINDOW + 5, WINDOW + 5, WINDOW + 4, true }, /* it shrank */
		{ 0, -1, WINDOW + 4, false }, /* under /proc */
	};
	AUTO_FREE char *much = repeated('x', WINDOW);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		get(TO_ENVD);
		open_file(0, -1, cases[i].size);
		guest_send(FRAME_DATA, "r", much);
		send_whole("more");
		assert_true(world.req.reply.done);
		assert_int_equal(world.req.reply.length, cases[i].length);
		assert_int_equal(world.received.len, cases[i].received);
		assert_int_equal(world.req.reply.broken, cases[i].broken);
	}
}

static void a_stream_that_is_cut_is_not_a_file(UNUSED void **state)
{
	get(TO_ENVD);
	open_file(0, -1, 10);
	guest_send(FRAME_DATA, "r", "half");
	guest_hang_up();
	assert_refused(502, "ended before");
}

static void a_range_holds_only_for_the_file_that_it_was_meant_for(UNUSED void **state)
{
	get(TO_ENVD "range: bytes=-2\nif-range: " MODIFIED "\n");
	open_file(-2, 2, 10);
	send_whole("89 and more");
	assert_string_equal(bytes_as_text(&world.received), "89");
	assert_int_equal(world.req.reply.status, 206);
	assert_header("content-range", "bytes 8-9/10");

	get(TO_ENVD "range: bytes=10-\n");
	open_file(10, -1, 10);
	assert_refused(416, "beyond the end");
	assert_header("content-range", "bytes */10");

	get(TO_ENVD "range: bytes=1-1\nif-range: \"other\"\n");
	open_file(1, 1, 3);
	open_file(0, -1, 3);
	send_whole("all");
	assert_refused(200, "all");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(a_short_file_has_its_true_length_and_is_never_a_page),
		world_test(a_long_file_never_differs_from_the_length_that_was_promised),
		world_test(a_stream_that_is_cut_is_not_a_file),
		world_test(a_range_holds_only_for_the_file_that_it_was_meant_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
