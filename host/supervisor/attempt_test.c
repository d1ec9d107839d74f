#include "clock_testing.h"

#include "attempt.c" /* NOLINT(bugprone-suspicious-include) */
#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)
#define LIFETIME_MS (ATTEMPT_LIFETIME_MINUTES * MINUTE_MS)

static const struct attempt_terms usual = { "proof", "https://a.test/console/", "revision" };
static int file = -1;
static struct attempt found;

static void restart(void)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);

	if (ring)
		munmap(ring, sizeof(*ring));
	assert_ok(attempt_setup(path, &err));
}

static int boot(UNUSED void **state)
{
	drop_fd(&file);
	file = test_file(0);
	restart();
	return 0;
}

static int spend(const char *text, struct attempt_terms terms)
{
	return attempt_spend(text, &terms, 0, &found, &err);
}

static int spend_new(uint32_t peer)
{
	static unsigned count;
	AUTO_FREE char *proof = xasprintf("%u", count++);
	const struct attempt_terms terms = { proof, "", "" };

	return attempt_spend(attempt_begin(&terms).state, &terms, peer, &found, &err);
}

#define assert_refused(call, words) assert_fails(call, ERR_UNAUTHENTICATED, words)

TEST(it_is_good_once_even_across_restarts_and_not_after_a_reboot)
{
	const struct attempt begun = attempt_begin(&usual);

	assert_string_not_equal(begun.nonce, begun.verifier);
	assert_null(strstr(begun.state, begun.verifier));
	restart();
	assert_ok(spend(begun.state, usual));
	assert_memory_equal(&found, &begun, sizeof(begun));
	restart();
	assert_refused(spend(begun.state, usual), "used already");
	boot(NULL);
	assert_refused(spend(begun.state, usual), "not begun");
}

TEST(it_is_bound_to_each_of_its_terms_and_to_every_character_of_its_state)
{
	const struct attempt begun = attempt_begin(&usual);
	const struct attempt_terms others[] = { { "other", usual.redirect, usual.revision },
						{ usual.proof, "other", usual.revision },
						{ usual.proof, usual.redirect, "other" } };

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		assert_refused(spend(begun.state, others[i]), "not begun");
	for (size_t i = 0; i < strlen(begun.state); i++) {
		struct attempt altered = begun;

		altered.state[i] = altered.state[i] == '0' ? '1' : '0';
		assert_refused(spend(altered.state, usual), "not begun");
		altered.state[i] = '\0';
		assert_refused(spend(altered.state, usual), "not begun");
	}
	assert_int_equal(ring->count, 0);
}

TEST(it_expires)
{
	const struct attempt begun = attempt_begin(&usual);

	uptime_ms += LIFETIME_MS;
	assert_refused(spend(begun.state, usual), "over 10 minutes");
}

TEST(only_failures_count_against_an_address_and_only_for_a_minute)
{
	for (int i = 0; i < 2 * ATTEMPTS_FAILED_MAX; i++) {
		assert_ok(spend_new(1));
		if (i % 2 == 0)
			attempt_vouch(&found);
	}
	assert_fails(spend_new(1), ERR_EXHAUSTED, "from this address");
	assert_ok(spend_new(2));
	uptime_ms += MINUTE_MS;
	assert_ok(spend_new(1));
}

TEST(many_addresses_that_fail_leave_room_for_one_that_has_not)
{
	for (uint32_t peer = 0; peer < ATTEMPTS_MAX / 4; peer++)
		while (spend_new(peer) == 0)
			continue;
	assert_ok(spend_new(ATTEMPTS_MAX));
}

TEST(no_flood_makes_one_that_was_used_good_again)
{
	const struct attempt begun = attempt_begin(&usual);
	uint32_t peer = 1;

	assert_ok(spend(begun.state, usual));
	for (int minute = 1; minute <= ATTEMPT_LIFETIME_MINUTES; minute++) {
		while (spend_new(peer++) == 0)
			continue;
		assert_non_null(strstr(err.text, "limit of 400"));
		assert_int_equal(ring->count, minute * ATTEMPTS_MAX);
		assert_refused(spend(begun.state, usual), "used already");
		uptime_ms += MINUTE_MS;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(it_is_good_once_even_across_restarts_and_not_after_a_reboot,
				       boot),
		cmocka_unit_test_setup(
			it_is_bound_to_each_of_its_terms_and_to_every_character_of_its_state, boot),
		cmocka_unit_test_setup(it_expires, boot),
		cmocka_unit_test_setup(only_failures_count_against_an_address_and_only_for_a_minute,
				       boot),
		cmocka_unit_test_setup(many_addresses_that_fail_leave_room_for_one_that_has_not,
				       boot),
		cmocka_unit_test_setup(no_flood_makes_one_that_was_used_good_again, boot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
