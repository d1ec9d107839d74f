#include "trust.h"

#include "journal.h"
#include "testing.h"

#define CA "-----BEGIN CERTIFICATE-----\nours\n-----END CERTIFICATE-----\n"
#define SITE_CA "-----BEGIN CERTIFICATE-----\nthe site's\n-----END CERTIFICATE-----\n"
#define BUNDLE "etc/ssl/certs/ca-certificates.crt"
#define OWN_FILE "usr/local/share/ca-certificates/redoubt.crt"
#define SHOW_VARIABLES "echo $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS"

/* The test's folder is the root. */
static void boot(const char *script)
{
	AUTO_FREE char *whole = xasprintf("rm -rf etc usr; %s", script);

	run_command((struct start){ .script = whole });
	trust_open(AT_FDCWD);
}

static void call_trust(const char *certificates)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_TRUST);

	buf_text(&peer.out, certificates);
	peer_end(&peer);
	peer_expect(&peer, FRAME_OK);
}

static void assert_variables(const char *expected)
{
	const struct outcome result = run_command((struct start){ .script = SHOW_VARIABLES });

	assert_string_equal(result.out, expected);
}

TEST(the_bundle_gains_the_ca_at_once_and_only_once)
{
	boot("mkdir -p etc/ssl/certs; printf roots >" BUNDLE
	     "; ln -s certs/ca-certificates.crt etc/ssl/cert.pem");
	trust_adopt("");
	assert_variables("\n");
	assert_true(file_is(BUNDLE, "roots"));

	trust_adopt(CA);
	trust_adopt(CA);
	assert_true(file_is(BUNDLE, "roots\n" CA));
	AWAIT(access(OWN_FILE, F_OK) == 0);
	assert_true(file_is(BUNDLE, "roots\n" CA) && file_is(OWN_FILE, CA));
	assert_variables("/" BUNDLE " /" OWN_FILE "\n");
}

TEST(until_its_own_file_is_written_every_variable_names_the_bundle)
{
	AUTO_BUF struct buf strings = { 0 };

	boot("mkdir -p etc/ssl/certs; touch " BUNDLE);
	trust_adopt(CA);
	trust_add_variables(&strings);
	assert_non_null(memmem(strings.data, strings.len, "NODE_EXTRA", strlen("NODE_EXTRA")));
	assert_null(memmem(strings.data, strings.len, OWN_FILE, strlen(OWN_FILE)));
}

TEST(a_running_guest_takes_new_cas_though_its_image_has_no_bundle)
{
	boot("true");
	call_trust(CA);
	assert_true(file_is(BUNDLE, "\n" CA));
	call_trust(CA SITE_CA);
	assert_true(file_is(BUNDLE, "\n" CA "\n" CA SITE_CA) && file_is(OWN_FILE, CA SITE_CA));
}

TEST(a_bundle_that_is_no_file_is_logged_and_not_waited_for)
{
	AUTO_PEER struct peer log = peer_connect(service_accept);
	struct reader line;

	boot("mkdir -p etc/ssl/certs; mkfifo " BUNDLE);
	journal_clear();
	trust_adopt(CA);
	peer_send(&log, FRAME_LOGS, NULL, 0);
	line = peer_expect(&log, FRAME_LOG);
	reader_u64(&line);
	assert_true(reader_u8(&line));
	assert_contains(reader_text(&line), BUNDLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_bundle_gains_the_ca_at_once_and_only_once),
		cmocka_unit_test(until_its_own_file_is_written_every_variable_names_the_bundle),
		cmocka_unit_test(a_running_guest_takes_new_cas_though_its_image_has_no_bundle),
		cmocka_unit_test(a_bundle_that_is_no_file_is_logged_and_not_waited_for),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
