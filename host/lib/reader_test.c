#include "lib/test.h"

static void what_is_written_reads_back(UNUSED void **state)
{
	AUTO_BUF struct buf b = { 0 };
	struct reader r;

	buf_u8(&b, 0xfe);
	buf_u16(&b, 0x1234);
	buf_u32(&b, 0xdeadbeef);
	buf_u64(&b, UINT64_MAX - 1);
	buf_text(&b, "caf\xc3\xa9");
	assert_memory_equal(b.data, "\xfe\x34\x12\xef\xbe\xad\xde", 7);
	r = buf_reader(&b);
	assert_int_equal(reader_u8(&r), 0xfe);
	assert_int_equal(reader_u16(&r), 0x1234);
	assert_int_equal(reader_u32(&r), 0xdeadbeef);
	assert_int_equal(reader_u64(&r), UINT64_MAX - 1);
	assert_false(reader_done(&r));
	assert_string_equal(reader_text(&r), "caf\xc3\xa9");
	assert_true(reader_done(&r));
}

static void a_failure_sticks(UNUSED void **state)
{
	struct reader r = reader_of("\x01\x02\x03", 3);

	assert_int_equal(reader_u32(&r), 0);
	assert_int_equal(reader_u8(&r), 0);
	assert_null(reader_take(&r, 0));
	assert_false(reader_done(&r));
}

static void a_part_that_overstates_its_length_is_empty(UNUSED void **state)
{
	struct reader r = reader_of("\x01\x02\x03", 3), part = reader_part(&r, 2);

	assert_int_equal(reader_u16(&part), 0x0201);
	assert_true(reader_done(&part));
	part = reader_part(&r, 8);
	assert_true(r.bad && part.bad);
	assert_int_equal(part.left, 0);
}

static void a_malformed_text_is_empty(UNUSED void **state)
{
	static const struct {
		const char *bytes;
		size_t len;
	} texts[] = {
		{ "\x02\0\0\0ab", 6 }, /* cut short */
		{ "\x02\0\0\0abc", 7 }, /* no NUL */
		{ "\x02\0\0\0a\0\0", 7 }, /* a NUL within */
		{ "\xff\xff\xff\xff\0", 5 }, /* a length that would wrap in 32 bits */
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		struct reader r = reader_of(texts[i].bytes, texts[i].len);

		assert_string_equal(reader_text(&r), "");
		assert_true(r.bad);
	}
}

static void a_list_ends_at_its_last_item(UNUSED void **state)
{
	AUTO_BUF struct buf b = { 0 };
	struct text_list list;
	struct reader r;

	buf_u32(&b, 2);
	buf_text(&b, "one");
	buf_text(&b, "");
	buf_u8(&b, 7);
	r = buf_reader(&b);
	list = reader_list(&r);
	assert_int_equal(reader_u8(&r), 7);
	assert_int_equal(list.count, 2);
	assert_string_equal(reader_text(&list.items), "one");
	assert_string_equal(reader_text(&list.items), "");
	assert_true(reader_done(&list.items));
}

static void a_list_that_overstates_its_count_is_empty(UNUSED void **state)
{
	struct reader r = reader_of("\xff\xff\xff\xff\0\0\0\0\0", 9);

	assert_int_equal(reader_list(&r).count, 0);
	assert_true(r.bad);
}

static void a_buf_that_is_drained_as_it_fills_stays_small(UNUSED void **state)
{
	AUTO_BUF struct buf b = { 0 };

	buf_u32(&b, 0);
	for (uint32_t i = 1; i < 100000; i++) {
		struct reader r;

		buf_u32(&b, i);
		r = buf_reader(&b);
		assert_int_equal(reader_u32(&r), i - 1);
		buf_consume(&b, sizeof(i));
	}
	assert_in_range(b.capacity, 4, 256);
	buf_consume(&b, b.len);
	assert_null(b.memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_reads_back),
		cmocka_unit_test(a_failure_sticks),
		cmocka_unit_test(a_part_that_overstates_its_length_is_empty),
		cmocka_unit_test(a_malformed_text_is_empty),
		cmocka_unit_test(a_list_ends_at_its_last_item),
		cmocka_unit_test(a_list_that_overstates_its_count_is_empty),
		cmocka_unit_test(a_buf_that_is_drained_as_it_fills_stays_small),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
