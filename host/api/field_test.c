#include "lib/test.h"

#include "bounds.h"
#include "bytes.h"
#include "field.h"

static json_t *parse(const char *text)
{
	return field_parse(text, strlen(text), &err);
}

/* An object whose one member is a 0 inside `count` of `opening` and of `closing`. */
static json_t *parse_repeated(const char *before, const char *opening, const char *closing,
			      const char *after, size_t count)
{
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "{\"a\":%s", before);
	for (size_t i = 0; i < count; i++)
		bytes_add_text(&text, opening);
	bytes_add_text(&text, "0");
	for (size_t i = 0; i < count; i++)
		bytes_add_text(&text, closing);
	buf_printf(&text, "%s}", after);
	return parse(bytes_as_text(&text));
}

static void depth_and_count_are_limited_outside_strings(UNUSED void **state)
{
	AUTO_JSON json_t *deepest = parse_repeated("", "[", "]", "", JSON_DEPTH_MAX - 1);
	AUTO_JSON json_t *quoted = parse_repeated("\"\\\"", "[,", "", "\"", JSON_VALUES_MAX);

	assert_non_null(deepest);
	assert_non_null(quoted);
	assert_null(parse_repeated("", "[", "]", "", JSON_DEPTH_MAX));
	assert_non_null(strstr(err.text, "depth limit of 32"));
	assert_null(parse_repeated("[", "0,", "", "]", JSON_VALUES_MAX));
	assert_non_null(strstr(err.text, "65536 values"));
}

static void only_one_plain_object_is_taken(UNUSED void **state)
{
	static const char *const bad[] = { "[]", "7", "{}{}", "{\"a\":1,\"a\":2}",
					   "{\"a\":\"\\u0000\"}" };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_null(parse(bad[i]));
}

static void numbers_are_whole_and_in_range(UNUSED void **state)
{
	AUTO_JSON json_t *body = parse("{\"ok\":60.0,\"none\":null,\"a\":-1,\"b\":1.5,\"c\":101,"
				       "\"d\":\"1\",\"e\":1e300}");
	struct fields f = { &err, false };

	assert_int_equal(field_number(&f, body, "ok", 100, 7), 60);
	assert_int_equal(field_number(&f, body, "none", 100, 7), 7);
	assert_false(f.bad);
	for (char name[] = "a"; name[0] <= 'e'; name[0]++) {
		f.bad = false;
		assert_int_equal(field_number(&f, body, name, 100, 7), 7);
		assert_true(f.bad);
	}
}

static void the_first_fault_is_the_one_reported(UNUSED void **state)
{
	AUTO_JSON json_t *body = parse("{\"template_id\":\"four\",\"other\":1}");
	struct fields f = { &err, false };
	char name[4];

	assert_string_equal(field_text(&f, body, "templateID"), "four");
	FIELD_COPY(&f, body, "templateID", name);
	field_only(&f, body, (const char *const[]){ NULL });
	assert_string_equal(err.text, "templateID is over the limit of 3 bytes");
}

static void a_map_comes_back_as_it_went(UNUSED void **state)
{
	AUTO_JSON json_t *body = parse("{\"m\":{\"a\":\"b=c\",\"\\u00e9\":\"\"}}"), *back = NULL;
	AUTO_BUF struct buf list = { 0 };
	struct fields f = { &err, false };
	struct reader r;

	field_map(&f, body, "m", 100, &list);
	assert_false(f.bad);
	r = buf_reader(&list);
	back = json_of_map(reader_list(&r));
	assert_true(json_equal(back, json_object_get(body, "m")));
	field_map(&f, body, "m", list.len - 1, &list);
	assert_true(f.bad);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(depth_and_count_are_limited_outside_strings),
		cmocka_unit_test(only_one_plain_object_is_taken),
		cmocka_unit_test(numbers_are_whole_and_in_range),
		cmocka_unit_test(the_first_fault_is_the_one_reported),
		cmocka_unit_test(a_map_comes_back_as_it_went),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
