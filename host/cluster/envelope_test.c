#include "lib/test.h"

#include "envelope.h"

static const uint8_t secret[OBJECT_KEY_LEN] = { 1 }, other[OBJECT_KEY_LEN] = { 2 };

static void an_object_opens_only_whole_under_its_name_and_key(UNUSED void **state)
{
	static const char content[] = "what a guest wrote";
	AUTO_BUF struct buf sealed = { 0 }, opened = { 0 };

	assert_ok(envelope_seal(secret, "a/0", reader_of(content, sizeof(content)), &sealed, &err));
	assert_null(memmem(sealed.data, sealed.len, "guest", 5));
	assert_ok(envelope_open(secret, "a/0", buf_reader(&sealed), &opened, &err));
	assert_string_equal((char *)opened.data, content);
	assert_int_equal(envelope_open(secret, "a/1", buf_reader(&sealed), &opened, &err), -1);
	assert_int_equal(envelope_open(other, "a/0", buf_reader(&sealed), &opened, &err), -1);
	for (size_t i = 0; i < sealed.len; i++) {
		assert_int_equal(
			envelope_open(secret, "a/0", reader_of(sealed.data, i), &opened, &err), -1);
		sealed.data[i] ^= 1;
		assert_int_equal(envelope_open(secret, "a/0", buf_reader(&sealed), &opened, &err),
				 -1);
		sealed.data[i] ^= 1;
	}
}

static void an_object_of_version_1_still_opens(UNUSED void **state)
{
	static const uint8_t stored[] = { 0x01, 0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07,
					  0x08, 0x09, 0x0a, 0x0b, 0x50, 0x57, 0xce, 0x92, 0x4a,
					  0x44, 0xee, 0x47, 0x2c, 0xae, 0x9e, 0x95, 0x62, 0x15,
					  0x29, 0x47, 0x31, 0x3c, 0xd0, 0x47, 0x4f, 0x43, 0xa4,
					  0x54, 0x15, 0x6b, 0x50, 0xbf, 0x85, 0x37 };
	AUTO_BUF struct buf opened = { 0 };

	assert_ok(envelope_open(secret, "a/0", reader_of(stored, sizeof(stored)), &opened, &err));
	assert_string_equal((char *)opened.data, "kept");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_object_opens_only_whole_under_its_name_and_key),
		cmocka_unit_test(an_object_of_version_1_still_opens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
