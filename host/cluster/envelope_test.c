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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_object_opens_only_whole_under_its_name_and_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
