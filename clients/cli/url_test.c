/*
 * url_test.c - which base URLs are taken, and how text is escaped.
 */
#include "lib/test.h"

#include "url.h"

static void url_gives_host_port_and_prefix(UNUSED void **state)
{
	struct url url;

	assert_int_equal(url_parse("https://box.test:8443/e2b//", &url, &err), 0);
	assert_true(url.tls);
	assert_string_equal(url.host, "box.test");
	assert_int_equal(url.port, 8443);
	assert_string_equal(url.authority, "box.test:8443");
	assert_string_equal(url.prefix, "/e2b");
}

static void url_has_the_default_port_of_its_scheme(UNUSED void **state)
{
	struct url url;

	assert_int_equal(url_parse("HTTPS://box.test/", &url, &err), 0);
	assert_int_equal(url.port, 443);
	assert_int_equal(url_parse("http://[::1]", &url, &err), 0);
	assert_int_equal(url.port, 80);
	assert_false(url.tls);
}

static void url_unwraps_an_ipv6_address(UNUSED void **state)
{
	struct url url;

	assert_int_equal(url_parse("https://[fd00::1]:8443", &url, &err), 0);
	assert_string_equal(url.host, "fd00::1");
	assert_string_equal(url.authority, "[fd00::1]:8443");
	assert_int_equal(url.port, 8443);
}

static void url_refuses_what_could_be_misread(UNUSED void **state)
{
	static const char *const bad[] = {
		"",
		"box.test",
		"ftp://box.test",
		"https://",
		"https://:443",
		"https://box.test:",
		"https://box.test:0",
		"https://box.test:65536",
		"https://me@box.test",
		"https://box.test?x",
		"https://box.test/a b",
		"https://box.test\r\nX: y",
		"https://[::1",
		"https://[::1]8443",
		"https://::1",
	};
	struct url url;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		if (url_parse(bad[i], &url, &err) == 0)
			fail_with_error("a refusal", bad[i]);
}

static void url_escape_leaves_only_unreserved_characters(UNUSED void **state)
{
	AUTO_FREE char *escaped = url_escape("a-b_c.~/ +&=%\r\n\xc3\xa9");

	assert_string_equal(escaped, "a-b_c.~%2F%20%2B%26%3D%25%0D%0A%C3%A9");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(url_gives_host_port_and_prefix),
		cmocka_unit_test(url_has_the_default_port_of_its_scheme),
		cmocka_unit_test(url_unwraps_an_ipv6_address),
		cmocka_unit_test(url_refuses_what_could_be_misread),
		cmocka_unit_test(url_escape_leaves_only_unreserved_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
