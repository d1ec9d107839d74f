/*
 * rpc.c - Connect's headers, envelopes and keep-alives.
 * Trusts: nothing in a request.
 */
#include "rpc.h"

#include <endian.h>
#include <string.h>
#include <strings.h>

#include "bounds.h"
#include "bytes.h"
#include "reply.h"
#include "text.h"

#define TIMEOUT_MAX_MS 9999999999UL /* Connect allows ten digits */
#define KEEPALIVE_DEFAULT_S 90
#define KEEPALIVE_MAX_S 86400

struct rpc {
	uint64_t timeout_ms;
	const char *keepalive;
};

static int header_number(const struct request *req, const char *name, uint64_t max,
			 uint64_t *number, struct error *err)
{
	const char *text = pairs_get(&req->headers, name);

	if (text && !text_to_number(text, strlen(text), max, number))
		return fail(err, ERR_INVALID, "%s must be a whole number from 0 to %lu", name, max);
	return 0;
}

/* "Basic", then the base64 of "user:". The user may be "name:group", so the last colon ends it. */
static int read_user(struct request *req, struct error *err)
{
	const char *encoded = text_after(pairs_text(&req->headers, "authorization"), "Basic ");
	AUTO_BUF struct buf decoded = { 0 };
	const char *text, *end;

	if (!encoded) {
		req->user = xstrdup("");
		return 0;
	}
	text = text_from_base64(&decoded, encoded) ? bytes_as_text(&decoded) : "";
	end = strrchr(text, ':');
	if (!end || strlen(text) != decoded.len)
		return fail(err, ERR_UNAUTHENTICATED,
			    "Authorization must be Basic, with the base64 of \"user:\"");
	req->user = xmemdup(text, (size_t)(end - text));
	return 0;
}

static int read_head(struct request *req, enum dialect dialect, struct error *err)
{
	bool is_stream = dialect == DIALECT_RPC_STREAM;
	const char *type = is_stream ? "application/connect+json" : "application/json";
	const char *coding = pairs_get(&req->headers, "content-encoding");
	struct rpc *rpc = request_state_new(req, sizeof(*rpc), NULL);
	uint64_t keepalive_s = 0;

	if (!text_is_media_type(pairs_text(&req->headers, "content-type"), type))
		return fail_status(req, 415, err, ERR_UNSUPPORTED, "the Content-Type must be %s",
				   type);
	req->dialect = dialect;
	if (coding && strcasecmp(coding, "identity") != 0)
		return fail(err, ERR_UNSUPPORTED, "compressed messages are not supported");
	if (header_number(req, "Connect-Timeout-Ms", TIMEOUT_MAX_MS, &rpc->timeout_ms, err) < 0 ||
	    header_number(req, "Keepalive-Ping-Interval", KEEPALIVE_MAX_S, &keepalive_s, err) < 0)
		return -1;
	req->keepalive_ms = 1000 * (keepalive_s ? keepalive_s : KEEPALIVE_DEFAULT_S);
	return read_user(req, err);
}

uint64_t rpc_timeout_ms(const struct request *req)
{
	return ((const struct rpc *)req->state)->timeout_ms;
}

/* The bytes stay counted against the peer, since they live on in the call to the guest. */
static int parse_collected(struct request *req, size_t skipped, struct error *err)
{
	size_t len = req->collected.len - skipped;

	req->json = field_parse(len ? req->collected.data + skipped : NULL, len, err);
	buf_free(&req->collected);
	return req->json ? 0 : -1;
}

static void drop_message(struct request *req)
{
	json_decref(req->json);
	req->json = NULL;
}

static int collect_envelope(struct request *req, struct error *err)
{
	int result = request_collect(req, ENVELOPE_HEADER_LEN, err);
	uint32_t len;

	if (result <= 0)
		return result;
	memcpy(&len, req->collected.data + 1, sizeof(len));
	len = be32toh(len);
	if (req->collected.data[0] == ENVELOPE_COMPRESSED)
		return fail(err, ERR_UNSUPPORTED, "compressed messages are not supported");
	if (req->collected.data[0])
		return fail(err, ERR_INVALID, "a message has the unknown flags %#x",
			    req->collected.data[0]);
	if (len > RPC_MESSAGE_MAX)
		return fail(err, ERR_INVALID, "a message is over the limit of %lu bytes",
			    RPC_MESSAGE_MAX);
	return request_collect(req, ENVELOPE_HEADER_LEN + (size_t)len, err);
}

int rpc_next_message(struct request *req, struct error *err)
{
	int result = collect_envelope(req, err);

	drop_message(req);
	if (result < 0)
		return -1;
	if (result > 0)
		return parse_collected(req, ENVELOPE_HEADER_LEN, err) < 0 ? -1 : RPC_MESSAGE;
	if (!req->body_done)
		return RPC_NONE;
	if (req->collected.len)
		return fail(err, ERR_INVALID, "the request ends in the middle of a message");
	return RPC_END;
}

static int run_handler(struct request *req, struct error *err)
{
	int result;

	req->step = NULL;
	request_set_deadline(req, rpc_timeout_ms(req));
	result = req->handler(req, err);
	drop_message(req);
	return result;
}

static int receive_unary(struct request *req, struct error *err)
{
	int result = request_collect_all(req, RPC_MESSAGE_MAX, err);

	if (result <= 0)
		return result;
	return parse_collected(req, 0, err) < 0 ? -1 : run_handler(req, err);
}

static int receive_enveloped(struct request *req, struct error *err)
{
	int result = rpc_next_message(req, err);

	if (result == RPC_END)
		return fail(err, ERR_INVALID, "the request has no message");
	return result == RPC_MESSAGE ? run_handler(req, err) : result;
}

static int await_message(struct request *req, step_fn *receive, step_fn *handler)
{
	request_set_receive_deadline(req);
	req->handler = handler;
	req->step = receive;
	return 0;
}

int rpc_begin_unary(struct request *req, step_fn *handler, struct error *err)
{
	if (read_head(req, DIALECT_RPC_UNARY, err) < 0)
		return -1;
	return await_message(req, receive_unary, handler);
}

int rpc_begin_server_stream(struct request *req, step_fn *handler, struct error *err)
{
	if (read_head(req, DIALECT_RPC_STREAM, err) < 0)
		return -1;
	return await_message(req, receive_enveloped, handler);
}

int rpc_begin_client_stream(struct request *req, step_fn *handler, struct error *err)
{
	if (read_head(req, DIALECT_RPC_STREAM, err) < 0)
		return -1;
	request_set_deadline(req, rpc_timeout_ms(req));
	req->step = handler;
	return 0;
}

static void on_silence(struct timer *timer)
{
	struct request *req = CONTAINER_OF(timer, struct request, keepalive);

	if (!req->reply.done && reply_has_room(req)) {
		size_t begun = reply_begin_envelope(req, 0);

		bytes_add_text(&req->reply.body, ((const struct rpc *)req->state)->keepalive);
		reply_end_envelope(req, begun);
		task_wake(&req->task);
	}
	rpc_postpone_keepalive(req);
}

void rpc_start_keepalive(struct request *req, const char *message)
{
	((struct rpc *)req->state)->keepalive = message;
	rpc_postpone_keepalive(req);
}

void rpc_postpone_keepalive(struct request *req)
{
	timer_start(&req->keepalive, req->keepalive_ms, on_silence);
}

int rpc_end_stream(struct request *req)
{
	reply_envelope(req, ENVELOPE_LAST, json_object());
	return reply_end(req);
}

int rpc_on_ok(struct request *req, struct frame *frame, struct error *err)
{
	if (frame->type != FRAME_OK)
		return call_reject(frame, err);
	if (req->dialect == DIALECT_RPC_UNARY)
		return reply_json(req, 200, json_object());
	reply_envelope(req, 0, json_object());
	return rpc_end_stream(req);
}
