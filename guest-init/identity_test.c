#include "identity.h"

#include "testing.h"

TEST(renaming_keeps_the_lines_that_others_added)
{
	AUTO_BUF struct buf hosts = { 0 };

	identity_edit_hosts(&hosts,
			    "127.0.0.1\tlocalhost\n127.0.1.1\told\n127.0.1.1\tolder\n10.0.0.1 db",
			    "old", "new");
	assert_string_equal(
		(const char *)hosts.data,
		"127.0.0.1\tlocalhost\n127.0.1.1\tolder\n10.0.0.1 db\n127.0.1.1\tnew\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(renaming_keeps_the_lines_that_others_added),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
