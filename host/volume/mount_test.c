/*
 * mount_test.c - requests that no kernel would send.
 */
#include "testing.h"

#include <linux/fs.h>

#include "lib/holds.h"
#include "operations.h"
#include "tree.h"

static int stream;
static uint64_t session, serial;
static struct reader reply;

static void connect_anew(void)
{
	close(stream);
	stream = dial(VOLUME_MARK_MOUNT);
}

static int set_up(void **state)
{
	volume_open(state);
	stream = dial(VOLUME_MARK_MOUNT);
	return 0;
}

static int tear_down(void **state)
{
	close(stream);
	return volume_close(state);
}

/* Gives the errno. `tail` follows the fixed part. */
static int ask(uint32_t opcode, uint64_t node, const void *fixed, size_t len, const void *tail,
	       size_t tail_len)
{
	const struct fuse_in_header header = { .len = (uint32_t)(sizeof(header) + len + tail_len),
					       .opcode = opcode,
					       .unique = ++serial,
					       .nodeid = node };
	AUTO_BUF struct buf request = { 0 };
	struct fuse_out_header answer;

	buf_u64(&request, session);
	buf_add(&request, &header, sizeof(header));
	buf_add(&request, fixed, len);
	buf_add(&request, tail, tail_len);
	send_frame_of(stream, FRAME_FUSE, request.data, request.len);
	reply = next_frame(stream).payload;
	reader_copy(&reply, &answer, sizeof(answer));
	assert_int_equal(answer.unique, serial);
	assert_int_equal(answer.len, sizeof(answer) + reply.left);
	return -answer.error;
}

#define ASK(opcode, node, fixed, names) \
	ask(opcode, node, &(fixed), sizeof(fixed), names, sizeof(names))
#define ASK_NAME(opcode, node, names) ask(opcode, node, NULL, 0, names, sizeof(names))

static int try_make(uint64_t directory, const char *name, uint32_t mode)
{
	const struct fuse_mknod_in in = { .mode = mode };

	return ask(FUSE_MKNOD, directory, &in, sizeof(in), name, strlen(name) + 1);
}

static uint64_t make(uint64_t directory, const char *name, uint32_t mode)
{
	assert_int_equal(try_make(directory, name, mode), 0);
	return reader_u64(&reply);
}

static int write_at(uint64_t node, uint64_t offset, uint32_t flags, const char *text)
{
	const struct fuse_write_in in = { .offset = offset,
					  .size = (uint32_t)strlen(text),
					  .flags = flags };

	return ask(FUSE_WRITE, node, &in, sizeof(in), text, in.size);
}

static void no_name_or_link_leads_out(UNUSED void **state)
{
	static const char *const names[] = { "", ".", "..", "../x", "/etc", "a/b" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		assert_int_equal(try_make(STORE_ROOT, names[i], S_IFREG), EINVAL);
		assert_int_equal(
			ask(FUSE_LOOKUP, STORE_ROOT, NULL, 0, names[i], strlen(names[i]) + 1),
			EINVAL);
	}
	assert_int_equal(ask(FUSE_LOOKUP, STORE_ROOT, NULL, 0, "open", 4), EINVAL);
	assert_int_equal(ASK_NAME(FUSE_SYMLINK, STORE_ROOT, "up\0../../../etc/passwd"), 0);
	assert_int_equal(ASK_NAME(FUSE_SYMLINK, STORE_ROOT, "etcetera\0/etc"), 0);
	assert_int_equal(ASK_NAME(FUSE_SYMLINK, STORE_ROOT, "loop\0loop"), 0);
	assert_fails(call(VOLUME_READ, "up", PLAIN), ERR_NOT_FOUND, "No such");
	assert_fails(call(VOLUME_LIST, "etcetera", PLAIN), ERR_NOT_FOUND, "No such");
	assert_fails(call(VOLUME_READ, "loop", PLAIN), ERR_INVALID, "levels of symbolic links");
	assert_ok(put("up", "the volume's own"));
	assert_file("etcetera/passwd", "the volume's own");
	assert_ok(call(VOLUME_REMOVE, "etcetera", PLAIN));
	assert_listing("etc", "/etc/passwd ");
}

static void devices_and_unknown_nodes_are_refused(UNUSED void **state)
{
	assert_int_equal(try_make(STORE_ROOT, "disk", S_IFBLK | 0666), EPERM);
	assert_int_equal(try_make(STORE_ROOT, "tty", S_IFCHR | 0666), EPERM);
	assert_int_equal(try_make(0, "f", S_IFREG), ESTALE);
	assert_int_equal(try_make(UINT64_MAX, "f", S_IFREG), ESTALE);
	assert_int_equal(try_make(make(STORE_ROOT, "f", S_IFREG), "g", S_IFREG), ENOTDIR);
	assert_int_equal(write_at(STORE_ROOT, 0, 0, "x"), EISDIR);
	assert_int_equal(ASK_NAME(FUSE_IOCTL, STORE_ROOT, ""), ENOSYS);
	assert_int_equal(ASK_NAME(UINT32_MAX, STORE_ROOT, ""), ENOSYS);
}

static void the_tree_stays_a_tree(UNUSED void **state)
{
	const uint64_t a = make(STORE_ROOT, "a", S_IFDIR), b = make(a, "b", S_IFDIR);
	const struct fuse_rename2_in down = { b, 0, 0 }, up = { STORE_ROOT, 0, 0 },
				     swap = { STORE_ROOT, RENAME_EXCHANGE, 0 };

	assert_int_equal(ASK(FUSE_RENAME2, STORE_ROOT, down, "a\0c"), EINVAL);
	assert_int_equal(ASK(FUSE_RENAME2, a, up, "b\0a"), ENOTEMPTY);
	assert_int_equal(ASK(FUSE_RENAME2, a, swap, "b\0a"), EINVAL);
	assert_int_equal(ASK(FUSE_LINK, b, a, "again"), EPERM);
	assert_int_equal(ASK_NAME(FUSE_UNLINK, STORE_ROOT, "a"), EISDIR);
	assert_int_equal(ASK_NAME(FUSE_RMDIR, STORE_ROOT, "a"), ENOTEMPTY);
	assert_int_equal(ASK_NAME(FUSE_RMDIR, a, "b"), 0);
	assert_int_equal(try_make(b, "f", S_IFREG), ENOENT);
	assert_listing("a", "");
}

static void no_offset_reaches_another_file(UNUSED void **state)
{
	const uint64_t first = make(STORE_ROOT, "first", S_IFREG);
	const struct fuse_read_in greedy = { .size = UINT32_MAX };
	const struct fuse_setattr_in huge = { .valid = FATTR_SIZE, .size = UINT64_MAX };

	assert_ok(put("second", "whole"));
	assert_int_equal(write_at(first, 1024 * GIB - 1, 0, "x"), 0);
	assert_int_equal(write_at(first, 1024 * GIB - 1, 0, "xy"), EFBIG);
	assert_int_equal(write_at(first, UINT64_MAX, 0, "xy"), EFBIG);
	assert_int_equal(ASK(FUSE_SETATTR, first, huge, ""), EFBIG);
	assert_int_equal(ASK(FUSE_READ, first, greedy, ""), EINVAL);
	assert_file("second", "whole");
}

static void a_request_that_is_sent_again_takes_effect_once(UNUSED void **state)
{
	const uint64_t node = make(STORE_ROOT, "log", S_IFREG);

	server_crash();
	connect_anew();
	serial--;
	assert_int_equal(make(STORE_ROOT, "log", S_IFREG), node);
	assert_int_equal(write_at(node, 0, O_APPEND, "once "), 0);
	connect_anew();
	serial--;
	assert_int_equal(write_at(node, 0, O_APPEND, "once "), 0);
	session++; /* a fork, which counts on from the same number */
	serial--;
	assert_int_equal(write_at(node, 0, O_APPEND, "more"), 0);
	assert_file("log", "once more");
}

static void append_as(uint64_t node, uint64_t as_session, uint64_t as_serial, const char *text)
{
	session = as_session;
	serial = as_serial - 1;
	assert_int_equal(write_at(node, 0, O_APPEND, text), 0);
}

static void a_copy_that_repeats_an_old_request_spoils_no_receipt(UNUSED void **state)
{
	const uint64_t node = make(STORE_ROOT, "log", S_IFREG);

	append_as(node, 100, 1, "captured ");
	append_as(node, 100, 2, "later ");
	for (int i = 0; i < 2; i++) {
		append_as(node, 100, 1, "captured ");
		append_as(node, 100, 2, "later ");
	}
	assert_file("log", "captured later captured ");
}

static void the_receipts_that_go_are_the_oldest(UNUSED void **state)
{
	const uint64_t node = make(STORE_ROOT, "log", S_IFREG);
	const uint64_t other = make(STORE_ROOT, "other", S_IFREG);

	append_as(node, 100, 1, "a");
	append_as(node, 101, 1, "b");
	for (uint64_t i = 0; i < 1022; i++)
		append_as(other, 1000 + i, 1, "x");
	append_as(node, 100, 2, "c");
	for (uint64_t i = 1; i < 1100; i++) /* two busy sessions take only two places */
		append_as(other, 200 + i % 2, i, "x");
	append_as(node, 100, 2, "c");
	append_as(node, 101, 1, "b");
	assert_file("log", "abcb");
}

static void a_move_looks_at_only_so_many_ancestors(UNUSED void **state)
{
	struct fuse_rename_in to = { STORE_ROOT };

	for (int i = 0; i < TREE_MOVE_DEPTH_MAX; i++)
		to.newdir = make(to.newdir, "d", S_IFDIR);
	make(STORE_ROOT, "a", S_IFDIR);
	make(STORE_ROOT, "b", S_IFDIR);
	assert_int_equal(ASK(FUSE_RENAME, STORE_ROOT, to, "a\0a"), 0);
	to.newdir = make(to.newdir, "d", S_IFDIR);
	assert_int_equal(ASK(FUSE_RENAME, STORE_ROOT, to, "b\0b"), ENAMETOOLONG);
}

static void a_deleted_file_lasts_a_day_from_a_pause_whoever_closes_it(UNUSED void **state)
{
	const uint64_t node = make(STORE_ROOT, "f", S_IFREG),
		       witness = make(STORE_ROOT, "g", S_IFREG);
	const struct fuse_open_in in = { 0 };
	AUTO_FD int paused = dial(VOLUME_MARK_MOUNT);
	uint64_t paused_ms, due_ms;
	char byte;

	send_frame_of(paused, FRAME_HOLDS, &node, sizeof(node));
	assert_int_equal(ASK(FUSE_OPEN, node, in, ""), 0);
	assert_int_equal(ASK_NAME(FUSE_UNLINK, STORE_ROOT, "f"), 0);
	paused_ms = clock_wall_ms() + 1;
	eventually(clock_wall_ms() >= paused_ms);
	shutdown(paused, SHUT_WR);
	assert_int_equal(read(paused, &byte, 1), 0);
	assert_int_equal(ASK(FUSE_RELEASE, node, in, ""), 0);
	assert_int_equal(ASK_NAME(FUSE_UNLINK, STORE_ROOT, "g"), 0);
	eventually(ASK(FUSE_GETATTR, witness, in, "") == ESTALE);
	assert_int_equal(ASK(FUSE_GETATTR, node, in, ""), 0);

	server_stop();
	assert_ok(store_open(store_file, log_file, SIZE_MIB, &err));
	due_ms = store_run("SELECT due_ms FROM orphans", "") ? store_number(0) : 0;
	store_close();
	server_start();
	assert_in_range(due_ms - 24UL * 3600 * 1000, paused_ms, clock_wall_ms());
}

static void names_alone_fill_a_volume_and_can_be_removed(UNUSED void **state)
{
	char target[VOLUME_PATH_MAX] = "";
	int count = 0, failure;

	memset(target, 't', sizeof(target) - 1);
	do {
		AUTO_FREE char *name = xasprintf("%d", count++);

		failure = ask(FUSE_SYMLINK, STORE_ROOT, name, strlen(name) + 1, target,
			      sizeof(target));
	} while (!failure);
	assert_int_equal(failure, ENOSPC);
	assert_in_range(count, SIZE_MIB * MIB / sizeof(target) / 3,
			SIZE_MIB * MIB / sizeof(target));
	assert_int_equal(ASK_NAME(FUSE_UNLINK, STORE_ROOT, "0"), 0);
}

static void open_files_are_bounded(UNUSED void **state)
{
	const uint64_t node = make(STORE_ROOT, "f", S_IFREG);
	const struct fuse_open_in in = { 0 };
	AUTO_BUF struct buf held = { 0 };

	for (int i = 1; i < HOLDS_MAX; i++)
		buf_u64(&held, node);
	send_frame_of(stream, FRAME_HOLDS, held.data, held.len);
	assert_int_equal(ASK(FUSE_OPEN, node, in, ""), 0);
	assert_int_equal(ASK(FUSE_OPEN, node, in, ""), ENFILE);
	assert_int_equal(ASK(FUSE_RELEASE, node, in, ""), 0);
	assert_int_equal(ASK(FUSE_OPEN, node, in, ""), 0);
}

static void a_broken_stream_harms_no_other(UNUSED void **state)
{
	static const uint8_t big[FRAME_PAYLOAD_MAX];
	AUTO_FD int other = dial(VOLUME_MARK_MOUNT);
	AUTO_BUF struct buf frame = { 0 };

	send_frame_of(other, VOLUME_REMOVE, "", 0);
	assert_int_equal(next_frame(other).type, FRAME_ERROR);
	send_frame_of(stream, FRAME_FUSE, big, 20);
	assert_int_equal(next_frame(stream).type, FRAME_ERROR);
	connect_anew();
	frame_add(&frame, FRAME_FUSE, big, sizeof(big));
	assert_true(send(stream, frame.data, frame.len, MSG_NOSIGNAL) < (ssize_t)frame.len);
	assert_ok(put("f", "x"));
}

/* Small numbers and short names, so that many of them get past the first checks. */
static void random_requests_leave_it_sound(UNUSED void **state)
{
	uint64_t nodes[16] = { STORE_ROOT };
	size_t accepted = 0;

	for (int i = 0; i < 20000; i++) {
		const uint32_t opcode = pick(FUSE_RENAME2 + 1);
		AUTO_BUF struct buf in = { 0 };

		for (uint32_t words = pick(pick(2) ? 3 : 12); words; words--)
			buf_u64(&in, pick(2) ? nodes[pick(16)] : (uint64_t)pick(65536) << pick(64));
		for (uint32_t names = pick(3); names; names--)
			buf_add(&in, (char[]){ "abc./"[pick(5)], '\0' }, 2);
		if (ask(opcode, nodes[pick(2) ? 0 : pick(16)], in.data, in.len, NULL, 0))
			continue;
		accepted++;
		if (opcode == FUSE_MKDIR || opcode == FUSE_CREATE || opcode == FUSE_LOOKUP)
			nodes[1 + pick(15)] = reader_u64(&reply);
	}
	assert_in_range(accepted, 1000, 19000);
	assert_ok(call(VOLUME_LIST, "/", (struct options){ .depth = VOLUME_DEPTH_MAX }));
	assert_ok(put("sound", "yes"));
	assert_file("sound", "yes");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_name_or_link_leads_out),
		TEST(devices_and_unknown_nodes_are_refused),
		TEST(the_tree_stays_a_tree),
		TEST(no_offset_reaches_another_file),
		TEST(a_request_that_is_sent_again_takes_effect_once),
		TEST(a_copy_that_repeats_an_old_request_spoils_no_receipt),
		TEST(the_receipts_that_go_are_the_oldest),
		TEST(a_move_looks_at_only_so_many_ancestors),
		TEST(a_deleted_file_lasts_a_day_from_a_pause_whoever_closes_it),
		TEST(names_alone_fill_a_volume_and_can_be_removed),
		TEST(open_files_are_bounded),
		TEST(a_broken_stream_harms_no_other),
		TEST(random_requests_leave_it_sound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
