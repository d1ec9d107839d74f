#include "releases.h"
#include "site.h"

#include <openssl/pem.h>

#include "bulletin.h"
#include "bundle/verify.h"
#include "identity.h"
#include "lib/syslog_entry.h"
#include "pause.h"
#include "provider.h"
#include "registry.h"
#include "steward/keeping.h"
#include "steward/package.h"
#include "survey.h"

static void assert_given(const char *text, const char *path)
{
	AUTO_BUF struct buf given = { 0 };

	assert_ok(file_read(AT_FDCWD, path, 4 * KIB, &given, &err));
	assert_string_equal(text, (const char *)given.data);
}

TEST(stored_settings_are_read)
{
	site_start();
	assert_string_equal(settings.data_disk, "/dev/vdb");
	assert_string_equal(settings.legs[LEG_MANAGEMENT].bond, "lacp");
	assert_string_equal(settings.legs[LEG_MANAGEMENT].address, "192.0.2.10/24");
	assert_int_equal(settings.legs[LEG_EGRESS].vlan, 20);
	assert_string_equal(settings.legs[LEG_EGRESS].gateway, "198.51.100.1");
	assert_string_equal(settings.domain, "redoubt.test");
	assert_int_equal(settings.https_port, 8443);
	assert_int_equal(settings.audit_size_mib, 32);
}

TEST(a_stored_administrators_key_and_recovery_key_are_known)
{
	const struct control_key *key;

	site_start();
	key = directory_authenticate(ADMIN_KEY, &err);
	assert_non_null(key);
	assert_int_equal(key->role, ROLE_ADMINISTRATOR);
	assert_ok(keeping_check(RECOVERY_KEY, "a test", &err));
}

TEST(a_stored_registry_is_reached_through_its_mirror_and_then_with_its_login)
{
	struct registry_plan plan;
	const struct registry_entry *own = &plan.sources[1].entry;

	site_start();
	assert_ok(registry_setup(&err));
	assert_ok(registry_plan("registry.test:5000", "", "", &plan, &err));
	assert_int_equal(plan.count, 2);
	assert_string_equal(plan.sources[0].entry.host, "mirror.test");
	assert_string_equal(plan.sources[0].prefix, "cache");
	assert_string_equal(own->user, "puller");
	assert_string_equal(own->password, SECRET_VALUE);
	assert_given(own->ca, GIVEN_SITE_CA);
	assert_true(registry_entry_reaches(own, "eu.blobs.test", 443));
	assert_false(own->plain_http);
	assert_int_equal(own->timeout_s, 45);
}

static X509 *certificate_of(const char *pem)
{
	BIO *source = BIO_new_mem_buf(pem, -1);
	X509 *certificate = PEM_read_bio_X509(source, NULL, NULL, NULL);

	BIO_free(source);
	assert_non_null(certificate);
	return certificate;
}

static void on_new_identity(void)
{
}

TEST(a_stored_certificate_is_shown_and_without_it_the_stored_ca_issues_one)
{
	AUTO_BUF struct buf given = { 0 }, issued = { 0 };
	struct control_reply reply;
	X509 *leaf, *ca;
	struct reader r;

	site_start();
	assert_ok(identity_setup(&settings, on_new_identity, &err));
	identity_describe(&reply, &given);
	assert_int_equal(strlen(reply.identity.node_id), 8);
	r = buf_reader(&given);
	assert_given(reader_text(&r), GIVEN_CERTIFICATE);
	assert_given(reader_text(&r), GIVEN_KEY);
	assert_given(reader_text(&r), GIVEN_OWN_CA);

	identity_use_override("", "");
	identity_describe(&reply, &issued);
	r = buf_reader(&issued);
	leaf = certificate_of(reader_text(&r));
	reader_text(&r);
	ca = certificate_of(reader_text(&r));
	assert_int_equal(X509_verify(leaf, X509_get0_pubkey(ca)), 1);
	X509_free(leaf);
	X509_free(ca);
}

TEST(a_stored_provider_is_unsealed)
{
	const struct provider *provider;

	site_start();
	assert_ok(provider_setup(&err));
	provider = provider_current(&err);
	assert_non_null(provider);
	assert_string_equal(provider->endpoints.authorization, "https://sso.test/authorize");
	assert_string_equal(provider->endpoints.token, "https://sso.test/token");
	assert_string_equal(provider->endpoints.keys, "https://sso.test/keys");
	assert_string_equal(provider->endpoints.user_info, "https://sso.test/user");
	assert_false(provider->endpoints.takes_secret_in_body);
	assert_true(provider->endpoints.names_itself);
	assert_string_equal(provider->entry.label, "The site");
	assert_string_equal(provider->entry.issuer, "https://sso.test");
	assert_string_equal(provider->entry.client_id, "redoubt");
	assert_string_equal(provider->entry.client_secret, SECRET_VALUE);
	assert_given(provider->entry.ca, GIVEN_SITE_CA);
	assert_string_equal(provider->entry.scopes, "openid email");
	assert_string_equal(provider->entry.groups_claim, "roles");
	assert_int_equal(provider->entry.lifetime_s, 7200);
	assert_int_equal(provider->entry.mapping_count, 1);
	assert_string_equal(provider->entry.mappings[0].group, "builders");
	assert_string_equal(provider->entry.mappings[0].team, directory_current()->teams[0].id);
	assert_int_equal(provider->entry.mappings[0].role, ROLE_MEMBER);
}

/* Counts the records with this action that the syslog server has had, and gives the last. */
static size_t count_sent(const char *action, struct audit_line *last)
{
	struct reader records = buf_reader(&fetcher.records), bytes;
	size_t count = 0;

	while (audit_line_next(&records, &bytes)) {
		struct audit_line line;

		assert_ok(audit_line_parse(bytes, &line, &err));
		if (line.is_head || strcmp(line.action, action) != 0)
			continue;
		assert_ok(audit_line_parse(bytes, last, &err));
		count++;
	}
	return count;
}

TEST(a_stored_syslog_server_gets_only_what_it_had_yet_to_get)
{
	struct syslog_entry entry;
	struct audit_line line;

	site_start();
	syslog_server_setup();
	site_settle(true);
	assert_string_equal(fetcher.to.name, "logs.test");
	assert_int_equal(fetcher.to.port, 6515);
	assert_ok(syslog_entry_read(buf_reader(&fetcher.order), &entry, &err));
	assert_given(entry.ca, GIVEN_SITE_CA);
	assert_given(entry.certificate, GIVEN_CERTIFICATE);
	assert_given(entry.key, GIVEN_KEY);
	assert_int_equal(count_sent("fixture.sent", &line), 0);
	assert_int_equal(count_sent("fixture.unsent", &line), AUDIT_LOG_COUNT);
	assert_int_equal(count_sent("audit.mended", &line), 0);
}

/* After the tests of the certificate, which the screen shows, and of syslog. */
TEST(a_stored_note_reaches_the_audit_log_with_its_own_time)
{
	char not_before[AUDIT_TIME_SIZE], not_after[AUDIT_TIME_SIZE];
	struct update_record earlier;
	struct audit_line line;

	site_start();
	assert_ok(update_record_read(&earlier, &err));
	audit_line_time(earlier.time_s * 1000UL, not_before);
	audit_line_time((earlier.time_s + 10) * 1000UL, not_after);
	sandbox_setup();
	assert_ok(bulletin_setup(&err));
	TURN_UNTIL(rmdir(NOTES_DIR) == 0);
	site_settle(true);
	assert_int_equal(count_sent("fixture.noted", &line), 1);
	assert_string_equal(line.detail, "while no supervisor ran");
	assert_true(strcmp(not_before, line.time) <= 0 && strcmp(line.time, not_after) <= 0);
}

TEST(a_stored_updates_record_is_read)
{
	struct update_record record;

	site_start();
	assert_ok(update_record_read(&record, &err));
	assert_int_equal(record.state, UPDATE_FAILED);
	assert_int_equal(record.slot, 1);
	assert_string_equal(record.from, "1.2.3");
	assert_string_equal(record.to, "4.5.6");
	assert_string_equal(record.cause, "it had no address");
	assert_true(record.had_address);
	assert_false(record.may_lose_memory);
}

TEST(a_stored_list_of_unfit_machines_excuses_only_those)
{
	site_start();
	assert_ok(survey_check_fit(&err));
	assert_ok(rename(SAVED_DIR "/" UNFIT_MACHINE, SAVED_DIR "/another"));
	assert_fails(survey_check_fit(&err), ERR_INVALID, "the memory of 1 paused");
}

TEST(a_stored_update_bundle_is_proved_and_gives_its_parts)
{
	static const char *const parts[] = { [PART_ROOT] = "the root\n",
					     [PART_BOOT] = "the boot\n",
					     [PART_LOADER] = "the loader\n",
					     [PART_BASE] = "the base\n",
					     [PART_INTERPRETER] = "the interpreter\n" };
	AUTO_FD int key = open_only("given/release.pub", O_RDONLY);
	AUTO_PACKAGE struct package package = PACKAGE_NONE;
	uint8_t measurement[32];

	site_start();
	assert_ok(package_open_file(&package, AT_FDCWD, STAGED_UPDATE_FILE, &err));
	assert_ok(verify_release(package.fd, key, &err));
	assert_ok(package_pass_body(&package.release, package.fd, -1, &err));
	assert_string_equal(package.release.version, strrchr(release, '/') + 1);
	assert_int_equal(package.release.built, 1893553445);
	assert_string_equal(package.release.kernel, "6.12.0-fixture");
	assert_in_range(package.release.data_format, 4, DB_VERSION);
	assert_ok(package_measurement(&package, measurement, &err));
	assert_int_equal(measurement[31], 31);
	for (enum release_part i = 0; i < ARRAY_LEN(parts); i++) {
		AUTO_BUF struct buf part = { 0 };

		assert_ok(package_read_part(&package, i, &part, &err));
		assert_int_equal(part.len, strlen(parts[i]));
		assert_memory_equal(part.data, parts[i], part.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stored_settings_are_read),
		cmocka_unit_test(a_stored_administrators_key_and_recovery_key_are_known),
		cmocka_unit_test(
			a_stored_registry_is_reached_through_its_mirror_and_then_with_its_login),
		cmocka_unit_test(
			a_stored_certificate_is_shown_and_without_it_the_stored_ca_issues_one),
		cmocka_unit_test(a_stored_provider_is_unsealed),
		cmocka_unit_test(a_stored_syslog_server_gets_only_what_it_had_yet_to_get),
		cmocka_unit_test(a_stored_note_reaches_the_audit_log_with_its_own_time),
		cmocka_unit_test(a_stored_updates_record_is_read),
		cmocka_unit_test(a_stored_list_of_unfit_machines_excuses_only_those),
		cmocka_unit_test(a_stored_update_bundle_is_proved_and_gives_its_parts),
	};

	return run_for_each_of("stored", "site", tests, ARRAY_LEN(tests));
}
