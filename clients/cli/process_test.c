/*
 * process_test.c - command streams from a scripted server, whole and broken, through the real
 * HTTP client.
 */
#include "lib/test.h"

#include "process.h"

#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/file.h"

#define HEAD "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define STARTED "{\"event\":{\"start\":{\"pid\":7}}}"
#define OUTPUT "{\"event\":{\"data\":{\"stdout\":\"AP8=\"}}}"
#define EXITED_0 "{\"event\":{\"end\":{\"exited\":true}}}"

struct outcome {
	int status;
	char output[16];
	struct error err;
};

/* Each byte is a chunk of its own, so that every field is split. */
static void add_message(struct buf *reply, uint8_t flags, const char *json)
{
	AUTO_BUF struct buf message = { 0 };

	buf_u8(&message, flags);
	buf_add(&message, &(uint32_t){ htobe32((uint32_t)strlen(json)) }, sizeof(uint32_t));
	buf_add(&message, json, strlen(json));
	for (size_t i = 0; i < message.len; i++) {
		buf_printf(reply, "1\r\n");
		buf_u8(reply, message.data[i]);
		buf_printf(reply, "\r\n");
	}
}

static struct outcome run_against(const void *reply, size_t len, const char *token)
{
	static const char *const argv[] = { "true", NULL };
	struct server server = { .api.authority = "box", .sandboxes.authority = "box" };
	struct sandbox sandbox = { .id = "a" };
	AUTO_BUF struct buf output = { 0 };
	struct outcome outcome = { 0 };
	struct process process;
	struct client client;
	int pair[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	assert_int_equal(fd_write(pair[1], reply, len), 0);
	shutdown(pair[1], SHUT_WR);
	TEXT_COPY(sandbox.token, token);
	client_open(&client, &server);
	client.sandboxes->conn.fd = pair[0];
	outcome.status = process_start(&client, &sandbox, &(struct process_spec){ .argv = argv },
				       &process, &outcome.err);
	if (outcome.status == 0)
		outcome.status = process_collect(&process, &output, &outcome.err);
	if (output.len)
		memcpy(outcome.output, output.data, MIN(output.len, sizeof(outcome.output)));
	client_close(&client);
	close(pair[1]);
	return outcome;
}

/* `end` may be NULL. The last `missing` bytes never come. */
static struct outcome run_stream(const char *end, const char *trailer, size_t missing)
{
	AUTO_BUF struct buf reply = { 0 };

	buf_printf(&reply, HEAD);
	add_message(&reply, 0, STARTED);
	add_message(&reply, 0, "{\"event\":{\"keepalive\":{}}}");
	add_message(&reply, 0, OUTPUT);
	if (end)
		add_message(&reply, 0, end);
	add_message(&reply, 2, trailer);
	buf_printf(&reply, "0\r\n\r\n");
	return run_against(reply.data, reply.len - MIN(missing, reply.len), "token");
}

static void expect_error(struct outcome outcome, const char *text)
{
	assert_int_equal(outcome.status, -1);
	if (!strstr(outcome.err.text, text))
		fail_with_error(text, outcome.err.text);
}

static void output_and_exit_code_arrive_however_the_stream_is_split(UNUSED void **state)
{
	struct outcome outcome =
		run_stream("{\"event\":{\"end\":{\"exited\":true,\"exitCode\":42}}}", "{}", 0);

	assert_int_equal(outcome.status, 42);
	assert_memory_equal(outcome.output, "\0\xff\0", 3);
	assert_int_equal(run_stream(EXITED_0, "{}", 0).status, 0);
}

static void a_signal_gives_128_plus_its_number(UNUSED void **state)
{
	const char *end = "{\"event\":{\"end\":{\"exitCode\":-1,\"status\":\"signal: killed\"}}}";

	assert_int_equal(run_stream(end, "{}", 0).status, 137);
}

static void an_end_that_says_nothing_is_not_success(UNUSED void **state)
{
	assert_int_equal(run_stream("{\"event\":{\"end\":{}}}", "{}", 0).status, 255);
	assert_int_equal(
		run_stream("{\"event\":{\"end\":{\"exited\":true,\"exitCode\":256}}}", "{}", 0)
			.status,
		255);
}

static void a_stream_cut_anywhere_is_an_error(UNUSED void **state)
{
	for (size_t missing = 1; missing < 1000; missing++)
		assert_int_equal(run_stream(EXITED_0, "{}", missing).status, -1);
}

static void an_outcome_before_the_end_is_an_error(UNUSED void **state)
{
	expect_error(run_stream(NULL, "{}", 0), "without its status");
	expect_error(run_stream(NULL, "{\"error\":{\"message\":\"too late\"}}", 0), "too late");
}

static void a_huge_message_is_refused_before_it_is_read(UNUSED void **state)
{
	static const char reply[] = HEAD "5\r\n\0\xff\xff\xff\xff\r\n";

	expect_error(run_against(reply, sizeof(reply) - 1, "token"), "4294967295 bytes");
}

static void a_refusal_gives_the_servers_message_or_its_status(UNUSED void **state)
{
	static const char json[] = "HTTP/1.1 100 Continue\r\n\r\n"
				   "HTTP/1.1 502 Bad Gateway\r\n\r\n{\"message\":\"gone\"}";
	static const char redirect[] = "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n";
	static const char ssh[] = "SSH-2.0\r\n";

	expect_error(run_against(json, sizeof(json) - 1, "token"), "gone");
	expect_error(run_against(redirect, sizeof(redirect) - 1, "token"), "status 302");
	expect_error(run_against(ssh, sizeof(ssh) - 1, "token"), "not valid HTTP");
}

static void a_token_cannot_add_a_header(UNUSED void **state)
{
	expect_error(run_against(HEAD, strlen(HEAD), "a\r\nX-API-Key: b"), "line break");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(output_and_exit_code_arrive_however_the_stream_is_split),
		cmocka_unit_test(a_signal_gives_128_plus_its_number),
		cmocka_unit_test(an_end_that_says_nothing_is_not_success),
		cmocka_unit_test(a_stream_cut_anywhere_is_an_error),
		cmocka_unit_test(an_outcome_before_the_end_is_an_error),
		cmocka_unit_test(a_huge_message_is_refused_before_it_is_read),
		cmocka_unit_test(a_refusal_gives_the_servers_message_or_its_status),
		cmocka_unit_test(a_token_cannot_add_a_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
