/*
 * volume_content.c - the files of a volume, for whoever has its token.
 * Trusts: nothing in a request, and no frame from the volume's server, which guests can talk to.
 */
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "bounds.h"
#include "handlers.h"
#include "lib/volume_protocol.h"
#include "text.h"

#define ID_MAX (VOLUME_UNSET - 1)
#define NS_PER_S 1000000000

struct content {
	enum frame_type type;
	frame_fn *on_frame;
	struct buf request;
	uint64_t left; /* of a download */
};

static bool makes_entry(enum frame_type type)
{
	return type == VOLUME_WRITE || type == VOLUME_MAKE_DIR;
}

static json_t *read_time(struct reader *r)
{
	const int64_t signed_ns = (int64_t)reader_u64(r);
	const uint64_t ns = (uint64_t)MAX(signed_ns, 0);

	return json_of_text(text_of_time(ns / NS_PER_S, (uint32_t)(ns % NS_PER_S)).text);
}

static const char *type_name(uint32_t mode)
{
	if (S_ISREG(mode))
		return "file";
	return S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "symlink" : "unknown";
}

static json_t *read_entry(struct frame *frame, struct error *err)
{
	struct reader *r = &frame->payload;
	const char *path = reader_text(r), *slash = strrchr(path, '/');
	const uint32_t mode = reader_u32(r);
	AUTO_JSON json_t *out = json_pack("{so ss so si}", "name",
					  json_of_text(slash && slash[1] ? slash + 1 : path),
					  "type", type_name(mode), "path", json_of_text(path),
					  "mode", (int)(mode & VOLUME_MODE_BITS));

	json_object_set_new(out, "uid", json_of_number(reader_u32(r)));
	json_object_set_new(out, "gid", json_of_number(reader_u32(r)));
	json_object_set_new(out, "size", json_of_number(reader_u64(r)));
	json_object_set_new(out, "atime", read_time(r));
	json_object_set_new(out, "mtime", read_time(r));
	json_object_set_new(out, "ctime", read_time(r));
	json_set_text(out, "target", reader_text(r));
	if (frame->type == VOLUME_ENTRY && reader_done(r))
		return json_incref(out);
	call_reject(frame, err);
	return NULL;
}

static int on_entry(struct request *req, struct frame *frame, struct error *err)
{
	const struct content *content = req->state;
	json_t *entry = read_entry(frame, err);

	return entry ? reply_json(req, makes_entry(content->type) ? 201 : 200, entry) : -1;
}

static int on_listed(struct request *req, struct frame *frame, struct error *err)
{
	json_t *entry;

	if (!req->reply.items)
		buf_u8(&req->reply.body, '[');
	if (frame->type == FRAME_END)
		return reply_end_items(req, "]");
	entry = read_entry(frame, err);
	if (!entry)
		return -1;
	reply_item(req, entry);
	return 0;
}

static int on_removed(struct request *req, struct frame *frame, struct error *err)
{
	return frame->type == FRAME_OK ? reply_no_content(req, NULL, err) : call_reject(frame, err);
}

static int on_data(struct request *req, struct frame *frame, struct error *err)
{
	struct content *content = req->state;

	if (frame->type != FRAME_DATA || frame->payload.left > content->left)
		return call_reject(frame, err);
	buf_add(&req->reply.body, frame->payload.at, frame->payload.left);
	content->left -= frame->payload.left;
	return content->left ? 0 : reply_end(req);
}

static int on_opened(struct request *req, struct frame *frame, struct error *err)
{
	struct content *content = req->state;
	AUTO_JSON json_t *entry = read_entry(frame, err);

	if (!entry)
		return -1;
	reply_as_attachment(req);
	reply_header(req, "cache-control", "no-store");
	reply_begin(req, 200, "application/octet-stream");
	req->reply.length = MAX(json_integer_value(json_object_get(entry, "size")), 0);
	content->left = (uint64_t)req->reply.length;
	req->on_frame = on_data;
	return content->left && reply_has_body(req) ? 0 : reply_end(req);
}

/* The server hears END only when the body is known to be whole. */
static int pump(struct request *req, UNUSED struct error *err)
{
	if (!call_has_room(&req->call))
		return 0;
	call_add_data(&req->call, FRAME_DATA, req->body.data, req->body.len);
	buf_free(&req->body);
	if (!req->body_done)
		return 0;
	frame_add(&req->call.out, FRAME_END, NULL, 0);
	req->step = NULL;
	req->on_frame = on_entry;
	return 0;
}

static int explain_loss(struct request *req, struct error *err)
{
	if (!req->call.lost)
		return -1;
	return fail(err, ERR_UNAVAILABLE,
		    "the server of volume %s ended, or was too busy, before the call was complete",
		    req->sandbox);
}

static int on_admitted(struct request *req, const struct answer *answer, struct error *err)
{
	const struct content *content = req->state;

	TEXT_COPY(req->sandbox, answer->reply.sandbox.id); /* the name of its gate */
	request_set_deadline(req, 0);
	req->on_failure = explain_loss;
	if (request_call(req, content->type, &content->request, content->on_frame, err) < 0)
		return -1;
	req->step = content->type == VOLUME_WRITE ? pump : NULL;
	return 0;
}

static void release(void *state)
{
	buf_free(&((struct content *)state)->request);
}

/* From the body, on the route that has one of JSON, and otherwise from the query. */
static int add_number(const struct request *req, const char *name, uint64_t min, uint64_t max,
		      struct buf *out, struct error *err)
{
	struct fields f = { err, false };
	uint64_t number = field_number(&f, req->json, name, max, VOLUME_UNSET);

	if (f.bad || request_query_number(req, name, min, max, &number, err) < 0)
		return -1;
	buf_u32(out, (uint32_t)number);
	return 0;
}

static int refuse_unknown(const struct request *req, enum frame_type type, struct error *err)
{
	static const char *const of_new[] = { "path", "uid", "gid", "mode", "force", NULL };
	static const char *const of_list[] = { "path", "depth", NULL };
	static const char *const of_others[] = { "path", NULL };
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "uid", "gid", "mode", NULL });
	if (f.bad)
		return -1;
	return request_query_only(req,
				  makes_entry(type)	? of_new
				  : type == VOLUME_LIST ? of_list
							: of_others,
				  err);
}

static int encode(const struct request *req, struct buf *out, struct error *err)
{
	const char *path = pairs_get(&req->query, "path"), *force = pairs_get(&req->query, "force");

	if (!path)
		return fail(err, ERR_INVALID, "path is required");
	if (force && strcasecmp(force, "true") != 0 && strcasecmp(force, "false") != 0)
		return fail(err, ERR_INVALID, "force must be true or false");
	buf_text(out, path);
	if (add_number(req, "uid", 0, ID_MAX, out, err) < 0 ||
	    add_number(req, "gid", 0, ID_MAX, out, err) < 0 ||
	    add_number(req, "mode", 0, VOLUME_MODE_BITS, out, err) < 0)
		return -1;
	buf_u32(out, force ? strcasecmp(force, "true") == 0 : VOLUME_UNSET);
	return add_number(req, "depth", 1, VOLUME_DEPTH_MAX, out, err);
}

static int begin(struct request *req, enum frame_type type, frame_fn *on_frame, struct error *err)
{
	struct content *content = request_state_new(req, sizeof(*content), release);
	const char *token = text_after(pairs_text(&req->headers, "authorization"), "Bearer ");
	struct control_request message = request_message(req, OP_VOLUME_OPEN);

	req->dialect = DIALECT_VOLUME;
	content->type = type;
	content->on_frame = on_frame;
	if (!token || !TEXT_COPY(message.volume.token, token))
		return fail(err, ERR_UNAUTHENTICATED,
			    "send the volume's token as Authorization: Bearer TOKEN");
	if (refuse_unknown(req, type, err) < 0 || encode(req, &content->request, err) < 0)
		return -1;
	return volumes_ask(req, message, on_admitted, err);
}

int volume_content_read(struct request *req, struct error *err)
{
	return begin(req, VOLUME_READ, on_opened, err);
}

int volume_content_write(struct request *req, struct error *err)
{
	const char *coding = pairs_text(&req->headers, "content-encoding");

	req->dialect = DIALECT_VOLUME;
	if (*coding && strcasecmp(coding, "identity") != 0)
		return fail(err, ERR_INVALID, "a volume takes no Content-Encoding");
	return begin(req, VOLUME_WRITE, call_on_no_frame, err);
}

int volume_content_list(struct request *req, struct error *err)
{
	return begin(req, VOLUME_LIST, on_listed, err);
}

int volume_content_make_dir(struct request *req, struct error *err)
{
	return begin(req, VOLUME_MAKE_DIR, on_entry, err);
}

int volume_content_stat(struct request *req, struct error *err)
{
	return begin(req, VOLUME_STAT, on_entry, err);
}

int volume_content_update(struct request *req, struct error *err)
{
	return begin(req, VOLUME_UPDATE, on_entry, err);
}

int volume_content_remove(struct request *req, struct error *err)
{
	return begin(req, VOLUME_REMOVE, on_removed, err);
}
