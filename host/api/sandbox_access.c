/*
 * sandbox_access.c - tokens and signatures, checked by the supervisor and remembered by gate.c.
 * Trusts: the supervisor's verdict.
 */
#include "sandbox_access.h"

#include <string.h>

#include "bounds.h"
#include "gate.h"
#include "lib/clock.h"
#include "text.h"

/* The words are the supervisor's, in which the JS SDK looks for "was not found". */
static int fail_gone(struct request *req, struct error *err)
{
	req->dialect = DIALECT_SANDBOX;
	err->kind = ERR_UNAVAILABLE;
	return -1;
}

static int on_still_running(struct request *req, UNUSED const struct answer *answer,
			    struct error *err)
{
	req->on_failure = NULL;
	return call_lost(&req->call, err);
}

static int on_probe_failed(struct request *req, struct error *err)
{
	return err->kind == ERR_NOT_FOUND ? fail_gone(req, err) : call_lost(&req->call, err);
}

static struct control_request open_message(const struct request *req, enum control_op op,
					   const char *token)
{
	struct control_request message;

	memset(&message, 0, sizeof(message)); /* the whole union, and the padding */
	message.op = op;
	message.open.port = req->port;
	TEXT_COPY(message.open.id, req->sandbox);
	if (!TEXT_COPY(message.open.token, token))
		TEXT_COPY(message.open.token, "too long to be right");
	return message;
}

void sandbox_access_keep(struct request *req, uint16_t port, const char *token)
{
	if (!req->reopen)
		req->reopen = xcalloc(1, sizeof(*req->reopen));
	*req->reopen = open_message(req, OP_SANDBOX_OPEN, token);
	req->reopen->open.port = port;
}

int sandbox_access_explain(struct request *req, UNUSED struct error *err)
{
	struct control_request message = open_message(req, OP_SANDBOX_PROBE, "");

	if (!req->call.lost || req->reply.status)
		return -1;
	req->on_frame = NULL;
	req->on_failure = on_probe_failed;
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_ask(req, &message, NULL, on_still_running);
}

static int admit(struct request *req)
{
	request_set_deadline(req, 0);
	req->on_failure = sandbox_access_explain;
	req->step = req->handler;
	return 0;
}

/* These questions change nothing, so one that a restart of the supervisor cut off is asked again.
 */
static int on_refused(struct request *req, step_fn *ask_again, struct error *err)
{
	if (err->kind == ERR_UNAVAILABLE)
		return ask_again(req, err);
	return err->kind == ERR_NOT_FOUND ? fail_gone(req, err) : -1;
}

static int ask(struct request *req, const struct control_request *message, const struct buf *tail,
	       answer_fn *on_answer, step_fn *on_failure)
{
	if (req->on_answer != on_answer) /* a repeat keeps the first deadline */
		request_set_deadline(req, CONTROL_TIMEOUT_MS);
	req->on_failure = on_failure;
	return request_ask(req, message, tail, on_answer);
}

static int require_sandbox(const struct request *req, struct error *err)
{
	if (req->sandbox[0])
		return 0;
	return fail(err, ERR_INVALID,
		    "no sandbox is named: send E2b-Sandbox-Id, or use the sandbox's host name");
}

static const char *token_of(const struct request *req)
{
	const char *traffic = pairs_text(&req->headers, "e2b-traffic-access-token");

	if (req->port == ENVD_PORT || (req->port == INTERPRETER_PORT && !*traffic))
		return pairs_text(&req->headers, "x-access-token");
	return traffic;
}

static int on_token_accepted(struct request *req, UNUSED const struct answer *answer,
			     UNUSED struct error *err)
{
	gate_grant(req->sandbox, req->port, token_of(req));
	return admit(req);
}

static int on_token_refused(struct request *req, struct error *err)
{
	return on_refused(req, sandbox_access_by_token, err);
}

int sandbox_access_by_token(struct request *req, struct error *err)
{
	if (require_sandbox(req, err) < 0)
		return -1;
	sandbox_access_keep(req, req->port, token_of(req));
	if (gate_allows(req->sandbox, req->port, token_of(req)))
		return admit(req);
	return ask(req, req->reopen, NULL, on_token_accepted, on_token_refused);
}

static int on_checkpoint_failed(struct request *req, struct error *err)
{
	if (err->kind == ERR_NOT_FOUND)
		return fail_gone(req, err);
	return fail_wrap(err, "the command was not started");
}

static int on_checkpoint_taken(struct request *req, UNUSED const struct answer *answer,
			       UNUSED struct error *err)
{
	return admit(req);
}

int sandbox_access_checkpoint(struct request *req, const char *label, step_fn *then)
{
	struct control_request message =
		open_message(req, OP_SANDBOX_BEFORE_COMMAND, token_of(req));
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, label);
	request_set_deadline(req, CAPTURE_TIMEOUT_MS);
	req->handler = then;
	req->on_failure = on_checkpoint_failed;
	return request_ask(req, &message, &tail, on_checkpoint_taken);
}

static int on_signature_accepted(struct request *req, const struct answer *answer,
				 UNUSED struct error *err)
{
	TEXT_COPY(req->sandbox, answer->reply.sandbox.id);
	return admit(req);
}

static int on_signature_refused(struct request *req, struct error *err)
{
	return on_refused(req, sandbox_access_by_signature, err);
}

static int check_expiry(const char *expiry, struct error *err)
{
	uint64_t unix_s;

	if (!text_to_number(expiry, strlen(expiry), UINT64_MAX, &unix_s))
		return fail(err, ERR_UNAUTHENTICATED, "signature_expiration must be a Unix time");
	if (unix_s < clock_wall_ms() / 1000)
		return fail(err, ERR_UNAUTHENTICATED, "the URL's signature has expired");
	return 0;
}

int sandbox_access_by_signature(struct request *req, struct error *err)
{
	const char *expiry = pairs_get(&req->query, "signature_expiration");
	const char *operation = strcmp(req->method, "POST") == 0 ? "write" : "read";
	struct control_request message =
		open_message(req, OP_SANDBOX_OPEN_SIGNED, pairs_text(&req->query, "signature"));
	AUTO_FREE char *before =
		xasprintf("%s:%s:%s:", pairs_text(&req->query, "path"), operation, req->user);
	AUTO_FREE char *after = expiry ? xasprintf(":%s", expiry) : xstrdup("");
	AUTO_BUF struct buf tail = { 0 };

	/* Else one signed text could be split into another path, operation and user. */
	if (strchr(req->user, ':'))
		return fail(err, ERR_UNAUTHENTICATED, "a signed URL's username cannot hold ':'");
	if (expiry && check_expiry(expiry, err) < 0)
		return -1;
	buf_text(&tail, before);
	buf_text(&tail, after);
	return ask(req, &message, &tail, on_signature_accepted, on_signature_refused);
}

static int on_running(struct request *req, UNUSED const struct answer *answer,
		      UNUSED struct error *err)
{
	return admit(req);
}

static int on_not_running(struct request *req, struct error *err)
{
	return on_refused(req, sandbox_access_probe, err);
}

int sandbox_access_probe(struct request *req, struct error *err)
{
	struct control_request message = open_message(req, OP_SANDBOX_PROBE, "");

	if (require_sandbox(req, err) < 0)
		return -1;
	return ask(req, &message, NULL, on_running, on_not_running);
}
