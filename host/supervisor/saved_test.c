#include "saved_testing.h"

static struct manifest manifest;

static int read_text(const char *text)
{
	put("manifest", text);
	return saved_read_manifest(dir, &manifest, &err);
}

static void version_1_opens_and_is_written_the_same(UNUSED void **state)
{
	static const char text[] = "version = 1\nimage = 1a2b\nsystem = 3c4d\nuser = user\n"
				   "vcpus = 2\nmemory_mib = 512\ndisk_mib = 4096\nlayers = 1\n";
	AUTO_BUF struct buf written = { 0 };

	assert_ok(read_text(text));
	assert_int_equal(manifest.machine.memory_mib, 512);
	unlinkat(dir, "manifest", 0);
	assert_ok(saved_write_manifest(dir, &manifest, &err));
	assert_ok(file_read(dir, "manifest", KIB, &written, &err));
	assert_string_equal((char *)written.data, text);
}

static void a_later_or_unfinished_manifest_is_refused(UNUSED void **state)
{
	assert_fails(read_text("version = 2\nnovelty = 1\n"), ERR_INCOMPATIBLE, "later Redoubt");
	assert_fails(read_text("version = 1\nvcpus = 1\n"), ERR_INVALID, "cut short");
}

static void only_a_built_in_template_takes_no_space(UNUSED void **state)
{
	put_machine();
	assert_ok(unlinkat(dir, "memory.1", 0));
	assert_int_equal(saved_measure_mib(dir, 0), 1);
	assert_ok(saved_mark_builtin(dir, &err));
	assert_int_equal(saved_measure_mib(dir, 0), 0);
	put("memory.0", "a guest's own");
	assert_int_equal(saved_measure_mib(dir, 0), 1);
	assert_int_equal(saved_measure_mib(dir, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(version_1_opens_and_is_written_the_same),
		TEST(only_a_built_in_template_takes_no_space),
		TEST(a_later_or_unfinished_manifest_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
