#include "lib/test_scratch.h"

#include "archive.h"

static struct error err;

static int read_stream(void)
{
	AUTO_FD int in = open("stream", O_RDONLY), top = -1;

	dir_delete("out");
	top = dir_ensure(AT_FDCWD, "out", &err);
	return archive_read(in, top, &err);
}

static void write_tree(void)
{
	AUTO_FD int out = open("stream", O_WRONLY | O_CREAT, 0600);

	mkdir("in", 0700);
	mkdir("in/saved", 0700);
	put_bytes("in/saved/disk", 5 * GIB, "far", 3);
	assert_int_equal(truncate("in/saved/disk", 8 * GIB), 0);
	assert_int_equal(link("in/saved/disk", "in/again"), 0);
	put_text("in/empty", "");
	assert_int_equal(archive_write("in", out, &err), 0);
}

static void holes_and_links_are_kept(UNUSED void **state)
{
	struct stat disk, again;
	AUTO_FD int fd = -1;
	char text[4] = "";

	write_tree();
	assert_int_equal(read_stream(), 0);
	assert_int_equal(stat("out/saved/disk", &disk), 0);
	assert_int_equal(stat("out/again", &again), 0);
	assert_int_equal(disk.st_ino, again.st_ino);
	assert_int_equal(disk.st_size, 8 * GIB);
	assert_true((size_t)disk.st_blocks * 512 < 4 * MIB);
	fd = open("out/again", O_RDONLY);
	assert_int_equal(fd_read_at(fd, text, 3, 5 * GIB), 0);
	assert_string_equal(text, "far");
	assert_int_equal(access("out/empty", F_OK), 0);
}

static void a_stream_without_its_end_is_refused(UNUSED void **state)
{
	struct stat stream;

	write_tree();
	assert_int_equal(stat("stream", &stream), 0);
	assert_int_equal(truncate("stream", stream.st_size - 16), 0);
	assert_int_equal(read_stream(), -1);
	assert_contains(err.text, "cut short");
}

static void no_record_leads_out_of_the_tree_or_of_its_file(UNUSED void **state)
{
	static const struct {
		uint32_t kind;
		uint64_t number;
		const char *text;
	} records[] = {
		{ 1, 0, "../escaped" }, { 2, 0, "/escaped" },	{ 2, 0, "a/../../escaped" },
		{ 2, 0, "" },		{ 2, UINT64_MAX, "b" }, { 5, 0, "b\n../stream" },
		{ 5, 0, "b" },		{ 3, 2, "abc" },	{ 3, UINT64_MAX, "abc" },
		{ 7, 0, "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(records); i++) {
		AUTO_BUF struct buf stream = { 0 };

		buf_add(&stream, "\2\0\0\0\1\0\0\0\4\0\0\0\0\0\0\0a", 17); /* a file of 4 bytes */
		buf_u32(&stream, records[i].kind);
		buf_u32(&stream, (uint32_t)strlen(records[i].text));
		buf_u64(&stream, records[i].number);
		buf_printf(&stream, "%s", records[i].text);
		unlink("stream");
		put_bytes("stream", 0, stream.data, stream.len);
		assert_int_equal(read_stream(), -1);
		assert_string_equal(err.text, "the backup is malformed");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(holes_and_links_are_kept),
		SCRATCH_TEST(a_stream_without_its_end_is_refused),
		SCRATCH_TEST(no_record_leads_out_of_the_tree_or_of_its_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
