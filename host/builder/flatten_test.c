/*
 * flatten_test.c - the tar that a guest's nodes become, read back.
 */
#include "flatten.h"

#include "testing.h"

struct node {
	const char *path, *link, *attribute;
	uint32_t mode;
	uint64_t size, offset; /* of the file, and of its one extent */
	const char *data;
};

static void add_node(struct node node)
{
	struct buf *out = &world.tree;
	const size_t begun = frame_begin(out, FRAME_NODE);

	buf_text(out, node.path);
	buf_u32(out, node.mode);
	buf_u32(out, 4000000000);
	buf_u32(out, 7);
	buf_u64(out, 1700000000);
	buf_u32(out, 5);
	buf_u64(out, node.size);
	buf_u32(out, 1);
	buf_u32(out, 3);
	buf_text(out, node.link ? node.link : "");
	buf_u32(out, node.attribute != NULL);
	if (node.attribute) {
		buf_text(out, node.attribute);
		buf_u32(out, 3);
		buf_add(out, "\1\0\377", 3);
	}
	buf_u32(out, node.data != NULL);
	if (node.data) {
		buf_u64(out, node.offset);
		buf_u64(out, strlen(node.data));
	}
	frame_end(out, begun);
	if (node.data)
		frame_add(out, FRAME_DATA, node.data, strlen(node.data));
}

static int flatten(struct buf *tar)
{
	struct error ignored;
	int pair[2], result;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	world_start();
	result = flatten_write(world.gate[0], pair[0], &err);
	world_stop();
	close(pair[0]);
	assert_ok(fd_read_all(pair[1], MIB, tar, &ignored));
	close(pair[1]);
	return result;
}

static struct archive_entry *next(struct archive *tar, const char *name)
{
	struct archive_entry *entry;

	assert_int_equal(archive_read_next_header(tar, &entry), ARCHIVE_OK);
	assert_string_equal(archive_entry_pathname(entry), name);
	return entry;
}

static void all_that_a_file_has_is_kept(UNUSED void **state)
{
	struct archive *tar = archive_read_new();
	AUTO_BUF struct buf bytes = { 0 };
	struct archive_entry *entry;
	const void *value;
	const char *name;
	la_int64_t offset;
	size_t len;

	add_node((struct node){ "/", .mode = S_IFDIR | 0755 });
	add_node((struct node){ "/\xff", NULL, "user.a=b", S_IFREG | 04755, 10 * GIB, GIB, "abc" });
	add_node((struct node){ "/hole", .mode = S_IFREG | 0644, .size = GIB });
	add_node((struct node){ "/hard", "/\xff", .mode = S_IFREG | 04755 });
	add_node((struct node){ "/soft", "/x", .mode = S_IFLNK | 0777 });
	add_node((struct node){ "/null", .mode = S_IFCHR | 0666 });
	assert_ok(flatten(&bytes));
	archive_read_support_format_tar(tar);
	assert_int_equal(archive_read_open_memory(tar, bytes.data, bytes.len), ARCHIVE_OK);
	next(tar, "./");
	entry = next(tar, "./\xff");
	assert_int_equal(archive_entry_mode(entry), S_IFREG | 04755);
	assert_int_equal(archive_entry_uid(entry), 4000000000);
	assert_int_equal(archive_entry_mtime_nsec(entry), 5);
	assert_int_equal(archive_entry_size(entry), 10 * GIB);
	assert_int_equal(archive_entry_xattr_reset(entry), 1);
	archive_entry_xattr_next(entry, &name, &value, &len);
	assert_string_equal(name, "user.a=b");
	assert_memory_equal(value, "\1\0\377", 3);
	assert_int_equal(archive_read_data_block(tar, &value, &len, &offset), ARCHIVE_OK);
	assert_int_equal(offset, GIB);
	assert_memory_equal(value, "abc", 3);
	assert_int_equal(archive_entry_size(next(tar, "./hole")), GIB);
	assert_string_equal(archive_entry_hardlink(next(tar, "./hard")), "./\xff");
	assert_string_equal(archive_entry_symlink(next(tar, "./soft")), "/x");
	assert_int_equal(archive_entry_rdevminor(next(tar, "./null")), 3);
	assert_int_equal(archive_read_next_header(tar, &entry), ARCHIVE_EOF);
	archive_read_free(tar);
}

static void a_tree_that_is_malformed_gets_no_end_mark(UNUSED void **state)
{
	const struct node nodes[] = {
		{ "relative", .mode = S_IFDIR },
		{ "/past", .mode = S_IFREG, .size = 4, .offset = 2, .data = "abc" },
		{ "/wraps", .mode = S_IFREG, .size = 4, .offset = UINT64_MAX, .data = "abc" },
		{ "/huge", .mode = S_IFREG, .size = UINT64_MAX },
		{ "/sized", .mode = S_IFDIR, .size = 1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
		AUTO_BUF struct buf bytes = { 0 };

		world.tree.len = 0;
		add_node((struct node){ "/", .mode = S_IFDIR | 0755 });
		add_node(nodes[i]);
		assert_fails(flatten(&bytes), ERR_INTERNAL, "described a file wrongly");
		assert_int_equal(bytes.len, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(all_that_a_file_has_is_kept),
		WORLD_TEST(a_tree_that_is_malformed_gets_no_end_mark),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
