#include "lib/test.h"

#include "lib/recovery.h"

#define SHOWN "000001-123456-234567-345678-456789-567890-678901-789012"

static struct recovery_key key;

static void a_key_is_the_same_however_it_was_typed(UNUSED void **state)
{
	static const char *const typed[] = {
		SHOWN,
		"\ufeff" SHOWN "\r\n",
		"000001123456234567345678456789567890678901789012",
		" 000001 123456\t234567\u00a0345678\n456789\u2013567890 - 678901\u2011789012 ",
	};

	for (size_t i = 0; i < ARRAY_LEN(typed); i++) {
		assert_ok(recovery_parse(typed[i], &key, &err));
		assert_string_equal(recovery_format(&key).text, SHOWN);
	}
}

static void a_slip_is_named(UNUSED void **state)
{
	assert_fails(recovery_parse(SHOWN "3", &key, &err), ERR_INVALID, "that has 49");
	assert_fails(recovery_parse(&SHOWN[1], &key, &err), ERR_INVALID, "that has 47");
	assert_fails(recovery_parse("O" SHOWN, &key, &err), ERR_INVALID, "only digits");
}

static void made_keys_differ_and_read_back(UNUSED void **state)
{
	struct recovery_key first, second;

	assert_ok(recovery_make(&first, &err));
	assert_ok(recovery_make(&second, &err));
	assert_string_not_equal(first.digits, second.digits);
	assert_ok(recovery_parse(recovery_format(&first).text, &key, &err));
	assert_string_equal(key.digits, first.digits);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_is_the_same_however_it_was_typed),
		cmocka_unit_test(a_slip_is_named),
		cmocka_unit_test(made_keys_differ_and_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
