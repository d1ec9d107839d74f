#include "lib/test.h"

#include "directory.h"
#include "tenant.h"
#include "vault.h"

#define TEST(name) static void name(UNUSED void **state)
#define VALUE "a dummy value"
#define PLACEHOLDER "${e2b.secrets.key}"

static char dir[32];
static struct control_team ours, theirs;

static struct team_secret *new_secret(const char *value, const char *header, const char *host)
{
	static const struct control_secret info = {
		.id = "sec_1", .name = "key", .placeholder = PLACEHOLDER, .version = 2
	};
	AUTO_BUF struct buf content = { 0 };

	buf_text(&content, value);
	buf_u32(&content, 0);
	buf_text(&content, header);
	buf_u32(&content, host != NULL);
	if (host)
		buf_text(&content, host);
	return team_secret_new(&info, buf_reader(&content), &err);
}

static void forget_tenants(void)
{
	LIST_EACH(tenant, tenant_list(), struct tenant, link)
		tenant_free(tenant);
}

static struct tenant *restart(const struct control_team *team)
{
	forget_tenants();
	assert_ok(tenant_setup(&err));
	return tenant_of(team->id, &err);
}

static int set_up(UNUSED void **state)
{
	static struct policy policy = { .allow_count = 1,
					.allow = { { .name = "a.test" } },
					.site_ca = "the site's" };
	struct ceiling ceiling = { .policy = &policy, .revision = 7 };
	struct team_secret *secret = new_secret(VALUE, "X-Key", "a.test");
	struct db db;

	TEXT_COPY(dir, "/tmp/redoubt-test-XXXXXX");
	assert_ok(chdir(mkdtemp(dir)));
	assert_ok(vault_setup(dir, &err));
	assert_ok(db_setup("state.db", &err));
	assert_ok(pki_make_ca("test", &ceiling.ca, &err));
	ours = (struct control_team){ .name = "ours" };
	theirs = (struct control_team){ .name = "theirs" };
	db = db_begin(&err);
	directory_add_team(&db, &ours);
	directory_add_team(&db, &theirs);
	ceiling_store(&db, ours.id, &ceiling);
	team_secret_store(&db, ours.id, secret);
	team_secret_free(secret);
	credential_free(&ceiling.ca);
	return db_commit(&db);
}

static int tear_down(UNUSED void **state)
{
	forget_tenants();
	return unlink("state.db") | unlink("secrets.key") | rmdir(dir);
}

TEST(a_ceiling_and_a_secret_outlast_a_restart)
{
	struct tenant *tenant = restart(&ours);
	const struct team_secret *secret = tenant_secret(tenant, "KEY");
	AUTO_FREE char *trusted = tenant_trust(tenant);

	assert_int_equal(tenant->ceiling.revision, 7);
	assert_string_equal(tenant->ceiling.policy->allow[0].name, "a.test");
	assert_true(strstr(trusted, "BEGIN CERTIFICATE") && strstr(trusted, "the site's"));
	assert_null(strstr(trusted, "PRIVATE"));
	assert_string_equal(secret->value, VALUE);
	assert_int_equal(secret->info.version, 2);
	assert_true(policy_binds(tenant->ceiling.policy, &secret->bound, "a.test", "X-Key"));
	assert_ptr_equal(tenant_secret(tenant, "sec_1"), secret);
	assert_ptr_equal(tenant_secret_for(tenant, PLACEHOLDER, strlen(PLACEHOLDER)), secret);
	assert_null(tenant_secret_for(tenant, PLACEHOLDER, strlen(PLACEHOLDER) - 1));
}

TEST(the_database_holds_no_value_and_no_key)
{
	AUTO_BUF struct buf file = { 0 };

	assert_ok(file_read(AT_FDCWD, "state.db", MIB, &file, &err));
	assert_non_null(memmem(file.data, file.len, "sec_1", strlen("sec_1")));
	assert_null(memmem(file.data, file.len, VALUE, strlen(VALUE)));
	assert_null(memmem(file.data, file.len, "PRIVATE KEY", strlen("PRIVATE KEY")));
}

TEST(rows_that_are_moved_to_another_team_give_it_nothing)
{
	struct db db = db_begin(&err);
	struct tenant *tenant;

	db_run(&db, "UPDATE ceilings SET team = ?", "t", theirs.id);
	db_run(&db, "UPDATE secrets SET team = ?", "t", theirs.id);
	assert_ok(db_commit(&db));
	tenant = restart(&theirs);
	assert_int_equal(tenant->ceiling.policy->allow_count, 0);
	assert_null(tenant_secret(tenant, "key"));
}

static void assert_refused(const struct team_secret *secret, const char *words)
{
	assert_fails(secret ? 0 : -1, ERR_INVALID, words);
	assert_null(strstr(err.text, VALUE));
}

TEST(a_secret_that_could_not_be_sent_is_refused)
{
	AUTO_FREE char *large = xasprintf("%0*d", (int)SECRET_VALUE_MAX + 1, 0);

	assert_refused(new_secret("", "", NULL), "must have 1 to");
	assert_refused(new_secret(large, "", NULL), "must have 1 to");
	assert_refused(new_secret(VALUE "\n", "", NULL), "control character");
	assert_refused(new_secret(VALUE, "X-Key", NULL), "go together");
	assert_refused(new_secret(VALUE, "", "a.test"), "go together");
	assert_refused(new_secret(VALUE, "Host", "a.test"), "cannot be set");
	assert_refused(new_secret(VALUE, "X-Key", "https://a.test"), "not a host name");
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_FOLDER(a_ceiling_and_a_secret_outlast_a_restart),
		IN_A_FOLDER(the_database_holds_no_value_and_no_key),
		IN_A_FOLDER(rows_that_are_moved_to_another_team_give_it_nothing),
		IN_A_FOLDER(a_secret_that_could_not_be_sent_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
