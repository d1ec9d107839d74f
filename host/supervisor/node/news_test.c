#include "node/news_testing.h"

#include "node/holding.h"
#include "node/row.h"

#define ENTRIES "SELECT count(*) FROM mirror WHERE value NOT NULL"

static const struct parcel_file sound = { "disk", "digest", "kin", .upload = "upload" };

static void put_team(const char *id, uint64_t revision)
{
	AUTO_BUF struct buf row = { 0 };
	struct db db = db_begin(&err);

	db_run(&db,
	       "SELECT ? AS id, 'new' AS name, created_ms, max_sandboxes, max_vcpus, max_memory_mib,"
	       " max_disk_mib, max_lifetime_s, pause_on_shutdown, 1 AS of_a_later_release FROM teams",
	       "t", id);
	row_encode(&db, &row);
	assert_ok(db_commit(&db));
	news_put((struct etcd_entry){ KIND_TEAMS, "new", revision, .body = buf_reader(&row) });
}

static void put_stored(const char *node, struct record record, uint64_t revision)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_BUF struct buf encoded = { 0 };
	struct step step;

	record_encode(&record, &(struct profile){ 0 }, &encoded);
	holding_propose(&proposal, "box", NULL,
			&(struct berth){ node, "ours", true, .record = buf_reader(&encoded) },
			NULL);
	for (struct reader r = buf_reader(&proposal.steps); step_next(&r, &step);)
		if (step.type == STEP_PUT)
			step_add(&unsent,
				 (struct step){ STEP_PUT, step.key, revision, step.value });
}

TEST(an_etcd_that_was_restored_is_refused_even_with_its_revision_raised)
{
	put_team("id", 5);
	assert_ok(news_send(0, 5, 5));
	assert_fails(news_send(NEWS_BEGINS_WHOLE, 4, 4), ERR_UNAVAILABLE, "as it was");
	assert_fails(news_send(NEWS_BEGINS_WHOLE, 4, 1000000), ERR_UNAVAILABLE, "as it was");
	assert_int_equal(query_number("SELECT count(*) FROM teams WHERE name = 'new'"), 1);
	assert_ok(news_send(NEWS_BEGINS_WHOLE, 6, 1000000));
	assert_int_equal(query_number("SELECT count(*) FROM teams WHERE name = 'new'"), 0);
}

TEST(an_entry_of_a_later_release_stops_the_news_and_a_damaged_one_does_not)
{
	const struct entry_key key = entry_key(KIND_SANDBOX, "box");
	AUTO_BUF struct buf later = { 0 };

	vault_seal(key.text, reader_of("\2", 1), &later);
	step_add(&unsent, (struct step){ STEP_PUT, key.text, 5, buf_reader(&later) });
	assert_fails(news_send(0, 5, 5), ERR_UNAVAILABLE, "later Redoubt");
	later.data[later.len - 1] ^= 1;
	step_add(&unsent, (struct step){ STEP_PUT, key.text, 5, buf_reader(&later) });
	put_team("id", 5);
	assert_ok(news_send(0, 5, 5));
	assert_int_equal(query_number(ENTRIES), 1);
}

TEST(no_entry_names_a_path_outside_its_folder)
{
	static const char *const places[] = { "/etc/x", SAVED_DIR, SAVED_DIR "/", SAVED_DIR "/..",
					      SAVED_DIR "/a/../../x" };
	struct parcel_file file;
	const char **const texts[] = { &file.name, &file.digest, &file.kin, &file.upload };

	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		news_put_file("box", 5, places[i], sound);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		file = sound;
		*texts[i] = "../x";
		news_put_file("box", 5, SAVED_DIR "/a", file);
	}
	put_team("../x", 5);
	put_stored("node", (struct record){ .info.id = "box", .team = "ours", .saved = ".." }, 5);
	put_stored("node", (struct record){ .info.id = "other", .team = "ours", .saved = "a" }, 5);
	assert_ok(news_send(0, 5, 5));
	assert_int_equal(query_number(ENTRIES), 0);
	news_put_file("box", 6, SAVED_DIR "/a", sound);
	assert_ok(news_send(0, 6, 6));
	assert_int_equal(query_number(ENTRIES), 1);
}

TEST(a_copy_of_a_sandbox_goes_with_the_news_that_another_node_has_it)
{
	const struct record record = { .info.id = "box", .team = "ours", .saved = "a" };

	assert_ok(pause_store(&record, &(struct profile){ 0 }, &err));
	put_stored("node", record, 5);
	assert_ok(news_send(0, 5, 5));
	assert_int_equal(query_number("SELECT count(*) FROM paused"), 1);
	put_stored("other", record, 6);
	put_stored("node", record, 7);
	assert_ok(news_send(0, 7, 7));
	assert_int_equal(query_number("SELECT count(*) FROM paused"), 0);
}

TEST(the_size_of_the_entries_is_kept_as_they_change)
{
	news_put_file("one", 5, SAVED_DIR "/a", sound);
	news_put_file("two", 5, SAVED_DIR "/b", sound);
	news_put_file("one", 6, SAVED_DIR "/longer", sound);
	news_delete(KIND_SANDBOX, "two", 7);
	assert_ok(news_send(0, 7, 7));
	assert_int_equal(query_number(ENTRIES), 1);
	assert_int_equal(query_number("SELECT len FROM mirror_size"),
			 query_number("SELECT sum(length(value)) FROM mirror"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(an_etcd_that_was_restored_is_refused_even_with_its_revision_raised),
		NODE_TEST(an_entry_of_a_later_release_stops_the_news_and_a_damaged_one_does_not),
		NODE_TEST(no_entry_names_a_path_outside_its_folder),
		NODE_TEST(a_copy_of_a_sandbox_goes_with_the_news_that_another_node_has_it),
		NODE_TEST(the_size_of_the_entries_is_kept_as_they_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
