#include "guest_testing.h"

#define START "/process.Process/Start"
#define INPUT "/process.Process/StreamInput"

static void start(const char *headers)
{
	client_stream(START, headers, "{'process':{'cmd':'sh'}}");
	assert_true(guest_is_called());
	guest_send(FRAME_STARTED, "i", 7);
	assert_message(0, "{'event':{'start':{'pid':7}}}");
}

static void a_command_is_started_as_asked_and_its_output_is_passed_on(UNUSED void **state)
{
	client_stream(START, STREAM "authorization: Basic YTpiOg==\nconnect-timeout-ms: 60000\n",
		      "{'process':{'cmd':'sh','args':['-c'],'envs':{'A':'1'},'cwd':'/'},"
		      "'tag':'t','stdin':false,'newField':1}");
	guest_expect_call(FRAME_START, "tttbhhqittit", "a:b", "/", "t", 0, 0, 0, 60000L, 2, "sh",
			  "-c", 1, "A=1");
	assert_int_equal(world.req.reply.status, 0);
	guest_send(FRAME_STARTED, "i", 7);
	guest_send(FRAME_STDOUT, "r", "\xff");
	guest_send(FRAME_STDERR, "r", "err");
	guest_send(FRAME_EXITED, "bb", 3, 0);
	assert_message(0, "{'event':{'start':{'pid':7}}}");
	assert_message(0, "{'event':{'data':{'stdout':'/w=='}}}");
	assert_message(0, "{'event':{'data':{'stderr':'ZXJy'}}}");
	assert_message(0, "{'event':{'end':{'exitCode':3,'exited':true,'status':'exit status 3',"
			  "'error':'exit status 3'}}}");
	assert_message(ENVELOPE_LAST, "{}");
}

static void a_killed_terminal_has_no_exit_code(UNUSED void **state)
{
	client_stream(START, STREAM,
		      "{'process':{'cmd':'sh'},'pty':{'size':{'cols':80,'rows':24}}}");
	guest_expect_call(FRAME_START, "tttbhhqiti", "", "", "", START_PTY, 80, 24, 0L, 1, "sh", 0);
	guest_send(FRAME_STARTED, "i", 7);
	buf_free(&world.received);
	guest_send(FRAME_EXITED, "bb", 0, 9);
	assert_message(0, "{'event':{'end':{'exitCode':-1,'exited':false,'status':'signal: killed',"
			  "'error':'signal: killed'}}}");
}

static void assert_ends_in_error(const char *words)
{
	assert_refused(200, words);
	assert_int_equal(world.received.data[0], ENVELOPE_LAST);
}

static void a_stream_that_breaks_ends_in_an_error(UNUSED void **state)
{
	start(STREAM);
	guest_hang_up();
	assert_ends_in_error("unavailable");
	start(STREAM);
	guest_send(FRAME_EXITED, "b", 0);
	assert_ends_in_error("malformed frame");
	start(STREAM);
	guest_send(FRAME_END, "");
	assert_ends_in_error("unexpected");
	start(STREAM);
	guest_write(TEXT("\xff\xff\xff\xff\x32\0\1\0"));
	assert_ends_in_error("broke the protocol");
	client_stream(START, STREAM, "{'process':{'cmd':'sh'}}");
	assert_true(guest_is_called());
	guest_send(FRAME_EXITED, "bb", 0, 0);
	assert_ends_in_error("unexpected");
}

static void malformed_requests_never_reach_the_guest(UNUSED void **state)
{
	static const struct pair messages[] = {
		{ "{}", "cmd is required" },
		{ "{'process':{'cmd':'a','args':[1]}}", "args" },
		{ "{'process':{'cmd':'a','args':'b'}}", "args" },
		{ "{'process':{'cmd':'a\\u0000'}}", "NUL" },
		{ "{'process':{'cmd':'a','envs':{'a=b':''}}}", "envs" },
		{ "{'process':{'cmd':'a'},'pty':{'size':{'cols':65536}}}", "cols" },
		{ "{", "malformed JSON" },
	};
	static const struct pair envelopes[] = {
		{ "", "no message" },
		{ "\1aaaa", "compressed" },
		{ "\2aaaa", "unknown flags" },
		{ "\1", "middle of a message" },
	};

	for (size_t i = 0; i < ARRAY_LEN(messages); i++) {
		client_stream(START, STREAM, messages[i].name);
		assert_ends_in_error(messages[i].value);
	}
	for (size_t i = 0; i < ARRAY_LEN(envelopes); i++) {
		client_request("POST", START, STREAM, envelopes[i].name);
		assert_ends_in_error(envelopes[i].value);
	}
	client_begin("POST", START, STREAM);
	client_send(TEXT("\0\0\x80\0\1"));
	assert_ends_in_error("over the limit of 8388608");
	client_stream(START, STREAM "connect-timeout-ms: soon\n", "{}");
	assert_ends_in_error("Connect-Timeout-Ms");
	client_stream(START, STREAM "authorization: Basic cm9vdAA6\n", "{}");
	assert_ends_in_error("unauthenticated");
	client_stream(START, TO_ENVD "content-type: application/connect+proto\n", "{}");
	assert_refused(415, "application/connect+json");
	client_call("/process.Process/SendSignal", "{'process':{'pid':1}}");
	assert_refused(400, "signal must be");
	client_call("/process.Process/SendInput", "{'process':{'pid':1},'input':{'stdin':'*'}}");
	assert_refused(400, "base64");
	client_call("/process.Process/CloseStdin", "{}");
	assert_refused(400, "a pid or a tag");
	assert_false(guest_is_called());
}

static void silence_brings_a_keepalive_and_a_deadline_an_error(UNUSED void **state)
{
	start(STREAM "keepalive-ping-interval: 1\n");
	while (!world.received.len)
		task_turn(-1);
	assert_message(0, "{'event':{'keepalive':{}}}");
	client_stream("/process.Process/Connect", STREAM "connect-timeout-ms: 1\n",
		      "{'process':{'tag':'t'}}");
	while (!world.received.len)
		task_turn(-1);
	assert_ends_in_error("deadline_exceeded");
}

static void output_that_is_not_read_holds_back_the_guest(UNUSED void **state)
{
	AUTO_FREE char *much = repeated('x', FRAME_DATA_MAX);
	AUTO_BUF struct buf frames = { 0 };
	size_t sent;

	for (int i = 0; i < 128; i++)
		frame_add(&frames, FRAME_STDOUT, much, FRAME_DATA_MAX);
	start(STREAM);
	world.stalled = true;
	sent = guest_write(frames.data, frames.len);
	assert_true(sent < frames.len);
	assert_true(world.req.call.in.len + world.req.reply.body.len < 6 * WINDOW);
	world.stalled = false;
	client_read(&world.req);
	settle();
	assert_int_equal(guest_write(frames.data + sent, frames.len - sent), frames.len - sent);
	assert_true(world.received.len > frames.len);
}

static void streamed_input_is_passed_on_as_it_arrives(UNUSED void **state)
{
	client_begin("POST", INPUT, STREAM);
	client_send_message("{'start':{'process':{'pid':7}}}");
	client_send_message("{'keepalive':{}}");
	client_send_message("{'data':{'input':{'pty':'aGk='}}}");
	guest_expect_call(FRAME_INPUT, "it", 7, "");
	guest_expect(FRAME_PTY, "r", "hi");
	client_end();
	guest_expect(FRAME_END, "");
	assert_false(world.req.reply.done);
	guest_send(FRAME_OK, "");
	assert_message(0, "{}");
	assert_message(ENVELOPE_LAST, "{}");

	client_stream(INPUT, STREAM, "{'data':{'input':{'stdin':'aGk='}}}");
	assert_ends_in_error("one start");
}

static void unary_calls_are_translated(UNUSED void **state)
{
	client_call("/process.Process/SendSignal", "{'process':{'tag':'t'},'signal':15}");
	guest_expect_call(FRAME_SIGNAL, "itb", 0, "t", 15);
	guest_send(FRAME_ERROR, "it", ERR_NOT_FOUND, "none");
	assert_reply(404, "{'code':'not_found','message':'none'}");
	client_call("/process.Process/Update",
		    "{'process':{'pid':7},'pty':{'size':{'cols':9,'rows':8}}}");
	guest_expect_call(FRAME_RESIZE, "ithh", 7, "", 9, 8);
	guest_send(FRAME_OK, "");
	assert_reply(200, "{}");
	client_call("/process.Process/List", "{}");
	guest_expect_call(FRAME_PROCESSES, "");
	guest_send(FRAME_PROCESS, "ittittit", 7, "t", "", 2, "sh", "-c", 1, "A=1");
	guest_send(FRAME_END, "");
	assert_reply(200, "{'processes':[{'pid':7,'tag':'t',"
			  "'config':{'cmd':'sh','args':['-c'],'envs':{'A':'1'}}}]}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(a_command_is_started_as_asked_and_its_output_is_passed_on),
		world_test(a_killed_terminal_has_no_exit_code),
		world_test(a_stream_that_breaks_ends_in_an_error),
		world_test(malformed_requests_never_reach_the_guest),
		world_test(silence_brings_a_keepalive_and_a_deadline_an_error),
		world_test(output_that_is_not_read_holds_back_the_guest),
		world_test(streamed_input_is_passed_on_as_it_arrives),
		world_test(unary_calls_are_translated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
