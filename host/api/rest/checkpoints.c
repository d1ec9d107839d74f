/*
 * checkpoints.c - a sandbox's checkpoints, and rolling back to one.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "handlers.h"
#include "text.h"

static json_t *describe(const struct control_reply *reply, UNUSED struct reader tail)
{
	const struct control_checkpoint *checkpoint = &reply->checkpoint;

	return json_pack(
		"{so so so so so sb sb}", "number", json_of_number(checkpoint->number), "parent",
		checkpoint->number ? json_of_number(checkpoint->parent) : json_null(), "label",
		json_of_text(checkpoint->label), "createdAt", json_of_time(checkpoint->time_ms),
		"storedMB", json_of_number(checkpoint->stored_mib), "automatic",
		checkpoint->automatic, "head", checkpoint->is_head);
}

static struct control_request message_for(const struct request *req, enum control_op op)
{
	struct control_request message = request_message(req, op);

	TEXT_COPY(message.checkpoint.id, req->sandbox);
	return message;
}

int checkpoints_read_number(const struct request *req, uint32_t *number, struct error *err)
{
	uint64_t value;

	if (!text_to_number(req->params[1], strlen(req->params[1]), CHECKPOINT_NOW - 1, &value))
		return fail(err, ERR_INVALID, "\"%.32s\" is not a checkpoint's number",
			    req->params[1]);
	*number = (uint32_t)value;
	return 0;
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, describe(&answer->reply, buf_reader(&answer->tail)));
}

int checkpoints_create(struct request *req, struct error *err)
{
	struct control_request message = message_for(req, OP_CHECKPOINT_CREATE);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "label", NULL });
	FIELD_COPY(&f, req->json, "label", message.checkpoint.label);
	return f.bad ? -1 : request_ask(req, &message, NULL, on_created);
}

static int on_all(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe);
}

int checkpoints_list(struct request *req, UNUSED struct error *err)
{
	struct control_request message = message_for(req, OP_CHECKPOINT_LIST);

	return request_ask(req, &message, NULL, on_all);
}

static int ask_about_one(struct request *req, enum control_op op, struct error *err)
{
	struct control_request message = message_for(req, op);

	if (checkpoints_read_number(req, &message.checkpoint.number, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, reply_no_content);
}

int checkpoints_delete(struct request *req, struct error *err)
{
	return ask_about_one(req, OP_CHECKPOINT_DELETE, err);
}

int checkpoints_rollback(struct request *req, struct error *err)
{
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ NULL });
	return f.bad ? -1 : ask_about_one(req, OP_CHECKPOINT_ROLLBACK, err);
}
