/*
 * tool.c - runs a tool's steps, makes its inner requests and gathers its result.
 * Trusts: the control plane's replies. Whatever came through a port is a guest's.
 */
#include "tool.h"

#include <stdarg.h>
#include <stdio.h>

#include "bounds.h"
#include "bytes.h"
#include "credential.h"
#include "lib/log.h"
#include "reply.h"
#include "rest/handlers.h"
#include "text.h"

#define ERROR_BODY_MAX (4 * KIB)

const char *tool_text(const struct tool_call *call, const char *name)
{
	const char *text = json_string_value(tool_value(call, name));

	return text ? text : "";
}

uint64_t tool_number(const struct tool_call *call, const char *name)
{
	return (uint64_t)json_integer_value(tool_value(call, name));
}

json_t *tool_value(const struct tool_call *call, const char *name)
{
	return json_object_get(call->arguments, name);
}

static void add_text(struct tool_call *call, const char *text)
{
	json_array_append_new(call->content,
			      json_pack("{ss so}", "type", "text", "text", json_of_text(text)));
}

void tool_say(struct tool_call *call, const char *fmt, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;
	int len;

	va_start(args, fmt);
	len = vasprintf(&text, fmt, args);
	va_end(args);
	if (len < 0)
		log_fatal("out of memory");
	add_text(call, text);
}

void tool_say_clip(struct tool_call *call, const char *heading, const struct clip *clip)
{
	AUTO_BUF struct buf text = { 0 };

	if (!clip->total)
		return;
	buf_printf(&text, "%s:\n", heading);
	clip_write(clip, &text);
	add_text(call, bytes_as_text(&text));
}

void tool_show_image(struct tool_call *call, const char *type, const void *bytes, size_t len)
{
	AUTO_BUF struct buf data = { 0 };

	text_add_base64(&data, bytes, len);
	json_array_append_new(call->content, json_pack("{ss ss ss}", "type", "image", "mimeType",
						       type, "data", bytes_as_text(&data)));
}

int tool_end(struct tool_call *call)
{
	call->done = true;
	return 0;
}

int tool_end_with(struct tool_call *call, json_t *object)
{
	AUTO_BUF struct buf text = { 0 };

	call->structured = object;
	json_write(&text, json_incref(object));
	add_text(call, bytes_as_text(&text));
	return tool_end(call);
}

static void end_inner(struct tool_call *call)
{
	inner_close(call->inner);
	call->inner = NULL;
	buf_free(&call->held);
	timer_stop(&call->timer);
	call->is_late = false;
}

int tool_hold(struct tool_call *call, struct error *err)
{
	struct request *inner = &call->inner->req;
	const size_t len = inner->reply.body.len;

	if (!len)
		return 0;
	if (request_hold(call->req, call->held.len + len, err) < 0)
		return -1;
	buf_add(&call->held, inner->reply.body.data, len);
	reply_consume(inner, len);
	return 0;
}

int tool_has_ended(const struct tool_call *call, struct error *err)
{
	const struct reply *reply = &call->inner->req.reply;

	if (reply->broken)
		return fail(
			err, ERR_UNAVAILABLE,
			"the reply from the sandbox broke off: it may have ended or been paused");
	if (!reply->done && call->is_late)
		return fail(err, ERR_DEADLINE, "the sandbox did not answer in time");
	return reply->done;
}

/* Our own errors are JSON with a message. A guest's server may say anything. */
static int fail_as_told(struct tool_call *call, struct error *err)
{
	struct reply *reply = &call->inner->req.reply;
	const size_t len = MIN(reply->body.len, ERROR_BODY_MAX);
	AUTO_JSON json_t *body = field_parse(reply->body.data, len, err);
	const char *message = json_string_value(json_object_get(body, "message"));

	if (message)
		return fail(err, ERR_INVALID, "%s", message);
	return fail(err, ERR_INVALID, "%.*s (status %d)", (int)MIN(len, 200),
		    bytes_as_text(&reply->body), reply->status);
}

int tool_await(struct tool_call *call, struct error *err)
{
	const struct reply *reply = &call->inner->req.reply;

	if (reply->status >= 200 && reply->status < 300)
		return 1;
	if (reply->status && (reply->done || reply->body.len >= ERROR_BODY_MAX))
		return fail_as_told(call, err);
	return tool_has_ended(call, err) < 0 ? -1 : 0;
}

int tool_collect(struct tool_call *call, struct error *err)
{
	AUTO_JSON json_t *reply = NULL;
	int result = tool_await(call, err);

	if (result > 0)
		result = tool_hold(call, err) < 0 ? -1 : tool_has_ended(call, err);
	if (result <= 0)
		return result;
	if (call->held.len)
		reply = json_loadb((const char *)call->held.data, call->held.len, 0, NULL);
	call->step = NULL;
	return call->on_reply(call, reply, err);
}

void tool_send_json(struct tool_call *call, json_t *body)
{
	AUTO_BUF struct buf text = { 0 };

	if (body) {
		pairs_add(&call->inner->req.headers, "content-type", "application/json");
		json_write(&text, body);
	}
	inner_send(call->inner, &text);
}

int tool_ask(struct tool_call *call, const char *method, const char *target, json_t *body,
	     tool_reply_fn *on_reply)
{
	end_inner(call);
	call->inner = inner_open(call->req, method, target);
	credential_pass_on(call->req, &call->inner->req);
	tool_send_json(call, body);
	call->on_reply = on_reply;
	call->step = tool_collect;
	return 0;
}

static int on_connected(struct tool_call *call, json_t *sandbox, struct error *err)
{
	struct fields f = { err, false };

	FIELD_COPY(&f, sandbox, "envdAccessToken", call->access_token);
	return f.bad ? -1 : call->on_entered(call, err);
}

int tool_enter(struct tool_call *call, uint64_t busy_s, tool_step_fn *then)
{
	AUTO_FREE char *target = xasprintf("/v2/sandboxes/%s/connect", call->req->sandbox);

	call->on_entered = then;
	return tool_ask(call, "POST", target,
			json_pack("{so}", "timeout", json_of_number(busy_s + TOOL_LEASE_S)),
			on_connected);
}

static void on_late(struct timer *timer)
{
	struct tool_call *call = CONTAINER_OF(timer, struct tool_call, timer);

	call->is_late = true;
	task_wake(&call->req->task);
}

struct pairs *tool_open_port(struct tool_call *call, uint16_t port, const char *method,
			     const char *target, uint64_t timeout_s)
{
	AUTO_FREE char *number = xasprintf("%u", port);
	struct pairs *headers;

	end_inner(call);
	call->inner = inner_open(call->req, method, target);
	headers = &call->inner->req.headers;
	pairs_add(headers, "e2b-sandbox-id", call->req->sandbox);
	pairs_add(headers, "e2b-sandbox-port", number);
	pairs_add(headers, "x-access-token", call->access_token);
	timer_start(&call->timer, timeout_s * 1000, on_late);
	return headers;
}

void tool_add_user(const struct tool_call *call, struct pairs *headers)
{
	AUTO_FREE char *user = xasprintf("%s:", tool_text(call, "user"));
	AUTO_BUF struct buf value = { 0 };

	bytes_add_text(&value, "Basic ");
	text_add_base64(&value, user, strlen(user));
	pairs_add(headers, "authorization", bytes_as_text(&value));
}

static void end_in_error(struct tool_call *call, const struct error *err)
{
	tool_say(call, "Error: %s", err->text);
	call->failed = call->done = true;
}

static int admit(struct tool_call *call, const struct tool *tool, json_t *arguments,
		 struct error *err)
{
	if (call->req->role < tool->needs)
		return fail(err, ERR_FORBIDDEN,
			    "%s needs a member's key, and this one's role is %s", tool->name,
			    role_name(call->req->role));
	call->arguments = schema_check(tool, arguments, err);
	if (!call->arguments)
		return -1;
	if (tool_value(call, "sandbox_id"))
		return request_set_sandbox(call->req, tool_text(call, "sandbox_id"), err);
	return 0;
}

void tool_open(struct tool_call *call, struct request *req, const struct tool *tool,
	       json_t *arguments)
{
	struct error err;

	*call = (struct tool_call){ .req = req, .content = json_array(), .step = tool->begin };
	if (admit(call, tool, arguments, &err) < 0)
		end_in_error(call, &err);
}

json_t *tool_advance(struct tool_call *call)
{
	tool_step_fn *ran = NULL;
	struct error err;

	while (!call->done && call->step != ran) {
		ran = call->step;
		if (ran(call, &err) < 0)
			end_in_error(call, &err);
	}
	if (!call->done)
		return NULL;
	return json_pack("{sO sb sO*}", "content", call->content, "isError", call->failed,
			 "structuredContent", call->structured);
}

void tool_close(struct tool_call *call)
{
	if (call->on_close)
		call->on_close(call);
	end_inner(call);
	clip_free(&call->out);
	clip_free(&call->errors);
	json_decref(call->arguments);
	json_decref(call->content);
	json_decref(call->structured);
	explicit_bzero(call, sizeof(*call));
}
