#include "test_support.h"

#include <openssl/evp.h>
#include <zstd.h>

#include "image.h"

static uint8_t content[9 * MIB + 123];
static char packed_path[128], unpacked_path[128];
static struct error err;

/* Mostly zeros, with incompressible data that crosses the edges of pages and of chunks. */
static size_t pack(size_t len)
{
	AUTO_FREE uint8_t *packed = xcalloc(ZSTD_compressBound(len), 1);
	uint8_t digest[32];
	char hex[65];
	size_t packed_len;

	for (size_t at = MIB - 5; at < 2 * MIB + 9 * KIB; at++)
		content[at] = (uint8_t)random();
	content[5 * MIB + 4095] = content[sizeof(content) - 1] = 1;
	packed_len = ZSTD_compress(packed, ZSTD_compressBound(len), content, len, 1);
	assert_true(EVP_Digest(content, len, digest, NULL, EVP_sha256(), NULL));
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(hex + 2 * i, 3, "%02x", digest[i]);
	snprintf(packed_path, sizeof(packed_path), "./%s.ext4.zst", hex);
	snprintf(unpacked_path, sizeof(unpacked_path), "images/%s.ext4", hex);
	put_bytes(packed_path, 0, packed, packed_len);
	return packed_len;
}

static void expect_refusal(const char *cause)
{
	assert_int_equal(images_unpack(".", "images", &err), -1);
	assert_contains(err.text, cause);
	assert_int_equal(rmdir("images"), 0); /* so it was empty */
}

static void an_image_arrives_whole_and_sparse(UNUSED void **state)
{
	static const size_t lengths[] = { sizeof(content), 8 * MIB, 3 * MIB + 1 };

	for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
		AUTO_BUF struct buf unpacked = { 0 };
		struct stat info;

		pack(lengths[i]);
		assert_int_equal(images_unpack(".", "images", &err), 0);
		assert_int_equal(file_read(AT_FDCWD, unpacked_path, GIB, &unpacked, &err), 0);
		assert_int_equal(unpacked.len, lengths[i]);
		assert_true(memcmp(unpacked.data, content, lengths[i]) == 0);
		assert_int_equal(stat(unpacked_path, &info), 0);
		assert_true((size_t)info.st_blocks * 512 < 2 * MIB);
	}
}

static void an_image_that_is_there_is_not_read_again(UNUSED void **state)
{
	pack(MIB);
	assert_int_equal(images_unpack(".", "images", &err), 0);
	put_text(packed_path, "scratched");
	assert_int_equal(images_unpack(".", "images", &err), 0);
}

static void a_damaged_image_leaves_nothing_behind(UNUSED void **state)
{
	size_t len = pack(sizeof(content));

	put_bytes(packed_path, len / 2, "scratched", 9);
	expect_refusal("it is damaged");
	put_text(packed_path, "not zstd");
	expect_refusal("it is damaged");
}

static void an_image_that_ends_early_leaves_nothing_behind(UNUSED void **state)
{
	size_t len = pack(sizeof(content));

	assert_int_equal(truncate(packed_path, (off_t)len - 20), 0);
	expect_refusal("does not match its name");
	assert_int_equal(truncate(packed_path, 0), 0);
	expect_refusal("does not match its name");
}

static void a_medium_without_proper_images_says_so(UNUSED void **state)
{
	expect_refusal("no images");
	put_text("base.ext4.zst", "");
	expect_refusal("base.ext4.zst is not named after a SHA-256");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_image_arrives_whole_and_sparse),
		SCRATCH_TEST(an_image_that_is_there_is_not_read_again),
		SCRATCH_TEST(a_damaged_image_leaves_nothing_behind),
		SCRATCH_TEST(an_image_that_ends_early_leaves_nothing_behind),
		SCRATCH_TEST(a_medium_without_proper_images_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
