#include "account.h"

#include "testing.h"

static const char passwd[] = "broken:x:nan:1::/:/bin/sh\n"
			     "\n"
			     "app:x:1000:1001:App:/srv/app:/bin/sh\n"
			     "unset:x:4294967295:1::/:/bin/sh\n"
			     "homeless:x:7:7";
static const char group[] = "app:x:1001:app\nsudo:x:27:other,app\nnear:x:28:apps,ap\n";

static struct accounts sample(void)
{
	struct accounts accounts = { 0 };

	buf_add(&accounts.passwd, passwd, strlen(passwd));
	buf_add(&accounts.group, group, strlen(group));
	return accounts;
}

static void assert_account(const char *user, const char *expected)
{
	AUTO_ACCOUNTS struct accounts accounts = sample();
	AUTO_BUF struct buf text = { 0 };
	struct account account = { 0 };
	struct error err;

	assert_int_equal(account_find(&accounts, user, &account, &err), 0);
	buf_printf(&text, "%s %s %u %u in", account.name, account.home, account.uid, account.gid);
	for (size_t i = 0; i < account.group_count; i++)
		buf_printf(&text, " %u", account.groups[i]);
	assert_string_equal((const char *)text.data, expected);
	account_free(&account);
}

TEST(a_user_has_its_groups_by_name_or_number)
{
	assert_account("app", "app /srv/app 1000 1001 in 1001 27");
	assert_account("1000", "app /srv/app 1000 1001 in 1001 27");
	assert_account("homeless", "homeless / 7 7 in 7");
}

TEST(a_named_group_replaces_all_others)
{
	assert_account("app:sudo", "app /srv/app 1000 27 in 27");
	assert_account("app:99", "app /srv/app 1000 99 in 99");
}

TEST(root_and_numbers_need_no_entry)
{
	assert_account("root", "root /root 0 0 in 0");
	assert_account("4242", "4242 / 4242 0 in 0");
}

TEST(unknown_and_unsound_users_are_refused)
{
	const char *const *users = LIST("nobody", "ap", "broken", "unset", "4294967295",
					"18446744073709551616", "-1", "app:nogroup", ":sudo");
	AUTO_ACCOUNTS struct accounts accounts = sample();

	for (; *users; users++) {
		struct account account;
		struct error err;

		assert_int_equal(account_find(&accounts, *users, &account, &err), -1);
		assert_int_equal(err.kind, ERR_UNAUTHENTICATED);
	}
}

TEST(an_id_without_a_name_is_shown_as_a_number)
{
	AUTO_ACCOUNTS struct accounts accounts = sample();
	struct account_name names[] = {
		account_user_name(&accounts, 1000),
		account_user_name(&accounts, 100),
		account_group_name(&accounts, 27),
	};

	assert_string_equal(names[0].text, "app");
	assert_string_equal(names[1].text, "100");
	assert_string_equal(names[2].text, "sudo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_user_has_its_groups_by_name_or_number),
		cmocka_unit_test(a_named_group_replaces_all_others),
		cmocka_unit_test(root_and_numbers_need_no_entry),
		cmocka_unit_test(unknown_and_unsound_users_are_refused),
		cmocka_unit_test(an_id_without_a_name_is_shown_as_a_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
