/*
 * copy_test.c - where COPY puts things.
 */
#include "copy.h"

#include "testing.h"

static int result;

static const char *copy(const char *source, const char *destination, int upload)
{
	const struct copy order = { source, destination, "/w", "app", "" };

	world_start();
	result = copy_run(world.gate[0], &order, upload, &err);
	close(upload);
	return world_stop();
}

static void a_file_takes_the_name_unless_that_is_a_directory(UNUSED void **state)
{
	world.directory = "/etc";
	assert_string_equal(copy("a/f", "/x/g", UPLOAD("a/f")), "place app /x\n/x/g 100640\n");
	assert_string_equal(copy("./a/f", "/x/g/", UPLOAD("a/f")),
			    "place app /x/g\n/x/g/f 100640\n");
	assert_string_equal(copy("a/f", "/etc", UPLOAD("a/f")), "place app /etc\n/etc/f 100640\n");
	assert_string_equal(copy("f", ".", UPLOAD("./f")), "place app /w\n/w/f 100640\n");
	assert_string_equal(copy("f", "../g", UPLOAD("f")), "place app /\n/g 100640\n");
	assert_int_equal(result, 0);
}

static void a_directory_gives_its_entries(UNUSED void **state)
{
	assert_string_equal(
		copy("a/d/", "to",
		     UPLOAD("a/d/", "a/d/s/", "a/d/s/f", "a/d/l@../x", "a/d/h=a/d/s/f")),
		"place app /w/to\n/w/to/s 40750\n/w/to/s/f 100640\n"
		"/w/to/l 120777 > ../x\n/w/to/h 100640 > /w/to/s/f\n");
	assert_string_equal(copy(".", "/to", UPLOAD("./", "f")), "place app /to\n/to/f 100640\n");
	assert_string_equal(copy(".", "/to", UPLOAD("f")), "place app /to\n/to/f 100640\n");
	assert_string_equal(copy("empty", "/to", UPLOAD("empty/")), "place app /to\n");
	assert_int_equal(result, 0);
}

static void each_match_of_a_wildcard_is_a_source(UNUSED void **state)
{
	assert_string_equal(copy("*/f*", "/to", UPLOAD("a/f1", "b/f2/", "b/f2/g")),
			    "place app /to\n/to/f1 100640\n/to/g 100640\n");
	assert_string_equal(copy("f*", "/to", UPLOAD("f1")), "place app /\n/to 100640\n");
	assert_string_equal(copy("src/**/*.py", "/to", UPLOAD("src/a.py", "src/p/b.py")),
			    "place app /to\n/to/a.py 100640\n/to/p/b.py 100640\n");
	assert_string_equal(copy("**", "/to", UPLOAD("d/", "d/f")),
			    "place app /to\n/to/d 40750\n/to/d/f 100640\n");
}

/* As Python's tarfile writes a name that is not ASCII. It is decomposed, and must stay so. */
static void names_are_kept_byte_for_byte(UNUSED void **state)
{
	static const char record[] = "13 path=e\xcc\x81x\n";
	struct archive *tar = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	uint8_t bytes[10240];
	const int fd = test_file(0);
	unsigned sum = 0;
	size_t len;

	archive_write_set_format_ustar(tar);
	archive_write_open_memory(tar, bytes, sizeof(bytes), &len);
	archive_entry_set_pathname(entry, "plain");
	archive_entry_set_mode(entry, S_IFREG | 0644);
	for (int i = 0; i < 2; i++) {
		archive_entry_set_size(entry, (la_int64_t)strlen(record));
		archive_write_header(tar, entry);
		archive_write_data(tar, record, strlen(record));
	}
	archive_entry_free(entry);
	archive_write_free(tar);
	bytes[156] = 'x'; /* the first member's type */
	memset(bytes + 148, ' ', 8); /* its checksum */
	for (size_t i = 0; i < 512; i++)
		sum += bytes[i];
	snprintf((char *)bytes + 148, 8, "%06o", sum);
	assert_ok(fd_write(fd, bytes, len));
	assert_string_equal(copy(".", "/", fd), "place app /\n/e\xcc\x81x 100644\n");
}

static void a_bad_upload_is_refused_with_the_cause(UNUSED void **state)
{
	const int cut = UPLOAD("f", "g"), junk = test_file(0);

	assert_int_equal(ftruncate(cut, lseek(cut, 0, SEEK_END) / 2), 0);
	assert_ok(fd_write(junk, "junk", 4));
	copy(".", "/to/", cut);
	assert_fails(result, ERR_INVALID, "not a whole tar");
	copy(".", "/to/", junk);
	assert_fails(result, ERR_INVALID, "not a whole tar");
	copy(".", "/to/", UPLOAD("a/../../f"));
	assert_fails(result, ERR_INVALID, "\"a/../../f\", which is outside the context");
	copy(".", "/to", UPLOAD("/etc/f"));
	assert_fails(result, ERR_INVALID, "outside the context");
	copy(".", "/to/", UPLOAD("h=../f"));
	assert_fails(result, ERR_INVALID, "outside the context");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_file_takes_the_name_unless_that_is_a_directory),
		WORLD_TEST(a_directory_gives_its_entries),
		WORLD_TEST(each_match_of_a_wildcard_is_a_source),
		WORLD_TEST(names_are_kept_byte_for_byte),
		WORLD_TEST(a_bad_upload_is_refused_with_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
