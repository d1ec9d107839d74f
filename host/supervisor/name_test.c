#include "lib/test.h"

#include "name.h"

#include <string.h>

static void a_name_is_kept_in_lower_case_with_a_tag(UNUSED void **state)
{
	struct name name;

	assert_int_equal(name_read("My_App-2", "template", &name, &err), 0);
	assert_string_equal(name.stem, "my_app-2");
	assert_string_equal(name.tag, "default");
	assert_false(name.has_tag);
	assert_int_equal(name_read("app:V1.2", "template", &name, &err), 0);
	assert_string_equal(name.tag, "v1.2");
	assert_true(name.has_tag);
}

static void any_other_name_is_refused(UNUSED void **state)
{
	static const char *const bad[] = {
		"", ":a", "a:", "a.b", "a/b", "a:b:c", "a b", "é", "a\n"
	};
	char longest[NAME_SIZE] = "";
	struct name name;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		assert_int_equal(name_read(bad[i], "template", &name, &err), -1);
		assert_non_null(strstr(err.text, "a template's name"));
	}
	memset(longest, 'a', NAME_SIZE - sizeof(":default"));
	assert_int_equal(name_read(longest, "template", &name, &err), 0);
	longest[strlen(longest)] = 'a';
	assert_int_equal(name_read(longest, "template", &name, &err), -1);
	assert_non_null(strstr(err.text, "over 128 bytes"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_kept_in_lower_case_with_a_tag),
		cmocka_unit_test(any_other_name_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
