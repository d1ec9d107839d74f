/*
 * request.c - runs a request's handler, and holds what the handler waits on.
 * Trusts: nothing in a request.
 */
#include "request.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bounds.h"
#include "bytes.h"
#include "credential.h"
#include "note.h"
#include "reply.h"
#include "route.h"
#include "text.h"

static void stop_handler(struct request *req)
{
	req->step = req->on_failure = NULL;
	request_end_call(req);
	control_release(req->question);
	req->question = NULL;
	request_drop_collected(req);
	timer_stop(&req->keepalive);
	if (req->release)
		req->release(req->state);
	req->release = NULL;
	free(req->state);
	req->state = NULL;
	json_decref(req->json);
	req->json = NULL;
	buf_free(&req->body);
}

static int deliver_answer(struct request *req, struct error *err)
{
	struct question *question = req->question;
	const struct answer *answer = question ? control_answer(question) : NULL;
	int result = -1;

	if (!answer)
		return 0;
	req->question = NULL;
	if (answer->reply.kind == CONTROL_DONE)
		result = req->on_answer(req, answer, err);
	else
		*err = answer->reply.error;
	control_release(question);
	return result;
}

static int deliver_frames(struct request *req, struct error *err)
{
	while (req->on_frame && !req->reply.done && reply_has_room(req)) {
		struct frame frame;
		int result = call_next(&req->call, &frame, err);

		if (result <= 0)
			return result;
		if (req->on_frame(req, &frame, err) < 0)
			return -1;
		buf_consume(&req->call.in, frame.len);
	}
	return 0;
}

/* Streams stay well under this. Frames of the greatest size, and what is made of them, do not. */
static int hold_outsized_frames(struct request *req, struct error *err)
{
	size_t len = req->call.in.len + req->reply.body.len;

	return len > 6 * WINDOW ? request_hold(req, len, err) : 0;
}

static int advance(struct request *req, struct error *err)
{
	step_fn *ran = NULL;

	if (deliver_answer(req, err) < 0 || deliver_frames(req, err) < 0 ||
	    hold_outsized_frames(req, err) < 0)
		return -1;
	while (req->step && req->step != ran && !req->reply.done) {
		ran = req->step;
		if (ran(req, err) < 0)
			return -1;
	}
	return 0;
}

static void handle_failure(struct request *req, struct error *err)
{
	step_fn *recover = req->on_failure;

	req->on_failure = NULL;
	if (recover && recover(req, err) == 0) {
		task_wake(&req->task);
		return;
	}
	/* Once a guest has been called, a refusal is that guest's own. */
	if (!req->has_called && (err->kind == ERR_UNAUTHENTICATED || err->kind == ERR_FORBIDDEN))
		note_refusal(req, err);
	reply_error(req, err);
}

static void on_drain_timeout(struct timer *timer)
{
	struct request *req = CONTAINER_OF(timer, struct request, deadline);

	req->drain_expired = true;
	req->changed(req);
}

bool request_is_overdue(const struct request *req)
{
	return req->drain_expired && !req->has_relayed;
}

static void run(struct task *task)
{
	struct request *req = CONTAINER_OF(task, struct request, task);
	struct error err;

	if (!req->reply.done && advance(req, &err) < 0)
		handle_failure(req, &err);
	if (!req->reply.done) {
		req->has_relayed |= req->call.owner != NULL;
		call_flush(&req->call);
	} else if (req->deadline.fire != on_drain_timeout) {
		stop_handler(req);
		timer_start(&req->deadline, DRAIN_TIMEOUT_MS, on_drain_timeout);
	}
	stall_watch(req);
	req->changed(req);
}

static void end_with(struct request *req, const struct error *err)
{
	reply_error(req, err);
	task_wake(&req->task);
}

void request_refuse(struct request *req, int status, const char *fmt, ...)
{
	struct error err = { .kind = ERR_INVALID };
	va_list args;

	va_start(args, fmt);
	vsnprintf(err.text, sizeof(err.text), fmt, args);
	va_end(args);
	req->error_status = status;
	end_with(req, &err);
}

static void on_receive_timeout(struct timer *timer)
{
	request_refuse(CONTAINER_OF(timer, struct request, deadline), 408,
		       "the request did not arrive within the limit of %d seconds",
		       RECEIVE_TIMEOUT_MS / 1000);
}

static void on_deadline(struct timer *timer)
{
	struct request *req = CONTAINER_OF(timer, struct request, deadline);
	struct error err;

	error_set(&err, ERR_DEADLINE,
		  "the deadline of %.10g seconds passed while waiting for the %s",
		  (double)req->deadline_ms / 1000, req->question ? "supervisor" : "sandbox");
	if (req->question && req->on_failure) {
		control_release(req->question);
		req->question = NULL;
		handle_failure(req, &err);
		task_wake(&req->task);
	} else {
		end_with(req, &err);
	}
}

void request_set_deadline(struct request *req, uint64_t delay_ms)
{
	req->deadline_ms = delay_ms;
	if (delay_ms)
		timer_start(&req->deadline, delay_ms, on_deadline);
	else
		timer_stop(&req->deadline);
}

static void on_patience_over(struct timer *timer)
{
	struct request *req = CONTAINER_OF(timer, struct request, patience);
	struct error err;

	error_set(&err, ERR_DEADLINE, "the sandbox did not answer in time");
	request_end_call(req);
	if (!req->reply.done)
		handle_failure(req, &err);
	task_wake(&req->task);
}

void request_set_patience(struct request *req, uint64_t delay_ms)
{
	timer_start(&req->patience, delay_ms, on_patience_over);
}

void request_set_receive_deadline(struct request *req)
{
	timer_start(&req->deadline, RECEIVE_TIMEOUT_MS, on_receive_timeout);
}

void request_open(struct request *req, struct peer peer, void (*changed)(struct request *))
{
	struct error err;

	*req = (struct request){ .peer = peer, .changed = changed, .reply.length = -1 };
	task_init(&req->task, run);
	request_set_receive_deadline(req);
	req->admitted = admission_take(peer, RESOURCE_REQUESTS, 1, &err) == 0;
	if (!req->admitted)
		end_with(req, &err);
}

void request_close(struct request *req)
{
	stop_handler(req);
	task_cancel(&req->task);
	timer_stop(&req->deadline);
	stall_close(req);
	if (req->admitted)
		admission_give(req->peer, RESOURCE_REQUESTS, 1);
	buf_free(&req->target);
	pairs_free(&req->headers);
	pairs_free(&req->query);
	pairs_free(&req->reply.headers);
	buf_free(&req->reply.body);
	for (size_t i = 0; i < URL_PARAMS_MAX; i++)
		free(req->params[i]);
	free(req->user);
	if (req->reopen)
		explicit_bzero(req->reopen, sizeof(*req->reopen));
	free(req->reopen);
}

bool request_check_head(struct request *req)
{
	if (req->target.len > URL_MAX)
		request_refuse(req, 414, "the URL is over the limit of %lu bytes", URL_MAX);
	else if (req->headers.text.len > HEADER_BYTES_MAX)
		request_refuse(req, 431, "the headers are over the limit of %lu bytes",
			       HEADER_BYTES_MAX);
	else if (req->headers.count > HEADER_COUNT_MAX)
		request_refuse(req, 431, "there are more than the limit of %d headers",
			       HEADER_COUNT_MAX);
	return !req->reply.done;
}

void request_begin(struct request *req)
{
	bytes_as_text(&req->target);
	req->step = route_request;
	task_wake(&req->task);
}

void request_receive(struct request *req, const void *bytes, size_t len)
{
	if (!req->reply.done)
		buf_add(&req->body, bytes, len);
	task_wake(&req->task);
}

void request_receive_end(struct request *req)
{
	req->body_done = true;
	task_wake(&req->task);
}

void *request_state_new(struct request *req, size_t size, void (*release)(void *state))
{
	req->state = xcalloc(1, size);
	req->release = release;
	return req->state;
}

int request_hold(struct request *req, size_t total, struct error *err)
{
	size_t more = total - MIN(total, HELD_FREE + req->held);

	if (more && admission_take(req->peer, RESOURCE_HELD_BYTES, more, err) < 0)
		return -1;
	req->held += more;
	return 0;
}

int request_collect(struct request *req, size_t len, struct error *err)
{
	size_t total = MIN(len, req->collected.len + req->body.len);

	if (request_hold(req, total, err) < 0)
		return -1;
	if (total > req->collected.len)
		bytes_move(&req->collected, &req->body, total - req->collected.len);
	return req->collected.len >= len;
}

int request_collect_all(struct request *req, size_t max, struct error *err)
{
	const char *length = pairs_text(&req->headers, "content-length");
	uint64_t promised;
	int over = *length && !text_to_number(length, strlen(length), max, &promised);

	if (!over)
		over = request_collect(req, max + 1, err);
	if (over > 0)
		return fail_status(req, 413, err, ERR_INVALID,
				   "the request body is over the limit of %zu bytes", max);
	return over < 0 ? -1 : req->body_done;
}

void request_drop_collected(struct request *req)
{
	if (req->held)
		admission_give(req->peer, RESOURCE_HELD_BYTES, req->held);
	req->held = 0;
	buf_free(&req->collected);
}

int request_query_number(const struct request *req, const char *name, uint64_t min, uint64_t max,
			 uint64_t *number, struct error *err)
{
	const char *text = pairs_get(&req->query, name);

	if (text && (!text_to_number(text, strlen(text), max, number) || *number < min))
		return fail(err, ERR_INVALID, "%s must be a whole number from %lu to %lu", name,
			    min, max);
	return 0;
}

int request_query_only(const struct request *req, const char *const *names, struct error *err)
{
	PAIRS_EACH(pair, &req->query)
		if (!text_is_among(pair.name, names))
			return fail(err, ERR_INVALID, "the parameter %.64s is not supported",
				    pair.name);
	return 0;
}

int request_set_sandbox(struct request *req, const char *id, struct error *err)
{
	if (!*id || id[strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789")] ||
	    !TEXT_COPY(req->sandbox, id))
		return fail(err, ERR_NOT_FOUND, "sandbox %.64s was not found", id);
	return 0;
}

int request_ask(struct request *req, const struct control_request *message, const struct buf *tail,
		answer_fn *on_answer)
{
	req->step = NULL;
	req->on_answer = on_answer;
	req->question = control_ask(message, tail, &req->task);
	return 0;
}

struct control_request request_message(const struct request *req, enum control_op op)
{
	const char *node = pairs_text(&req->headers, NODE_HEADER);
	struct control_request message;

	memset(&message, 0, sizeof(message)); /* the whole union, and the padding */
	message.op = op;
	credential_copy(req, message.key);
	if (*message.key && !TEXT_COPY(message.node, node))
		TEXT_COPY(message.node, "so named");
	return message;
}

int request_ask_plain(struct request *req, enum control_op op, answer_fn *on_answer)
{
	struct control_request message = request_message(req, op);

	return request_ask(req, &message, NULL, on_answer);
}

int request_ask_sandbox(struct request *req, enum control_op op, uint32_t timeout_s,
			answer_fn *on_answer)
{
	struct control_request message = request_message(req, op);

	TEXT_COPY(message.sandbox.id, req->sandbox);
	message.sandbox.timeout_s = timeout_s;
	return request_ask(req, &message, NULL, on_answer);
}

int request_call(struct request *req, enum frame_type type, const struct buf *payload,
		 frame_fn *on_frame, struct error *err)
{
	size_t len = payload ? payload->len : 0;

	if (len > FRAME_PAYLOAD_MAX)
		return fail(err, ERR_INVALID,
			    "the call's arguments are over the limit of %lu bytes",
			    FRAME_PAYLOAD_MAX);
	if (payload && note_call(req, type, buf_reader(payload), err) < 0)
		return -1;
	call_open(&req->call, req->sandbox, &req->task);
	req->call.reopen = req->has_called ? NULL : req->reopen;
	req->has_called = true;
	frame_add(&req->call.out, type, payload ? payload->data : NULL, len);
	req->step = NULL;
	req->on_frame = on_frame;
	return 0;
}

void request_end_call(struct request *req)
{
	timer_stop(&req->patience);
	call_close(&req->call);
	req->on_frame = NULL;
}
