/*
 * handlers_test.c - whole requests through one worker, with the test as the client, the supervisor
 * and the guest. These are the turns of events that a real appliance does not give on demand.
 */
#include "lib/test.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "bounds.h"
#include "bytes.h"
#include "conn.h"
#include "lib/clock.h"
#include "lib/message.h"
#include "lib/volume_protocol.h"
#include "reply.h"

#define TURNS_MAX 100000
#define KEY "X-API-Key: e2b_k\r\n"
#define ID "abc"

static int gate[2], client, supervisor, guest_gate[2];
static struct control_request asked;
static struct buf asked_tail, received;

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static void await(int fd)
{
	for (int turns = 0; !is_readable(fd); turns++) {
		assert_true(turns < TURNS_MAX);
		task_turn(1);
	}
}

static void put(int fd, const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; task_turn(0)) {
		ssize_t sent = send(fd, (const char *)bytes + at, len - at, MSG_NOSIGNAL);

		if (sent < 0 && errno != EAGAIN)
			return;
		at += (size_t)MAX(sent, 0);
	}
}

static void open_client(void)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	conn_open(ends[0], (struct peer){ 0 }, NULL);
	client = ends[1];
}

static void hang_up(void)
{
	drop_fd(&client);
	for (int i = 0; i < 10; i++)
		task_turn(0);
}

static int set_up(UNUSED void **state)
{
	assert_ok(loop_open(&err));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, gate));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, guest_gate));
	control_open(gate[0], NULL);
	supervisor = gate_accept(gate[1]);
	client = -1;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	hang_up();
	control_close();
	loop_close();
	drop_fd(&supervisor);
	for (int i = 0; i < 2; i++) {
		close(gate[i]);
		close(guest_gate[i]);
	}
	buf_free(&asked_tail);
	buf_free(&received);
	return 0;
}

static void send_request(const char *line, const char *headers, const char *body)
{
	AUTO_FREE char *text = xasprintf("%s HTTP/1.0\r\n%sContent-Length: %zu\r\n\r\n%s", line,
					 headers, strlen(body), body);

	hang_up();
	open_client();
	put(client, text, strlen(text));
}

/* Reads to the end of the connection. Gives the body. */
static const char *expect_reply(int status, const char *words)
{
	ssize_t len = 1;
	const char *text;

	buf_free(&received);
	while (len > 0) {
		await(client);
		len = read(client, buf_reserve(&received, WINDOW), WINDOW);
		received.len += (size_t)MAX(len, 0);
	}
	text = bytes_as_text(&received);
	if (!strstr(text, words) || strtol(text + strlen("HTTP/1.1"), NULL, 10) != status)
		fail_with_error(words, text);
	return strstr(text, "\r\n\r\n") + 4;
}

static void expect_question(enum control_op op)
{
	static uint8_t bytes[sizeof(asked) + CONTROL_TAIL_MAX];
	ssize_t len;

	await(supervisor);
	len = message_receive(supervisor, bytes, sizeof(bytes), NULL);
	assert_true(len >= (ssize_t)sizeof(asked));
	memcpy(&asked, bytes, sizeof(asked));
	buf_free(&asked_tail);
	buf_add(&asked_tail, bytes + sizeof(asked), (size_t)len - sizeof(asked));
	assert_int_equal(asked.op, op);
}

static void answer(struct control_reply reply, int fd)
{
	reply.serial = asked.serial;
	assert_ok(message_send(supervisor, &reply, sizeof(reply), NULL, 0, fd));
	task_turn(0);
}

static void take_note(enum audit_note kind)
{
	expect_question(OP_AUDIT_NOTE);
	assert_int_equal(asked.note.kind, kind);
	answer((struct control_reply){ .kind = CONTROL_DONE }, -1);
}

static void grant(enum role role)
{
	expect_question(OP_WHOAMI);
	assert_string_equal(asked.key, "e2b_k");
	answer((struct control_reply){ .key.role = role }, -1);
}

static void deny(enum error_kind kind)
{
	answer((struct control_reply){ .kind = CONTROL_FAILED, .error = { kind, "denied" } }, -1);
}

/* Answers the question about the sandbox, and gives the guest's end of the call that follows. */
static int expect_call(void)
{
	expect_question(OP_SANDBOX_GET);
	answer((struct control_reply){ .sandbox.id = ID }, guest_gate[0]);
	await(guest_gate[1]);
	return gate_accept(guest_gate[1]);
}

static void say(int guest, enum frame_type type, const struct buf *payload)
{
	AUTO_BUF struct buf frame = { 0 };

	frame_add(&frame, type, payload ? payload->data : NULL, payload ? payload->len : 0);
	put(guest, frame.data, frame.len);
}

static void say_sample(int guest, uint64_t time_ms)
{
	AUTO_BUF struct buf sample = { 0 };

	buf_u64(&sample, time_ms);
	buf_u32(&sample, 2);
	buf_u32(&sample, 1250);
	for (int i = 0; i < 5; i++)
		buf_u64(&sample, UINT64_MAX);
	say(guest, FRAME_SAMPLE, &sample);
}

static void say_log(int guest, uint64_t time_ms, const char *text)
{
	AUTO_BUF struct buf entry = { 0 };

	buf_u64(&entry, time_ms);
	buf_u8(&entry, false);
	buf_text(&entry, text);
	say(guest, FRAME_LOG, &entry);
}

static void the_role_is_checked_before_the_body_is_read(UNUSED void **state)
{
	send_request("PUT /redoubt/v1/certificate", "", "{");
	expect_reply(401, "X-API-Key is missing");
	take_note(NOTE_REFUSAL);
	send_request("PUT /redoubt/v1/certificate", KEY, "{");
	grant(ROLE_MEMBER);
	expect_reply(403, "an administrator's key");
	take_note(NOTE_REFUSAL);
	send_request("PUT /redoubt/v1/certificate", KEY, "{");
	grant(ROLE_ADMINISTRATOR);
	expect_reply(400, "malformed JSON");
	assert_false(is_readable(supervisor));
}

static void a_wrong_method_is_told_the_right_ones(UNUSED void **state)
{
	send_request("PUT /sandboxes?secret", KEY, "");
	assert_null(strstr(expect_reply(405, "allow: GET, POST\r\n"), "secret"));
}

static void health_sends_no_key_and_gives_the_cause(UNUSED void **state)
{
	send_request("GET /health", KEY, "");
	expect_question(OP_STATUS);
	assert_string_equal(asked.key, "");
	answer((struct control_reply){ .status.problem = "there is no KVM" }, -1);
	expect_reply(503, "there is no KVM");
}

static void a_create_takes_what_clients_send_unasked(UNUSED void **state)
{
	send_request("POST /sandboxes", KEY,
		     "{\"templateID\":\"base\",\"autoPause\":false,\"autoResume\":{\"enabled\":"
		     "false},\"secure\":true,\"allow_internet_access\":true,\"volumeMounts\":[],"
		     "\"mcp\":null,\"network\":{\"denyOut\":[]},\"addedLater\":null}");
	expect_question(OP_SANDBOX_CREATE);
	assert_int_equal(asked.create.timeout_s, 15);
	assert_int_equal(asked.create.private_ports, CHOICE_KEEP);
	answer((struct control_reply){ .sandbox.id = ID }, -1);
	expect_reply(201, "\"sandboxID\":\"" ID);
}

static void an_option_that_is_unknown_or_unsafe_is_refused(UNUSED void **state)
{
	send_request("POST /sandboxes", KEY, "{\"templateID\":\"a\",\"allowRoot\":false}");
	expect_reply(400, "allowRoot");
	send_request("POST /sandboxes", KEY, "{\"templateID\":\"a\",\"network\":{\"ipv6\":false}}");
	expect_reply(400, "ipv6");
	send_request("POST /sandboxes", KEY,
		     "{\"templateID\":\"a\",\"network\":{\"maskRequestHost\":\"a\\r\\nX: b\"}}");
	expect_reply(400, "maskRequestHost");
}

static void a_repeat_is_known_whatever_the_order_of_its_fields(UNUSED void **state)
{
	static const char *const bodies[] = { "{\"templateID\":\"a\",\"timeout\":1}",
					      "{ \"timeout\": 1, \"templateID\": \"a\" }",
					      "{\"templateID\":\"a\",\"timeout\":2}" };
	struct control_create creates[ARRAY_LEN(bodies)];

	for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
		send_request("POST /v2/sandboxes", KEY "Idempotency-Key: k\r\n", bodies[i]);
		expect_question(OP_SANDBOX_CREATE);
		creates[i] = asked.create;
	}
	assert_memory_equal(creates[0].body_digest, creates[1].body_digest, 32);
	assert_memory_not_equal(creates[0].body_digest, creates[2].body_digest, 32);
}

static void a_sandbox_made_for_a_client_that_left_is_killed(UNUSED void **state)
{
	send_request("POST /v2/sandboxes", KEY, "{\"templateID\":\"base\"}");
	expect_question(OP_SANDBOX_CREATE);
	hang_up();
	answer((struct control_reply){ .sandbox.id = ID }, -1);
	expect_question(OP_SANDBOX_KILL);
	assert_string_equal(asked.sandbox.id, ID);
}

static void a_create_cut_by_a_restart_is_not_to_be_retried(UNUSED void **state)
{
	send_request("POST /v2/sandboxes", KEY, "{\"templateID\":\"base\"}");
	expect_question(OP_SANDBOX_CREATE);
	drop_fd(&supervisor);
	expect_reply(503, "should-retry: false");

	send_request("GET /sandboxes?state=paused", KEY, "");
	await(gate[1]);
	supervisor = gate_accept(gate[1]);
	grant(ROLE_READ_ONLY);
	expect_question(OP_SANDBOX_LIST);
	assert_int_equal(asked.list.states, LIST_PAUSED);
	answer((struct control_reply){ .kind = CONTROL_DONE }, -1);
	assert_string_equal(expect_reply(200, ""), "[]");
}

static void a_note_cut_by_a_restart_is_sent_again(UNUSED void **state)
{
	send_request("GET /sandboxes", "", "");
	expect_question(OP_AUDIT_NOTE);
	drop_fd(&supervisor);
	await(gate[1]);
	supervisor = gate_accept(gate[1]);
	assert_int_equal(control_told(), 1);
	take_note(NOTE_REFUSAL);
	assert_int_equal(control_told(), 0);
}

static void the_plain_list_joins_every_page(UNUSED void **state)
{
	const struct control_reply item = { .kind = CONTROL_ITEM, .sandbox.id = ID };
	AUTO_JSON json_t *list = NULL;

	send_request("GET /sandboxes", KEY, "");
	grant(ROLE_READ_ONLY);
	for (uint64_t page = 0; page < 3; page++) {
		expect_question(OP_SANDBOX_LIST);
		assert_int_equal(asked.list.after.started_ms, page);
		for (int i = 0; i < CONTROL_PAGE_MAX; i++)
			answer(item, -1);
		answer((struct control_reply){ .page = { page < 2, { page + 1, ID } } }, -1);
	}
	list = json_loads(expect_reply(200, ""), 0, NULL);
	assert_int_equal(json_array_size(list), 3UL * CONTROL_PAGE_MAX);
}

static void the_metadata_filter_is_decoded_three_times(UNUSED void **state)
{
	struct reader tail;

	send_request("GET /v2/sandboxes?metadata=a%3Db%252526c%26d%3D%25252B", KEY, "");
	grant(ROLE_READ_ONLY);
	expect_question(OP_SANDBOX_LIST);
	tail = buf_reader(&asked_tail);
	assert_int_equal(reader_u32(&tail), 2);
	assert_string_equal(reader_text(&tail), "1:ab&c");
	assert_string_equal(reader_text(&tail), "1:d+");
}

static void a_client_over_the_rate_is_refused_without_a_question(UNUSED void **state)
{
	int ends[2];

	/* Spends the allowance of a minute from now, so that the test's own speed is no matter. */
	assert_ok(admission_pace((struct peer){ .slot = 1 },
				 clock_ns(CLOCK_MONOTONIC) + 60000000000, &err));
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	conn_open(ends[0], (struct peer){ .slot = 1 }, NULL);
	client = ends[1];
	dprintf(client, "GET /health HTTP/1.0\r\n\r\n");
	expect_reply(429, "1000 requests a second");
	assert_false(is_readable(supervisor));
}

static int ask_for_metrics(const char *line)
{
	send_request(line, KEY, "");
	grant(ROLE_READ_ONLY);
	return expect_call();
}

static void metrics_are_filtered_and_any_figure_is_valid_json(UNUSED void **state)
{
	AUTO_FD int guest = ask_for_metrics("GET /sandboxes/" ID "/metrics?start=2&end=2");
	AUTO_JSON json_t *list = NULL;

	for (uint64_t time_ms = 1999; time_ms <= 3000; time_ms += time_ms == 2000 ? 1000 : 1)
		say_sample(guest, time_ms);
	say(guest, FRAME_END, NULL);
	list = json_loads(expect_reply(200, "\"cpuUsedPct\":12.5,"), 0, NULL);
	assert_int_equal(json_array_size(list), 1);
}

static void a_guest_cannot_choose_the_status_of_an_error(UNUSED void **state)
{
	AUTO_FD int guest = ask_for_metrics("GET /sandboxes/" ID "/metrics");
	AUTO_BUF struct buf frame = { 0 };

	frame_add_error(&frame, &(struct error){ ERR_UNAUTHENTICATED, "wrong key" });
	put(guest, frame.data, frame.len);
	expect_reply(503, "the guest gave no metrics");
}

static void a_guest_cannot_send_samples_without_end(UNUSED void **state)
{
	AUTO_FD int guest = ask_for_metrics("GET /sandboxes/" ID "/metrics?start=1");

	for (int i = 0; i <= METRICS_SAMPLES_MAX; i++)
		say_sample(guest, 0);
	expect_reply(503, "limit of 4096 samples");
}

static void one_broken_guest_does_not_spoil_the_metrics_of_many(UNUSED void **state)
{
	AUTO_FD int broken =
		ask_for_metrics("GET /sandboxes/metrics?sandbox_ids=" ID ",gone,!," ID);
	AUTO_FD int sound = -1;
	AUTO_JSON json_t *body = NULL;

	say(broken, FRAME_SAMPLE, NULL);
	expect_question(OP_SANDBOX_GET);
	deny(ERR_NOT_FOUND);
	sound = expect_call();
	say_sample(sound, 1000);
	say_sample(sound, 7000);
	say(sound, FRAME_END, NULL);
	body = json_loads(expect_reply(200, "\"timestampUnix\":7,"), 0, NULL);
	assert_int_equal(json_object_size(json_object_get(body, "sandboxes")), 1);
}

static int ask_for_logs(const char *line)
{
	const struct control_event event = { .time_ms = 2, .action = "made", .detail = "so" };

	send_request(line, KEY, "");
	grant(ROLE_READ_ONLY);
	expect_question(OP_SANDBOX_EVENTS);
	answer((struct control_reply){ .kind = CONTROL_ITEM, .event = event }, -1);
	answer((struct control_reply){ .kind = CONTROL_DONE }, -1);
	return expect_call();
}

static void logs_are_merged_by_time_and_name_their_source(UNUSED void **state)
{
	AUTO_FD int guest =
		ask_for_logs("GET /v2/sandboxes/" ID "/logs?direction=backward&limit=2");

	say_log(guest, 1, "first");
	say_log(guest, 3, "\xff");
	say(guest, FRAME_END, NULL);
	assert_string_equal(
		expect_reply(200, ""),
		"{\"logs\":[{\"timestamp\":\"1970-01-01T00:00:00.003Z\",\"level\":\"info\","
		"\"message\":\"\xef\xbf\xbd\",\"fields\":{\"source\":\"guest\"}},"
		"{\"timestamp\":\"1970-01-01T00:00:00.002Z\",\"level\":\"info\","
		"\"message\":\"made: so\",\"fields\":{\"source\":\"host\"}}]}");
}

static void a_guest_that_floods_its_log_is_cut_off(UNUSED void **state)
{
	AUTO_FD int guest = ask_for_logs("GET /sandboxes/" ID "/logs");
	AUTO_FREE char *line = xasprintf("%10000s", "");
	AUTO_JSON json_t *body = NULL;

	for (size_t sent = 0; sent <= GUEST_LOG_BYTES_MAX; sent += strlen(line))
		say_log(guest, 3, line);
	body = json_loads(expect_reply(200, "incomplete: it is over the limit"), 0, NULL);
	assert_string_equal(
		json_string_value(json_object_get(
			json_array_get(json_object_get(body, "logEntries"), 0), "message")),
		"made: so");
}

static void a_guest_cannot_crowd_the_hosts_entries_out(UNUSED void **state)
{
	AUTO_FD int guest = ask_for_logs("GET /v2/sandboxes/" ID "/logs");

	for (int i = 0; i < LOG_PAGE_MAX; i++)
		say_log(guest, 1, "early");
	say(guest, FRAME_END, NULL);
	expect_reply(200, "made: so");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* Gives the server's end of the call, once it has answered with an entry of that size. */
static int answer_with_entry(const char *line, const char *body, uint64_t size)
{
	AUTO_BUF struct buf entry = { 0 };
	int server;

	send_request(line, "Authorization: Bearer t0k\r\n", body);
	expect_question(OP_VOLUME_OPEN);
	assert_string_equal(asked.volume.token, "t0k");
	answer((struct control_reply){ .sandbox.id = "vol_a" }, guest_gate[0]);
	if (strstr(line, "/file"))
		take_note(*body ? NOTE_VOLUME_WRITE : NOTE_VOLUME_READ);
	await(guest_gate[1]);
	server = gate_accept(guest_gate[1]);
	buf_text(&entry, "/d/\xff");
	for (int i = 0; i < 3; i++)
		buf_u32(&entry, 0100644);
	for (int i = 0; i < 4; i++)
		buf_u64(&entry, size);
	buf_text(&entry, "");
	say(server, VOLUME_ENTRY, &entry);
	return server;
}

static void a_volumes_server_is_held_to_its_word(UNUSED void **state)
{
	AUTO_BUF struct buf data = { 0 };
	AUTO_FD int server =
		answer_with_entry("PUT /volumecontent/vol_a/file?path=f", "x", UINT64_MAX);

	expect_reply(201, "\"name\":\"\xef\xbf\xbd\",\"type\":\"file\"");
	drop_fd(&server);
	server = answer_with_entry("GET /volumecontent/vol_a/file?path=f", "", 6);
	buf_printf(&data, "four");
	say(server, FRAME_DATA, &data);
	task_turn(0);
	say(server, FRAME_DATA, &data);
	assert_string_equal(expect_reply(200, "content-length: 6"), "four");
	drop_fd(&server);
	server = answer_with_entry("GET /volumecontent/vol_a/dir?path=/", "", 0);
	drop_fd(&server);
	expect_reply(503, "{\"code\":\"unavailable\",\"message\":\"the server of volume vol_a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_role_is_checked_before_the_body_is_read),
		TEST(a_wrong_method_is_told_the_right_ones),
		TEST(health_sends_no_key_and_gives_the_cause),
		TEST(a_create_takes_what_clients_send_unasked),
		TEST(an_option_that_is_unknown_or_unsafe_is_refused),
		TEST(a_repeat_is_known_whatever_the_order_of_its_fields),
		TEST(a_sandbox_made_for_a_client_that_left_is_killed),
		TEST(a_create_cut_by_a_restart_is_not_to_be_retried),
		TEST(a_note_cut_by_a_restart_is_sent_again),
		TEST(the_plain_list_joins_every_page),
		TEST(the_metadata_filter_is_decoded_three_times),
		TEST(a_client_over_the_rate_is_refused_without_a_question),
		TEST(metrics_are_filtered_and_any_figure_is_valid_json),
		TEST(a_guest_cannot_choose_the_status_of_an_error),
		TEST(a_guest_cannot_send_samples_without_end),
		TEST(one_broken_guest_does_not_spoil_the_metrics_of_many),
		TEST(logs_are_merged_by_time_and_name_their_source),
		TEST(a_guest_that_floods_its_log_is_cut_off),
		TEST(a_guest_cannot_crowd_the_hosts_entries_out),
		TEST(a_volumes_server_is_held_to_its_word),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
