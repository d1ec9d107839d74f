#include "lib/test.h"

#include "merge.h"

#define CHOSEN(...) \
	merge_choose((const off_t[]){ __VA_ARGS__ }, ARRAY_LEN(((const off_t[]){ __VA_ARGS__ })))

static void the_lowest_layer_stays_shared(UNUSED void **state)
{
	assert_int_equal(CHOSEN(1, 100, 100, 100), 1);
	assert_int_equal(CHOSEN(1, 1000, 1), 1);
}

static void a_large_layer_waits_for_those_above_it(UNUSED void **state)
{
	assert_int_equal(CHOSEN(50, 1000, 10, 10, 10), 2);
	assert_int_equal(CHOSEN(50, 1000, 480, 10, 10), 1);
}

/* Of layers that share no page, which is the worst case. */
static void a_page_is_rewritten_only_a_few_times(UNUSED void **state)
{
	enum { CAPTURES = 1000, LONG = 8 };
	off_t sizes[LONG] = { 1 }, rewritten = 0;
	uint32_t count = 1;

	for (int i = 0; i < CAPTURES; i++) {
		sizes[count++] = 1;
		if (count == LONG) {
			uint32_t first = merge_choose(sizes, count);

			while (count > first + 1)
				sizes[first] += sizes[--count];
			rewritten += sizes[first];
		}
	}
	assert_in_range(rewritten, CAPTURES - LONG, 10 * CAPTURES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lowest_layer_stays_shared),
		cmocka_unit_test(a_large_layer_waits_for_those_above_it),
		cmocka_unit_test(a_page_is_rewritten_only_a_few_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
