#include "lib/test.h"

#include "secret.h"

static void every_character_of_a_sandbox_id_takes_32_values(UNUSED void **state)
{
	static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz234567";
	uint32_t seen[SANDBOX_ID_SIZE - 1] = { 0 };

	for (int round = 0; round < 2000; round++) {
		char id[SANDBOX_ID_SIZE];

		secret_name(id, sizeof(id));
		assert_int_equal(strspn(id, alphabet), ARRAY_LEN(seen));
		for (size_t i = 0; i < ARRAY_LEN(seen); i++)
			seen[i] |= 1U << (strchr(alphabet, id[i]) - alphabet);
	}
	for (size_t i = 0; i < ARRAY_LEN(seen); i++)
		assert_int_equal(seen[i], UINT32_MAX);
	assert_true(ARRAY_LEN(seen) * 5 >= 100);
}

static void a_signature_is_the_sdks_and_no_part_of_it_will_do(UNUSED void **state)
{
	char signature[] = "v1_5smlR5QAg/JrVAyXDm3eR0bdwfZ2kKMjEdmKyQ+GcYY";

	assert_true(secret_signs(signature, "/tmp/a:read:user:", "token", ":99"));
	assert_false(secret_signs(signature, "/tmp/a:write:user:", "token", ":99"));
	assert_false(secret_signs(signature, "/tmp/a:read:user:", "token", ""));
	signature[sizeof(signature) - 2] = '\0';
	assert_false(secret_signs(signature, "/tmp/a:read:user:", "token", ":99"));
	assert_false(secret_signs("", "/tmp/a:read:user:", "token", ":99"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_character_of_a_sandbox_id_takes_32_values),
		cmocka_unit_test(a_signature_is_the_sdks_and_no_part_of_it_will_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
