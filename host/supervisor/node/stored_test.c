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

static void only_so_many_sandboxes_are_fetched_and_only_so_many_calls_wait(UNUSED void **state)
{
	static struct call first[256 + 1], more[128];

	list_init(sandbox_list(SB_STOPPING));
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_so_many_sandboxes_are_fetched_and_only_so_many_calls_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
