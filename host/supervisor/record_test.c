#include "lib/test.h"

#include "record.h"

/* Written out field by field, so that a change to record.c's list cannot go unnoticed. */
static struct buf version_1(void)
{
	static const char *const first_texts[] = {
		"id", "tid", "base", "access", "traffic", "mask"
	};
	struct buf out = { 0 };

	buf_u32(&out, 1);
	for (size_t i = 0; i < ARRAY_LEN(first_texts); i++)
		buf_text(&out, first_texts[i]);
	for (uint64_t i = 1; i <= 14; i++)
		buf_u64(&out, i);
	buf_text(&out, "team");
	buf_text(&out, "creator");
	buf_u64(&out, 300);
	buf_text(&out, "saved");
	buf_u64(&out, 1UL << 40);
	buf_u64(&out, 7);
	for (uint8_t part = 0; part < 4; part++) {
		buf_u32(&out, 1);
		buf_u8(&out, part);
	}
	return out;
}

static void version_1_opens_and_is_written_the_same(UNUSED void **state)
{
	AUTO_BUF struct buf stored = version_1(), written = { 0 };
	struct profile profile = { 0 };
	struct record record = { 0 };
	const struct control_sandbox *info = &record.info;

	assert_ok(record_decode(buf_reader(&stored), &record, &profile, &err));
	assert_string_equal(info->access_token, "access");
	assert_string_equal(info->mask_host, "mask");
	assert_int_equal(info->memory_mib, 3);
	assert_int_equal(info->end_ms, 6);
	assert_int_equal(info->lifecycle.standby_s, 10);
	assert_int_equal(info->expires_ms, 14);
	assert_string_equal(record.team, "team");
	assert_int_equal(record.saved_mib, 1UL << 40);
	assert_int_equal(record.head, 7);
	assert_int_equal(profile.parts[PART_NETWORK].data[0], 2);
	record_encode(&record, &profile, &written);
	assert_int_equal(written.len, stored.len);
	assert_memory_equal(written.data, stored.data, stored.len);
	profile_free(&profile);
}

static void a_later_or_shortened_record_is_refused(UNUSED void **state)
{
	AUTO_BUF struct buf stored = version_1();
	struct profile profile = { 0 };
	struct record record;

	for (size_t len = 4; len < stored.len; len++) {
		assert_fails(record_decode(reader_of(stored.data, len), &record, &profile, &err),
			     ERR_INTERNAL, "malformed");
		profile_free(&profile);
	}
	stored.data[0] = 2;
	assert_fails(record_decode(buf_reader(&stored), &record, &profile, &err), ERR_INCOMPATIBLE,
		     "unknown version 2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_opens_and_is_written_the_same),
		cmocka_unit_test(a_later_or_shortened_record_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
