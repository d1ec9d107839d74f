/*
 * command_tool.c - run_command, as a client of envd's Start.
 * Trusts: the framing and the JSON, which envd_process.c wrote; not the output inside them.
 */
#include "bounds.h"
#include "bytes.h"
#include "reply.h"
#include "text.h"
#include "tool.h"

/* Start has the guest's deadline, and one of its own just after. This is for whatever precedes. */
#define GRACE_S 60

static bool is_background(const struct tool_call *call)
{
	return json_is_true(tool_value(call, "background"));
}

/* A command outlives its stream, so one that nobody waits for any more must be killed. */
static void kill_command(struct tool_call *call)
{
	struct pairs *headers =
		tool_open_port(call, ENVD_PORT, "POST", "/process.Process/SendSignal", GRACE_S);

	pairs_add(headers, "connect-timeout-ms", "60000");
	tool_send_json(call, json_pack("{s{so} ss}", "process", "pid", json_of_number(call->count),
				       "signal", "SIGNAL_SIGKILL"));
	inner_abandon(call->inner);
	call->inner = NULL;
}

static void say_output(struct tool_call *call)
{
	tool_say_clip(call, "stdout", &call->out);
	tool_say_clip(call, "stderr", &call->errors);
}

static int on_start(struct tool_call *call, json_t *start)
{
	call->count = (uint64_t)json_integer_value(json_object_get(start, "pid"));
	if (!is_background(call)) {
		call->on_close = kill_command;
		return 0;
	}
	tool_say(call, "Started in the background, as process %lu.", call->count);
	return tool_end(call);
}

static int on_end(struct tool_call *call, json_t *end)
{
	const json_int_t code = json_integer_value(json_object_get(end, "exitCode"));

	call->on_close = NULL;
	call->failed = code != 0;
	say_output(call);
	if (code < 0)
		tool_say(call, "Ended by %s", json_string_value(json_object_get(end, "status")));
	else
		tool_say(call, "Exit code: %lld", code);
	return tool_end(call);
}

static void take_output(json_t *data, const char *name, struct clip *clip)
{
	const char *encoded = json_string_value(json_object_get(data, name));
	AUTO_BUF struct buf bytes = { 0 };

	if (encoded && text_from_base64(&bytes, encoded))
		clip_add(clip, bytes.data, bytes.len);
}

static int on_error(struct tool_call *call, json_t *error, struct error *err)
{
	struct fields f = { err, false };

	call->on_close = NULL;
	if (call->count && strcmp(field_text(&f, error, "code"), "deadline_exceeded") == 0)
		return fail(
			err, ERR_DEADLINE,
			"the command was killed after %lu seconds. Raise timeout_seconds, or use "
			"run_command's background for one that is not meant to end",
			tool_number(call, "timeout_seconds"));
	return fail(err, ERR_INVALID, "%s", field_text(&f, error, "message"));
}

static int take_message(struct tool_call *call, const void *bytes, size_t len, struct error *err)
{
	AUTO_JSON json_t *message = field_parse(bytes, len, err);
	json_t *event = json_object_get(message, "event");

	if (!message)
		return -1;
	if (!event)
		return on_error(call, json_object_get(message, "error"), err);
	if (json_object_get(event, "start"))
		return on_start(call, json_object_get(event, "start"));
	if (json_object_get(event, "end"))
		return on_end(call, json_object_get(event, "end"));
	take_output(json_object_get(event, "data"), "stdout", &call->out);
	take_output(json_object_get(event, "data"), "stderr", &call->errors);
	return 0;
}

/* A reply only ever holds whole messages. */
static int take_messages(struct tool_call *call, struct error *err)
{
	struct request *inner = &call->inner->req;

	while (!call->done && inner->reply.body.len) {
		struct reader r = buf_reader(&inner->reply.body);
		const size_t len = (reader_u8(&r), __builtin_bswap32(reader_u32(&r)));
		const void *bytes = reader_take(&r, len);

		if (r.bad)
			return fail(err, ERR_INTERNAL, "a message of the command is cut short");
		if (take_message(call, bytes, len, err) < 0)
			return -1;
		reply_consume(inner, ENVELOPE_HEADER_LEN + len);
	}
	return call->done ? 0 : tool_has_ended(call, err);
}

static int follow(struct tool_call *call, struct error *err)
{
	const int result = tool_await(call, err);

	if (result <= 0)
		return result;
	if (take_messages(call, err) >= 0)
		return 0;
	say_output(call);
	return -1;
}

int tool_run_script(struct tool_call *call, const char *script, const char *word)
{
	const uint64_t timeout_s = tool_number(call, "timeout_seconds");
	struct pairs *headers = tool_open_port(call, ENVD_PORT, "POST", "/process.Process/Start",
					       timeout_s + GRACE_S);
	AUTO_FREE char *timeout_ms = xasprintf("%lu", is_background(call) ? 0 : timeout_s * 1000);
	AUTO_BUF struct buf message = { 0 }, body = { 0 };

	pairs_add(headers, "content-type", "application/connect+json");
	pairs_add(headers, "connect-timeout-ms", timeout_ms);
	tool_add_user(call, headers);
	json_write(&message,
		   json_pack("{s{ss s[ssss*] ss sO*} sb}", "process", "cmd", "/bin/bash", "args",
			     "-l", "-c", script, word, "cwd", tool_text(call, "cwd"), "envs",
			     tool_value(call, "env"), "stdin", false));
	buf_u8(&body, 0);
	buf_u32(&body, __builtin_bswap32((uint32_t)message.len));
	buf_add(&body, message.data, message.len);
	inner_send(call->inner, &body);
	call->step = follow;
	return 0;
}

static int start(struct tool_call *call, UNUSED struct error *err)
{
	return tool_run_script(call, tool_text(call, "command"), NULL);
}

static int begin(struct tool_call *call, UNUSED struct error *err)
{
	return tool_enter(call, tool_number(call, "timeout_seconds"), start);
}

const struct tool tool_run_command = {
	"run_command",
	"Run a shell command",
	"Run a command line with bash in a sandbox, wait for it, and return its stdout, stderr and "
	"exit code. Each call is a new shell with no terminal and no input: files last, but cd and "
	"variables do not. Of long output, the first and last 10 KiB are returned. For a server or "
	"anything else that does not end, set background.",
	ROLE_MEMBER,
	TOOL_DESTROYS | TOOL_OPEN_WORLD,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "command", PARAMETER_TEXT, "A command line or a script, such as \"pytest -q\".",
		  .required = true },
		{ "cwd", PARAMETER_TEXT,
		  .description = "The directory to run in. The default is the template's, or else "
				 "the user's home." },
		{ "env", PARAMETER_MAP, .description = "Environment variables for this command." },
		USER_PARAMETER,
		{ "timeout_seconds", PARAMETER_NUMBER,
		  "Kill it after this long, unless it is in the background.", .min = 1,
		  .max = TOOL_TIMEOUT_MAX_S, .usual = "120" },
		{ "background", PARAMETER_FLAG,
		  "Return its process id as soon as it starts. Its output is thrown away, so "
		  "redirect that to a file.",
		  .usual = "false" },
		{ 0 },
	},
	begin,
};
