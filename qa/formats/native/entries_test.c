#include "entries.h"
#include "releases.h"

#include "node/roll.h"
#include "node/upload.h"

static int start(UNUSED void **state)
{
	glob_t found;

	node_start();
	assert_int_equal(glob("etcd/*/*", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 3);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_BUF struct buf value = { 0 };

		assert_ok(file_read(AT_FDCWD, found.gl_pathv[i], 4 * KIB, &value, &err));
		take_entry(found.gl_pathv[i] + strlen("etcd/"), buf_reader(&value));
	}
	globfree(&found);
	return 0;
}

static int stop(UNUSED void **state)
{
	LIST_EACH(entry, &tokens, struct etcd_entry, link) {
		list_remove(&entry->link);
		entry_free(entry);
	}
	news_free(&stored);
	return 0;
}

TEST(a_stored_token_is_good_for_its_hour)
{
	AUTO_BUF struct buf secret = { 0 };

	assert_ok(file_read(AT_FDCWD, "given/token", KIB, &secret, &err));
	now_s = INVITED_S + 3600;
	assert_fails(redeem((const char *)secret.data), ERR_UNAUTHENTICATED, "expired");
	now_s--;
	assert_ok(redeem((const char *)secret.data));
}

TEST(a_stored_admission_puts_its_ca_on_the_roll)
{
	AUTO_BUF struct buf ca = { 0 };
	const char *pem;

	assert_ok(file_read(AT_FDCWD, "given/admitted.pem", KIB, &ca, &err));
	pem = (const char *)ca.data;
	roll_tick();
	assert_non_null(strstr(roll_cas(), pem));
	assert_int_equal(strlen(roll_cas()), strlen(pem) + strlen(membership->ca.certificate));
	assert_non_null(mirror_find(KIND_TOKEN, entry_disguise("ca", pem).text));
}

TEST(a_stored_root_image_is_found_by_digest_and_fetched)
{
	const struct etcd_entry *entry = mirror_find(KIND_SYSTEM, ROOT_IMAGE);
	AUTO_BUF struct buf content = { 0 };
	AUTO_FD int fd = test_file(0);
	struct parcel_file file;
	struct parcel parcel;

	assert_non_null(entry);
	assert_true(parcel_is_sound(entry->parcel));
	parcel = parcel_read(entry->parcel);
	assert_string_equal(parcel.place, IMAGES_DIR "/" ROOT_IMAGE ".ext4");
	assert_true(parcel_next(&parcel, &file));
	assert_ok(upload_fetch(&file, fd, &err));
	assert_ok(fd_read_all(fd, KIB, &content, &err));
	assert_string_equal((const char *)content.data, ROOT_IMAGE_TEXT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_stored_token_is_good_for_its_hour, start, stop),
		cmocka_unit_test_setup_teardown(a_stored_admission_puts_its_ca_on_the_roll, start,
						stop),
		cmocka_unit_test_setup_teardown(a_stored_root_image_is_found_by_digest_and_fetched,
						start, stop),
	};

	return run_for_each_of("clusters", "data entries", tests, ARRAY_LEN(tests));
}
