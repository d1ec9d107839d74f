#include "trust.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/test.h"

#define CA "-----BEGIN CERTIFICATE-----\nours\n-----END CERTIFICATE-----\n"
#define DEBIAN_BUNDLE "etc/ssl/certs/ca-certificates.crt"
#define OWN_FILE "usr/local/share/ca-certificates/redoubt.crt"

static char root[32];
static int root_fd;

static int make_root(UNUSED void **state)
{
	TEXT_COPY(root, "/tmp/trust-XXXXXX");
	root_fd = mkdtemp(root) ? open(root, O_DIRECTORY | O_CLOEXEC) : -1;
	return root_fd < 0 ? -1 : mkdirat(root_fd, "etc", 0755);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int remove_root(UNUSED void **state)
{
	close(root_fd);
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_debian_folders(void)
{
	assert_int_equal(mkdirat(root_fd, "etc/ssl", 0755), 0);
	assert_int_equal(mkdirat(root_fd, "etc/ssl/certs", 0755), 0);
}

static void assert_file(const char *path, const char *expected)
{
	AUTO_BUF struct buf text = { 0 };

	assert_ok(file_read(root_fd, path, KIB, &text, &err));
	assert_string_equal((const char *)text.data, expected);
}

static bool has_variable(const char *variable)
{
	AUTO_BUF struct buf strings = { 0 };

	trust_add_variables(&strings);
	return strings.len && memmem(strings.data, strings.len, variable, strlen(variable) + 1);
}

static void the_bundle_keeps_its_roots_and_gains_the_ca_once(UNUSED void **state)
{
	make_debian_folders();
	assert_ok(file_replace(root_fd, DEBIAN_BUNDLE, "roots", 5, &err));
	assert_int_equal(symlinkat("certs/ca-certificates.crt", root_fd, "etc/ssl/cert.pem"), 0);
	assert_false(has_variable("SSL_CERT_FILE=/" DEBIAN_BUNDLE));

	assert_ok(trust_install(root_fd, CA, &err));
	assert_ok(trust_install(root_fd, CA, &err));
	assert_file(DEBIAN_BUNDLE, "roots\n" CA);
	assert_file(OWN_FILE, CA);
	assert_true(has_variable("SSL_CERT_FILE=/" DEBIAN_BUNDLE));
	assert_true(has_variable("NODE_EXTRA_CA_CERTS=/" OWN_FILE));
}

static void an_image_with_no_bundle_gets_one(UNUSED void **state)
{
	assert_ok(trust_install(root_fd, CA, &err));
	assert_file(DEBIAN_BUNDLE, "\n" CA);
}

static void a_bundle_that_is_no_file_is_an_error_and_no_wait(UNUSED void **state)
{
	make_debian_folders();
	assert_int_equal(mkfifoat(root_fd, DEBIAN_BUNDLE, 0644), 0);
	assert_int_equal(trust_install(root_fd, CA, &err), -1);
	assert_non_null(strstr(err.text, DEBIAN_BUNDLE));
}

#define IN_A_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_ROOT(the_bundle_keeps_its_roots_and_gains_the_ca_once),
		IN_A_ROOT(an_image_with_no_bundle_gets_one),
		IN_A_ROOT(a_bundle_that_is_no_file_is_an_error_and_no_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
