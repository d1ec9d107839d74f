#include "mount.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static void no_mount_hides_where_the_ca_goes(UNUSED void **state)
{
	static const char *const refused[] = { "/etc/ssl", "/etc/ssl/certs", "/etc/pki/tls", "/usr",
					       "/usr/local/share/ca-certificates" };
	static const char *const allowed[] = { "/etc/ssl2", "/etc/app", "/usr/src",
					       "/usr/local/lib", "/usr/local/share/data" };

	for (size_t i = 0; i < ARRAY_LEN(refused); i++)
		assert_fails(check_path(refused[i], reader_of(NULL, 0), &err), ERR_INVALID,
			     "the sandbox needs");
	for (size_t i = 0; i < ARRAY_LEN(allowed); i++)
		assert_ok(check_path(allowed[i], reader_of(NULL, 0), &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_mount_hides_where_the_ca_goes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
