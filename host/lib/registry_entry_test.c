/*
 * registry_entry_test.c - what an entry lets a pull reach. Nothing here makes a connection.
 */
#include "lib/registry_entry.h"

#include "lib/policy_ranges.h"
#include "lib/test.h"

static struct registry_entry entry_of(const char *host)
{
	return (struct registry_entry){ host, "", "", "", .timeout_s = 1 };
}

static void an_entry_reaches_its_server_and_its_hosts(UNUSED void **state)
{
	struct registry_entry entry = entry_of(DOCKER_HUB);
	AUTO_BUF struct buf hosts = { 0 };

	buf_text(&hosts, "*.cdn.test");
	buf_text(&hosts, "auth.test:8443");
	entry.hosts = (struct text_list){ 2, buf_reader(&hosts) };
	assert_ok(registry_entry_check(&entry, &err));
	assert_true(registry_entry_reaches(&entry, "registry-1.docker.io", 443));
	assert_true(registry_entry_reaches(&entry, "a.cdn.test", 443));
	assert_true(registry_entry_reaches(&entry, "auth.test", 8443));
	assert_false(registry_entry_reaches(&entry, "a.cdn.test", 80));
	assert_false(registry_entry_reaches(&entry, "notcdn.test", 443));
	assert_false(registry_entry_reaches(&entry, "auth.test", 443));
	assert_false(registry_entry_reaches(&entry, "auth.test.other.test", 8443));
}

static void private_addresses_are_open_and_local_ones_are_not(UNUSED void **state)
{
	assert_true(registry_entry_may_dial(DOTTED(10, 0, 0, 1)));
	assert_false(registry_entry_may_dial(DOTTED(0, 0, 0, 0)));
	assert_false(registry_entry_may_dial(DOTTED(127, 1, 2, 3)));
	assert_false(registry_entry_may_dial(DOTTED(169, 254, 1, 1)));
	assert_false(registry_entry_may_dial(DOTTED(224, 0, 0, 1)));
}

static void an_entry_that_could_not_work_is_refused(UNUSED void **state)
{
	struct registry_entry entry = entry_of("registry");

	assert_fails(registry_entry_check(&entry, &err), ERR_INVALID, "a '.' or a port");
	entry.host = "localhost:5000";
	assert_fails(registry_entry_check(&entry, &err), ERR_INVALID, "loopback");
	entry.host = "registry.test";
	entry.fallback = true;
	assert_fails(registry_entry_check(&entry, &err), ERR_INVALID, "needs a mirror");
	entry.user = "ci";
	assert_fails(registry_entry_check(&entry, &err), ERR_INVALID, "both a username and");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_reaches_its_server_and_its_hosts),
		cmocka_unit_test(private_addresses_are_open_and_local_ones_are_not),
		cmocka_unit_test(an_entry_that_could_not_work_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
