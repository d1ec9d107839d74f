#include "portable.h"

#include "lib/test.h"

static struct policy request;

static int filter(const char *first, const char *second, struct buf *out)
{
	AUTO_BUF struct buf env = { 0 };

	buf_u32(&env, 2);
	buf_text(&env, first);
	buf_text(&env, second);
	return portable_env(buf_reader(&env), out, &err);
}

static void a_variable_that_names_a_secret_stays_behind(UNUSED void **state)
{
	AUTO_BUF struct buf out = { 0 };
	struct text_list kept;
	struct reader r;

	assert_ok(filter("TOKEN=Bearer " PLACEHOLDER_PREFIX "github}", "MODE=replay", &out));
	r = buf_reader(&out);
	kept = reader_list(&r);
	assert_true(reader_done(&r));
	assert_int_equal(kept.count, 1);
	assert_string_equal(reader_text(&kept.items), "MODE=replay");
}

static void malformed_variables_are_refused(UNUSED void **state)
{
	AUTO_BUF struct buf out = { 0 };

	assert_fails(filter("A=1", "B", &out), ERR_INVALID, "malformed");
	assert_fails(filter("=1", "B=2", &out), ERR_INVALID, "malformed");
	assert_fails(portable_env(reader_of("\377\377\377\377", 4), &out, &err), ERR_INVALID,
		     "malformed");
}

static struct policy *carry(void)
{
	AUTO_BUF struct buf encoded = { 0 };
	struct policy *carried;

	portable_network(&request, &encoded);
	assert_null(memmem(encoded.data, encoded.len, "hush", 4));
	carried = policy_decode(buf_reader(&encoded), POLICY_REQUEST, &err);
	assert_non_null(carried);
	return carried;
}

static int set_up(UNUSED void **state)
{
	request = (struct policy){
		.allow_count = 1,
		.allow[0].name = "pypi.org",
		.deny_count = 1,
		.deny[0].has_network = true,
		.flows = 10,
		.header_count = 1,
		.headers[0] = { "pypi.org", "Authorization", "hush" },
		.grant_count = 1,
		.grants[0] = PLACEHOLDER_PREFIX "hush}",
		.resolver_count = 1,
		.resolvers[0] = 0xc6336435,
		.mapping_count = 1,
		.mappings[0] = { POLICY_TCP, 2222, 22 },
	};
	return 0;
}

static void only_what_narrows_is_carried(UNUSED void **state)
{
	AUTO_POLICY struct policy *carried = carry();

	assert_string_equal(carried->allow[0].name, "pypi.org");
	assert_int_equal(carried->deny_count, 1);
	assert_int_equal(carried->flows, 10);
	assert_int_equal(carried->header_count + carried->grant_count + carried->resolver_count +
				 carried->mapping_count,
			 0);
}

static void a_sandbox_that_had_a_proxy_does_not_go_around_it(UNUSED void **state)
{
	AUTO_POLICY struct policy *carried = NULL;

	request.proxy = (struct policy_proxy){ POLICY_PROXY_HTTP, "proxy.example", 3128, "me",
					       .password = "hush" };
	carried = carry();
	assert_int_equal(carried->proxy.kind, POLICY_PROXY_NONE);
	assert_int_equal(carried->allow_count, 0);
	assert_true(carried->offline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_variable_that_names_a_secret_stays_behind),
		cmocka_unit_test(malformed_variables_are_refused),
		cmocka_unit_test_setup(only_what_narrows_is_carried, set_up),
		cmocka_unit_test_setup(a_sandbox_that_had_a_proxy_does_not_go_around_it, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
