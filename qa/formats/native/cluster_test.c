#include "releases.h"

#include "capacity.h"
#include "checksum.h"
#include "cluster/envelope.h"
#include "node/courier.h"
#include "node/fleet.h"
#include "node/mirror.h"
#include "node/news.h"
#include "node/rows.h"
#include "node/stored.h"
#include "node/upload.h"

static struct news stored;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(vault_setup) __real_vault_setup, __wrap_vault_setup;
__typeof__(capacity_measure) __wrap_capacity_measure;
__typeof__(courier_open_store) __wrap_courier_open_store;
__typeof__(courier_object) __wrap_courier_object;
__typeof__(mirror_find) __wrap_mirror_find;

/* The fixture's folder stands for the data disk, and its `objects` for the bucket. */
int __wrap_vault_setup(UNUSED const char *dir, struct error *failure)
{
	return __real_vault_setup(".", failure);
}

int __wrap_capacity_measure(struct capacity *capacity, UNUSED struct error *failure)
{
	*capacity = (struct capacity){ .disk_total_mib = MIB, .disk_available_mib = MIB };
	return 0;
}

int __wrap_courier_open_store(UNUSED const struct charter *charter, UNUSED struct error *failure)
{
	return open("objects", O_RDONLY);
}

int __wrap_courier_object(int store, enum object_op op, const char *name,
			  UNUSED struct reader content, struct buf *answer, struct error *failure)
{
	AUTO_FREE char *path = xasprintf("/%s/%s", membership->charter.id, name);
	AUTO_BUF struct buf sealed = { 0 };

	assert_int_equal(op, OBJECT_GET);
	assert_ok(file_read(store, path + 1, ENVELOPE_MAX, &sealed, &err));
	buf_free(answer);
	return envelope_open(membership->charter.object_key, path, buf_reader(&sealed), answer,
			     failure);
}

/* With no name, the first of its kind. */
const struct etcd_entry *__wrap_mirror_find(enum kind kind, const char *name)
{
	LIST_EACH(entry, &stored.entries, struct etcd_entry, link)
		if (entry->kind == kind && (!name || strcmp(entry->name, name) == 0))
			return entry;
	return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* As a boot does. */
static void start(void)
{
	membership_free((struct membership *)(uintptr_t)membership);
	membership = NULL;
	assert_ok(db_setup("state.db", &err));
	assert_ok(membership_setup(&err));
	assert_non_null(membership);
	list_init(&stored.entries);
	assert_ok(news_load(&stored, &err));
}

TEST(a_stored_node_finds_its_cluster_and_itself)
{
	struct charter charter;

	start();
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

	start();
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

	start();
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

	return run_for_each_of("clusters", tests, ARRAY_LEN(tests));
}
