#include "move.h"

#include "testing.h"

static struct peer ask_move(const char *from, const char *to)
{
	struct peer peer = peer_begin_path(FRAME_MOVE, from);

	buf_text(&peer.out, to);
	peer_end(&peer);
	return peer;
}

static void assert_moved(const char *from, const char *to)
{
	AUTO_PEER struct peer peer = ask_move(from, to);

	assert_string_equal(read_entry(peer_expect(&peer, FRAME_ENTRY)).path, to);
	assert_int_equal(access(from, F_OK), -1);
}

static void assert_refused(const char *from, const char *to, enum error_kind kind)
{
	AUTO_PEER struct peer peer = ask_move(from, to);

	peer_expect_error(&peer, kind, from);
}

TEST(a_move_makes_parents_and_replaces_a_file)
{
	put_file("one", "1");
	put_file("two", "2");
	assert_moved(in_dir("one"), in_dir("deep/er/file"));
	assert_moved(in_dir("two"), in_dir("deep/er/file"));
	assert_true(file_is("deep/er/file", "2"));
}

TEST(a_refused_move_changes_nothing)
{
	assert_int_equal(mkdir("self", 0755), 0);
	assert_refused(in_dir("absent"), in_dir("unmade/x"), ERR_NOT_FOUND);
	assert_refused(in_dir("self"), in_dir("self/unmade/x"), ERR_INVALID);
	assert_int_equal(access("unmade", F_OK), -1);
	assert_int_equal(access("self/unmade", F_OK), -1);
}

TEST(a_tree_crosses_file_systems_intact_or_not_at_all)
{
	const char *describe = "find . -printf '%p %y %m %l %T@\\n' | sort; cat sub/file";
	char other[] = "/dev/shm/guest-init-test-XXXXXX";
	AUTO_FREE char *there = xasprintf("%s/tree", mkdtemp(other));
	struct outcome before, after;

	before = run_command((struct start){
		.script = "mkdir -p tree/sub full/x; echo text > tree/sub/file; "
			  "chmod 4750 tree/sub/file; ln -s sub/file tree/link; mkfifo tree/fifo" });
	assert_int_equal(before.code, 0);
	before = run_command((struct start){ .script = describe, .cwd = in_dir("tree") });
	assert_moved(in_dir("tree"), there);
	assert_refused(there, in_dir("full"), ERR_CONFLICT);
	after = run_command((struct start){ .script = describe, .cwd = there });
	assert_string_equal(after.out, before.out);

	after = run_command((struct start){ .script = "ls -A" });
	assert_null(strstr(after.out, ".redoubt-move"));
	assert_moved(other, in_dir("back"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_move_makes_parents_and_replaces_a_file),
		cmocka_unit_test(a_refused_move_changes_nothing),
		cmocka_unit_test(a_tree_crosses_file_systems_intact_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
