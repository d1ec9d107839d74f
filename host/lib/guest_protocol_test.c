#include "lib/test.h"

#include "lib/guest_protocol.h"

static void a_frame_is_seen_only_once_it_is_whole(UNUSED void **state)
{
	static const char wire[] = "\x02\0\0\0\x32\0\x01\0hi";
	AUTO_BUF struct buf made = { 0 };
	AUTO_BUF struct buf in = { 0 };
	struct frame frame;

	frame_add(&made, FRAME_STDOUT, "hi", 2);
	assert_int_equal(made.len, sizeof(wire) - 1);
	assert_memory_equal(made.data, wire, made.len);
	for (size_t i = 0; i < made.len; i++) {
		assert_int_equal(frame_parse(&in, &frame, &err), 0);
		buf_u8(&in, made.data[i]);
	}
	assert_int_equal(frame_parse(&in, &frame, &err), 1);
	assert_int_equal(frame.type, FRAME_STDOUT);
	assert_int_equal(frame.len, in.len);
	assert_int_equal(frame.payload.left, 2);
}

static void a_header_alone_is_enough_to_refuse_a_frame(UNUSED void **state)
{
	AUTO_BUF struct buf in = { 0 };
	struct frame frame;

	buf_add(&in, "\x01\0\x10\0\x03\0\x01\0", FRAME_HEADER_LEN);
	assert_fails(frame_parse(&in, &frame, &err), ERR_INVALID,
		     "1048577 bytes is over the limit");
	in.data[6] = 2;
	assert_fails(frame_parse(&in, &frame, &err), ERR_UNSUPPORTED, "version 2");
}

static void an_error_keeps_its_kind_only_if_that_is_known(UNUSED void **state)
{
	AUTO_BUF struct buf in = { 0 };
	struct frame frame;

	frame_add_error(&in, &(struct error){ ERR_NO_SPACE, "%s is full" });
	assert_int_equal(frame_parse(&in, &frame, &err), 1);
	assert_fails(frame_fail(&frame, &err), ERR_NO_SPACE, "%s is full");
	in.data[FRAME_HEADER_LEN] = 200;
	assert_fails(frame_fail(&frame, &err), ERR_INTERNAL, "%s is full");
	frame.payload.left--;
	assert_fails(frame_fail(&frame, &err), ERR_INTERNAL, "malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_is_seen_only_once_it_is_whole),
		cmocka_unit_test(a_header_alone_is_enough_to_refuse_a_frame),
		cmocka_unit_test(an_error_keeps_its_kind_only_if_that_is_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
