#include "provider.h"

#include "directory.h"
#include "lib/test.h"
#include "vault.h"

#define TEST(name) static void name(UNUSED void **state)
#define SECRET "a dummy secret"
#define TEAM_COUNT (SIGN_IN_TEAMS_MAX + 1)

static char dir[32];
static struct control_team teams[TEAM_COUNT];
static struct provider_entry entry;
static struct buf endpoints;

static int set_up(UNUSED void **state)
{
	struct db db;

	TEXT_COPY(dir, "/tmp/redoubt-test-XXXXXX");
	assert_ok(chdir(mkdtemp(dir)));
	assert_ok(vault_setup(dir, &err));
	assert_ok(db_setup("state.db", &err));
	db = db_begin(&err);
	for (size_t i = 0; i < TEAM_COUNT; i++) {
		teams[i].name[0] = (char)('A' + i);
		directory_add_team(&db, &teams[i]);
	}
	directory_install(directory_load(&db));
	provider_entry_encode_endpoints(
		&(struct provider_endpoints){ "https://id.test/a", "https://id.test/t",
					      "https://id.test/k", .user_info = "" },
		&endpoints);
	return db_commit(&db);
}

static int tear_down(UNUSED void **state)
{
	dir_delete(dir);
	return 0;
}

static int reset(UNUSED void **state)
{
	entry = (struct provider_entry){ "Site", "https://id.test", "us",     SECRET,
					 "",	 "openid",	    "groups", .lifetime_s = 60 };
	provider_install(NULL);
	return 0;
}

static struct provider *make(struct reader found)
{
	AUTO_BUF struct buf bytes = { 0 };

	provider_entry_encode(&entry, &bytes);
	return provider_new(found, buf_reader(&bytes), &err);
}

static const struct provider *set(void)
{
	provider_install(make(buf_reader(&endpoints)));
	assert_non_null(provider_current(&err));
	return provider_current(&err);
}

static const struct provider *store_and_restart(const struct provider *provider)
{
	struct db db = db_begin(&err);

	provider_store(&db, provider);
	assert_ok(db_commit(&db));
	provider_install(NULL);
	assert_ok(provider_setup(&err));
	return provider_current(&err);
}

static void map(const char *team, enum role role)
{
	entry.mappings[entry.mapping_count++] = (struct provider_mapping){ "g", team, role };
}

TEST(settings_are_sealed_and_outlast_the_supervisor_until_they_are_removed)
{
	AUTO_FREE char *revision = xstrdup(set()->revision);
	const struct provider *loaded = store_and_restart(provider_current(&err));
	struct db db = db_begin(&err);

	assert_false(
		db_run(&db, "SELECT 1 FROM appliance WHERE instr(value, hex(?))", "t", SECRET));
	assert_ok(db_commit(&db));
	assert_string_equal(loaded->revision, revision);
	assert_string_equal(loaded->entry.client_secret, SECRET);
	assert_string_equal(loaded->endpoints.keys, "https://id.test/k");
	assert_null(store_and_restart(NULL));
}

#define TEXT(len, text) len "\0\0\0" text "\0"

TEST(settings_of_version_1_still_open)
{
	/* clang-format off */
	static const char stored[] =
		"\1" TEXT("\44", "00000000-0000-4000-8000-000000000000")
		"\1" TEXT("\13", "https://a.b") TEXT("\13", "https://t.b") TEXT("\13", "https://k.b")
		TEXT("\0", "") "\0\1"
		"\1" TEXT("\4", "Site") TEXT("\13", "https://i.b") TEXT("\2", "us") TEXT("\1", "s")
		TEXT("\0", "") TEXT("\6", "openid") TEXT("\5", "roles") "\74\0\0\0"
		"\1\0\0\0" TEXT("\5", "staff") TEXT("\1", "t") "\2";
	/* clang-format on */
	AUTO_BUF struct buf sealed = { 0 };
	struct db db = db_begin(&err);
	const struct provider *loaded;

	vault_seal("sign_in_provider", reader_of(stored, sizeof(stored) - 1), &sealed);
	db_run(&db, "INSERT OR REPLACE INTO appliance VALUES ('sign_in_provider', hex(?))", "b",
	       &sealed);
	assert_ok(db_commit(&db));
	assert_ok(provider_setup(&err));
	loaded = provider_current(&err);
	assert_string_equal(loaded->endpoints.token, "https://t.b");
	assert_true(loaded->endpoints.names_itself);
	assert_string_equal(loaded->entry.groups_claim, "roles");
	assert_int_equal(loaded->entry.lifetime_s, 60);
	assert_int_equal(loaded->entry.mappings[0].role, ROLE_MEMBER);
}

TEST(only_a_change_makes_a_new_revision_and_an_old_one_never_returns)
{
	AUTO_FREE char *first = xstrdup(set()->revision);

	assert_string_equal(set()->revision, first);
	entry.lifetime_s++;
	assert_string_not_equal(set()->revision, first);
	entry.lifetime_s--;
	assert_string_not_equal(set()->revision, first);
}

TEST(a_fetcher_cannot_slip_in_an_entry_of_its_own)
{
	AUTO_BUF struct buf answer = { 0 };

	buf_add(&answer, endpoints.data, endpoints.len);
	provider_entry_encode(&entry, &answer);
	assert_null(make(buf_reader(&answer)));
}

TEST(a_user_has_its_highest_role_in_each_team_and_starts_in_the_highest)
{
	struct sign_in draft;

	map(teams[0].id, ROLE_READ_ONLY);
	map(teams[1].id, ROLE_READ_ONLY);
	map(teams[1].id, ROLE_MEMBER);
	map(teams[2].id, ROLE_ADMINISTRATOR);
	map(teams[3].name, ROLE_ADMINISTRATOR); /* as if named after a deleted team's id */
	provider_draft(set(), "1", "ada", (const uint8_t[]){ 1, 1, 1, 0, 1 }, &draft);
	assert_int_equal(draft.grant_count, 2);
	assert_string_equal(draft.grants[draft.current].team, teams[1].id);
	assert_int_equal(draft.grants[0].role, ROLE_MEMBER);
	assert_string_equal(draft.grants[1].team, teams[0].id);
}

TEST(of_too_many_teams_the_lowest_roles_are_left_out)
{
	uint8_t is_member[TEAM_COUNT];
	struct sign_in draft;

	memset(is_member, 1, sizeof(is_member));
	for (size_t i = 0; i < TEAM_COUNT; i++)
		map(teams[i].id, i ? ROLE_MEMBER : ROLE_READ_ONLY);
	provider_draft(set(), "1", "ada", is_member, &draft);
	assert_int_equal(draft.grant_count, SIGN_IN_TEAMS_MAX);
	assert_int_equal(draft.grants[SIGN_IN_TEAMS_MAX - 1].role, ROLE_MEMBER);
}

TEST(a_users_id_follows_its_issuer_and_subject_and_not_its_name)
{
	struct sign_in first, other;

	provider_draft(set(), "1", "ada", NULL, &first);
	assert_int_equal(strlen(first.holder), UUID_SIZE - 1);
	provider_draft(set(), "1", "renamed", NULL, &other);
	assert_string_equal(other.holder, first.holder);
	provider_draft(set(), "2", "ada", NULL, &other);
	assert_string_not_equal(other.holder, first.holder);
	entry.issuer = "https://other.test";
	provider_draft(set(), "1", "ada", NULL, &other);
	assert_string_not_equal(other.holder, first.holder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			settings_are_sealed_and_outlast_the_supervisor_until_they_are_removed,
			reset),
		cmocka_unit_test_setup(settings_of_version_1_still_open, reset),
		cmocka_unit_test_setup(
			only_a_change_makes_a_new_revision_and_an_old_one_never_returns, reset),
		cmocka_unit_test_setup(a_fetcher_cannot_slip_in_an_entry_of_its_own, reset),
		cmocka_unit_test_setup(
			a_user_has_its_highest_role_in_each_team_and_starts_in_the_highest, reset),
		cmocka_unit_test_setup(of_too_many_teams_the_lowest_roles_are_left_out, reset),
		cmocka_unit_test_setup(a_users_id_follows_its_issuer_and_subject_and_not_its_name,
				       reset),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
