/*
 * pulls.c - a pull from a registry, which lasts for as long as its client waits.
 * Trusts: the supervisor's answers, and nothing in a request.
 *
 * With `progress`, the reply is a JSON object on each line, and its last has the outcome.
 */
#include <openssl/crypto.h>
#include <string.h>

#include "handlers.h"
#include "lib/registry_entry.h"
#include "stream.h"

static bool shows_progress(const struct request *req)
{
	return json_is_true(field_get(req->json, "progress"));
}

static void add_line(struct request *req, json_t *value)
{
	if (!req->reply.status)
		reply_begin(req, 200, "application/x-ndjson");
	json_write(&req->reply.body, value);
	buf_u8(&req->reply.body, '\n');
}

/* A client that does not keep up misses some. */
static int relay_progress(struct request *req, UNUSED struct error *err)
{
	struct pull_progress progress;

	for (struct buf *in = &req->call.in; in->len >= sizeof(progress);
	     buf_consume(in, sizeof(progress))) {
		memcpy(&progress, in->data, sizeof(progress));
		if (shows_progress(req) && reply_has_room(req))
			add_line(req, json_pack("{so so}", "done", json_of_number(progress.done),
						"total", json_of_number(progress.total)));
	}
	return 0;
}

static int on_failure(struct request *req, struct error *err)
{
	if (!req->reply.status)
		return -1;
	add_line(req, json_pack("{s{si so}}", "error", "code", reply_status_of(err), "message",
				json_of_text(err->text)));
	return reply_end(req);
}

static int on_pulled(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	json_t *log = json_of_list(reader_list(&tail));
	json_t *image = images_describe(&answer->reply, tail);

	json_object_set_new(image, "log", log);
	if (!shows_progress(req))
		return reply_json(req, 201, image);
	add_line(req, json_pack("{so}", "image", image));
	return reply_end(req);
}

int pulls_create(struct request *req, struct error *err)
{
	static const char *const names[] = { "reference", "username", "password", "progress",
					     NULL };
	const struct control_request message = request_message(req, OP_REGISTRY_PULL);
	struct fields f = { err, false };
	const char *user = field_text(&f, req->json, "username");
	const char *password = field_text(&f, req->json, "password");
	char reference[IMAGE_REFERENCE_SIZE];
	AUTO_BUF struct buf tail = { 0 };
	int result;

	field_only(&f, req->json, names);
	field_require(&f, req->json, "reference");
	field_flag(&f, req->json, "progress", false);
	FIELD_COPY(&f, req->json, "reference", reference);
	if (f.bad || registry_entry_check_login(user, password, err) < 0)
		return -1;
	buf_text(&tail, reference);
	buf_text(&tail, user);
	buf_text(&tail, password);
	req->on_failure = on_failure;
	result = stream_ask_with_tail(req, &message, &tail, relay_progress, on_pulled, err);
	OPENSSL_cleanse(tail.data, tail.len);
	return result;
}
