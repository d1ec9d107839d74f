/*
 * envd_filesystem.c - calls on a guest's files, and watches.
 * Trusts: neither the client's messages nor the guest's frames.
 */
#include "envd_filesystem.h"

#include <string.h>

#include "bounds.h"
#include "bytes.h"
#include "envd_entry.h"
#include "reply.h"
#include "rpc.h"

static int add_checked(const char *path, struct buf *payload, struct error *err)
{
	if (strlen(path) > FILE_PATH_MAX)
		return fail(err, ERR_INVALID, "the path is over the limit of %d bytes",
			    FILE_PATH_MAX);
	buf_text(payload, path);
	return 0;
}

int envd_filesystem_add_path(const struct request *req, const char *path, struct buf *payload,
			     struct error *err)
{
	buf_text(payload, req->user);
	return add_checked(path, payload, err);
}

/* Calls with the user, the message's path, and then `rest`, unless `f` has a fault. */
static int call_on_path(struct request *req, struct fields *f, enum frame_type type,
			const struct buf *rest, frame_fn *on_frame)
{
	const char *path = field_text(f, req->json, type == FRAME_MOVE ? "source" : "path");
	AUTO_BUF struct buf payload = { 0 };

	if (f->bad || envd_filesystem_add_path(req, path, &payload, f->err) < 0)
		return -1;
	if (rest)
		buf_add(&payload, rest->data, rest->len);
	return request_call(req, type, &payload, on_frame, f->err);
}

static json_t *describe_entry(struct frame *frame)
{
	struct envd_entry entry = envd_entry_read(&frame->payload);

	if (frame->type != FRAME_ENTRY || !reader_done(&frame->payload))
		return NULL;
	return envd_entry_describe(&entry);
}

static int on_entry(struct request *req, struct frame *frame, struct error *err)
{
	json_t *entry = describe_entry(frame);

	if (!entry)
		return call_reject(frame, err);
	return reply_json(req, 200, json_pack("{so}", "entry", entry));
}

int envd_filesystem_stat(struct request *req, struct error *err)
{
	return call_on_path(req, &(struct fields){ .err = err }, FRAME_STAT, NULL, on_entry);
}

int envd_filesystem_make_dir(struct request *req, struct error *err)
{
	return call_on_path(req, &(struct fields){ .err = err }, FRAME_MAKE_DIR, NULL, on_entry);
}

int envd_filesystem_remove(struct request *req, struct error *err)
{
	return call_on_path(req, &(struct fields){ .err = err }, FRAME_REMOVE, NULL, rpc_on_ok);
}

int envd_filesystem_move(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf rest = { 0 };

	/* An empty path is the working directory, which nobody means to move or replace. */
	field_require(&f, req->json, "source");
	field_require(&f, req->json, "destination");
	if (add_checked(field_text(&f, req->json, "destination"), &rest, err) < 0)
		return -1;
	return call_on_path(req, &f, FRAME_MOVE, &rest, on_entry);
}

static int add_item(struct request *req, struct frame *frame, json_t *(*describe)(struct frame *),
		    struct error *err)
{
	json_t *item;

	if (frame->type == FRAME_END)
		return reply_end_items(req, "]}");
	item = describe(frame);
	if (!item)
		return call_reject(frame, err);
	reply_item(req, item);
	return 0;
}

static int on_listed(struct request *req, struct frame *frame, struct error *err)
{
	return add_item(req, frame, describe_entry, err);
}

int envd_filesystem_list_dir(struct request *req, struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf rest = { 0 };

	buf_u32(&rest, (uint32_t)field_number(&f, req->json, "depth", UINT32_MAX, 0));
	bytes_add_text(&req->reply.body, "{\"entries\":[");
	return call_on_path(req, &f, FRAME_LIST_DIR, &rest, on_listed);
}

static json_t *describe_change(struct frame *frame)
{
	static const char *const types[] = {
		[CHANGE_CREATE] = "EVENT_TYPE_CREATE", [CHANGE_WRITE] = "EVENT_TYPE_WRITE",
		[CHANGE_REMOVE] = "EVENT_TYPE_REMOVE", [CHANGE_RENAME] = "EVENT_TYPE_RENAME",
		[CHANGE_CHMOD] = "EVENT_TYPE_CHMOD",
	};
	struct reader *r = &frame->payload;
	uint8_t kind = reader_u8(r);
	const char *name = reader_text(r);
	struct envd_entry entry = reader_u8(r) ? envd_entry_read(r) : (struct envd_entry){ 0 };

	if (frame->type != FRAME_CHANGE || !reader_done(r) || kind >= ARRAY_LEN(types) ||
	    !types[kind])
		return NULL;
	return json_pack("{so ss so*}", "name", json_of_text(name), "type", types[kind], "entry",
			 entry.path ? envd_entry_describe(&entry) : NULL);
}

static int on_change(struct request *req, struct frame *frame, struct error *err)
{
	json_t *change = describe_change(frame);

	if (!change)
		return call_reject(frame, err);
	reply_envelope(req, 0, json_pack("{so}", "filesystem", change));
	rpc_postpone_keepalive(req);
	return 0;
}

static int on_armed(struct request *req, struct frame *frame, struct error *err)
{
	if (frame->type != FRAME_OK)
		return call_reject(frame, err);
	request_drop_collected(req);
	reply_envelope(req, 0, json_pack("{s{}}", "start"));
	rpc_start_keepalive(req, "{\"keepalive\":{}}");
	req->on_frame = on_change;
	return 0;
}

static int call_watch(struct request *req, enum frame_type type, frame_fn *on_frame,
		      struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf rest = { 0 };
	uint8_t flags = 0;

	if (field_flag(&f, req->json, "recursive", false))
		flags |= WATCH_RECURSIVE;
	if (field_flag(&f, req->json, "includeEntry", false))
		flags |= WATCH_ENTRIES;
	if (field_flag(&f, req->json, "allowNetworkMounts", false))
		flags |= WATCH_NETWORK_MOUNTS;
	buf_u8(&rest, flags);
	return call_on_path(req, &f, type, &rest, on_frame);
}

int envd_filesystem_watch_dir(struct request *req, struct error *err)
{
	return call_watch(req, FRAME_WATCH, on_armed, err);
}

static int on_watcher(struct request *req, struct frame *frame, struct error *err)
{
	const char *id = reader_text(&frame->payload);

	if (frame->type != FRAME_WATCHER || !reader_done(&frame->payload))
		return call_reject(frame, err);
	return reply_json(req, 200, json_pack("{so}", "watcherId", json_of_text(id)));
}

int envd_filesystem_create_watcher(struct request *req, struct error *err)
{
	return call_watch(req, FRAME_WATCHER_NEW, on_watcher, err);
}

static int call_on_watcher(struct request *req, enum frame_type type, frame_fn *on_frame,
			   struct error *err)
{
	struct fields f = { .err = err };
	AUTO_BUF struct buf payload = { 0 };

	field_require(&f, req->json, "watcherId");
	buf_text(&payload, field_text(&f, req->json, "watcherId"));
	return f.bad ? -1 : request_call(req, type, &payload, on_frame, err);
}

static int on_polled(struct request *req, struct frame *frame, struct error *err)
{
	return add_item(req, frame, describe_change, err);
}

int envd_filesystem_get_watcher_events(struct request *req, struct error *err)
{
	bytes_add_text(&req->reply.body, "{\"events\":[");
	return call_on_watcher(req, FRAME_WATCHER_POLL, on_polled, err);
}

int envd_filesystem_remove_watcher(struct request *req, struct error *err)
{
	return call_on_watcher(req, FRAME_WATCHER_FREE, rpc_on_ok, err);
}
