#include "lib/test.h"

#include "lib/file.h"
#include "node/charter.h"

/* It never changes. Its keys were made for it alone. */
#define FIXTURE "host/supervisor/node/invitation-1"

static struct buf stored;
static struct node_ca ca;
static struct charter charter;

static int set_up(UNUSED void **state)
{
	struct reader r;

	buf_free(&stored);
	assert_ok(file_read(AT_FDCWD, FIXTURE, 16 * KIB, &stored, &err));
	r = buf_reader(&stored);
	assert_ok(charter_accept(&r, &ca, &err));
	assert_ok(charter_read(r, &charter, &err));
	return 0;
}

static int accept_as_changed(void)
{
	AUTO_BUF struct buf changed = { 0 };
	struct reader r;

	charter_invite(&charter, &ca, &changed);
	r = buf_reader(&changed);
	return charter_accept(&r, &(struct node_ca){ 0 }, &err);
}

static void an_invitation_of_version_1_is_read_and_written_alike(UNUSED void **state)
{
	AUTO_BUF struct buf written = { 0 };

	assert_string_equal(charter.id, "0123456789abcdef");
	assert_string_equal(charter.builtin_ids[0], "base");
	assert_string_equal(charter.builtin_ids[1], "interpreter");
	assert_string_equal(charter.seeds, "https://192.0.2.1:2379");
	assert_string_equal(charter.seed_cas, "the seeds' CAs");
	assert_string_equal(charter.settings[SETTING_S3_BUCKET], "bucket");
	assert_string_equal(charter.settings[SETTING_S3_SECRET], "secret");
	assert_memory_equal(&charter.periods, (&(struct cluster_periods){ 30, 300, 3600 }),
			    sizeof(charter.periods));
	assert_int_equal(charter.vault_key[VAULT_KEY_LEN - 1], 'v');
	assert_int_equal(charter.object_key[0], 'o');
	charter_invite(&charter, &ca, &written);
	assert_int_equal(written.len, stored.len);
	assert_memory_equal(written.data, stored.data, stored.len);
}

static void one_that_is_cut_short_or_from_a_later_release_is_refused(UNUSED void **state)
{
	for (size_t len = 0; len < stored.len; len++)
		assert_int_equal(
			charter_accept((struct reader[]){ reader_of(stored.data, len) }, &ca, &err),
			-1);
	stored.data[0]++;
	assert_fails(charter_accept((struct reader[]){ buf_reader(&stored) }, &ca, &err),
		     ERR_INCOMPATIBLE, "a later Redoubt");
}

static void one_with_which_the_node_could_not_start_is_refused(UNUSED void **state)
{
	const struct charter sound = charter;

	charter.api_ca_key = ca.key;
	assert_fails(accept_as_changed(), ERR_INVALID, "is not the key of");
	charter = sound;
	charter.periods.lost_s = 0;
	assert_fails(accept_as_changed(), ERR_INVALID, "lostSeconds");
	charter = sound;
	charter.seeds = "http://192.0.2.1:2379";
	assert_fails(accept_as_changed(), ERR_INVALID, "each URL of etcd");
	charter = sound;
	ca.key[0] = '\0';
	assert_fails(accept_as_changed(), ERR_INVALID, "no PEM private key");
}

static void settings_are_bounded_together_however_they_were_given(UNUSED void **state)
{
	static char half[CLUSTER_SETTINGS_MAX / 2 + 1];
	AUTO_BUF struct buf given = { 0 };

	memset(half, 'a', sizeof(half) - 1);
	charter.settings[SETTING_ETCD_KEY] = half;
	buf_text(&given, half);
	assert_fails(charter_amend(&charter, (struct text_list){ 1, buf_reader(&given) },
				   (struct cluster_periods){ 0 }, &err),
		     ERR_INVALID, "48 KiB");
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_invitation_of_version_1_is_read_and_written_alike),
		TEST(one_that_is_cut_short_or_from_a_later_release_is_refused),
		TEST(one_with_which_the_node_could_not_start_is_refused),
		TEST(settings_are_bounded_together_however_they_were_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
