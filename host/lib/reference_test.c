/*
 * reference_test.c - the spellings of an image's name.
 */
#include "lib/reference.h"

#include "lib/test.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void each_spelling_has_one_short_form(UNUSED void **state)
{
	static const char *const cases[][4] = {
		{ "ubuntu", "docker.io", "library/ubuntu", "ubuntu:latest" },
		{ "library/ubuntu:22.04", "docker.io", "library/ubuntu", "ubuntu:22.04" },
		{ "index.docker.io/ubuntu:22.04", "docker.io", "library/ubuntu", "ubuntu:22.04" },
		{ "docker.io/e2bdev/base", "docker.io", "e2bdev/base", "e2bdev/base:latest" },
		{ "docker.io/a.b/c", "docker.io", "a.b/c", "docker.io/a.b/c:latest" },
		{ "library/a/b", "docker.io", "library/a/b", "library/a/b:latest" },
		{ "localhost/app", "localhost", "app", "localhost/app:latest" },
		{ "Mirror/team/app", "mirror", "team/app", "MIRROR/team/app:latest" },
		{ "mirror/team/app", "docker.io", "mirror/team/app", "mirror/team/app:latest" },
		{ "Mirror:5000/app", "mirror:5000", "app", "mirror:5000/app:latest" },
		{ "app:5000", "docker.io", "library/app", "app:5000" },
		{ "Hub.Test:5000/a__b/c--d:V_1.0", "hub.test:5000", "a__b/c--d",
		  "hub.test:5000/a__b/c--d:V_1.0" },
		{ "10.0.0.1/app:1@" DIGEST, "10.0.0.1", "app", "10.0.0.1/app@" DIGEST },
	};
	struct reference reference;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_ok(reference_parse(cases[i][0], &reference, &err));
		assert_string_equal(reference.registry, cases[i][1]);
		assert_string_equal(reference.repository, cases[i][2]);
		assert_string_equal(reference_format(&reference).text, cases[i][3]);
		assert_ok(reference_parse(cases[i][3], &reference, &err));
		assert_string_equal(reference.registry, cases[i][1]);
		assert_string_equal(reference.repository, cases[i][2]);
	}
}

static void what_could_change_a_url_is_refused(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "its name" },
		{ "Ubuntu", "lower-case" },
		{ "hub.test/a/../b", "its name" },
		{ "hub.test//a", "its name" },
		{ "hub.test/a/", "its name" },
		{ "a___b", "its name" },
		{ "a?b", "its name" },
		{ "app:", "its tag" },
		{ "app:..", "its tag" },
		{ "app:1/2:3\r\n", "its tag" },
		{ "app@sha256:12", "its digest" },
		{ "app@" DIGEST "0", "its digest" },
		{ "https://hub.test/app", "no scheme" },
		{ "me@hub.test/app", "its registry" },
		{ "hub.test:65536/app", "its registry" },
		{ "hub.test:0/app", "its registry" },
		{ "[::1]:5000/app", "its registry" },
		{ "127.1/app", "its registry" },
	};
	struct reference reference;
	char long_name[300] = "";

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_fails(reference_parse(cases[i][0], &reference, &err), ERR_INVALID,
			     cases[i][1]);
	memset(long_name, 'a', sizeof(long_name) - 1);
	assert_fails(reference_parse(long_name, &reference, &err), ERR_INVALID, "255 bytes");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_has_one_short_form),
		cmocka_unit_test(what_could_change_a_url_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
