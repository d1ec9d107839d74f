#include "lib/test.h"

#include "memory.h"

static void a_range_must_lie_within_one_region(UNUSED void **state)
{
	AUTO_FD int image = test_file(2 * MIB);
	struct memory memory;

	assert_ok(memory_open(&memory, 4 * GIB, &err));
	assert_ok(memory_add_image(&memory, image, &err));
	assert_ptr_equal(memory_find(&memory, 3 * GIB - 1, 1, true), memory.ram + 3 * GIB - 1);
	assert_ptr_equal(memory_find(&memory, 4 * GIB, GIB, true), memory.ram + 3 * GIB);
	assert_null(memory_find(&memory, 3 * GIB - 1, 2, false));
	assert_null(memory_find(&memory, 3 * GIB, 1, false));
	assert_null(memory_find(&memory, 5 * GIB - 1, 2, false));
	assert_null(memory_find(&memory, 1, UINT64_MAX, false));
	assert_null(memory_find(&memory, UINT64_MAX, 2, false));
	assert_non_null(memory_find(&memory, 5 * GIB, 2 * MIB, false));
	assert_null(memory_find(&memory, 5 * GIB, 1, true));
	memory_close(&memory);
}

static void an_image_of_a_size_that_linux_cannot_map_is_refused(UNUSED void **state)
{
	AUTO_FD int image = test_file(3 * MIB);
	struct memory memory = { 0 };

	assert_fails(memory_add_image(&memory, image, &err), ERR_INVALID, "multiple of 2 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_must_lie_within_one_region),
		cmocka_unit_test(an_image_of_a_size_that_linux_cannot_map_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
