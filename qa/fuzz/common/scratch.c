/*
 * scratch.c - a folder that lasts as long as the program.
 */
#include "lib/test.h"

#include "common/scratch.h"
#include "lib/file.h"

static char *path;

static void delete_folder(void)
{
	dir_delete(path);
}

const char *scratch_open(void)
{
	path = xasprintf("%s/redoubt-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(path));
	atexit(delete_folder);
	return path;
}
