#include "sweep.c" /* NOLINT(bugprone-suspicious-include) */

#include "node/news_testing.h"

#define UPLOAD "000000000000000a-digest-random" /* of the era 10 */

static const struct parcel_file file = { "disk", "digest", "kin", .upload = UPLOAD };

/* Eras begin at 10, 20, 30 and so on. */
static void begin(uint64_t era)
{
	news_put((struct etcd_entry){ KIND_ERA, era % 20 ? "0" : "1", .revision = era });
	assert_ok(news_send(0, era, era));
}

static bool is_swept(uint64_t oldest)
{
	AUTO_BUF struct buf names = { 0 }, doomed = { 0 };

	buf_text(&names, UPLOAD "/0");
	assert_ok(pick_unused(buf_reader(&names), oldest, &doomed, &err));
	return doomed.len > 0;
}

/* The era that a commit which names it would be held to, or 0 if it is refused. */
static uint64_t find_guard(void)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_BUF struct buf parcel = { 0 };
	struct db db = db_begin(&err);
	struct reader steps;
	struct step guard;

	parcel_begin(&parcel, &(struct parcel){ "", "", "", .origin = "" });
	parcel_add(&parcel, &file);
	sweep_guard(&db, buf_reader(&parcel), &proposal);
	if (db_commit(&db) < 0)
		return 0;
	steps = buf_reader(&proposal.steps);
	assert_true(step_next(&steps, &guard) && reader_done(&steps));
	assert_int_equal(entry_kind_named(guard.key), KIND_ERA);
	return guard.revision;
}

TEST(an_upload_that_was_never_named_lasts_as_long_as_its_era)
{
	begin(10);
	begin(20);
	assert_false(is_swept(10));
	assert_int_equal(find_guard(), 10);
	begin(30);
	assert_true(is_swept(20));
	assert_int_equal(find_guard(), 0);
}

/* A node that has yet to hear of the deletion may name it again, under the era that it knows. */
TEST(an_upload_outlasts_each_era_in_which_it_was_named)
{
	begin(10);
	news_put_file("box", 11, SAVED_DIR "/a", file);
	begin(20);
	begin(30);
	assert_false(is_swept(20));
	assert_int_equal(find_guard(), 30);
	news_delete(KIND_SANDBOX, "box", 31);
	begin(40);
	assert_false(is_swept(30));
	assert_int_equal(find_guard(), 30);
	begin(50);
	assert_true(is_swept(40));
	assert_int_equal(find_guard(), 0);
	assert_int_equal(query_number("SELECT count(*) FROM released"), 0);
}

TEST(a_node_that_has_missed_news_neither_sweeps_nor_names_by_it)
{
	begin(10);
	news_put_file("box", 11, SAVED_DIR "/a", file);
	begin(20);
	news_put((struct etcd_entry){ KIND_ERA, "0", .revision = 50 });
	news_put((struct etcd_entry){ KIND_ERA, "1", .revision = 60 });
	assert_ok(news_send(NEWS_BEGINS_WHOLE, 60, 65));
	assert_int_equal(find_guard(), 0);
	begin(70);
	assert_false(is_swept(60));
	begin(80);
	assert_true(is_swept(70));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(an_upload_that_was_never_named_lasts_as_long_as_its_era),
		NODE_TEST(an_upload_outlasts_each_era_in_which_it_was_named),
		NODE_TEST(a_node_that_has_missed_news_neither_sweeps_nor_names_by_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
