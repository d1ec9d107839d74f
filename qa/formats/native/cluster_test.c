#include "releases.h"
#include "stored_node.h"

#include "checksum.h"
#include "node/fleet.h"
#include "node/rows.h"
#include "node/stored.h"
#include "node/upload.h"

TEST(a_stored_node_finds_its_cluster_and_itself)
{
	struct charter charter;

	node_start();
	assert_ok(charter_read(mirror_find(KIND_CHARTER, "")->body, &charter, &err));
	assert_string_equal(charter.id, membership->charter.id);
	assert_string_equal(charter.settings[SETTING_S3_BUCKET], "redoubt");
	fleet_take(KIND_NODE, membership->mark);
	assert_non_null(fleet_own());
	assert_int_equal(fleet_own()->record.address, membership->address);
	assert_string_equal(fleet_own()->record.seat, FIRST_SEAT);
	assert_string_equal(fleet_own()->record.ca, membership->ca.certificate);
	news_free(&stored);
}

TEST(stored_entries_make_the_rows_that_they_were_made_of)
{
	struct db db;

	node_start();
	db = db_begin_unshared(&err);
	db_run(&db,
	       "CREATE TEMP TABLE were AS SELECT * FROM teams, keys, ceilings, secrets, snapshots",
	       "");
	LIST_EACH(entry, &stored.entries, struct etcd_entry, link) {
		assert_true(rows_is_sound(entry) && holding_is_sound(entry));
		assert_true(db_run(&db, "SELECT 1 FROM mirror WHERE key = ?", "t",
				   entry_key(entry->kind, entry->name).text));
		if (entry->kind < KIND_TEAMS)
			continue;
		rows_delete(&db, entry->kind, entry->name);
		assert_int_equal(sqlite3_changes(db.sqlite), 1);
		rows_put(&db, entry);
	}
	db_run(&db, "DELETE FROM changed", ""); /* as news does */
	assert_true(db_run(&db, "SELECT 1 FROM were", ""));
	assert_false(db_run(&db,
			    "SELECT * FROM were"
			    " EXCEPT SELECT * FROM teams, keys, ceilings, secrets, snapshots",
			    ""));
	assert_ok(db_commit(&db));
	news_free(&stored);
}

TEST(a_stored_sandbox_is_decoded_and_its_objects_make_its_files)
{
	const struct etcd_entry *entry;
	struct sandbox sandbox;
	struct parcel_file file;
	struct parcel parcel;
	size_t count = 0;

	node_start();
	entry = mirror_find(KIND_SANDBOX, NULL);
	assert_true(holding_read(entry).is_stored);
	assert_string_equal(holding_read(entry).node, membership->node);
	assert_ok(stored_open(entry, &sandbox, &err));
	assert_int_equal(sandbox.record.info.memory_mib, 256);
	profile_free(&sandbox.profile);
	for (parcel = parcel_read(entry->parcel); parcel_next(&parcel, &file); count++) {
		AUTO_FD int fd = test_file(0);
		char digest[CHECKSUM_SIZE];

		assert_ok(upload_fetch(&file, fd, &err));
		assert_ok(checksum_of_file(fd, digest, &err));
		assert_string_equal(digest, file.digest);
	}
	assert_int_equal(count, 2); /* its disk and its image */
	news_free(&stored);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_node_finds_its_cluster_and_itself),
		cmocka_unit_test(stored_entries_make_the_rows_that_they_were_made_of),
		cmocka_unit_test(a_stored_sandbox_is_decoded_and_its_objects_make_its_files),
	};

	return run_for_each_of("clusters", "data", tests, ARRAY_LEN(tests));
}
