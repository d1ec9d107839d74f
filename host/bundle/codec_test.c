#include "pack.h"
#include "unpack.h"

#include <openssl/crypto.h>
#include <zstd.h>

#include "description.h"
#include "lib/test.h"
#include "records.h"

#define FIRST_FD 100
#define DISK_LEN (8 * GIB)
#define IMAGE_LEN (2 * MIB)
#define NOISE_LEN (2 * MIB + 3 * BUNDLE_BLOCK_LEN)

static struct bundle_snapshot sent, got;
static struct records forged;
static int stream, reports, copies[BUNDLE_FILES_MAX];
static uint64_t delivered;

static void add_file(uint32_t file, uint64_t len)
{
	AUTO_FD int fd = test_file(len);

	assert_ok(dup2(fd, FIRST_FD + (int)file));
	sent.lens[file] = len;
}

static void put(uint32_t file, uint64_t offset, const char *text)
{
	assert_ok(fd_write_at(FIRST_FD + (int)file, text, strlen(text), offset));
}

static int set_up(UNUSED void **state)
{
	sent = (struct bundle_snapshot){
		.name = "crash:default",
		.machine = { "1a2b", "3c4d", "user", 2, 512, 8192 },
		.disk_synced = 1,
		.layers = 1,
		.env_len = 3,
		.env = "A=b",
		.network_len = 2,
		.network = "ok",
	};
	add_file(BUNDLE_DISK, DISK_LEN);
	add_file(BUNDLE_STATE, 5000);
	add_file(BUNDLE_LAYERS, 4 * MIB);
	put(BUNDLE_DISK, 1024, "superblock");
	put(BUNDLE_DISK, DISK_LEN - 4, "last");
	put(BUNDLE_STATE, 4991, "registers");
	put(BUNDLE_LAYERS, MIB - 3, "across");
	stream = test_file(0);
	reports = test_file(0);
	memset(copies, -1, sizeof(copies));
	forged = (struct records){ .fd = stream };
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (int i = 0; i < BUNDLE_FILES_MAX; i++) {
		close(FIRST_FD + i);
		drop_fd(&copies[i]);
	}
	records_free(&forged);
	close(reports);
	return close(stream);
}

static void empty(int fd)
{
	assert_ok(ftruncate(fd, 0));
	assert_ok(lseek(fd, 0, SEEK_SET));
}

static off_t export(void)
{
	empty(stream);
	assert_ok(pack(&sent, FIRST_FD, stream, reports, &err));
	return lseek(stream, 0, SEEK_END);
}

static int import(void)
{
	empty(reports);
	assert_ok(lseek(stream, 0, SEEK_SET));
	return unpack(stream, reports, &err);
}

/* Does with the reports what the supervisor would. */
static void collect(void)
{
	static uint8_t bytes[BUNDLE_PIECE_MAX];
	struct bundle_report report;

	assert_ok(lseek(reports, 0, SEEK_SET));
	assert_int_equal(read(reports, &report, sizeof(report)), sizeof(report));
	assert_int_equal(report.kind, BUNDLE_SNAPSHOT);
	assert_int_equal(read(reports, &got, sizeof(got)), sizeof(got));
	for (size_t i = 0; i < BUNDLE_FILES_MAX; i++)
		copies[i] = test_file(got.lens[i]);
	for (delivered = 0; read(reports, &report, sizeof(report)) > 0;
	     delivered += report.piece.len) {
		assert_int_equal(report.kind, BUNDLE_PIECE);
		assert_int_equal(read(reports, bytes, report.piece.len), report.piece.len);
		assert_ok(fd_write_at(copies[report.piece.file], bytes, report.piece.len,
				      report.piece.offset));
	}
}

static void assert_copied(uint32_t file, uint64_t offset, size_t len)
{
	AUTO_FREE uint8_t *original = xcalloc(len, 1), *copy = xcalloc(len, 1);

	assert_ok(fd_read_at(FIRST_FD + (int)file, original, len, offset));
	assert_ok(fd_read_at(copies[file], copy, len, offset));
	assert_memory_equal(original, copy, len);
}

static void a_snapshot_comes_back_the_same_and_as_sparse(UNUSED void **state)
{
	static const uint8_t zeros[MIB];

	assert_ok(fd_write_at(FIRST_FD + BUNDLE_DISK, zeros, sizeof(zeros), GIB));
	assert_in_range(export(), 1, 1000);
	assert_ok(import());
	collect();
	assert_memory_equal(&got, &sent, sizeof(sent));
	assert_copied(BUNDLE_DISK, 0, MIB);
	assert_copied(BUNDLE_DISK, DISK_LEN - MIB, MIB);
	assert_copied(BUNDLE_STATE, 0, 5000);
	assert_copied(BUNDLE_LAYERS, 0, 4 * MIB);
	assert_int_equal(delivered, 4 * BUNDLE_BLOCK_LEN + 5000 - BUNDLE_BLOCK_LEN);
}

static void what_does_not_compress_still_fits_its_records(UNUSED void **state)
{
	AUTO_FREE uint8_t *noise = xcalloc(NOISE_LEN, 1);

	for (size_t i = 0; i < NOISE_LEN; i++)
		noise[i] = (uint8_t)random();
	assert_ok(fd_write_at(FIRST_FD + BUNDLE_DISK, noise, NOISE_LEN, 5 * GIB + 7));
	assert_in_range(export(), NOISE_LEN, NOISE_LEN + 4 * KIB);
	assert_ok(import());
	collect();
	assert_copied(BUNDLE_DISK, 5 * GIB - MIB, NOISE_LEN + 2 * MIB);
}

static void a_file_that_is_cut_anywhere_is_refused(UNUSED void **state)
{
	for (off_t len = export(); len--;) {
		assert_ok(ftruncate(stream, len));
		assert_fails(import(), ERR_INVALID, len < 8 ? "not a Redoubt export" : "cut short");
	}
}

static void flip(off_t at, uint8_t bits)
{
	uint8_t byte;

	assert_ok(fd_read_at(stream, &byte, 1, (uint64_t)at));
	byte ^= bits;
	assert_ok(fd_write_at(stream, &byte, 1, (uint64_t)at));
}

static void a_change_to_any_byte_is_refused(UNUSED void **state)
{
	const off_t len = export();

	for (off_t at = 0; at < len; at++) {
		flip(at, (uint8_t)(1 << at % 8));
		assert_int_equal(import(), -1);
		assert_non_null(strstr(err.text, "the file "));
		flip(at, (uint8_t)(1 << at % 8));
	}
	assert_ok(import());
	flip(30, 1);
	assert_fails(import(), ERR_INVALID, "the record at byte 12 does not match its checksum");
	assert_int_equal(lseek(reports, 0, SEEK_END), 0);
}

static void a_later_version_and_a_tail_are_named(UNUSED void **state)
{
	export();
	assert_ok(fd_write(stream, "\n", 1));
	assert_fails(import(), ERR_INVALID, "goes on after its end");
	flip(8, 3);
	assert_fails(import(), ERR_INCOMPATIBLE, "version 2, from a later Redoubt");
}

static void an_image_must_be_what_its_digest_says(UNUSED void **state)
{
	AUTO_FREE uint8_t *image = xcalloc(IMAGE_LEN, 1);
	uint8_t digest[SHA256_DIGEST_LENGTH];

	add_file(BUNDLE_IMAGE, IMAGE_LEN);
	put(BUNDLE_IMAGE, 9000, "root");
	put(BUNDLE_IMAGE, MIB, "file system");
	assert_ok(fd_read_at(FIRST_FD + BUNDLE_IMAGE, image, IMAGE_LEN, 0));
	OPENSSL_buf2hexstr_ex(sent.machine.image, sizeof(sent.machine.image), NULL,
			      SHA256(image, IMAGE_LEN, digest), sizeof(digest), '\0');
	export();
	assert_ok(import());
	put(BUNDLE_IMAGE, IMAGE_LEN - 1, "!");
	export();
	assert_fails(import(), ERR_INVALID, "root image does not match its digest");
}

static void forge_description(void)
{
	empty(stream);
	records_free(&forged);
	forged = (struct records){ .fd = stream };
	assert_ok(records_begin_writing(&forged, &err));
	description_encode(&sent, records_draft(&forged, RECORD_SNAPSHOT));
}

static void forge_piece(uint32_t file, uint64_t offset, size_t len)
{
	AUTO_FREE uint8_t *zeros = xcalloc(len + 1, 1);
	struct buf *out;

	assert_ok(records_write(&forged, &err));
	out = records_draft(&forged, RECORD_PIECE);
	buf_u32(out, file);
	buf_u64(out, offset);
	out->len += ZSTD_compress(buf_reserve(out, 64 * KIB), 64 * KIB, zeros, len, 1);
}

static int import_forged(void)
{
	assert_ok(records_write(&forged, &err));
	records_draft(&forged, RECORD_END);
	assert_ok(records_write(&forged, &err));
	return import();
}

static void a_piece_stays_in_its_file_and_in_order(UNUSED void **state)
{
	static const struct bundle_piece strays[] = {
		{ BUNDLE_STATE, 1, 0 }, /* again */
		{ BUNDLE_DISK, 1, 8192 }, /* back to an earlier file */
		{ BUNDLE_STATE, 905, 4096 }, { BUNDLE_LAYERS, 1, 1 },
		{ BUNDLE_LAYERS, 0, 0 },     { BUNDLE_LAYERS, 8192, UINT64_MAX - 4095 },
		{ BUNDLE_LAYERS + 1, 1, 0 }, { UINT32_MAX, 1, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(strays); i++) {
		forge_description();
		forge_piece(BUNDLE_STATE, 0, 4096);
		forge_piece(strays[i].file, strays[i].offset, strays[i].len);
		assert_fails(import_forged(), ERR_INVALID, "out of order, or outside its file");
	}
}

static void a_piece_that_swells_is_refused(UNUSED void **state)
{
	forge_description();
	forge_piece(BUNDLE_DISK, 0, BUNDLE_PIECE_MAX);
	assert_ok(import_forged());
	forge_description();
	forge_piece(BUNDLE_DISK, 0, 32 * MIB);
	assert_fails(import_forged(), ERR_INVALID, "not up to 1 MiB");
}

static void an_unknown_record_is_refused(UNUSED void **state)
{
	forge_description();
	assert_ok(records_write(&forged, &err));
	records_draft(&forged, RECORD_END + 1);
	assert_fails(import_forged(), ERR_INVALID, "unknown or out of place");
}

static void a_description_that_does_not_fit_is_refused(UNUSED void **state)
{
	AUTO_BUF struct buf encoded = { 0 };
	const size_t layers_at = 4UL * 5 + strlen("crash:default1a2b3c4duser") + 3UL * 4 + 1;

	description_encode(&sent, &encoded);
	for (size_t len = 0; len < encoded.len; len++)
		assert_fails(description_decode(reader_of(encoded.data, len), &got, &err),
			     ERR_INVALID, "malformed");
	assert_int_equal(encoded.data[layers_at], 1);
	encoded.data[layers_at] = VMM_LAYERS_MAX + 1;
	memset(buf_reserve(&encoded, KIB), 0, KIB);
	encoded.len += KIB;
	assert_fails(description_decode(buf_reader(&encoded), &got, &err), ERR_INVALID,
		     "malformed");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_snapshot_comes_back_the_same_and_as_sparse),
		TEST(what_does_not_compress_still_fits_its_records),
		TEST(a_file_that_is_cut_anywhere_is_refused),
		TEST(a_change_to_any_byte_is_refused),
		TEST(a_later_version_and_a_tail_are_named),
		TEST(an_image_must_be_what_its_digest_says),
		TEST(a_piece_stays_in_its_file_and_in_order),
		TEST(a_piece_that_swells_is_refused),
		TEST(an_unknown_record_is_refused),
		TEST(a_description_that_does_not_fit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
