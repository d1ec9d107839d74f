#include "lib/test.h"

#include "capacity.h"

static void a_sandbox_is_admitted_only_if_it_could_grow_to_full_size(UNUSED void **state)
{
	struct capacity host = { 4096, 640, 100000, 2048, 0 };

	assert_ok(capacity_admit(&host, 512, 0, &err));
	assert_fails(capacity_admit(&host, 512, 1, &err), ERR_EXHAUSTED,
		     "short of memory: a sandbox needs 648 MiB to be available, and 640 are");
}

static void the_disks_reserve_is_a_tenth_up_to_2_gib(UNUSED void **state)
{
	assert_fails(
		capacity_admit(&(struct capacity){ 4096, 4096, 100000, 2047, 0 }, 512, 0, &err),
		ERR_EXHAUSTED, "short of disk space: it keeps 2048 MiB");
	assert_ok(capacity_admit(&(struct capacity){ 4096, 4096, 1000, 100, 0 }, 512, 0, &err));
	assert_fails(capacity_admit(&(struct capacity){ 4096, 4096, 1000, 99, 0 }, 512, 0, &err),
		     ERR_EXHAUSTED, "keeps 100 MiB");
}

static void each_quota_may_be_reached_but_not_passed(UNUSED void **state)
{
	const struct control_template wanted = { .vcpus = 2, .memory_mib = 512, .disk_mib = 1024 };
	const struct quota used = { 1, 2, 512, 1024, 0 };

	assert_ok(capacity_check_quota(&(struct quota){ 0 }, &used, &wanted, &err));
	assert_ok(
		capacity_check_quota(&(struct quota){ 2, 4, 1024, 2048, 0 }, &used, &wanted, &err));
	assert_fails(capacity_check_quota(&(struct quota){ .sandboxes = 1 }, &used, &wanted, &err),
		     ERR_EXHAUSTED, "quota is 1 sandboxes");
	assert_fails(capacity_check_quota(&(struct quota){ .vcpus = 3 }, &used, &wanted, &err),
		     ERR_EXHAUSTED, "quota is 3 CPUs: it uses 2 and asks for 2 more");
	assert_fails(
		capacity_check_quota(&(struct quota){ .memory_mib = 1023 }, &used, &wanted, &err),
		ERR_EXHAUSTED, "1023 MiB of memory");
	assert_fails(
		capacity_check_quota(&(struct quota){ .disk_mib = 2047 }, &used, &wanted, &err),
		ERR_EXHAUSTED, "2047 MiB of disk");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sandbox_is_admitted_only_if_it_could_grow_to_full_size),
		cmocka_unit_test(the_disks_reserve_is_a_tenth_up_to_2_gib),
		cmocka_unit_test(each_quota_may_be_reached_but_not_passed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
