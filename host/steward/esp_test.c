#include "lib/test_scratch.h"

#include "esp.h"

#define ENTRY(name) "loader/entries/redoubt-" name ".conf"

static struct error err;

static int installed(void)
{
	const int esp = open(".", O_RDONLY | O_DIRECTORY);

	mkdir("loader", 0700);
	mkdir("loader/entries", 0700);
	assert_int_equal(esp_add_entry(esp, SLOT_A, "1.0", &err), 0);
	assert_int_equal(access(ENTRY("a"), F_OK), 0);
	assert_false(esp_is_on_trial(esp, SLOT_A));
	return esp;
}

static void each_update_is_on_trial_until_it_is_settled(UNUSED void **state)
{
	AUTO_FD int esp = installed();

	assert_int_equal(esp_add_entry(esp, SLOT_B, "1.1", &err), 0);
	assert_int_equal(rename(ENTRY("b+1"), ENTRY("b+0-1")), 0);
	assert_true(esp_is_on_trial(esp, SLOT_B));
	assert_false(esp_is_on_trial(esp, SLOT_A));
	assert_int_equal(esp_settle(esp, SLOT_B, &err), 0);
	assert_false(esp_is_on_trial(esp, SLOT_B));
	assert_int_equal(access(ENTRY("b"), F_OK), 0);
	assert_int_equal(access(ENTRY("a"), F_OK), -1);

	assert_int_equal(esp_add_entry(esp, SLOT_A, "0.9", &err), 0);
	assert_true(esp_is_on_trial(esp, SLOT_A));
}

static void a_settling_that_lost_power_is_still_on_trial(UNUSED void **state)
{
	AUTO_FD int esp = installed();

	assert_int_equal(esp_add_entry(esp, SLOT_B, "1.1", &err), 0);
	assert_int_equal(rename(ENTRY("b+1"), ENTRY("b")), 0);
	assert_true(esp_is_on_trial(esp, SLOT_B));
}

static void a_system_that_has_given_up_cannot_remove_the_last_entry(UNUSED void **state)
{
	AUTO_FD int esp = installed();

	assert_int_equal(esp_settle(esp, SLOT_B, &err), -1);
	assert_int_equal(access(ENTRY("a"), F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(each_update_is_on_trial_until_it_is_settled),
		SCRATCH_TEST(a_settling_that_lost_power_is_still_on_trial),
		SCRATCH_TEST(a_system_that_has_given_up_cannot_remove_the_last_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
