#include "lib/test.h"

#include <stdio.h>

#include "directory.h"
#include "lib/clock.h"

#define SECRET "e2b_0123456789abcdef0123456789abcdef01234567"

static char path[] = "/tmp/redoubt-test-XXXXXX";
static struct control_team team;

static int commit(struct db *db)
{
	directory_install(directory_load(db));
	return db_commit(db);
}

static int add_key(uint64_t expires_ms)
{
	struct control_key key = { .name = "ci", .role = ROLE_MEMBER, .expires_ms = expires_ms };
	struct db db = db_begin(&err);

	TEXT_COPY(key.team_id, team.id);
	directory_add_key(&db, &key, SECRET);
	return commit(&db);
}

static int authenticate(const char *secret)
{
	return directory_authenticate(secret, &err) ? 0 : -1;
}

static int set_up(UNUSED void **state)
{
	struct db db;

	memset(strchr(path, '\0') - 6, 'X', 6);
	close(mkstemp(path));
	assert_ok(db_setup(path, &err));
	db = db_begin(&err);
	team = (struct control_team){ .name = "x'); DROP TABLE keys; --", .quota.vcpus = 8 };
	directory_add_team(&db, &team);
	return commit(&db);
}

static int tear_down(UNUSED void **state)
{
	directory_install(NULL);
	return unlink(path);
}

static void a_key_leads_to_its_team_and_is_not_in_the_file(UNUSED void **state)
{
	AUTO_BUF struct buf file = { 0 };

	assert_ok(add_key(clock_wall_ms() + 3600000));
	assert_string_equal(directory_authenticate(SECRET, &err)->team_name, team.name);
	assert_int_equal(directory_team(team.name, &err)->quota.vcpus, 8);
	assert_fails(authenticate(SECRET "0"), ERR_UNAUTHENTICATED, "unknown");
	assert_fails(authenticate(""), ERR_UNAUTHENTICATED, "unknown");
	assert_ok(file_read(AT_FDCWD, path, MIB, &file, &err));
	assert_non_null(memmem(file.data, file.len, team.id, strlen(team.id)));
	assert_null(memmem(file.data, file.len, "0123456789abcdef", 16));
}

static void keys_that_are_installed_one_by_one_are_each_found(UNUSED void **state)
{
	enum { COUNT = 100 };
	char secret[KEY_SIZE];

	assert_ok(add_key(0));
	for (uint64_t i = 0; i < COUNT; i++) {
		snprintf(secret, sizeof(secret), "e2b_%040lx", i);
		directory_install_key(&(struct control_key){ .created_ms = i }, secret);
	}
	for (uint64_t i = 0; i < COUNT; i++) {
		snprintf(secret, sizeof(secret), "e2b_%040lx", i);
		assert_ok(authenticate(secret));
		assert_int_equal(directory_authenticate(secret, &err)->created_ms, i);
		assert_int_equal(directory_current()->keys[i + 1].created_ms, i);
	}
	assert_ok(authenticate(SECRET));
}

static void an_expired_key_is_refused_as_such(UNUSED void **state)
{
	assert_ok(add_key(clock_wall_ms()));
	assert_fails(authenticate(SECRET), ERR_UNAUTHENTICATED, "has expired");
}

static void deleting_a_team_takes_its_keys(UNUSED void **state)
{
	struct db db;

	assert_ok(add_key(0));
	db = db_begin(&err);
	db_run(&db, "DELETE FROM teams", "");
	assert_false(db_run(&db, "SELECT 1 FROM keys", ""));
	assert_ok(commit(&db));
	assert_fails(authenticate(SECRET), ERR_UNAUTHENTICATED, "revoked");
}

static void a_transaction_that_is_refused_changes_nothing(UNUSED void **state)
{
	struct db db = db_begin(&err);

	db_run(&db, "DELETE FROM teams", "");
	db_refuse(&db, ERR_CONFLICT, "not now");
	assert_fails(db_commit(&db), ERR_CONFLICT, "not now");
	assert_ok(add_key(0));
}

static void a_database_from_a_later_version_is_left_alone(UNUSED void **state)
{
	struct db db = db_begin(&err);

	db_run(&db, "PRAGMA user_version = 9999", "");
	assert_ok(db_commit(&db));
	assert_fails(db_setup(path, &err), ERR_INCOMPATIBLE, "version 9999, from a later Redoubt");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_key_leads_to_its_team_and_is_not_in_the_file),
		TEST(keys_that_are_installed_one_by_one_are_each_found),
		TEST(an_expired_key_is_refused_as_such),
		TEST(deleting_a_team_takes_its_keys),
		TEST(a_transaction_that_is_refused_changes_nothing),
		TEST(a_database_from_a_later_version_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
