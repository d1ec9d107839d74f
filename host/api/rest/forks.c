/*
 * forks.c - new sandboxes from one's present state, or from one of its checkpoints.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include "handlers.h"

static json_t *describe(const struct control_reply *item)
{
	const struct error *err = &item->forked.error;

	if (*item->forked.sandbox.id)
		return json_pack("{so}", "sandbox",
				 sandboxes_describe_access(&item->forked.sandbox));
	return json_pack("{s{si so}}", "error", "code", reply_status_of(err), "message",
			 json_of_text(err->text));
}

static int on_forked(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;
	json_t *results = json_array();

	while (control_next_item(&items, &item, &tail)) {
		if (*item.forked.sandbox.id) /* those that started come first */
			json_array_insert_new(results, 0, describe(&item));
		else
			json_array_append_new(results, describe(&item));
	}
	return reply_json(req, 201, results);
}

static int ask_fork(struct request *req, uint32_t checkpoint, uint32_t default_timeout_s,
		    struct error *err)
{
	struct control_request message = request_message(req, OP_SANDBOX_FORK);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "count", "timeout", NULL });
	TEXT_COPY(message.fork.id, req->sandbox);
	message.fork.checkpoint = checkpoint;
	message.fork.count = (uint32_t)field_number(&f, req->json, "count", UINT32_MAX, 1);
	message.fork.timeout_s =
		(uint32_t)field_number(&f, req->json, "timeout", UINT32_MAX, default_timeout_s);
	if (pairs_get(&req->headers, "idempotency-key"))
		field_fault(&f, "Idempotency-Key is not supported on a fork");
	if (f.bad)
		return -1;
	req->on_failure = create_forbid_blind_retry;
	return request_ask(req, &message, NULL, on_forked);
}

int forks_of_present(struct request *req, struct error *err)
{
	return ask_fork(req, CHECKPOINT_NOW, DEFAULT_V1_TIMEOUT_S, err);
}

int forks_of_checkpoint(struct request *req, struct error *err)
{
	uint32_t number;

	if (checkpoints_read_number(req, &number, err) < 0)
		return -1;
	return ask_fork(req, number, DEFAULT_TIMEOUT_S, err);
}
