#include "lib/test.h"

#include "client.h"
#include "text.h"
#include "tree.h"

/* `parents[i]` is the parent of checkpoint i, or -1. */
static void assert_drawn(const int *parents, int count, int head, const char *expected)
{
	AUTO_JSON json_t *checkpoints = json_array(), *rows = NULL;
	AUTO_BUF struct buf lines = { 0 };
	AUTO_FREE char *drawn = NULL;

	for (int i = 0; i < count; i++)
		json_array_append_new(
			checkpoints,
			json_pack("{si so sb}", "number", i, "parent",
				  parents[i] < 0 ? json_null() : json_integer(parents[i]), "head",
				  i == head));
	rows = tree_arrange(checkpoints);
	for (size_t i = 0; i < json_array_size(rows); i++)
		buf_printf(&lines, "%s\n", member_text(json_array_get(rows, i), "tree"));
	drawn = text_of(&lines);
	assert_string_equal(drawn, expected);
}

static void only_a_branch_indents(UNUSED void **state)
{
	assert_drawn((const int[]){ -1, 0, 1 }, 3, 2, "0\n1\n2 *\n");
	assert_drawn((const int[]){ -1, 0, 1, 2, 1, 4, 3, 3 }, 8, 5,
		     "0\n1\n|- 2\n|  3\n|  |- 6\n|  `- 7\n`- 4\n   5 *\n");
}

static void orphans_and_loops_are_each_drawn_once(UNUSED void **state)
{
	assert_drawn((const int[]){ 0, 9, 3, 2 }, 4, 0, "0 *\n1\n2\n3\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_branch_indents),
		cmocka_unit_test(orphans_and_loops_are_each_drawn_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
