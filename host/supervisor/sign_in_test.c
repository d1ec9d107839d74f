#include "clock_testing.h"
#include "sign_in.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)
#define HOUR_S 3600
#define HOUR_MS (HOUR_S * 1000UL)

static int file = -1;
static struct directory *directory;
static char secret[KEY_SIZE];

static void restart(void)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);

	if (table)
		munmap(table, sizeof(*table));
	assert_ok(sign_in_setup(path, &err));
}

static int boot(UNUSED void **state)
{
	drop_fd(&file);
	file = test_file(0);
	restart();
	directory = xcalloc(1, sizeof(*directory));
	directory->teams = xmemdup(&(struct control_team){ .id = "team", .name = "ours" },
				   sizeof(struct control_team));
	directory->keys = xmemdup(&(struct control_key){ .id = "key", .role = ROLE_MEMBER },
				  sizeof(struct control_key));
	directory->team_count = directory->key_count = 1;
	directory_install(directory);
	sign_in_set_provider("first");
	return 0;
}

/* Any holder but "key" is a provider's user. */
static int add(const char *holder, char out[KEY_SIZE])
{
	struct sign_in draft = { .grant_count = 1, .grants = { { "team", ROLE_READ_ONLY } } };

	TEXT_COPY(draft.holder, holder);
	TEXT_COPY(draft.provider, strcmp(holder, "key") == 0 ? "" : "first");
	return sign_in_add(&draft, HOUR_S, out, &err) ? 0 : -1;
}

static int use(const char *text)
{
	return sign_in_authenticate(text, &err) ? 0 : -1;
}

#define assert_ended(text, words) assert_fails(use(text), ERR_UNAUTHENTICATED, words)

TEST(it_outlasts_the_supervisor_but_not_a_reboot_and_neither_half_is_kept)
{
	assert_ok(add("ada", secret));
	restart();
	assert_string_equal(sign_in_authenticate(secret, &err)->team_name, "ours");
	assert_int_equal(sign_in_authenticate(secret, &err)->role, ROLE_READ_ONLY);
	assert_null(memmem(table, sizeof(*table), secret, SIGN_IN_HALF_LEN));
	assert_null(memmem(table, sizeof(*table), secret + SIGN_IN_HALF_LEN + 1, SIGN_IN_HALF_LEN));
	boot(NULL);
	assert_ended(secret, "unknown");
}

TEST(it_expires_on_time_whatever_the_date)
{
	const uint64_t expires_ms = clock_wall_ms() + HOUR_MS;

	assert_ok(add("key", secret));
	assert_int_equal(sign_in_expiry_ms(sign_in_find(secret, &err)), expires_ms);
	boot_date_ms -= 5 * HOUR_MS;
	uptime_ms += HOUR_MS - 1;
	assert_int_equal(sign_in_expiry_ms(sign_in_find(secret, &err)), expires_ms - 5 * HOUR_MS);
	uptime_ms++;
	assert_ended(secret, "has expired");
}

TEST(one_by_key_ends_with_its_key)
{
	assert_ok(add("key", secret));
	sign_in_set_provider("");
	assert_ptr_equal(sign_in_authenticate(secret, &err), directory->keys);
	directory->keys->expires_ms = clock_wall_ms() + 1;
	assert_int_equal(sign_in_expiry_ms(sign_in_find(secret, &err)), clock_wall_ms() + 1);
	uptime_ms++;
	assert_ended(secret, "expired with its key");
	directory->key_count = 0;
	assert_ended(secret, "revoked");
}

TEST(one_by_provider_ends_with_its_settings_or_its_team)
{
	assert_ok(add("ada", secret));
	sign_in_set_provider("second");
	assert_ended(secret, "settings");
	sign_in_set_provider("");
	assert_ended(secret, "settings");
	*directory->teams = (struct control_team){ .id = "another", .name = "team" };
	assert_ended(secret, "team was deleted");
}

TEST(a_holder_displaces_only_its_own_and_only_so_fast)
{
	char oldest[KEY_SIZE], second[KEY_SIZE], other[KEY_SIZE];

	assert_ok(add("bob", other));
	for (size_t i = 0; i < SIGN_INS_EACH; i++, uptime_ms++)
		assert_ok(add("ada", i == 0 ? oldest : i == 1 ? second : secret));
	assert_fails(add("ada", secret), ERR_EXHAUSTED, "64 times in 60 seconds");
	assert_ok(use(oldest));
	uptime_ms += SIGN_IN_REPLACED_AFTER_MS;
	assert_ok(add("ada", secret));
	assert_ended(oldest, "unknown");
	assert_ok(use(second));
	assert_ok(use(secret));
	assert_ok(use(other));
	assert_int_equal(table->used, SIGN_INS_EACH + 1);
}

TEST(a_full_table_refuses_until_one_has_ended)
{
	char first[KEY_SIZE];

	for (size_t i = 0; i < SIGN_INS_MAX; i++) {
		AUTO_FREE char *holder = xasprintf("user %zu", i);

		assert_ok(add(holder, i ? secret : first));
	}
	uptime_ms += SIGN_IN_REPLACED_AFTER_MS;
	assert_fails(add("ada", secret), ERR_EXHAUSTED, "limit of 4096");
	sign_in_find(secret, &err)->is_signed_out = true;
	assert_ended(secret, "signed out");
	assert_ok(add("ada", secret));
	assert_ok(use(secret));
	assert_ok(use(first));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			it_outlasts_the_supervisor_but_not_a_reboot_and_neither_half_is_kept, boot),
		cmocka_unit_test_setup(it_expires_on_time_whatever_the_date, boot),
		cmocka_unit_test_setup(one_by_key_ends_with_its_key, boot),
		cmocka_unit_test_setup(one_by_provider_ends_with_its_settings_or_its_team, boot),
		cmocka_unit_test_setup(a_holder_displaces_only_its_own_and_only_so_fast, boot),
		cmocka_unit_test_setup(a_full_table_refuses_until_one_has_ended, boot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
