#include "releases.h"

#include "supervisor/directory.h"
#include "supervisor/record.h"
#include "supervisor/snapshot.h"
#include "supervisor/tenant.h"
#include "supervisor/vault.h"

/* As a boot does. Gives the id of the one team. */
static const char *start(void)
{
	struct db db;

	assert_ok(db_check_file("state.db", &err));
	assert_ok(db_setup("state.db", &err));
	assert_ok(vault_setup(".", &err));
	db = db_begin(&err);
	directory_install(directory_load(&db));
	assert_ok(db_commit(&db));
	assert_int_equal(directory_current()->team_count, 1);
	return directory_current()->teams[0].id;
}

static void assert_lists(struct text_list list, const char *text)
{
	uint32_t found = 0;

	for (uint32_t i = 0; i < list.count; i++)
		found += strcmp(reader_text(&list.items), text) == 0;
	assert_int_equal(found, 1);
}

TEST(a_stored_key_still_opens_its_team)
{
	const char *team = start();
	AUTO_BUF struct buf secret = { 0 };
	const struct control_key *key;

	assert_ok(file_read(AT_FDCWD, "member.key", KIB, &secret, &err));
	key = directory_authenticate((const char *)secret.data, &err);
	assert_non_null(key);
	assert_string_equal(key->team_id, team);
	assert_int_equal(key->role, ROLE_MEMBER);
}

TEST(a_stored_ceiling_and_secret_are_unsealed)
{
	const char *team = start();
	struct tenant *tenant;

	assert_ok(tenant_setup(&err));
	tenant = tenant_of(team, &err);
	assert_int_equal(tenant->ceiling.revision, CEILING_REVISION);
	assert_int_equal(tenant->ceiling.policy->allow_count, 1);
	assert_string_equal(tenant->ceiling.policy->allow[0].name, ALLOWED_NAME);
	assert_non_null(tenant_secret(tenant, "token"));
	assert_string_equal(tenant_secret(tenant, "token")->value, SECRET_VALUE);
}

TEST(a_stored_snapshot_is_found_by_name)
{
	const char *team = start();
	const struct snapshot *snapshot;
	struct reader env;

	assert_ok(snapshot_setup(&err));
	snapshot = snapshot_find(team, "kept");
	assert_non_null(snapshot);
	assert_int_equal(snapshot->info.memory_mib, 256);
	assert_true(snapshot->info.disk_only);
	assert_ok(access(path_of("saved/%s", snapshot->saved).text, F_OK));
	env = buf_reader(&snapshot->env);
	assert_lists(reader_list(&env), "GIVEN=once");
}

TEST(a_stored_paused_sandbox_is_decoded)
{
	const char *team = start();
	struct db db = db_begin(&err);
	struct profile profile = { 0 };
	struct record record = { 0 };

	assert_true(db_run(&db, "SELECT record, id FROM paused", ""));
	assert_ok(record_decode(db_bytes(&db, 0), &record, &profile, &err));
	assert_string_equal(record.info.id, db_text(&db, 1));
	assert_ok(db_commit(&db));
	assert_string_equal(record.team, team);
	assert_int_equal(record.info.vcpus, 1);
	assert_int_equal(record.info.memory_mib, 256);
	assert_int_equal(strlen(record.saved), UUID_SIZE - 1);
	assert_lists(profile_list(&profile, PART_METADATA), "7:purposefixture");
	assert_lists(profile_list(&profile, PART_ENV), "GIVEN=once");
	profile_free(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_key_still_opens_its_team),
		cmocka_unit_test(a_stored_ceiling_and_secret_are_unsealed),
		cmocka_unit_test(a_stored_snapshot_is_found_by_name),
		cmocka_unit_test(a_stored_paused_sandbox_is_decoded),
	};

	return run_for_each_release(tests, ARRAY_LEN(tests));
}
