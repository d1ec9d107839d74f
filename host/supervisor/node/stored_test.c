#define call_fail note_refusal
#define usage_admit_guest admit_any
#include "stored.c" /* NOLINT(bugprone-suspicious-include) */

#include <stdio.h>

#include "job_testing.h"

static size_t refusals;

void note_refusal(UNUSED struct call *call, const struct error *failure)
{
	err = *failure;
	refusals++;
}

int admit_any(UNUSED uint32_t memory_mib, UNUSED struct error *failure)
{
	return 0;
}

static int ask_for(struct call *call, size_t number)
{
	struct sandbox sandbox = { 0 };

	snprintf(sandbox.record.info.id, SANDBOX_ID_SIZE, "%zu", number);
	return stored_defer(call, sandbox.record.info.id) ? 0 : stored_adopt(call, &sandbox, &err);
}

static int end_fetches(UNUSED void **state)
{
	while (jobs_of(NULL))
		job_skip(&(struct error){ ERR_UNAVAILABLE, "S3 is out of reach" });
	refusals = 0;
	return 0;
}

static void only_so_many_sandboxes_are_fetched_and_only_so_many_calls_wait(UNUSED void **state)
{
	static struct call first[256 + 1], more[128];

	for (size_t i = 0; i < 256; i++)
		assert_ok(ask_for(&first[i], i));
	assert_fails(ask_for(&first[256], 256), ERR_EXHAUSTED, "limit of 256");
	for (size_t i = 0; i < ARRAY_LEN(more); i++)
		assert_ok(ask_for(&more[i], 0));
	assert_int_equal(refusals, 1);
	assert_int_equal(err.kind, ERR_EXHAUSTED);
	job_skip(&(struct error){ ERR_UNAVAILABLE, "S3 is out of reach" });
	assert_int_equal(refusals, 1 + 128);
	assert_ok(ask_for(&first[256], 256));
}

static void calls_that_wait_for_fetches_fill_no_connection(UNUSED void **state)
{
	static struct call calls[256][128];
	size_t waiting;

	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		for (size_t j = 0; j < ARRAY_LEN(calls[i]); j++)
			assert_ok(ask_for(&calls[i][j], i));
	waiting = 256UL * 128 - refusals;
	assert_int_equal(waiting, 1024 + (256 - 8) * 4);
	assert_true(waiting + RATION_KEYED + RATION_KEYLESS < CONTROL_PENDING_MAX);
	assert_string_equal(err.text, "4 requests are already waiting for this sandbox");

	end_fetches(NULL);
	for (size_t j = 0; j < ARRAY_LEN(calls[0]); j++)
		assert_ok(ask_for(&calls[0][j], 0));
	assert_int_equal(refusals, 0);
}

static void only_a_fetch_for_a_drain_makes_a_sandbox_seem_running(UNUSED void **state)
{
	static struct call listing = { .request.op = OP_CHECKPOINT_LIST };
	static struct call resuming = { .request.op = OP_PEER_RESUME };

	assert_ok(ask_for(&listing, 0));
	assert_false(stored_is_arriving("0"));
	assert_ok(ask_for(&resuming, 0));
	assert_true(stored_is_arriving("0"));
	assert_false(stored_is_arriving("1"));
}

#define CASE(name) cmocka_unit_test_teardown(name, end_fetches)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_so_many_sandboxes_are_fetched_and_only_so_many_calls_wait),
		CASE(calls_that_wait_for_fetches_fill_no_connection),
		CASE(only_a_fetch_for_a_drain_makes_a_sandbox_seem_running),
	};

	list_init(sandbox_list(SB_STOPPING));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
