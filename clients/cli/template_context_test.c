/*
 * template_context_test.c - which files a COPY takes from a folder.
 */
#include "template_context.h"

#include <archive.h>
#include <archive_entry.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client.h"
#include "lib/test.h"

static char folder[32], names[512], hash[65];

static void put(const char *path, const char *text)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_ok(fd_write(fd, text, strlen(text)));
}

static int set_up(UNUSED void **state)
{
	TEXT_COPY(folder, "/tmp/context-XXXXXX");
	assert_true(mkdtemp(folder) && chdir(folder) == 0);
	assert_true(mkdir("app", 0755) == 0 && mkdir("app/src", 0755) == 0);
	put("outside", "secret");
	put("app/a.txt", "a");
	put("app/b.txt", "b");
	put("app/src/main.c", "c");
	return symlink("../../outside", "app/src/link");
}

static int remove_one(const char *path, UNUSED const struct stat *info, UNUSED int kind,
		      UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(UNUSED void **state)
{
	return nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void list_names(int fd)
{
	struct archive *tar = archive_read_new();
	struct archive_entry *entry;

	lseek(fd, 0, SEEK_SET);
	archive_read_support_format_tar(tar);
	assert_int_equal(archive_read_open_fd(tar, fd, 4096), ARCHIVE_OK);
	for (*names = '\0'; archive_read_next_header(tar, &entry) == ARCHIVE_OK;)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s ",
			 archive_entry_pathname(entry), archive_entry_symlink(entry) ? "@" : "");
	archive_read_free(tar);
}

/* Sets `names` and `hash`, and gives how many matched. */
static int pack(const char *source)
{
	AUTO_JSON json_t *step = json_pack("{s[s] s[ss]}", "sources", source, "args", ".", "/to");
	AUTO_FD int fd = test_file(0);
	struct template_context context;
	int result;

	assert_ok(template_context_open(&context, "app", NULL, &err));
	result = template_context_pack(&context, step, fd, &err);
	template_context_close(&context);
	if (result >= 0)
		list_names(fd);
	TEXT_COPY(hash, member_text(step, "filesHash"));
	return result;
}

static void a_directory_gives_its_content_and_keeps_links(UNUSED void **state)
{
	assert_int_equal(pack("./src/"), 1);
	assert_string_equal(names, "link@ main.c ");
	assert_int_equal(pack("*.txt"), 2);
	assert_string_equal(names, "a.txt b.txt ");
	assert_int_equal(pack("*.none"), 0);
}

static void nothing_outside_the_folder_is_read(UNUSED void **state)
{
	assert_fails(pack("src/../../outside"), ERR_INVALID, "outside the build's folder");
	assert_fails(pack("src/link"), ERR_INVALID, "a link that leaves");
}

static void dockerignore_applies_however_it_was_saved(UNUSED void **state)
{
	put("app/.dockerignore", "\xef\xbb\xbf*.txt \r\n.dockerignore\r\nsrc\r\n!src/main.c\r\n");
	assert_int_equal(pack("."), 1);
	assert_string_equal(names, "src/main.c ");
	assert_fails(pack("a.txt"), ERR_INVALID, ".dockerignore leaves out a.txt");
}

static void the_hash_follows_content_and_modes_but_not_times(UNUSED void **state)
{
	char first[sizeof(hash)];

	assert_ok(pack("."));
	TEXT_COPY(first, hash);
	assert_ok(utimensat(AT_FDCWD, "app/a.txt", (struct timespec[]){ { 5, 0 }, { 5, 0 } }, 0));
	assert_ok(pack("."));
	assert_string_equal(hash, first);
	put("app/a.txt", "A");
	assert_ok(pack("."));
	assert_string_not_equal(hash, first);
	put("app/a.txt", "a");
	assert_ok(chmod("app/a.txt", 0755));
	assert_ok(pack("."));
	assert_string_not_equal(hash, first);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_directory_gives_its_content_and_keeps_links),
		TEST(nothing_outside_the_folder_is_read),
		TEST(dockerignore_applies_however_it_was_saved),
		TEST(the_hash_follows_content_and_modes_but_not_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
