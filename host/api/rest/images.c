/*
 * images.c - a team's catalogue of images, and the upload of an archive into it.
 * Trusts: nothing of an archive, which it only relays to a jailed `importer`, nor what that says.
 */
#include "handlers.h"
#include "stream.h"

static json_t *describe_item(const struct control_reply *reply, UNUSED struct reader tail)
{
	const struct control_image *image = &reply->image;

	return json_pack("{so so so so so so so so sb}", "name", json_of_text(image->name), "id",
			 json_of_text(image->id), "digest",
			 *image->digest ? json_of_text(image->digest) : json_null(), "root",
			 json_of_text(image->root), "layers", json_of_number(image->layers),
			 "files", json_of_number(image->files), "sizeMB",
			 json_of_number(image->size_mib), "createdAt",
			 json_of_time(image->created_ms), "pulled", image->is_pulled);
}

json_t *images_describe(const struct control_reply *reply, struct reader config)
{
	json_t *out = describe_item(reply, config);

	json_object_set_new(out, "user", json_of_text(reader_text(&config)));
	json_object_set_new(out, "workdir", json_of_text(reader_text(&config)));
	json_object_set_new(out, "env", json_of_map(reader_list(&config)));
	json_object_set_new(out, "entrypoint", json_of_list(reader_list(&config)));
	json_object_set_new(out, "cmd", json_of_list(reader_list(&config)));
	json_object_set_new(out, "ports", json_of_list(reader_list(&config)));
	return out;
}

static int on_listed(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe_item);
}

int images_list(struct request *req, struct error *err)
{
	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return request_ask_plain(req, OP_IMAGE_LIST, on_listed);
}

static int set_reference(struct control_request *message, const char *text, struct error *err)
{
	if (!TEXT_COPY(message->image.reference, text))
		return fail(err, ERR_INVALID, "the image's name is over the limit of %d bytes",
			    IMAGE_REFERENCE_SIZE - 1);
	return 0;
}

static int ask(struct request *req, enum control_op op, answer_fn *on_answer, struct error *err)
{
	struct control_request message = request_message(req, op);

	if (set_reference(&message, req->params[0], err) < 0)
		return -1;
	return request_ask(req, &message, NULL, on_answer);
}

static int on_found(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 200, images_describe(&answer->reply, buf_reader(&answer->tail)));
}

int images_get(struct request *req, struct error *err)
{
	return ask(req, OP_IMAGE_GET, on_found, err);
}

int images_delete(struct request *req, struct error *err)
{
	return ask(req, OP_IMAGE_DELETE, reply_no_content, err);
}

static int on_imported(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, images_describe(&answer->reply, buf_reader(&answer->tail)));
}

int images_import(struct request *req, struct error *err)
{
	static const char *const names[] = { "name", NULL };
	struct control_request message = request_message(req, OP_IMAGE_IMPORT);

	if (request_query_only(req, names, err) < 0 ||
	    set_reference(&message, pairs_text(&req->query, "name"), err) < 0)
		return -1;
	req->on_failure = create_forbid_blind_retry;
	return stream_ask(req, &message, stream_receive, on_imported, err);
}
