/*
 * template_options_test.c - sizes as people type them, and names made from images'.
 */
#include "template_options.h"

#include "lib/test.h"

static void a_size_needs_a_unit_in_any_spelling(UNUSED void **state)
{
	static const char *const same[] = { "2G", "2g", "2GB", "2Gi", "2 GiB", " 2048M ", "2.0G" };
	static const char *const wrong[] = { "2", "", "G2", "2,5G", "2GG", "2K", "1e3M", "-1G" };
	uint64_t mib;

	for (size_t i = 0; i < ARRAY_LEN(same); i++) {
		assert_ok(template_options_size(same[i], &mib, &err));
		assert_int_equal(mib, 2048);
	}
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_fails(template_options_size(wrong[i], &mib, &err), ERR_INVALID,
			     "with a unit");
	assert_fails(template_options_size("0G", &mib, &err), ERR_INVALID, "a sandbox can have");
	assert_fails(template_options_size("99999999T", &mib, &err), ERR_INVALID,
		     "a sandbox can have");
}

static void a_name_keeps_letters_and_digits(UNUSED void **state)
{
	AUTO_FREE char *image = template_options_name("ghcr.io/Team/app:1.0");
	AUTO_FREE char *folder = template_options_name("/My project!");

	assert_string_equal(image, "ghcr-io-team-app-1-0");
	assert_string_equal(folder, "my-project");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_size_needs_a_unit_in_any_spelling),
		cmocka_unit_test(a_name_keeps_letters_and_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
