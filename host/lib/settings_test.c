#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>
#undef fail

#include "lib/file.h"
#include "lib/settings.h"

static struct settings settings;
static struct error err;

static int read_bytes(const char *bytes, size_t len)
{
	AUTO_FD int fd = memfd_create("redoubt.conf", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

	assert_int_equal(fd_write(fd, bytes, len), 0);
	return settings_read(path, &settings, &err);
}

static void a_missing_file_gives_the_safe_defaults(UNUSED void **state)
{
	assert_int_equal(settings_read("/proc/self/absent", &settings, &err), 0);
	assert_int_equal(settings.https_port, 443);
	assert_int_equal(settings.http_port, 0);
	assert_false(settings.data_disk_erase);
	assert_string_equal(settings.data_disk, "");
	assert_string_equal(settings.rescue_shell, "");
}

static void a_file_means_the_same_however_it_was_saved(UNUSED void **state)
{
	static const char *const files[] = {
		"data_disk = WD#1 a\ndata_disk_erase = yes\nhttps_port = 8443\n",
		"data_disk=WD#1 a\rdata_disk_erase=1\rhttps_port=8443",
		"\xef\xbb\xbf# caf\xc3\xa9\r\n\r\nDATA_DISK = WD#1 a\r\nData_Disk_Erase = TRUE\r\n"
		"https_port = 8443\r\n",
		"data_disk\xc2\xa0= WD#1\xc2\xa0"
		"a\xc2\xa0# pasted\ndata_disk_erase = yes\n"
		"\xc2\xa0\nhttps_port =\xc2\xa0"
		"8443\n",
		"\tdata_disk\t=\t\"WD#1 a\" # bay 2\n data_disk_erase = 'on'\nhttps_port = 08443 #\n",
	};

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		assert_int_equal(read_bytes(files[i], strlen(files[i])), 0);
		assert_string_equal(settings.data_disk, "WD#1 a");
		assert_true(settings.data_disk_erase);
		assert_int_equal(settings.https_port, 8443);
	}
}

static void a_mistake_is_named_with_its_line(UNUSED void **state)
{
	static const struct {
		const char *file, *cause;
	} mistakes[] = {
		{ "\r\n\r\ndatadisk = x", "line 3: there is no setting \"datadisk\"" },
		{ "data_disk: x", "line 1: expected name = value" },
		{ "pool_size = 1\npool_size = 2", "line 2: pool_size is given twice" },
		{ "pool_size = 1,000", "\"1,000\" is not a whole number from 0 to 1024" },
		{ "pool_size = -1", "\"-1\" is not a whole number" },
		{ "pool_size =", "\"\" is not a whole number" },
		{ "https_port = 0", "from 1 to 65535" },
		{ "https_port = 18446744073709552059", "from 1 to 65535" },
		{ "http_port = 443", "http_port and https_port are both 443" },
		{ "data_disk_erase = maybe", "\"maybe\" is neither yes nor no" },
		{ "data_disk_erase = yes", "data_disk_erase needs data_disk" },
		{ "data_disk = \xe2\x80\x9cx\xe2\x80\x9d", "not plain ASCII" },
		{ "domain = *.example.test", "\"*.example.test\" is not a host name" },
		{ "names = a.test, b..test", "\"b..test\" is not a host name" },
		{ "names = 192.0.2.1 ::1 4.test 192.0.2.256",
		  "\"192.0.2.256\" is not a host name or" },
		{ "names = a.test.", "\"a.test.\" is not a host name" },
		{ "domain = 192.0.2.1", "\"192.0.2.1\" is not a host name" },
		{ "interpreter = maybe", "\"maybe\" is not yes, no or auto" },
		{ "rescue_shell = ../sda", "is not a terminal's name" },
		{ "rescue_shell = tty00000000000000000000000000001", "longer than 31" },
	};

	for (size_t i = 0; i < ARRAY_LEN(mistakes); i++) {
		assert_int_equal(read_bytes(mistakes[i].file, strlen(mistakes[i].file)), -1);
		assert_int_equal(err.kind, ERR_INVALID);
		if (!strstr(err.text, mistakes[i].cause))
			assert_string_equal(err.text, mistakes[i].cause);
	}
}

static void utf_16_is_refused_with_the_remedy(UNUSED void **state)
{
	assert_int_equal(read_bytes("\xff\xfe#\0\n\0", 6), -1);
	assert_non_null(strstr(err.text, "save it as UTF-8"));
}

static int check_interpreter(const char *file, const char *data_dir)
{
	assert_int_equal(read_bytes(file, strlen(file)), 0);
	return settings_check_interpreter(&settings, data_dir, &err);
}

/* /proc stands for a small data disk: its size is 0. */
static void the_interpreter_needs_room_unless_it_is_asked_for(UNUSED void **state)
{
	assert_int_equal(check_interpreter("", "/proc"), -1);
	assert_int_equal(err.kind, ERR_NOT_FOUND);
	assert_non_null(strstr(err.text, "less than 8 GiB"));
	assert_int_equal(check_interpreter("interpreter = AUTO", "/proc"), -1);
	assert_int_equal(check_interpreter("interpreter = Yes", "/proc"), 0);
	assert_int_equal(check_interpreter("interpreter = off", "."), -1);
	assert_int_equal(err.kind, ERR_NOT_FOUND);
	assert_non_null(strstr(err.text, "turned off"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_missing_file_gives_the_safe_defaults),
		cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
		cmocka_unit_test(a_mistake_is_named_with_its_line),
		cmocka_unit_test(utf_16_is_refused_with_the_remedy),
		cmocka_unit_test(the_interpreter_needs_room_unless_it_is_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
