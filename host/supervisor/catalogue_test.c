#include "catalogue.h"

#include "db_testing.h"
#include "discard.h"
#include "job_testing.h"
#include "secret.h"

static unsigned discards;

void discard(UNUSED const char *path)
{
	discards++;
}

static void on_changed(void *result, UNUSED struct template *build, const struct error *failure)
{
	*(int *)result = failure ? -1 : 0;
	if (failure)
		err = *failure;
}

static int add(const char *team, const char *template)
{
	AUTO_BUF struct buf tags = { 0 };
	struct template *build;
	char id[UUID_SIZE];
	int result = 1;

	secret_uuid(id);
	build = template_new(team, id);
	TEXT_COPY(build->info.id, template);
	buf_u32(&tags, 1);
	buf_text(&tags, "default");
	catalogue_change(CATALOGUE_ADD, build, &tags, on_changed, &result);
	job_finish();
	template_release(build);
	while (jobs_of(NULL))
		job_skip(NULL);
	return result;
}

static void a_team_at_its_limit_of_builds_can_only_replace_one(UNUSED void **state)
{
	database_fill(WITH_NUMBERS "INSERT INTO builds SELECT 'b' || n, 'ours', 't' || n, '',"
				   " 0, 0, 0, 0, 0, x'' FROM numbers",
		      4095);
	database_fill(WITH_NUMBERS
		      "INSERT INTO tags SELECT 't' || n, 'default', 'b' || n, 0 FROM numbers",
		      4095);
	assert_ok(add("ours", "last"));
	assert_fails(add("ours", "new"), ERR_EXHAUSTED, "limit of 4096 builds");
	assert_null(catalogue_find_stem("ours", "new"));
	assert_ok(add("ours", "t1"));
	assert_ok(add("theirs", "other"));
}

static void time_out(struct db *db)
{
	db_refuse(db, ERR_UNAVAILABLE, "etcd may yet make the change");
	db->may_be_shared = true;
}

static void a_build_that_the_cluster_may_have_keeps_its_files(UNUSED void **state)
{
	db_share_by(time_out);
	discards = 0;
	assert_fails(add("theirs", "doubted"), ERR_UNAVAILABLE, "may yet");
	db_share_by(NULL);
	assert_null(catalogue_find_stem("theirs", "doubted"));
	assert_int_equal(discards, 0);
	assert_fails(add("nobody", "refused"), ERR_INTERNAL, "FOREIGN KEY");
	assert_int_equal(discards, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_team_at_its_limit_of_builds_can_only_replace_one),
		cmocka_unit_test(a_build_that_the_cluster_may_have_keeps_its_files),
	};

	return cmocka_run_group_tests(tests, database_open, database_close);
}
