#include "transfer.h"

#include "testing.h"

static struct peer begin_write(const char *path, const char *const *metadata)
{
	struct peer peer = peer_begin_path(FRAME_WRITE, path);

	add_texts(&peer.out, metadata);
	peer_end(&peer);
	return peer;
}

static struct peer write_text(const char *path, const char *text, const char *const *metadata)
{
	struct peer peer = begin_write(path, metadata);

	peer_send(&peer, FRAME_DATA, text, strlen(text));
	peer_send(&peer, FRAME_END, NULL, 0);
	return peer;
}

static struct peer begin_read(const char *path, int64_t offset, uint64_t length)
{
	struct peer peer = peer_begin_path(FRAME_READ, path);

	buf_u64(&peer.out, (uint64_t)offset);
	buf_u64(&peer.out, length);
	peer_end(&peer);
	return peer;
}

/* With a NUL after the content. */
static struct buf read_range(const char *path, int64_t offset, uint64_t length, uint64_t size)
{
	AUTO_PEER struct peer peer = begin_read(path, offset, length);
	struct reader opened = peer_expect(&peer, FRAME_OPENED);
	struct buf content = { 0 };
	struct frame frame;

	assert_int_equal(reader_u64(&opened), size);
	while ((frame = peer_next(&peer)).type == FRAME_DATA) {
		assert_in_range(frame.payload.left, 1, FRAME_DATA_MAX);
		buf_add(&content, frame.payload.at, frame.payload.left);
	}
	assert_int_equal(frame.type, FRAME_END);
	*(char *)buf_reserve(&content, 1) = '\0';
	return content;
}

TEST(a_large_file_makes_the_round_trip_into_new_directories)
{
	const size_t len = 3 * MIB + 17, step = 50001;
	AUTO_PEER struct peer peer = begin_write(in_dir("a/b/large"), NO_LIST);
	AUTO_FREE uint8_t *bytes = xcalloc(len, 1);
	AUTO_BUF struct buf back = { 0 };
	struct entry entry;

	for (size_t i = 0; i < len; i++)
		bytes[i] = (uint8_t)(i * 31 + i / 251);
	for (size_t at = 0; at < len; at += step)
		peer_send(&peer, FRAME_DATA, bytes + at, MIN(step, len - at));
	peer_send(&peer, FRAME_END, NULL, 0);
	entry = read_entry(peer_expect(&peer, FRAME_ENTRY));
	assert_string_equal(entry.path, in_dir("a/b/large"));
	assert_int_equal(entry.mode, S_IFREG | 0644);

	back = read_range(entry.path, 0, UINT64_MAX, len);
	assert_int_equal(back.len, len);
	assert_memory_equal(back.data, bytes, len);
}

static void assert_range(int64_t offset, uint64_t length, const char *expected)
{
	AUTO_BUF struct buf content = read_range(in_dir("digits"), offset, length, 10);

	assert_string_equal((const char *)content.data, expected);
}

TEST(ranges_are_cut_to_the_file)
{
	put_file("digits", "0123456789");
	assert_range(2, 3, "234");
	assert_range(8, 100, "89");
	assert_range(-3, UINT64_MAX, "789");
	assert_range(INT64_MIN, 2, "01");
	assert_range(INT64_MAX, 1, "");
	assert_range(0, 0, "");
}

TEST(a_file_that_claims_no_size_is_read_to_its_end)
{
	AUTO_BUF struct buf content = read_range("/proc/version", 0, UINT64_MAX, 0);

	assert_contains((const char *)content.data, "Linux version");
}

TEST(overwriting_replaces_content_and_metadata)
{
	AUTO_PEER struct peer first = write_text(in_dir("note"), "a long text", LIST("a=1", "b="));
	AUTO_PEER struct peer second = { .fd = -1 };
	struct entry entry = read_entry(peer_expect(&first, FRAME_ENTRY));

	assert_int_equal(entry.metadata.count, 2);
	second = write_text(in_dir("note"), "short", LIST("c=x=y"));
	entry = read_entry(peer_expect(&second, FRAME_ENTRY));
	assert_int_equal(entry.metadata.count, 1);
	assert_string_equal(reader_text(&entry.metadata.items), "c=x=y");
	assert_true(file_is("note", "short"));
}

TEST(a_cut_upload_leaves_no_new_file)
{
	struct peer peer = begin_write(in_dir("half"), NO_LIST);

	peer_send(&peer, FRAME_DATA, "half", 4);
	AWAIT(file_is("half", "half"));
	peer_close(&peer);
	AWAIT(access("half", F_OK) < 0);
}

static void assert_refused(struct peer peer, enum error_kind kind, const char *part)
{
	peer_expect_error(&peer, kind, part);
	peer_close(&peer);
}

TEST(only_regular_files_are_transferred)
{
	assert_int_equal(mkfifo("fifo", 0644), 0);
	put_file("plain", "");
	assert_refused(begin_read(in_dir("absent"), 0, 1), ERR_NOT_FOUND, "absent");
	assert_refused(begin_read(test_dir, 0, 1), ERR_INVALID, "is a directory");
	assert_refused(begin_read(in_dir("fifo"), 0, 1), ERR_INVALID, "not a regular file");
	assert_refused(write_text(test_dir, "", NO_LIST), ERR_INVALID, "is a directory");
	assert_refused(write_text(in_dir("fifo"), "", NO_LIST), ERR_INVALID, "not a regular file");
	assert_refused(write_text(in_dir("plain/x"), "", NO_LIST), ERR_INVALID, "not a directory");
	assert_refused(write_text(in_dir("x"), "", LIST("=v")), ERR_INVALID, "metadata name");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_file_makes_the_round_trip_into_new_directories),
		cmocka_unit_test(ranges_are_cut_to_the_file),
		cmocka_unit_test(a_file_that_claims_no_size_is_read_to_its_end),
		cmocka_unit_test(overwriting_replaces_content_and_metadata),
		cmocka_unit_test(a_cut_upload_leaves_no_new_file),
		cmocka_unit_test(only_regular_files_are_transferred),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
