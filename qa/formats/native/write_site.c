/*
 * write_site.c - sets up a new appliance as an administrator would, with its own writers and with
 * keys that are made here. make_site.py runs it, on a folder that is named `data`.
 */
#include "site.h"

#include "contents.h"
#include "handlers.h"
#include "identity.h"
#include "lib/syslog_entry.h"
#include "pause.h"
#include "pki.h"
#include "provider.h"
#include "registry.h"
#include "steward/keeping.h"
#include "steward/note.h"
#include "survey.h"

static struct credential site_ca, host;
static bool is_answered;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(call_done) __wrap_call_done;
__typeof__(call_fail) __wrap_call_fail;

void __wrap_call_done(UNUSED struct call *call, UNUSED struct control_reply *reply,
		      UNUSED const struct buf *tail, UNUSED int fd)
{
	is_answered = true;
}

void __wrap_call_fail(UNUSED struct call *call, const struct error *failure)
{
	fail_with_error("an answer", failure->text);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void ask(int (*handle)(struct call *, struct error *), const struct buf *tail)
{
	struct call call = { .request.key = ADMIN_KEY,
			     .tail = buf_reader(tail),
			     .key = directory_current()->keys[0] };

	is_answered = false;
	assert_ok(handle(&call, &err));
	TURN_UNTIL(is_answered);
}

static void give_credentials(void)
{
	AUTO_CREDENTIAL struct credential own = { 0 };

	assert_ok(pki_make_ca("fixture", &own, &err));
	assert_ok(pki_make_ca("site", &site_ca, &err));
	assert_ok(pki_issue(&site_ca, "redoubt.test ", &host, &err));
	assert_false(mkdir(SETUP_NAME, 0700) || mkdir("given", 0700));
	put_file(SETUP_NAME "/admin.key", ADMIN_KEY);
	put_file(SETUP_NAME "/ca.pem", own.certificate);
	put_file(SETUP_NAME "/ca.key", own.key);
	put_file(GIVEN_OWN_CA, own.certificate);
	put_file(GIVEN_SITE_CA, site_ca.certificate);
	put_file(GIVEN_CERTIFICATE, host.certificate);
	put_file(GIVEN_KEY, host.key);
}

static void write_registry(void)
{
	AUTO_BUF struct buf mirrors = { 0 }, hosts = { 0 }, tail = { 0 };

	buf_text(&mirrors, "mirror.test/cache");
	buf_text(&hosts, "*.blobs.test");
	registry_entry_encode(
		&(struct registry_entry){ .host = "registry.test:5000",
					  .user = "puller",
					  .password = SECRET_VALUE,
					  .ca = site_ca.certificate,
					  .mirrors = { .count = 1, .items = buf_reader(&mirrors) },
					  .hosts = { .count = 1, .items = buf_reader(&hosts) },
					  .fallback = true,
					  .timeout_s = 45 },
		&tail);
	ask(registry_call_change, &tail);
}

static void write_provider_and_certificate(void)
{
	const struct provider_endpoints endpoints = {
		.authorization = "https://sso.test/authorize",
		.token = "https://sso.test/token",
		.keys = "https://sso.test/keys",
		.user_info = "https://sso.test/user",
		.names_itself = true,
	};
	const struct provider_entry entry = {
		.label = "The site",
		.issuer = "https://sso.test",
		.client_id = "redoubt",
		.client_secret = SECRET_VALUE,
		.ca = site_ca.certificate,
		.scopes = "openid email",
		.groups_claim = "roles",
		.lifetime_s = 7200,
		.mapping_count = 1,
		.mappings = { { "builders", directory_current()->teams[0].id, ROLE_MEMBER } },
	};
	AUTO_BUF struct buf found = { 0 }, given = { 0 };
	struct provider *provider;
	struct db db;

	provider_entry_encode_endpoints(&endpoints, &found);
	provider_entry_encode(&entry, &given);
	provider = provider_new(buf_reader(&found), buf_reader(&given), &err);
	assert_non_null(provider);
	db = db_begin(&err);
	provider_store(&db, provider);
	identity_store_override(&db, host.certificate, host.key);
	assert_ok(db_commit(&db));
	provider_free(provider);
}

static void add_to_each_log(const char *action)
{
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		audit_add(log, (struct event_source){ "", ACTOR_SYSTEM, "", false }, action,
			  audit_log_name(log));
}

static void write_syslog(void)
{
	AUTO_BUF struct buf tail = { 0 };

	syslog_entry_encode(&(struct syslog_entry){ "logs.test", 6515, site_ca.certificate,
						    host.certificate, host.key },
			    &tail);
	ask(syslog_server_call_set, &tail);
	add_to_each_log("fixture.sent");
	site_settle(true);
	fetcher.is_held = true;
	add_to_each_log("fixture.unsent");
	site_settle(false);
}

/* A saved machine with an empty manifest is unfit on any host. */
static void write_update(void)
{
	struct update_record record = { .slot = 1,
					.from = "1.2.3",
					.to = "4.5.6",
					.cause = "it had no address",
					.had_address = true };

	assert_ok(update_record_write(&record, UPDATE_FAILED, &err));
	assert_false(mkdir(SAVED_DIR, 0700) || mkdir(SAVED_DIR "/" UNFIT_MACHINE, 0700));
	put_file(SAVED_DIR "/" UNFIT_MACHINE "/manifest", "");
	assert_ok(survey_record_unfit(&err));
	assert_ok(note_add("fixture.noted", &err, "while no supervisor ran"));
}

static void write_backup_key(void)
{
	AUTO_FD int data = open(DATA_DIR, O_DIRECTORY);
	struct recovery_key key;

	assert_ok(recovery_parse(RECOVERY_KEY, &key, &err));
	assert_ok(keeping_store(data, &key, false, &err));
}

int main(int argc, char **argv)
{
	assert_int_equal(argc, 2);
	assert_ok(chdir(argv[1]));
	give_credentials();
	site_start();
	write_registry();
	write_provider_and_certificate();
	write_syslog();
	write_update();
	write_backup_key();
	return 0;
}
