/*
 * text_fuzz.c - the small parsers of text. Where there is a writer too, what was read and written
 * again must read the same. `checks` has the steps; each takes its arguments as a string.
 */
#include "lib/test.h"

#include "bytes.h"
#include "common/args.h"
#include "common/target.h"
#include "envd/range.h"
#include "field.h"
#include "lib/reference.h"
#include "lib/release.h"
#include "text.h"
#include "url.h"

#define YEAR_10000_MS 253402300800000

static void check_url(const char *text)
{
	AUTO_BUF struct buf encoded = { 0 };
	AUTO_FREE char *decoded = NULL;
	struct pairs query = { 0 };
	struct url_params params;

	if (url_match("/a/:b/c/:d*", text, &params))
		assert_null(memchr(params.part[0].at, '/', params.part[0].len));
	url_parse_query(text, &query, &err);
	pairs_free(&query);
	url_encode(&encoded, text);
	decoded = url_decode(bytes_as_text(&encoded), encoded.len, true, &err);
	assert_string_equal(decoded, text);
}

static void check_base64(const char *text)
{
	AUTO_BUF struct buf bytes = { 0 }, written = { 0 }, again = { 0 };

	if (!text_from_base64(&bytes, text)) {
		assert_int_equal(bytes.len, 0);
		return;
	}
	text_add_base64(&written, bytes.data, bytes.len);
	assert_true(text_from_base64(&again, bytes_as_text(&written)));
	assert_int_equal(again.len, bytes.len);
	assert_memory_equal(again.data, bytes.data, bytes.len);
}

static void check_time(const char *text)
{
	uint64_t unix_ms, again_ms;

	if (!text_to_time(text, &unix_ms) || unix_ms >= YEAR_10000_MS)
		return;
	assert_true(text_to_time(text_of_time_ms(unix_ms).text, &again_ms));
	assert_int_equal(again_ms, unix_ms);
}

/* Jansson takes only UTF-8. */
static void check_utf8(const char *text)
{
	AUTO_BUF struct buf mended = { 0 };
	AUTO_JSON json_t *as_it_was = json_string(text), *string = NULL;

	text_add_utf8(&mended, text);
	string = json_string(bytes_as_text(&mended));
	assert_non_null(string);
	assert_true(!as_it_was || json_equal(as_it_was, string));
}

static void check_json(const char *text)
{
	AUTO_JSON json_t *object = field_parse(text, strlen(text), &err), *again = NULL;
	AUTO_BUF struct buf written = { 0 };

	if (!object)
		return;
	json_write(&written, json_incref(object));
	again = field_parse(written.data, written.len, &err);
	assert_true(json_equal(object, again));
}

static void check_range(const char *text)
{
	static const uint64_t sizes[] = { 1, 4096, INT64_MAX };
	struct range asked;

	for (size_t i = 0; i < ARRAY_LEN(sizes) && range_parse(text, &asked); i++) {
		const struct range part = range_within(asked, sizes[i]);

		if (!part.length)
			continue;
		assert_in_range(part.offset, 0, sizes[i] - 1);
		assert_in_range(part.length, 1, sizes[i] - (uint64_t)part.offset);
	}
}

static void check_reference(const char *text)
{
	struct reference first, again;

	if (reference_parse(text, &first, &err) < 0)
		return;
	assert_ok(reference_parse(reference_format(&first).text, &again, &err));
	assert_string_equal(again.registry, first.registry);
	assert_string_equal(again.repository, first.repository);
	assert_string_equal(again.digest, first.digest);
}

/* It stands for every file of `name = value` lines too. */
static void check_release(const char *text)
{
	char manifest[RELEASE_MANIFEST_LEN];
	struct release release;

	memset(manifest, '\n', sizeof(manifest));
	memcpy(manifest, text, strnlen(text, sizeof(manifest)));
	if (release_parse(manifest, &release, &err) < 0)
		return;
	for (size_t i = 0; i < RELEASE_PARTS; i++) {
		assert_in_range(release.parts[i].offset, 0, release.body_len);
		assert_in_range(release.parts[i].len, 0,
				release.body_len - release.parts[i].offset);
	}
}

static const struct {
	uint8_t op;
	void (*check)(const char *text);
} checks[] = {
	{ 'u', check_url },	  { 'b', check_base64 },  { 't', check_time },
	{ '8', check_utf8 },	  { 'j', check_json },	  { 'r', check_range },
	{ 'i', check_reference }, { 'm', check_release },
};

static void step(uint8_t op, struct reader args)
{
	AUTO_FREE char *text = args_string(&args);

	for (size_t i = 0; i < ARRAY_LEN(checks); i++)
		if (checks[i].op == op)
			checks[i].check(text);
}

static void setup(void)
{
	json_object_seed(1);
}

const struct target target = { setup, .step = step };
