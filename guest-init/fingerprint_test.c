#include "fingerprint.h"

#include "testing.h"

static struct fingerprint take(const char *name)
{
	AUTO_FD int dir = open(".", O_PATH | O_CLOEXEC);
	struct fingerprint print;

	assert_int_equal(fingerprint_begin(&print, dir, name), 0);
	assert_int_equal(fingerprint_finish(&print, dir, name), 0);
	return print;
}

static bool are_alike_after(const char *script)
{
	AUTO_FREE char *whole = xasprintf("set -e; rm -f a b; %s", script);
	struct fingerprint a, b;

	assert_int_equal(run_command((struct start){ .script = whole }).code, 0);
	a = take("a");
	b = take("b");
	return fingerprint_equal(&a, &b);
}

TEST(the_checksum_is_crc_32)
{
	put_file("check", "123456789");
	assert_int_equal(take("check").crc, 0xcbf43926);
	assert_int_equal(take("absent").mode, 0);
}

TEST(content_mode_and_target_count_but_times_do_not)
{
	assert_true(are_alike_after("echo 1 >a; echo 1 >b; touch -d @0 b"));
	assert_false(are_alike_after("echo 1 >a; echo 2 >b; touch -r a b"));
	assert_false(are_alike_after("echo 1 >a; echo 1 >b; chmod +x b"));
	assert_true(are_alike_after("ln -s x a; ln -s x b"));
	assert_false(are_alike_after("ln -s x a; ln -s y b"));
	assert_true(are_alike_after("mkfifo a b"));
}

TEST(a_hole_is_zeros)
{
	assert_true(are_alike_after("truncate -s 100001 a; echo x >>a; truncate -s 1M a; "
				    "cp --sparse=never a b"));
	assert_false(are_alike_after("truncate -s 8K a; echo x >>a; truncate -s 16K b; "
				     "echo x >>b; truncate -s 100G a b"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_checksum_is_crc_32),
		cmocka_unit_test(content_mode_and_target_count_but_times_do_not),
		cmocka_unit_test(a_hole_is_zeros),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
