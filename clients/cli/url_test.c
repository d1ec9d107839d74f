/*
 * url_test.c - which base URLs are taken, and how text is escaped.
 */
#include "url.h"

#include "lib/test.h"

TEST(url_gives_host_port_and_prefix)
{
	struct error err;
	struct url url;

	assert_int_equal(url_parse("https://box.test:8443/e2b//", &url, &err), 0);
	assert_true(url.tls);
	assert_string_equal(url.host, "box.test");
	assert_int_equal(url.port, 8443);
	assert_string_equal(url.authority, "box.test:8443");
	assert_string_equal(url.prefix, "/e2b");
}

TEST(url_has_the_default_port_of_its_scheme)
{
	struct error err;
	struct url url;

	assert_int_equal(url_parse("HTTPS://box.test/", &url, &err), 0);
	assert_int_equal(url.port, 443);
	assert_int_equal(url_parse("http://[::1]", &url, &err), 0);
	assert_int_equal(url.port, 80);
	assert_false(url.tls);
}

TEST(url_unwraps_an_ipv6_address)
{
	struct error err;
	struct url url;

	assert_int_equal(url_parse("https://[fd00::1]:8443", &url, &err), 0);
	assert_string_equal(url.host, "fd00::1");
	assert_string_equal(url.authority, "[fd00::1]:8443");
	assert_int_equal(url.port, 8443);
}

TEST(url_refuses_what_could_be_misread)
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
	struct error err;
	struct url url;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		if (url_parse(bad[i], &url, &err) == 0)
			fail_msg("took %s", bad[i]);
}

TEST(url_escape_leaves_only_unreserved_characters)
{
	AUTO_FREE char *escaped = url_escape("a-b_c.~/ +&=%\r\n\xc3\xa9");

	assert_string_equal(escaped, "a-b_c.~%2F%20%2B%26%3D%25%0D%0A%C3%A9");
}
