/*
 * beneath_test.c - no path and no link leads outside, and nothing unexpected is replaced.
 */
#include "lib/beneath.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

#include "lib/test.h"

static char top[] = "/tmp/beneath-test-XXXXXX";
static int root_fd;

static int set_up(UNUSED void **state)
{
	if (!mkdtemp(top) || chdir(top) < 0 || mkdir("root", 0700) < 0 ||
	    close(creat("outside", 0600)) < 0 || symlink("..", "root/up") < 0 ||
	    symlink("../outside", "root/soft") < 0 || link("outside", "root/hard") < 0)
		return -1;
	root_fd = open("root", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return MIN(root_fd, 0);
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(UNUSED void **state)
{
	return nftw(top, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static struct stamp stamp_at(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return stamp_of(&status, 0);
}

static int put_text(const char *path, struct stamp expected, const char *text)
{
	AUTO_PUT struct beneath_put put = { .root_fd = root_fd,
					    .path = path,
					    .expected = expected,
					    .mode = S_IFREG,
					    .uid = (uid_t)-1,
					    .fd = -1,
					    .dir_fd = -1 };
	const int result = beneath_put_begin(&put, &err);
	struct stat status;

	if (result != 0)
		return result;
	assert_int_equal(fd_write(put.fd, text, strlen(text)), 0);
	return beneath_put_finish(&put, &status, &err);
}

static void no_path_leads_outside(UNUSED void **state)
{
	static const char *const paths[] = { "..", "../outside", "/etc", "up/outside", "soft" };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		assert_int_equal(beneath_open(root_fd, paths[i], 0), -1);
		assert_true(errno == EINVAL || beneath_is_absent(errno));
	}
	assert_int_equal(put_text("../outside", stamp_at("outside"), "x"), -1);
	assert_int_equal(put_text("up/outside", stamp_at("outside"), "x"), BENEATH_REFUSED);
	assert_int_equal(put_text("soft", stamp_at("root/soft"), "x"), 0);
	assert_int_equal(put_text("hard", stamp_at("root/hard"), "x"), 0);
	assert_int_equal(stamp_at("outside").size, 0);
}

static void only_what_was_expected_is_replaced(UNUSED void **state)
{
	const struct stamp nothing = { 0 };
	struct stamp first;

	assert_int_equal(put_text("a/b", nothing, "1"), 0);
	first = stamp_at("root/a/b");
	assert_int_equal(put_text("a/b", first, "22"), 0);
	assert_int_equal(put_text("a/b", first, "333"), BENEATH_REFUSED);
	assert_int_equal(put_text("a/b", nothing, "333"), BENEATH_REFUSED);
	assert_int_equal(put_text("a", stamp_at("root/a"), "333"), BENEATH_REFUSED);
	assert_int_equal(stamp_at("root/a/b").size, 2);
	assert_int_equal(unlink("root/a/b"), 0);
	assert_int_equal(rmdir("root/a"), 0); /* no draft is left in it */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_leads_outside),
		cmocka_unit_test(only_what_was_expected_is_replaced),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
