/*
 * envd_process.c - commands and terminals.
 * Trusts: neither the client's messages nor the guest's frames.
 */
#include "envd_process.h"

#include <signal.h>
#include <string.h>

#include "bounds.h"
#include "bytes.h"
#include "gate.h"
#include "lib/signal_status.h"
#include "reply.h"
#include "rpc.h"
#include "sandbox_access.h"
#include "text.h"

/* The guest reports a deadline once it has killed the command. Ours is for a guest that does not.
 */
#define KILL_GRACE_MS 5000

static void add_selector(struct fields *f, json_t *message, struct buf *payload)
{
	json_t *process = field_object(f, message, "process");
	uint64_t pid = field_number(f, process, "pid", UINT32_MAX, 0);
	const char *tag = field_text(f, process, "tag");

	if (!field_get(process, "pid") && !*tag)
		field_fault(f, "process must have a pid or a tag");
	buf_u32(payload, (uint32_t)pid);
	buf_text(payload, tag);
}

static void add_size(struct fields *f, json_t *pty, struct buf *payload)
{
	json_t *size = field_object(f, pty, "size");

	buf_u16(payload, (uint16_t)field_number(f, size, "cols", UINT16_MAX, 0));
	buf_u16(payload, (uint16_t)field_number(f, size, "rows", UINT16_MAX, 0));
}

static void add_argv(struct fields *f, json_t *process, struct buf *payload)
{
	json_t *args = field_texts(f, process, "args", JSON_VALUES_MAX);

	field_require(f, process, "cmd");
	buf_u32(payload, (uint32_t)json_array_size(args) + 1);
	buf_text(payload, field_text(f, process, "cmd"));
	for (size_t i = 0; i < json_array_size(args); i++)
		buf_text(payload, json_string_value(json_array_get(args, i)));
}

static void send_event(struct request *req, const char *name, json_t *event)
{
	reply_envelope(req, 0, json_pack("{s{so}}", "event", name, event));
}

/* Written by hand: base64 needs no escapes, and this is the path of all output. */
static int send_output(struct request *req, const char *name, struct reader bytes)
{
	struct buf *body = &req->reply.body;
	size_t begun;

	buf_reserve(body, bytes.left / 3 * 4 + 64);
	begun = reply_begin_envelope(req, 0);
	bytes_add_text(body, "{\"event\":{\"data\":{\"");
	bytes_add_text(body, name);
	bytes_add_text(body, "\":\"");
	text_add_base64(body, bytes.at, bytes.left);
	bytes_add_text(body, "\"}}}");
	reply_end_envelope(req, begun);
	rpc_postpone_keepalive(req);
	return 0;
}

static int send_exit(struct request *req, struct frame *frame, struct error *err)
{
	uint8_t code = reader_u8(&frame->payload), signal_number = reader_u8(&frame->payload);
	AUTO_FREE char *status =
		signal_number ? signal_status(signal_number) : xasprintf("exit status %u", code);

	if (!reader_done(&frame->payload))
		return call_reject(frame, err);
	send_event(req, "end",
		   json_pack("{si sb ss ss*}", "exitCode", signal_number ? -1 : code, "exited",
			     !signal_number, "status", status, "error",
			     signal_number || code ? status : NULL));
	return rpc_end_stream(req);
}

static int on_output(struct request *req, struct frame *frame, struct error *err)
{
	switch (frame->type) {
	case FRAME_STDOUT:
		return send_output(req, "stdout", frame->payload);
	case FRAME_STDERR:
		return send_output(req, "stderr", frame->payload);
	case FRAME_PTY:
		return send_output(req, "pty", frame->payload);
	case FRAME_EXITED:
		return send_exit(req, frame, err);
	default:
		return call_reject(frame, err);
	}
}

static int on_started(struct request *req, struct frame *frame, struct error *err)
{
	uint32_t pid = reader_u32(&frame->payload);

	if (frame->type != FRAME_STARTED || !reader_done(&frame->payload))
		return call_reject(frame, err);
	request_drop_collected(req);
	send_event(req, "start", json_pack("{so}", "pid", json_of_number(pid)));
	rpc_start_keepalive(req, "{\"event\":{\"keepalive\":{}}}");
	req->on_frame = on_output;
	return 0;
}

/* The SDKs wrap each command in `bash -l -c`, which says nothing of it. */
static char *label_of(json_t *process)
{
	json_t *args = json_object_get(process, "args");
	const size_t count = json_array_size(args);
	const char *flag = count > 1 ? json_string_value(json_array_get(args, count - 2)) : "";
	const bool is_script = strcmp(flag, "-c") == 0;
	AUTO_BUF struct buf words = { 0 };
	size_t len;

	if (!is_script)
		bytes_add_text(&words, json_string_value(json_object_get(process, "cmd")));
	for (size_t i = is_script ? count - 1 : 0; i < count && words.len < LABEL_SIZE; i++)
		buf_printf(&words, "%s%.*s", words.len ? " " : "", LABEL_SIZE,
			   json_string_value(json_array_get(args, i)));
	len = MIN(words.len, LABEL_SIZE - 1);
	while (len && len < words.len && (words.data[len] & 0xc0) == 0x80)
		len--; /* not within a character */
	return xmemdup(bytes_as_text(&words), len);
}

/* The frame's payload is in `collected`. */
static int start(struct request *req, struct error *err)
{
	const uint64_t timeout_ms = rpc_timeout_ms(req);
	int result = request_call(req, FRAME_START, &req->collected, on_started, err);

	buf_free(&req->collected);
	request_set_deadline(req, timeout_ms ? timeout_ms + KILL_GRACE_MS : 0);
	return result;
}

int envd_process_start(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	json_t *process = field_object(&f, req->json, "process");
	json_t *pty = field_object(&f, req->json, "pty");
	bool has_stdin = field_flag(&f, req->json, "stdin", true);
	struct buf *payload = &req->collected;
	AUTO_FREE char *label = NULL;

	buf_text(payload, req->user);
	buf_text(payload, field_text(&f, process, "cwd"));
	buf_text(payload, field_text(&f, req->json, "tag"));
	buf_u8(payload, pty ? START_PTY : has_stdin ? START_STDIN : 0);
	add_size(&f, pty, payload);
	buf_u64(payload, rpc_timeout_ms(req));
	add_argv(&f, process, payload);
	field_map(&f, process, "envs", FRAME_PAYLOAD_MAX, payload);
	if (f.bad)
		return -1;
	if (!gate_may_take_checkpoints(req->sandbox))
		return start(req, err);
	label = label_of(process);
	return sandbox_access_checkpoint(req, label, start);
}

static int call_process(struct request *req, enum frame_type type, frame_fn *on_frame,
			struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf payload = { 0 };

	add_selector(&f, req->json, &payload);
	return f.bad ? -1 : request_call(req, type, &payload, on_frame, err);
}

int envd_process_connect(struct request *req, struct error *err)
{
	return call_process(req, FRAME_ATTACH, on_started, err);
}

static json_t *describe_config(const char *cwd, struct text_list argv, struct text_list env)
{
	json_t *args = json_array();
	json_t *config = json_pack("{so so so}", "cmd", json_of_text(reader_text(&argv.items)),
				   "args", args, "envs", json_of_map(env));

	for (uint32_t i = 1; i < argv.count; i++)
		json_array_append_new(args, json_of_text(reader_text(&argv.items)));
	json_set_text(config, "cwd", cwd);
	return config;
}

static int on_listed(struct request *req, struct frame *frame, struct error *err)
{
	struct reader *r = &frame->payload;
	uint32_t pid = reader_u32(r);
	const char *tag = reader_text(r), *cwd = reader_text(r);
	struct text_list argv = reader_list(r), env = reader_list(r);
	json_t *process;

	if (frame->type == FRAME_END)
		return reply_end_items(req, "]}");
	if (frame->type != FRAME_PROCESS || !reader_done(r) || argv.count > JSON_VALUES_MAX)
		return call_reject(frame, err);
	process = json_pack("{so so}", "pid", json_of_number(pid), "config",
			    describe_config(cwd, argv, env));
	json_set_text(process, "tag", tag);
	reply_item(req, process);
	return 0;
}

int envd_process_list(struct request *req, struct error *err)
{
	bytes_add_text(&req->reply.body, "{\"processes\":[");
	return request_call(req, FRAME_PROCESSES, NULL, on_listed, err);
}

/* Passes on the `input` of `message`. */
static int send_input(struct request *req, json_t *message, struct error *err)
{
	struct fields f = { .err = err };
	json_t *input = field_object(&f, message, "input");
	bool is_pty = field_get(input, "pty") != NULL;
	const char *name = is_pty ? "pty" : "stdin";
	AUTO_BUF struct buf bytes = { 0 };

	if (is_pty == (field_get(input, "stdin") != NULL))
		field_fault(&f, "input must have either stdin or pty");
	if (!text_from_base64(&bytes, field_text(&f, input, name)))
		field_fault(&f, "%s must be base64", name);
	if (f.bad)
		return -1;
	call_add_data(&req->call, is_pty ? FRAME_PTY : FRAME_STDIN, bytes.data, bytes.len);
	return 0;
}

static int end_input(struct request *req)
{
	frame_add(&req->call.out, FRAME_END, NULL, 0);
	req->step = NULL;
	req->on_frame = rpc_on_ok;
	return 0;
}

int envd_process_send_input(struct request *req, struct error *err)
{
	if (call_process(req, FRAME_INPUT, NULL, err) < 0 || send_input(req, req->json, err) < 0)
		return -1;
	return end_input(req);
}

static int take_input_message(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	json_t *start = field_object(&f, req->json, "start");
	json_t *data = field_object(&f, req->json, "data");
	bool started = req->on_frame != NULL;
	AUTO_BUF struct buf payload = { 0 };

	if ((start && started) || (data && !started))
		field_fault(&f, "a stream of input must have one start, before its data");
	if (start)
		add_selector(&f, start, &payload);
	if (f.bad || (start && request_call(req, FRAME_INPUT, &payload, call_on_no_frame, err) < 0))
		return -1;
	req->step = envd_process_stream_input;
	return data ? send_input(req, data, err) : 0;
}

int envd_process_stream_input(struct request *req, struct error *err)
{
	while (call_has_room(&req->call)) {
		int result;

		if (!req->collected.len)
			request_drop_collected(req);
		result = rpc_next_message(req, err);
		if (result == RPC_END && !req->on_frame)
			return fail(err, ERR_INVALID, "the stream of input has no start");
		if (result == RPC_END)
			return end_input(req);
		if (result != RPC_MESSAGE)
			return result;
		if (take_input_message(req, err) < 0)
			return -1;
	}
	return 0;
}

int envd_process_close_stdin(struct request *req, struct error *err)
{
	return call_process(req, FRAME_CLOSE_STDIN, rpc_on_ok, err);
}

/* Protobuf's JSON gives an enum by name or by number. These numbers are the signals' own. */
static uint8_t read_signal(struct fields *f, json_t *message)
{
	json_t *value = field_get(message, "signal");
	const char *name = json_is_string(value) ? json_string_value(value) : "";

	if (strcmp(name, "SIGNAL_SIGKILL") == 0 || json_integer_value(value) == SIGKILL)
		return SIGKILL;
	if (strcmp(name, "SIGNAL_SIGTERM") == 0 || json_integer_value(value) == SIGTERM)
		return SIGTERM;
	if (strcmp(name, "SIGNAL_SIGINT") == 0 || json_integer_value(value) == SIGINT)
		return SIGINT; /* not in E2B's protocol */
	field_fault(f, "signal must be SIGNAL_SIGKILL, SIGNAL_SIGTERM or SIGNAL_SIGINT");
	return 0;
}

int envd_process_send_signal(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf payload = { 0 };

	add_selector(&f, req->json, &payload);
	buf_u8(&payload, read_signal(&f, req->json));
	return f.bad ? -1 : request_call(req, FRAME_SIGNAL, &payload, rpc_on_ok, err);
}

int envd_process_update(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	json_t *pty = field_object(&f, req->json, "pty");
	AUTO_BUF struct buf payload = { 0 };

	add_selector(&f, req->json, &payload);
	field_require(&f, pty, "size");
	add_size(&f, pty, &payload);
	return f.bad ? -1 : request_call(req, FRAME_RESIZE, &payload, rpc_on_ok, err);
}
