#include "s3.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

struct setup setup = { .cluster = "c" };

/* A stand-in for the store: how each request's URL is to end, and its reply. */
static const struct turn {
	const char *url_end;
	long status;
	const char *reply;
} *script;

int web_perform(UNUSED CURL *curl, struct exchange *exchange, UNUSED struct error *failure)
{
	assert_non_null(script->url_end);
	assert_string_equal(exchange->url + strlen("http://s3/b"), script->url_end);
	exchange->status = script->status;
	buf_free(&exchange->reply);
	buf_add(&exchange->reply, script->reply, strlen(script->reply) + 1);
	script++;
	return 0;
}

static int play(const struct turn *turns, enum object_op op, const char *name, struct buf *answer)
{
	struct store store = { "http://s3", .bucket = "b" };
	AUTO_BUF struct buf asked = { 0 };
	int result;

	script = turns;
	buf_u8(&asked, (uint8_t)op);
	buf_text(&asked, name);
	result = carry_out(&store, buf_reader(&asked), answer, &err);
	buf_free(&store.exchange.reply);
	assert_null(script->url_end);
	return result;
}

static void a_list_goes_on_past_a_page_that_is_empty(UNUSED void **state)
{
	static const struct turn turns[] = {
		{ "?list-type=2&prefix=c%2F&start-after=c%2Fa%2F0", 200,
		  "<IsTruncated>true</IsTruncated><Key>c/Not ours</Key>"
		  "<NextContinuationToken>1+/=</NextContinuationToken>" },
		{ "?continuation-token=1%2B%2F%3D&list-type=2&prefix=c%2F", 200,
		  "<IsTruncated>true</IsTruncated><Key>c/b/0</Key>"
		  "<NextContinuationToken>2</NextContinuationToken>" },
		{ 0 },
	};
	AUTO_BUF struct buf names = { 0 };
	struct reader r;

	assert_ok(play(turns, OBJECT_LIST, "a/0", &names));
	r = buf_reader(&names);
	assert_string_equal(reader_text(&r), "b/0");
	assert_true(reader_done(&r));
}

static void only_what_may_pass_is_tried_again_and_only_four_times(UNUSED void **state)
{
	static const struct turn passing[] = {
		{ "/c/a/0", 400, "<Code>RequestTimeout</Code>" },
		{ "/c/a/0", 500, "<Code>InternalError</Code>" },
		{ "/c/a/0", 429, "" },
		{ "/c/a/0", 503, "<Code>SlowDown</Code>" },
		{ 0 },
	};
	static const struct turn lasting[] = {
		{ "/c/a/0", 403, "<Code>RequestTimeTooSkewed</Code>" },
		{ 0 },
	};

	assert_fails(play(passing, OBJECT_PUT, "a/0", NULL), ERR_UNAVAILABLE, "503 SlowDown");
	assert_fails(play(lasting, OBJECT_PUT, "a/0", NULL), ERR_UNAVAILABLE,
		     "403 RequestTimeTooSkewed");
}

static void a_refusal_that_lasts_says_what_to_check(UNUSED void **state)
{
	static const struct turn forbidden[] = {
		{ "/c/a/0", 403, "<Code>SignatureDoesNotMatch</Code>" },
		{ 0 },
	};
	static const struct turn no_bucket[] = {
		{ "/c/a/0", 404, "<Code>NoSuchBucket</Code>" },
		{ 0 },
	};

	assert_fails(play(forbidden, OBJECT_PUT, "a/0", NULL), ERR_UNAVAILABLE,
		     "403 SignatureDoesNotMatch; check the access key");
	assert_fails(play(no_bucket, OBJECT_PUT, "a/0", NULL), ERR_UNAVAILABLE,
		     "404 NoSuchBucket; check the bucket's name");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_goes_on_past_a_page_that_is_empty),
		cmocka_unit_test(only_what_may_pass_is_tried_again_and_only_four_times),
		cmocka_unit_test(a_refusal_that_lasts_says_what_to_check),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
