#include "lib/test.h"

#include <sys/stat.h>

#include "layer.h"

#define RAM_LEN (64 * MIB)

static struct memory source, first, second;
static int layer;

static int set_up(UNUSED void **state)
{
	layer = test_file(0);
	return memory_open(&source, RAM_LEN, &err) | memory_open(&first, RAM_LEN, &err) |
	       memory_open(&second, RAM_LEN, &err);
}

static int tear_down(UNUSED void **state)
{
	memory_close(&source);
	memory_close(&first);
	memory_close(&second);
	return close(layer);
}

static void patch(uint64_t offset, uint64_t value, size_t len)
{
	assert_int_equal(fd_write_at(layer, &value, len, offset), 0);
}

static void scattered_memory_comes_back_exactly_in_few_mappings(UNUSED void **state)
{
	const size_t step = 40 * PAGE_LEN + 1;
	uint32_t extents;
	struct stat file;

	for (size_t at = 0; at < RAM_LEN; at += step)
		source.ram[at] = (uint8_t)(at | 1);
	source.ram[RAM_LEN - 1] = 9;
	source.ram[5 * PAGE_LEN] = 0; /* touched, but not worth saving */
	assert_ok(layer_save(&source, true, layer, &err));
	assert_ok(layer_map(&first, layer, &err));
	assert_int_equal(fstat(layer, &file), 0);
	assert_int_equal(file.st_blocks * 512 / (long)PAGE_LEN, RAM_LEN / step + 3);
	assert_int_equal(memcmp(first.ram, source.ram, RAM_LEN), 0);
	assert_int_equal(fd_read_at(layer, &extents, sizeof(extents), 12), 0);
	assert_in_range(extents, 1, 32);
}

static void a_clones_writes_are_its_own(UNUSED void **state)
{
	source.ram[0] = 1;
	assert_ok(layer_save(&source, true, layer, &err));
	assert_ok(layer_map(&first, layer, &err));
	first.ram[0] = 2;
	assert_ok(layer_map(&second, layer, &err));
	assert_int_equal(second.ram[0], 1);
}

static void saving_a_clone_includes_pages_that_it_never_touched(UNUSED void **state)
{
	AUTO_FD int again = test_file(0);

	source.ram[MIB] = 1;
	assert_ok(layer_save(&source, true, layer, &err));
	assert_ok(layer_map(&first, layer, &err));
	assert_ok(layer_save(&first, false, again, &err));
	assert_ok(layer_map(&second, again, &err));
	assert_int_equal(second.ram[MIB], 1);
}

static void a_damaged_layer_is_refused_with_the_cause(UNUSED void **state)
{
	static const struct {
		uint64_t offset, value;
		size_t len;
		enum error_kind kind;
		const char *words;
	} damage[] = {
		{ 0, 'X', 1, ERR_INVALID, "not a memory layer" },
		{ 8, 2, 4, ERR_INCOMPATIBLE, "version 2" },
		{ 12, UINT32_MAX, 4, ERR_INVALID, "too many extents" },
		{ 16, 2 * RAM_LEN, 8, ERR_INVALID, "another size" },
		{ 24, RAM_LEN, 8, ERR_INVALID, "malformed extent" },
		{ 24, 1, 8, ERR_INVALID, "malformed extent" },
		{ 32, 0, 8, ERR_INVALID, "malformed extent" },
		{ 32, -PAGE_LEN, 8, ERR_INVALID, "malformed extent" },
		{ 40, 0, 8, ERR_INVALID, "malformed extent" }, /* overlaps the first */
		{ 48, 2 * PAGE_LEN, 8, ERR_INVALID, "cut short" },
	};

	source.ram[0] = source.ram[8 * MIB] = 1;
	for (size_t i = 0; i < ARRAY_LEN(damage); i++) {
		assert_ok(layer_save(&source, true, layer, &err));
		patch(damage[i].offset, damage[i].value, damage[i].len);
		assert_fails(layer_map(&first, layer, &err), damage[i].kind, damage[i].words);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(scattered_memory_comes_back_exactly_in_few_mappings),
		TEST(a_clones_writes_are_its_own),
		TEST(saving_a_clone_includes_pages_that_it_never_touched),
		TEST(a_damaged_layer_is_refused_with_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
