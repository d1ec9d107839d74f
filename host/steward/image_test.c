#include "lib/test_scratch.h"

#include <openssl/evp.h>
#include <zstd.h>

#include "image.h"

static uint8_t content[9 * MIB + 123];
#define PACKED_PATH "release"
#define OFFSET 77

static char hex[65], unPACKED_PATH[128];
static size_t packed_len;
static struct error err;

/* Mostly zeros, with incompressible data that crosses the edges of pages and of chunks. */
static size_t pack(size_t len)
{
	AUTO_FREE uint8_t *packed = xcalloc(ZSTD_compressBound(len), 1);
	uint8_t digest[32];

	for (size_t at = MIB - 5; at < 2 * MIB + 9 * KIB; at++)
		content[at] = (uint8_t)random();
	content[5 * MIB + 4095] = content[sizeof(content) - 1] = 1;
	packed_len = ZSTD_compress(packed, ZSTD_compressBound(len), content, len, 1);
	assert_true(EVP_Digest(content, len, digest, NULL, EVP_sha256(), NULL));
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(hex + 2 * i, 3, "%02x", digest[i]);
	snprintf(unPACKED_PATH, sizeof(unPACKED_PATH), "images/%s.ext4", hex);
	put_bytes(PACKED_PATH, OFFSET, packed, packed_len);
	put_bytes(PACKED_PATH, OFFSET + packed_len, "the next part", 13);
	return packed_len;
}

static int unpack(void)
{
	AUTO_FD int fd = open(PACKED_PATH, O_RDONLY);

	return image_unpack(fd, OFFSET, packed_len, hex, "images", &err);
}

static void expect_refusal(const char *cause)
{
	assert_int_equal(unpack(), -1);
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
		assert_int_equal(unpack(), 0);
		assert_int_equal(file_read(AT_FDCWD, unPACKED_PATH, GIB, &unpacked, &err), 0);
		assert_int_equal(unpacked.len, lengths[i]);
		assert_true(memcmp(unpacked.data, content, lengths[i]) == 0);
		assert_int_equal(stat(unPACKED_PATH, &info), 0);
		assert_true((size_t)info.st_blocks * 512 < 2 * MIB);
	}
}

static void an_image_that_is_there_is_not_read_again(UNUSED void **state)
{
	pack(MIB);
	assert_int_equal(unpack(), 0);
	put_bytes(PACKED_PATH, OFFSET, "scratched", 9);
	assert_int_equal(unpack(), 0);
}

static void a_damaged_image_leaves_nothing_behind(UNUSED void **state)
{
	size_t len = pack(sizeof(content));

	put_bytes(PACKED_PATH, len / 2, "scratched", 9);
	expect_refusal("it is damaged");
	put_bytes(PACKED_PATH, OFFSET, "not zstd", 8);
	expect_refusal("it is damaged");
}

static void an_image_that_ends_early_leaves_nothing_behind(UNUSED void **state)
{
	size_t len = pack(sizeof(content));

	assert_int_equal(truncate(PACKED_PATH, (off_t)len - 20), 0);
	expect_refusal("does not match its name");
	assert_int_equal(truncate(PACKED_PATH, 0), 0);
	expect_refusal("does not match its name");
}

static void a_release_without_the_image_says_so(UNUSED void **state)
{
	pack(MIB);
	packed_len = 0;
	expect_refusal("does not carry image");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_image_arrives_whole_and_sparse),
		SCRATCH_TEST(an_image_that_is_there_is_not_read_again),
		SCRATCH_TEST(a_damaged_image_leaves_nothing_behind),
		SCRATCH_TEST(an_image_that_ends_early_leaves_nothing_behind),
		SCRATCH_TEST(a_release_without_the_image_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
