/*
 * start_test.c - the SDKs' ready helpers, and waiting.
 */
#include "start.h"

#include "probe.h"
#include "testing.h"

#define CURL(url, status) \
	"curl -s -o /dev/null -w \"%{http_code}\" " url " | grep -q \"" status "\""

static void the_helpers_commands_are_recognised(UNUSED void **state)
{
	static const struct {
		const char *line;
		enum probe_kind kind;
		uint32_t number;
		const char *subject;
	} cases[] = {
		{ "[ -n \"$(ss -Htuln sport = :8000)\" ]", PROBE_PORT, 8000, NULL },
		{ "ss -tuln | grep :8000", PROBE_PORT, 8000, NULL },
		{ "sleep 20", PROBE_SLEEP, 20, NULL },
		{ "pgrep 'it'\"'\"'s on' > /dev/null", PROBE_PROCESS, 0, "it's on" },
		{ "[ -f /tmp/ready ]", PROBE_FILE, 0, "/tmp/ready" },
		{ CURL("'http://localhost:81/a?b'", "204"), PROBE_URL, 81, "localhost:81/a?b" },
		{ CURL("http://127.0.0.1", "200"), PROBE_URL, 80, "127.0.0.1" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_PROBE struct probe probe = probe_parse(cases[i].line);

		assert_int_equal(probe.kind, cases[i].kind);
		assert_int_equal(probe.number, cases[i].number);
		if (cases[i].subject)
			assert_string_equal(probe.subject, cases[i].subject);
	}
}

static void any_other_command_is_the_shells(UNUSED void **state)
{
	static const char *const lines[] = {
		"sleep 1; true",
		"sleep 0.5",
		"[ -f a ] && [ -f b ]",
		"[ -f $HOME/a ]",
		"[ -f ~/a ]",
		"pgrep -f a > /dev/null",
		"[ -n \"$(ss -Htuln sport = :70000)\" ]",
		CURL("https://localhost/", "200"),
		CURL("http://localhost.example/", "200"),
		CURL("http://localhost:1@example/", "200"),
		CURL("'http://localhost/a b'", "200"),
		CURL("http://localhost/", "20"),
		CURL("http://localhost/", "200") " && true",
	};

	for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
		AUTO_PROBE struct probe probe = probe_parse(lines[i]);

		assert_int_equal(probe.kind, PROBE_COMMAND);
	}
}

static int try_url(const char *answer)
{
	AUTO_PROBE struct probe probe = probe_parse(CURL("http://localhost:81/up", "200"));
	int result;

	world.http = answer;
	world_start();
	result = probe_try(&probe, world.gate[0], "/", &err);
	assert_string_equal(world_stop(), "dial 81 GET /up HTTP/1.1\r\nHost: localhost:81\r\n"
					  "Connection: close\r\n\r\n");
	return result;
}

static void a_url_is_ready_at_its_status(UNUSED void **state)
{
	assert_ok(try_url("HTTP/1.0 200 OK\r\n\r\n"));
	assert_ok(try_url("HTTP/1.1 200 OK\nServer: a script\n\nbody"));
	assert_ok(try_url("HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"));
	assert_fails(try_url("HTTP/1.1 503 Wait\r\n\r\n"), ERR_UNAVAILABLE, "status 503");
	assert_fails(try_url("SSH-2.0\r\n"), ERR_UNAVAILABLE, "no answer in HTTP");
}

static void a_ready_command_that_never_passes_gives_its_last_output(UNUSED void **state)
{
	char root[] = "root", top[] = "/", none[] = "", ready[] = "false";
	AUTO_JSON json_t *env = json_object();
	const struct description description = { root,
						 top,
						 env,
						 .start = none,
						 .ready = ready,
						 .start_user = root,
						 .start_workdir = top };
	AUTO_OUTPUT struct output output = { 0 };
	int result;

	world_start();
	result = start_run(&(struct start){ world.gate[0], &description, .patience_ms = 1000,
					    .output = &output },
			   &err);
	world_stop();
	assert_fails(result, ERR_UNAVAILABLE, "not ready within 1 seconds: the ready command");
	assert_string_equal(text_in(&output.tail), "one\noops\ntwo\n");
}

static void output_is_cut_at_characters_and_bounded(UNUSED void **state)
{
	AUTO_OUTPUT struct output output = { 0 };

	world_start();
	output_add(&output, false, reader_of("a\0b\r\n\n10%\r20%\nx", 15));
	for (size_t i = 0; i < MIB; i++)
		output_add(&output, false, reader_of("\xe2\x82\xac", 3));
	output_end(&output);
	world_stop();
	assert_memory_equal(world.log.data, "ab\n10%\n20%\nx", 12);
	for (const char *at = text_in(&world.log); (at = strchr(at, '\n')); at++)
		assert_int_not_equal(at[1] & 0xc0, 0x80);
	assert_in_range(world.log.len, OUTPUT_LOGGED_MAX / 2, OUTPUT_LOGGED_MAX + 8 * KIB);
	assert_non_null(strstr(text_in(&world.log), "no more is logged"));
	assert_in_range(output.tail.len, 1, OUTPUT_TAIL_MAX);
	assert_int_equal(output.tail.data[0], 0xe2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_helpers_commands_are_recognised),
		WORLD_TEST(any_other_command_is_the_shells),
		WORLD_TEST(a_url_is_ready_at_its_status),
		WORLD_TEST(a_ready_command_that_never_passes_gives_its_last_output),
		WORLD_TEST(output_is_cut_at_characters_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
