#include "lib/test.h"

#include <stdio.h>

#include "lib/release.h"

#define HASH "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define FACTS "version = 1.2.0\nbuilt = 7\nkernel = 6.12\ndata_format = 2\nmeasurement = " HASH "\n"
#define LATER_PARTS \
	"boot = 20 " HASH "\nloader = 3 " HASH "\nbase = 400 " HASH "\ninterpreter = 0 " HASH "\n"

static struct release release;

static int parse(const char *lines)
{
	char manifest[RELEASE_MANIFEST_LEN];
	const int len = snprintf(manifest, sizeof(manifest), RELEASE_MAGIC "%s", lines);

	memset(manifest + len, '\n', sizeof(manifest) - (size_t)len);
	return release_parse(manifest, &release, &err);
}

static void parts_follow_one_another(UNUSED void **state)
{
	assert_ok(parse("format = 1\n" FACTS "root = 4096 " HASH "\n" LATER_PARTS));
	assert_int_equal(release.parts[PART_BASE].offset, 4119);
	assert_int_equal(release.parts[PART_BASE].len, 400);
	assert_int_equal(release.body_len, 4519);
	assert_string_equal(release.parts[PART_LOADER].sha256, HASH);
}

static void what_is_wrong_is_named(UNUSED void **state)
{
	static const char *const roots[] = { "", "root = -1 " HASH "\n", "root = 1 " HASH "0\n",
					     "root = 4294967297 " HASH "\n", "root = 1\n" };

	for (size_t i = 0; i < ARRAY_LEN(roots); i++) {
		AUTO_FREE char *lines = xasprintf("format = 1\n" FACTS "%s" LATER_PARTS, roots[i]);

		assert_fails(parse(lines), ERR_INVALID, "its part root");
	}
	assert_fails(parse("format = 2\nnovelty = 1\n"), ERR_INCOMPATIBLE, "its format is 2");
	assert_fails(parse("format = 1\nroot = 1 " HASH "\n" LATER_PARTS), ERR_INVALID,
		     "incomplete");
}

static void versions_are_ordered_by_number_and_then_by_time(UNUSED void **state)
{
	static const struct release rising[] = {
		{ .version = "0.9.0", .built = 9 },
		{ .version = "0.10.0", .built = 1 },
		{ .version = "0.10.0", .built = 2 },
		{ .version = "1.0.0", .built = 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(rising); i++)
		for (size_t j = 0; j < ARRAY_LEN(rising); j++)
			assert_int_equal(release_is_older(&rising[i], &rising[j]), i < j);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_follow_one_another),
		cmocka_unit_test(what_is_wrong_is_named),
		cmocka_unit_test(versions_are_ordered_by_number_and_then_by_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
