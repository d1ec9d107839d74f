/*
 * pull_test.c - whole pulls, in plain HTTP, from a script that has one reply for each connection.
 */
#include "pull.h"

#include <archive.h>
#include <archive_entry.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "lib/test.h"
#include "link.h"
#include "manifest.h"

#define LAYER "0123456789"
#define CONFIG "{\"os\": \"linux\", \"architecture\": \"amd64\"}"
#define BEARER "WWW-Authenticate: Bearer realm=\"http://other.test/token\",service=\"a b\"\r\n"
#define BASIC_LOGIN "Authorization: Basic Y2k6c2VjcmV0\r\n"
#define SCRIPT_MAX 16

static struct script {
	char *replies[SCRIPT_MAX];
	int servers[SCRIPT_MAX];
	size_t count, used;
	int archive;
	char manifest[KIB];
	struct buf hosts;
	struct registry_source sources[2];
	size_t source_count;
	struct pull_progress progress;
} script;

void link_log(UNUSED const char *fmt, ...)
{
}

void link_progress(struct pull_progress progress)
{
	script.progress = progress;
}

int link_dial(UNUSED const char *name, UNUSED uint16_t port, UNUSED struct error *failure)
{
	const char *reply = script.replies[script.used];
	int pair[2];

	assert_non_null(reply);
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	assert_ok(fd_write(pair[0], reply, strlen(reply)));
	if (*reply)
		shutdown(pair[0], SHUT_WR);
	script.servers[script.used++] = pair[0];
	return pair[1];
}

int link_found(UNUSED const char *id, UNUSED const char *digest, UNUSED const char *manifest,
	       UNUSED struct error *failure)
{
	return script.archive;
}

static struct descriptor describe(const char *text)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_add(&bytes, text, strlen(text));
	return manifest_describe(&bytes);
}

static void reply_cut(int status, const char *headers, const char *body, int len)
{
	script.replies[script.count++] =
		xasprintf("HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n%.*s",
			  status, strlen(body), headers, len, body);
}

static void reply(int status, const char *headers, const char *body)
{
	reply_cut(status, headers, body, (int)strlen(body));
}

static void reply_chunks(const char *chunks)
{
	script.replies[script.count++] = xasprintf(
		"HTTP/1.1 200 X\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n%s",
		chunks);
}

/* It has the same layer twice. */
static void write_manifest(const char *config)
{
	AUTO_FREE char *layer =
		xasprintf("{\"digest\": \"%s\", \"size\": 10}", describe(LAYER).digest);

	snprintf(
		script.manifest, sizeof(script.manifest),
		"{\"schemaVersion\": 2, \"layers\": [%s, %s], \"config\": {\"digest\": \"%s\", \"size\": %zu, "
		"\"mediaType\": \"application/vnd.docker.container.image.v1+json\"}}",
		layer, layer, describe(config).digest, strlen(config));
}

static void reply_documents(void)
{
	reply(200, "", script.manifest);
	reply(200, "", CONFIG);
}

static struct registry_entry *add_source(const char *host, const char *prefix, bool has_login)
{
	script.sources[script.source_count] =
		(struct registry_source){ { host, has_login ? "ci" : "", has_login ? "secret" : "",
					    "", .hosts = { 1, buf_reader(&script.hosts) },
					    .plain_http = true, .timeout_s = 60 },
					  prefix };
	return &script.sources[script.source_count++].entry;
}

static int set_up(UNUSED void **state)
{
	script = (struct script){ .archive = test_file(0) };
	buf_text(&script.hosts, "other.test");
	write_manifest(CONFIG);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (size_t i = 0; i < script.count; i++)
		free(script.replies[i]);
	for (size_t i = 0; i < script.used; i++)
		close(script.servers[i]);
	buf_free(&script.hosts);
	close(script.archive);
	return script.used == script.count ? 0 : -1;
}

static int pull_named(const char *name)
{
	struct reference reference;

	assert_ok(reference_parse(name, &reference, &err));
	if (!script.source_count)
		add_source("registry.test", "", true);
	return pull_run(&reference, script.sources, script.source_count, &err);
}

static int pull(void)
{
	return pull_named("registry.test/app:1");
}

static bool was_asked(size_t number, const char *words)
{
	char request[2 * KIB] = "";

	assert_true(recv(script.servers[number], request, sizeof(request) - 1, MSG_PEEK) > 0);
	return strstr(request, words);
}

static void assert_whole_archive(void)
{
	const char *const blobs[] = { script.manifest, CONFIG, LAYER };
	struct archive *tar = archive_read_new();
	struct archive_entry *entry;
	size_t count = 0;

	lseek(script.archive, 0, SEEK_SET);
	archive_read_support_format_tar(tar);
	assert_int_equal(archive_read_open_fd(tar, script.archive, 512), ARCHIVE_OK);
	for (; archive_read_next_header(tar, &entry) == ARCHIVE_OK; count++) {
		char content[KIB] = "";

		archive_read_data(tar, content, sizeof(content) - 1);
		if (count == 1)
			assert_non_null(strstr(content, describe(script.manifest).digest));
		if (count < 2)
			continue;
		assert_string_equal(content, blobs[MIN(count - 2, 2)]);
		assert_string_equal(archive_entry_pathname(entry) + strlen("blobs/sha256/"),
				    describe(content).digest + strlen("sha256:"));
	}
	archive_read_free(tar);
	assert_int_equal(count, 5);
	assert_true(script.progress.done == strlen(LAYER) &&
		    script.progress.total == strlen(LAYER));
}

static void a_login_is_sent_only_once_it_is_asked_for(UNUSED void **state)
{
	reply(401, "WWW-Authenticate: Basic realm=\"r\"\r\n", "");
	reply_documents();
	reply(200, "", LAYER);
	assert_ok(pull());
	assert_whole_archive();
	assert_true(was_asked(0, "GET /v2/app/manifests/1 ") && was_asked(0, DOCKER_INDEX));
	assert_true(!was_asked(0, "Authorization") && was_asked(1, BASIC_LOGIN));
}

static void a_token_is_renewed_when_it_runs_out(UNUSED void **state)
{
	reply(401, BEARER, "");
	reply(200, "", "{\"token\": \"first\"}");
	reply_documents();
	reply(401, BEARER, "");
	reply(200, "", "{\"access_token\": \"second\"}");
	reply(200, "", LAYER);
	assert_ok(pull());
	assert_whole_archive();
	assert_true(was_asked(1, "GET /token?service=a%20b&scope=repository%3Aapp%3Apull "));
	assert_true(was_asked(1, BASIC_LOGIN) && was_asked(3, "Bearer first\r\n"));
	assert_true(was_asked(6, "Bearer second\r\n"));
}

static void a_token_cannot_add_a_header(UNUSED void **state)
{
	reply(401, BEARER, "");
	reply(200, "", "{\"token\": \"a\\r\\nX: y\"}");
	assert_fails(pull(), ERR_UNAVAILABLE, "no token that fits in a header");
}

static void a_refused_login_is_not_repeated(UNUSED void **state)
{
	reply(401, "WWW-Authenticate: Basic\r\n", "");
	reply(401, "WWW-Authenticate: Basic\r\n", "{\"errors\": [{\"message\": \"no\"}]}");
	assert_fails(pull(), ERR_FORBIDDEN, "the login was refused (HTTP 401, no)");
}

static void credentials_follow_a_redirect_only_within_the_registry(UNUSED void **state)
{
	reply(401, "WWW-Authenticate: Basic\r\n", "");
	reply_documents();
	reply(307, "Location: /moved\r\n", "moved");
	reply(302, "Location: http://OTHER.test/blob?signature=1\r\n", "");
	reply(200, "", LAYER);
	assert_ok(pull());
	assert_whole_archive();
	assert_true(was_asked(4, "GET /moved ") && was_asked(4, BASIC_LOGIN));
	assert_true(was_asked(5, "GET /blob?signature=1 ") && !was_asked(5, "Authorization"));
}

static void a_challenge_from_where_a_redirect_led_gets_no_login(UNUSED void **state)
{
	reply(307, "Location: http://other.test/\r\n", "");
	reply(401, BEARER, "");
	assert_fails(pull(), ERR_UNAVAILABLE, "it answered HTTP 401");
}

static void no_reply_leads_beyond_the_entry(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "Location: http://stranger.test/?signature=1\r\n", "to stranger.test, which" },
		{ "Location: http://other.test:81/\r\n", "to other.test:81, which" },
		{ "Location: ftp://other.test:80/\r\n", "which is not HTTPS" },
		{ "WWW-Authenticate: Bearer realm=\"http://stranger.test\"\r\n", "stranger.test" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		reply(*cases[i][0] == 'L' ? 307 : 401, cases[i][0], "");
		assert_fails(pull(), ERR_FORBIDDEN, cases[i][1]);
	}
}

static void redirects_come_to_an_end(UNUSED void **state)
{
	for (int i = 0; i < 9; i++)
		reply(307, "Location: /again\r\n", "");
	assert_fails(pull(), ERR_UNAVAILABLE, "redirects more than 8 times");
}

static void a_broken_download_goes_on_where_it_was(UNUSED void **state)
{
	reply_documents();
	reply_cut(200, "", LAYER, 3);
	reply_cut(206, "Content-Range: bytes 3-9/10\r\n", &LAYER[3], 2);
	reply(200, "", LAYER); /* as from a server that knows no ranges */
	assert_ok(pull());
	assert_whole_archive();
	assert_true(was_asked(3, "Range: bytes=3-\r\n") && was_asked(4, "Range: bytes=5-\r\n"));
}

static void a_server_that_keeps_failing_is_given_up(UNUSED void **state)
{
	for (int i = 0; i < 3; i++)
		reply(503, "", "busy");
	assert_fails(pull(), ERR_UNAVAILABLE, "pull registry.test/app:1: it answered HTTP 503");
}

static void silence_ends_at_the_timeout(UNUSED void **state)
{
	add_source("registry.test", "", false)->timeout_s = 1;
	script.replies[script.count++] = xstrdup("");
	assert_fails(pull(), ERR_DEADLINE, "registry.test was silent for 1 s");
}

static void a_layer_must_have_its_size(UNUSED void **state)
{
	reply_documents();
	reply(200, "", LAYER "x");
	assert_fails(pull(), ERR_INVALID, "layer 1: it has 11 bytes, not the 10");
	reply_documents();
	reply_chunks("b\r\n" LAYER "x\r\n0\r\n\r\n");
	assert_fails(pull(), ERR_INVALID, "layer 1: it is longer than the 10 bytes");
	reply_documents();
	reply_chunks("2\r\n01\r\n0\r\n\r\n");
	assert_fails(pull(), ERR_INVALID, "layer 1: it has 2 bytes, not the 10");
	reply_documents();
	reply(200, "", "012");
	assert_fails(pull(), ERR_INVALID, "layer 1: it has 3 bytes, not the 10");
	reply_documents();
	reply(206, "Content-Range: bytes 3-9/10\r\n", &LAYER[3]);
	assert_fails(pull(), ERR_UNAVAILABLE, "another range");
}

static void a_document_must_have_its_digest(UNUSED void **state)
{
	AUTO_FREE char *name = xasprintf("registry.test/app:1@%s", describe("other").digest);

	reply(200, "", script.manifest);
	assert_fails(pull_named(name), ERR_INVALID, "has another digest");
	assert_true(was_asked(0, "/manifests/sha256:"));
	reply(200, "", script.manifest);
	reply(200, "", "{}");
	assert_fails(pull(), ERR_INVALID, "the configuration: what it sent for");
}

static void another_architecture_is_refused_before_its_layers(UNUSED void **state)
{
	static const char config[] = "{\"os\": \"linux\", \"architecture\": \"arm64\"}";

	write_manifest(config);
	reply(200, "", script.manifest);
	reply(200, "", config);
	assert_fails(pull(), ERR_INVALID, "is for linux/arm64");
}

static void the_next_source_takes_over_within_a_layer(UNUSED void **state)
{
	add_source("mirror.test", "cache", true);
	add_source("registry.test", "", false);
	reply(401, "WWW-Authenticate: Basic\r\n", "");
	reply_documents();
	reply_cut(200, "", LAYER, 4);
	reply(404, "", "");
	reply(206, "Content-Range: bytes 4-9/10\r\n", &LAYER[4]);
	assert_ok(pull());
	assert_whole_archive();
	assert_true(was_asked(3, "GET /v2/cache/app/blobs/") && was_asked(3, BASIC_LOGIN));
	assert_true(was_asked(5, "Host: registry.test\r\n") && !was_asked(5, "Authorization"));
}

static void a_mirrors_error_page_does_not_become_part_of_a_layer(UNUSED void **state)
{
	add_source("mirror.test", "", false);
	add_source("registry.test", "", false);
	reply_documents();
	reply(200, "", "<p>");
	reply(200, "", LAYER);
	assert_ok(pull());
	assert_whole_archive();
}

static void a_reply_that_breaks_after_its_last_byte_is_whole(UNUSED void **state)
{
	reply_documents();
	reply_chunks("a\r\n" LAYER "\r\n");
	assert_ok(pull());
	assert_whole_archive();
}

static void an_importer_that_stops_reading_is_left_to_say_why(UNUSED void **state)
{
	int pair[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	assert_ok(dup2(pair[0], script.archive));
	close(pair[0]);
	close(pair[1]);
	reply_documents();
	assert_ok(pull());
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_login_is_sent_only_once_it_is_asked_for),
		TEST(a_token_is_renewed_when_it_runs_out),
		TEST(a_token_cannot_add_a_header),
		TEST(a_refused_login_is_not_repeated),
		TEST(credentials_follow_a_redirect_only_within_the_registry),
		TEST(a_challenge_from_where_a_redirect_led_gets_no_login),
		TEST(no_reply_leads_beyond_the_entry),
		TEST(redirects_come_to_an_end),
		TEST(a_broken_download_goes_on_where_it_was),
		TEST(a_server_that_keeps_failing_is_given_up),
		TEST(silence_ends_at_the_timeout),
		TEST(a_layer_must_have_its_size),
		TEST(a_document_must_have_its_digest),
		TEST(another_architecture_is_refused_before_its_layers),
		TEST(the_next_source_takes_over_within_a_layer),
		TEST(a_mirrors_error_page_does_not_become_part_of_a_layer),
		TEST(a_reply_that_breaks_after_its_last_byte_is_whole),
		TEST(an_importer_that_stops_reading_is_left_to_say_why),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
