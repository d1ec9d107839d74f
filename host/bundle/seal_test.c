#include "lib/test.h"

#include "lib/run.h"
#include "seal.h"

#define KEY "0123456789abcdef0123456789abcdef"

static uint8_t content[2 * MIB + 7];

static int sealed_copy(size_t len)
{
	AUTO_FD int in = -1, key = run_input(KEY, 32, &err);
	const int out = test_file(0);

	for (size_t i = 0; i < len; i += 3)
		content[i] = (uint8_t)random();
	in = run_input(content, len, &err);
	assert_ok(seal(in, out, key, &err));
	return out;
}

static int open_with(int sealed, const char *key_text, struct buf *plain)
{
	AUTO_FD int key = run_input(key_text, 32, &err), out = test_file(0);

	lseek(sealed, 0, SEEK_SET);
	if (unseal(sealed, out, key, &err) < 0)
		return -1;
	lseek(out, 0, SEEK_SET);
	return fd_read_all(out, sizeof(content), plain, &err);
}

static void any_length_comes_back(UNUSED void **state)
{
	static const size_t lengths[] = { 1, MIB, sizeof(content) };

	for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
		AUTO_FD int sealed = sealed_copy(lengths[i]);
		AUTO_BUF struct buf plain = { 0 };

		assert_ok(open_with(sealed, KEY, &plain));
		assert_int_equal(plain.len, lengths[i]);
		assert_memory_equal(plain.data, content, lengths[i]);
	}
}

static void each_fault_is_named(UNUSED void **state)
{
	AUTO_FD int sealed = sealed_copy(sizeof(content));
	const off_t len = lseek(sealed, 0, SEEK_END);
	AUTO_BUF struct buf plain = { 0 };

	assert_fails(open_with(sealed, "x" KEY, &plain), ERR_INVALID, "another recovery key");
	assert_ok(ftruncate(sealed, len + 1));
	assert_fails(open_with(sealed, KEY, &plain), ERR_INVALID, "goes on after its end");
	assert_ok(ftruncate(sealed, len - 1));
	assert_fails(open_with(sealed, KEY, &plain), ERR_INVALID, "cut short");
	assert_ok(fd_write_at(sealed, "scratched", 9, (uint64_t)len * 3 / 4));
	assert_fails(open_with(sealed, KEY, &plain), ERR_INVALID, "altered or damaged");
	assert_ok(fd_write_at(sealed, "\2", 1, 8));
	assert_fails(open_with(sealed, KEY, &plain), ERR_INCOMPATIBLE, "its format is 2");
	assert_ok(fd_write_at(sealed, "x", 1, 0));
	assert_fails(open_with(sealed, KEY, &plain), ERR_INVALID, "not a backup");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_length_comes_back),
		cmocka_unit_test(each_fault_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
