/*
 * releases.h - runs a file's tests once for each release, in a copy of what it stored.
 */
#pragma once

#include "lib/test.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "contents.h"

#define TEST(name) static void name(UNUSED void **state)

static const char *release; /* its folder under stored/ */

/* Opens the one file or directory that matches. */
static inline int open_only(const char *pattern, int flags)
{
	glob_t found;
	int fd;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 1);
	fd = open(found.gl_pathv[0], flags);
	globfree(&found);
	assert_ok(fd);
	return fd;
}

/* In a process of its own, since the appliance's modules are set up once and for good. */
static inline int run_in_copy(const char *archives, const struct CMUnitTest *tests, size_t count)
{
	AUTO_FREE char *unpack =
		xasprintf("for a in %s; do tar -xf '%s'/$a.tar.zst --no-same-owner || exit; done",
			  archives, release);
	char copy[] = "/tmp/redoubt-test-XXXXXX";
	int status;
	pid_t child;

	assert_non_null(mkdtemp(copy));
	assert_ok(child = fork());
	if (!child) {
		assert_false(chdir(copy) || mkdir("data", 0700) || chdir("data"));
		assert_int_equal(system(unpack), 0);
		exit(_cmocka_run_group_tests(release, tests, count, NULL, NULL));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	dir_delete(copy);
	return status != 0;
}

/* `archives` names those to unpack, with spaces between. A release that lacks one fails. */
static inline int run_for_each_of(const char *kind, const char *archives,
				  const struct CMUnitTest *tests, size_t count)
{
	AUTO_FREE char *top = getcwd(NULL, 0),
		       *pattern = xasprintf("%s/qa/formats/%s/*", top, kind);
	glob_t found;
	int failed = 0;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		release = found.gl_pathv[i];
		failed += run_in_copy(archives, tests, count);
	}
	globfree(&found);
	return failed;
}

static inline int run_for_each_release(const struct CMUnitTest *tests, size_t count)
{
	return run_for_each_of("stored", "data", tests, count);
}
