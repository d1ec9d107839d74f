#include "guest_testing.h"

#define CALL "/filesystem.Filesystem/"

static void an_entry_is_described_whatever_bytes_it_holds(UNUSED void **state)
{
	client_call(CALL "Stat", "{'path':'a'}");
	guest_expect_call(FRAME_STAT, "tt", "", "a");
	guest_send(FRAME_ENTRY, "tiqqttbti", "/d/\xff", 041777, -1L, 1000000001L, "u", "g", 0, "",
		   0);
	assert_reply(200,
		     "{'entry':{'name':'\\ufffd','path':'/d/\\ufffd','type':'FILE_TYPE_DIRECTORY',"
		     "'size':'9223372036854775807','mode':511,'permissions':'dtrwxrwxrwx',"
		     "'owner':'u','group':'g','modifiedTime':'1970-01-01T00:00:01.000000001Z'}}");
}

static void a_malformed_entry_fails_a_listing(UNUSED void **state)
{
	client_call(CALL "ListDir", "{'path':'/','depth':2}");
	guest_expect_call(FRAME_LIST_DIR, "tti", "", "/", 2);
	guest_send_file_entry("/a");
	guest_send(FRAME_ENTRY, "t", "/b");
	assert_refused(500, "malformed frame");
}

static void a_long_listing_is_streamed_and_broken_off_if_it_is_cut(UNUSED void **state)
{
	client_call(CALL "ListDir", "{}");
	assert_true(guest_is_called());
	while (!world.received.len)
		guest_send_file_entry("/a");
	assert_true(world.received.len < 2 * WINDOW);
	guest_hang_up();
	assert_true(world.req.reply.broken);
}

static void a_watch_starts_once_it_is_armed(UNUSED void **state)
{
	client_stream(CALL "WatchDir", STREAM,
		      "{'path':'d','recursive':true,'include_entry':true}");
	guest_expect_call(FRAME_WATCH, "ttb", "", "d", WATCH_RECURSIVE | WATCH_ENTRIES);
	assert_int_equal(world.received.len, 0);
	guest_send(FRAME_OK, "");
	guest_send(FRAME_CHANGE, "btb", CHANGE_REMOVE, "a", 0);
	assert_message(0, "{'start':{}}");
	assert_message(0, "{'filesystem':{'name':'a','type':'EVENT_TYPE_REMOVE'}}");
	guest_send(FRAME_CHANGE, "btb", 6, "a", 0);
	assert_refused(200, "malformed frame");
}

static void a_move_needs_both_paths(UNUSED void **state)
{
	client_call(CALL "Move", "{'source':'a'}");
	assert_refused(400, "destination is required");
	client_call(CALL "Move", "{'source':'a','destination':'b'}");
	guest_expect_call(FRAME_MOVE, "ttt", "", "a", "b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(an_entry_is_described_whatever_bytes_it_holds),
		world_test(a_malformed_entry_fails_a_listing),
		world_test(a_long_listing_is_streamed_and_broken_off_if_it_is_cut),
		world_test(a_watch_starts_once_it_is_armed),
		world_test(a_move_needs_both_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
