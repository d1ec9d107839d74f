/*
 * saved_testing.h - a directory for each unit test, as the current one, with a saved machine in it.
 */
#pragma once

#include "lib/test.h"

#include "saved.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, folder_open, folder_close)

static char folder[] = "/tmp/redoubt-test-XXXXXX";
static int dir; /* an empty directory in it, named "machine" */

static inline int folder_open(UNUSED void **state)
{
	memset(strchr(folder, '\0') - 6, 'X', 6);
	assert_ok(chdir(mkdtemp(folder)));
	assert_ok(dir = saved_make_dir("machine", &err));
	return 0;
}

static inline int folder_close(UNUSED void **state)
{
	dir_delete(folder);
	assert_int_equal(access(folder, F_OK), -1);
	return close(dir);
}

static inline void put(const char *name, const char *text)
{
	assert_ok(file_replace(dir, name, text, strlen(text), &err));
}

/* Fills `dir` with a machine of two layers. */
static inline void put_machine(void)
{
	put("manifest", "version = 1\nimage = 1a2b\nsystem = 3c4d\nuser = user\n"
			"vcpus = 2\nmemory_mib = 512\ndisk_mib = 4096\nlayers = 2\n");
	put("disk", "files");
	put("state", "registers");
	put("memory.0", "lower");
	put("memory.1", "upper");
}
