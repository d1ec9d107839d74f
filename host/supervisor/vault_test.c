#include "lib/test.h"

#include <sys/stat.h>

#include "vault.h"

#define TEST(name) static void name(UNUSED void **state)
#define KEY_FILE "secrets.key"
#define VALUE "a dummy value"

static char dir[32];
static struct buf sealed;

static int set_up(UNUSED void **state)
{
	TEXT_COPY(dir, "/tmp/redoubt-test-XXXXXX");
	assert_ok(chdir(mkdtemp(dir)));
	assert_ok(vault_setup(dir, &err));
	vault_seal("here", reader_of(VALUE, sizeof(VALUE)), &sealed);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	buf_free(&sealed);
	return unlink(KEY_FILE) | rmdir(dir);
}

static int open_as(const char *context, size_t len)
{
	AUTO_WIPE struct buf plain = { 0 };
	const int result = vault_open(context, reader_of(sealed.data, len), &plain, &err);

	assert_int_equal(plain.len, result < 0 ? 0 : sizeof(VALUE));
	if (result == 0)
		assert_string_equal((const char *)plain.data, VALUE);
	return result;
}

TEST(a_value_opens_only_in_its_context_and_never_looks_the_same)
{
	AUTO_BUF struct buf again = { 0 };

	assert_ok(open_as("here", sealed.len));
	assert_fails(open_as("there", sealed.len), ERR_INTERNAL, "not sealed");
	assert_null(memmem(sealed.data, sealed.len, VALUE, strlen(VALUE)));
	vault_seal("here", reader_of(VALUE, sizeof(VALUE)), &again);
	assert_true(memcmp(again.data, sealed.data, sealed.len) != 0);
}

TEST(any_change_or_cut_is_noticed)
{
	for (size_t i = 0; i < sealed.len; i++) {
		assert_fails(open_as("here", i), ERR_INTERNAL, "damaged");
		sealed.data[i] ^= 1;
		assert_fails(open_as("here", sealed.len), ERR_INTERNAL, "damaged");
		sealed.data[i] ^= 1;
	}
}

TEST(the_key_is_private_and_outlasts_a_restart)
{
	struct stat status;

	assert_ok(stat(KEY_FILE, &status));
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_ok(vault_setup(dir, &err));
	assert_ok(open_as("here", sealed.len));
	assert_ok(unlink(KEY_FILE));
	assert_ok(vault_setup(dir, &err));
	assert_fails(open_as("here", sealed.len), ERR_INTERNAL, "not sealed");
}

TEST(a_damaged_key_is_not_replaced)
{
	assert_ok(truncate(KEY_FILE, 5));
	assert_fails(vault_setup(dir, &err), ERR_INTERNAL, "damaged");
	assert_ok(truncate(KEY_FILE, 500));
	assert_int_equal(vault_setup(dir, &err), -1);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_FOLDER(a_value_opens_only_in_its_context_and_never_looks_the_same),
		IN_A_FOLDER(any_change_or_cut_is_noticed),
		IN_A_FOLDER(the_key_is_private_and_outlasts_a_restart),
		IN_A_FOLDER(a_damaged_key_is_not_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
