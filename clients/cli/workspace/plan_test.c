/*
 * plan_test.c - plans, guards and bases, on manifests that are made up.
 */
#include "plan.h"

#include "guard.h"
#include "journal.h"
#include "lib/test.h"

#define NOWHERE "/nonexistent/project"
#define TEST(name) static void name(UNUSED void **state)

static struct manifest manifest;
static struct filter filter;

static int set_up(UNUSED void **state)
{
	unsetenv("HOME");
	unsetenv("XDG_CONFIG_HOME");
	manifest_open(&manifest);
	return filter_open(&filter, NOWHERE, NULL, &err);
}

static int tear_down(UNUSED void **state)
{
	filter_close(&filter);
	manifest_close(&manifest);
	return 0;
}

/* "" is nothing, "/" a directory, ">TEXT" a link, and anything else a file's content. */
static void fill(struct side *side, const char *what)
{
	const struct stamp stamp = { .mode = *what == '/'   ? S_IFDIR
					     : *what == '>' ? S_IFLNK
							    : S_IFREG };

	digest_of(what, side->digest);
	if (*what)
		side_list(side, &stamp, what + 1);
}

static struct version version_of(const char *what)
{
	struct side side = { 0 };

	fill(&side, what);
	free(side.link);
	return side_version(&side);
}

static struct path_entry *given(const char *path, const char *base, const char *here,
				const char *there)
{
	struct path_entry *entry = manifest_get(&manifest, path);

	entry->base = version_of(base);
	fill(&entry->sides[HERE], here);
	fill(&entry->sides[THERE], there);
	return entry;
}

static void plan_pull(void)
{
	assert_ok(guard_judge(&manifest, NOWHERE, &filter, NULL, &err));
	assert_ok(plan_make(&manifest, &filter, THERE, NULL, &err));
}

TEST(a_directory_stays_while_it_holds_a_file_of_the_users)
{
	const struct path_entry *removed = given("a", "/", "/", ""),
				*file = given("a/f", "1", "1", "");
	const struct path_entry *replaced = given("b", "/", "/", "1");

	given("a/.env", "", "1", "");
	given("b/new", "", "1", "");
	plan_pull();
	assert_int_equal(file->action, ACTION_COPY);
	assert_int_equal(removed->action, ACTION_NONE);
	assert_int_equal(replaced->action, ACTION_CONFLICT);
}

TEST(nothing_goes_below_what_has_become_a_link_here)
{
	const struct path_entry *deep;

	given("a", "/", ">elsewhere", "/");
	given("a/b", "/", "", "/");
	deep = given("a/b/new", "", "", "1");
	plan_pull();
	assert_int_equal(deep->action, ACTION_CONFLICT);
}

TEST(a_file_that_is_ignored_now_is_deleted_on_neither_side)
{
	const struct path_entry *file;

	given("out", "/", "/", "");
	file = given("out/f", "1", "", "1");
	ignore_add(&filter.local, "", "out/");
	assert_ok(plan_make(&manifest, &filter, HERE, NULL, &err));
	assert_int_equal(file->action, ACTION_NONE);
}

TEST(gits_names_are_refused_however_they_are_spelt)
{
	static const char *const names[] = { ".Git",   ".git.",	       ".GIT . ", ".GitModules",
					     ".Husky", "lefthook.yml", "Head",	  "commondir" };
	const struct path_entry *near = given(".github", "", "", "1");

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		given(names[i], "", "", "1");
	plan_pull();
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		assert_int_equal(manifest_find(&manifest, names[i])->action, ACTION_REFUSE);
	assert_int_equal(near->action, ACTION_COPY);
}

TEST(a_bare_repository_cannot_be_planted_in_two_steps)
{
	const struct path_entry *head;

	given("d", "/", "/", "/");
	given("d/refs", "/", "/", "");
	head = given("d/HEAD", "", "", "1");
	plan_pull();
	assert_int_equal(head->action, ACTION_REFUSE);
}

TEST(a_link_may_climb_only_to_the_top_and_only_at_its_start)
{
	static const struct {
		const char *link;
		enum action action;
	} cases[] = { { ">../a", ACTION_COPY },	   { ">./..//a/./b", ACTION_COPY },
		      { ">../..", ACTION_REFUSE }, { ">a/..", ACTION_REFUSE },
		      { ">/", ACTION_REFUSE },	   { ">../.GIT/hooks", ACTION_REFUSE } };
	const struct path_entry *links[ARRAY_LEN(cases)];

	given("d", "/", "/", "/");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		links[i] =
			given((char[]){ 'd', '/', (char)('0' + i), '\0' }, "", "", cases[i].link);
	plan_pull();
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(links[i]->action, cases[i].action);
}

static void assert_base(const struct buf *journal, uint64_t token, const char *what)
{
	struct path_entry *entry = given("f", "", "", "");

	assert_ok(journal_replay(journal, token, &manifest, &err));
	assert_true(version_equal(entry->base, version_of(what)));
}

TEST(the_base_follows_the_line_of_pushes_that_a_mark_ends)
{
	struct path_entry *entry = given("f", "", "", "");
	AUTO_BUF struct buf journal = { 0 };

	journal_begin_push(&journal, 1, 0);
	journal_add_sent(&journal, entry, version_of("first"));
	journal_begin_push(&journal, 2, 1);
	journal_add_sent(&journal, entry, version_of("second"));
	journal_add_taken(&journal, entry, version_of("applied"));
	journal_begin_push(&journal, 3, 1);
	assert_base(&journal, 1, "first");
	assert_base(&journal, 2, "applied");
	assert_base(&journal, 3, "first");
	assert_base(&journal, 9, "");

	journal_cut(&journal, 2);
	assert_base(&journal, 2, "second");
	journal.len--;
	assert_fails(journal_replay(&journal, 2, &manifest, &err), ERR_INVALID, "damaged");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_directory_stays_while_it_holds_a_file_of_the_users),
		CASE(nothing_goes_below_what_has_become_a_link_here),
		CASE(a_file_that_is_ignored_now_is_deleted_on_neither_side),
		CASE(gits_names_are_refused_however_they_are_spelt),
		CASE(a_bare_repository_cannot_be_planted_in_two_steps),
		CASE(a_link_may_climb_only_to_the_top_and_only_at_its_start),
		CASE(the_base_follows_the_line_of_pushes_that_a_mark_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
