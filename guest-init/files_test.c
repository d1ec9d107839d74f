#include "files.h"

#include "testing.h"

static struct peer ask(enum frame_type type, const char *path)
{
	struct peer peer = peer_begin_path(type, path);

	peer_end(&peer);
	return peer;
}

static struct peer ask_list(const char *path, uint32_t depth)
{
	struct peer peer = peer_begin_path(FRAME_LIST_DIR, path);

	buf_u32(&peer.out, depth);
	peer_end(&peer);
	return peer;
}

static void assert_refused(struct peer peer, enum error_kind kind, const char *part)
{
	peer_expect_error(&peer, kind, part);
	peer_close(&peer);
}

static void prepare(const char *script)
{
	assert_int_equal(run_command((struct start){ .script = script }).code, 0);
}

TEST(an_entry_describes_its_file)
{
	AUTO_PEER struct peer peer = { .fd = -1 };
	struct outcome owner = run_command((struct start){
		.script = "printf abc > f; chmod 640 f; touch -d @86400.5 f; stat --printf %U f" });
	struct entry entry;

	peer = ask(FRAME_STAT, in_dir("./f"));
	entry = read_entry(peer_expect(&peer, FRAME_ENTRY));
	assert_string_equal(entry.path, in_dir("f"));
	assert_int_equal(entry.mode, S_IFREG | 0640);
	assert_int_equal(entry.size, 3);
	assert_int_equal(entry.modified_ns, 86400500000000);
	assert_string_equal(entry.owner, owner.out);
	assert_false(entry.is_link);
	assert_refused(ask(FRAME_STAT, in_dir("absent")), ERR_NOT_FOUND, "absent");
	assert_refused(ask(FRAME_STAT, in_dir("f/beneath")), ERR_NOT_FOUND, "beneath");
}

TEST(a_link_reports_its_target_if_it_has_one)
{
	AUTO_PEER struct peer sound = { .fd = -1 }, dangling = { .fd = -1 };
	struct entry entry;

	prepare("mkdir target; ln -s target hop; ln -s hop link; ln -s nowhere dangling");
	sound = ask(FRAME_STAT, in_dir("link"));
	entry = read_entry(peer_expect(&sound, FRAME_ENTRY));
	assert_true(entry.is_link && S_ISDIR(entry.mode));
	assert_string_equal(entry.target, in_dir("target"));

	dangling = ask(FRAME_STAT, in_dir("dangling"));
	entry = read_entry(peer_expect(&dangling, FRAME_ENTRY));
	assert_true(entry.is_link && S_ISLNK(entry.mode));
	assert_string_equal(entry.target, "nowhere");
}

TEST(a_directory_is_made_once_with_its_parents)
{
	AUTO_PEER struct peer peer = ask(FRAME_MAKE_DIR, in_dir("x/y/z"));

	assert_int_equal(read_entry(peer_expect(&peer, FRAME_ENTRY)).mode, S_IFDIR | 0755);
	assert_refused(ask(FRAME_MAKE_DIR, in_dir("x/y")), ERR_CONFLICT, "already exists");
	put_file("x/file", "");
	assert_refused(ask(FRAME_MAKE_DIR, in_dir("x/file")), ERR_INVALID, "not a directory");
	assert_refused(ask(FRAME_MAKE_DIR, in_dir("x/file/d")), ERR_INVALID, "not a directory");
}

static void assert_listing(const char *name, uint32_t depth, const char *expected)
{
	AUTO_PEER struct peer peer = ask_list(in_dir(name), depth);
	AUTO_BUF struct buf names = { 0 };
	struct frame frame;

	while ((frame = peer_next(&peer)).type == FRAME_ENTRY)
		buf_printf(&names, "%s ", read_entry(frame.payload).path + strlen(test_dir) + 1);
	assert_int_equal(frame.type, FRAME_END);
	buf_u8(&names, 0);
	assert_string_equal((const char *)names.data, expected);
}

TEST(a_listing_is_sorted_depth_first_and_follows_only_its_root)
{
	prepare("mkdir -p t/b/c t/e; touch t/b.txt t/a t/b/c/d; ln -s .. t/b/up; ln -s t/b to-b");
	assert_listing("t", 0, "t/a t/b t/b.txt t/e ");
	assert_listing("t", 2, "t/a t/b t/b/c t/b/up t/b.txt t/e ");
	assert_listing("to-b", 9, "to-b/c to-b/c/d to-b/up ");
	assert_listing("t/e", 1, "");
	assert_refused(ask_list(in_dir("t/a"), 1), ERR_INVALID, "not a directory");
	assert_refused(ask_list(in_dir("t/absent"), 1), ERR_NOT_FOUND, "absent");
}

static void assert_removed(const char *name)
{
	AUTO_PEER struct peer peer = ask(FRAME_REMOVE, in_dir(name));
	struct stat status;

	peer_expect(&peer, FRAME_OK);
	assert_int_equal(lstat(name, &status), -1);
}

TEST(removal_is_recursive_but_follows_no_link)
{
	prepare("mkdir -p kept r/s/many; touch kept/file; ln -s ../kept r/out; ln -s kept to-kept; "
		"cd r/s/many; seq 3000 | xargs touch");
	assert_removed("r");
	assert_removed("r");
	assert_removed("to-kept");
	assert_int_equal(access("kept/file", F_OK), 0);
	assert_refused(ask(FRAME_REMOVE, ""), ERR_INVALID, "empty");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_describes_its_file),
		cmocka_unit_test(a_link_reports_its_target_if_it_has_one),
		cmocka_unit_test(a_directory_is_made_once_with_its_parents),
		cmocka_unit_test(a_listing_is_sorted_depth_first_and_follows_only_its_root),
		cmocka_unit_test(removal_is_recursive_but_follows_no_link),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
