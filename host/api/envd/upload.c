/*
 * upload.c - streams a body into a guest's files: one if it is raw, one for each part of a form.
 * Trusts: neither the body nor the guest's frames.
 *
 * body -> (gunzip) -> plain -> (multipart) -> call. Each stage waits while the next is full. The
 * guest hears END only when a file is known to be whole.
 */
#include "upload.h"

#include <ctype.h>
#include <strings.h>

#include "bounds.h"
#include "bytes.h"
#include "envd_entry.h"
#include "envd_filesystem.h"
#include "gunzip.h"
#include "multipart.h"
#include "reply.h"
#include "text.h"

struct upload {
	struct gunzip *gunzip; /* NULL if the body is not compressed */
	struct buf plain;
	bool plain_done;
	struct multipart form;
	struct buf metadata; /* an encoded list */
	step_fn *take; /* takes from `plain` */
	bool writing; /* a call is open, and its END has not been sent */
	size_t files;
};

static void release(void *state)
{
	struct upload *u = state;

	gunzip_free(u->gunzip);
	buf_free(&u->plain);
	multipart_close(&u->form);
	buf_free(&u->metadata);
}

static int read_metadata(const struct request *req, struct buf *list, struct error *err)
{
	AUTO_BUF struct buf items = { 0 };
	uint32_t count = 0;
	size_t total = 0;

	PAIRS_EACH(header, &req->headers) {
		const char *name = text_after(header.name, "x-metadata-");
		AUTO_FREE char *item = name ? xasprintf("%s=%s", name, header.value) : NULL;

		if (!item)
			continue;
		if (!*name)
			return fail(err, ERR_INVALID, "an X-Metadata- header has no name");
		for (char *at = item; *at != '='; at++)
			*at = (char)tolower((unsigned char)*at);
		buf_text(&items, item);
		total += strlen(item) - 1;
		count++;
	}
	if (total > FILE_METADATA_MAX)
		return fail(err, ERR_INVALID, "the metadata is over the limit of %d bytes",
			    FILE_METADATA_MAX);
	buf_list(list, (struct text_list){ count, buf_reader(&items) });
	return 0;
}

/* Gives 1 if anything moved. */
static int unpack(struct request *req, struct error *err)
{
	struct upload *u = req->state;
	size_t body_len = req->body.len, plain_len = u->plain.len;

	if (!u->gunzip)
		bytes_move(&u->plain, &req->body, body_len);
	else if (gunzip_run(u->gunzip, &req->body, &u->plain, WINDOW, err) < 0)
		return -1;
	u->plain_done =
		req->body_done && !req->body.len && (!u->gunzip || gunzip_is_whole(u->gunzip));
	if (req->body.len != body_len || u->plain.len != plain_len)
		return 1;
	if (req->body_done && !u->plain_done)
		return fail(err, ERR_INVALID, "the gzip body is cut short");
	return 0;
}

/* One piece in each turn, so that a body which unpacks to very much holds up nobody else. */
static int pump(struct request *req, struct error *err)
{
	struct upload *u = req->state;
	int moved;

	if (!call_has_room(&req->call))
		return 0;
	moved = u->plain.len < WINDOW ? unpack(req, err) : 1;
	if (moved < 0)
		return -1;
	if (moved)
		task_wake(&req->task);
	return u->take(req, err);
}

/* The reply is held back whole: clients read none until they have sent all, and a later file may
 * fail. */
static int add_to_reply(struct request *req, json_t *file, struct error *err)
{
	struct upload *u = req->state;
	struct buf *body = &req->reply.body;

	if (u->files++)
		buf_u8(body, ',');
	json_write(body, file);
	if (body->len > UPLOAD_REPLY_MAX)
		return fail_status(req, 413, err, ERR_INVALID,
				   "the list of uploaded files is over the limit of %lu bytes",
				   UPLOAD_REPLY_MAX);
	return request_hold(req, body->len, err);
}

static step_fn take_raw;

static int on_written(struct request *req, struct frame *frame, struct error *err)
{
	struct upload *u = req->state;
	struct envd_entry entry = envd_entry_read(&frame->payload);

	if (frame->type != FRAME_ENTRY || !reader_done(&frame->payload))
		return call_reject(frame, err);
	if (add_to_reply(req, envd_entry_describe_upload(&entry), err) < 0)
		return -1;
	if (u->take == take_raw)
		return reply_end_items(req, "]");
	request_end_call(req);
	req->step = pump;
	return 0;
}

static int begin_file(struct request *req, const char *path, struct error *err)
{
	struct upload *u = req->state;
	AUTO_BUF struct buf payload = { 0 };

	if (!path || !*path)
		return fail(err, ERR_INVALID, "path is required");
	if (envd_filesystem_add_path(req, path, &payload, err) < 0)
		return -1;
	buf_add(&payload, u->metadata.data, u->metadata.len);
	if (request_call(req, FRAME_WRITE, &payload, call_on_no_frame, err) < 0)
		return -1;
	u->writing = true;
	req->step = pump;
	return 0;
}

static void pass_data(struct request *req, size_t len)
{
	struct upload *u = req->state;

	if (u->writing)
		call_add_data(&req->call, FRAME_DATA, u->plain.data, len);
	buf_consume(&u->plain, len);
}

static int end_file(struct request *req)
{
	struct upload *u = req->state;

	frame_add(&req->call.out, FRAME_END, NULL, 0);
	u->writing = false;
	req->step = NULL;
	req->on_frame = on_written;
	return 0;
}

static int take_raw(struct request *req, UNUSED struct error *err)
{
	struct upload *u = req->state;

	pass_data(req, u->plain.len);
	return u->plain_done ? end_file(req) : 0;
}

/* The query's path wins over a part's, which is what confines a signed URL to its path. */
static int begin_part(struct request *req, struct error *err)
{
	struct upload *u = req->state;
	const char *path = pairs_text(&req->query, "path");

	if (!u->form.name || strcmp(u->form.name, "file") != 0)
		return 0;
	if (*path && u->files)
		return fail(err, ERR_INVALID, "only one file can be uploaded to one path");
	return begin_file(req, *path ? path : u->form.filename, err);
}

static int end_form(struct request *req, struct error *err)
{
	const struct upload *u = req->state;

	if (!u->files)
		return fail(err, ERR_INVALID, "the multipart body has no part named file");
	return reply_end_items(req, "]");
}

static int take_form(struct request *req, struct error *err)
{
	struct upload *u = req->state;

	for (;;) {
		int event = multipart_next(&u->form, &u->plain, err);

		if (event < 0 || (event == MULTIPART_PART && begin_part(req, err) < 0))
			return -1;
		if (event == MULTIPART_DATA)
			pass_data(req, u->form.data_len);
		if (event == MULTIPART_PART_END && u->writing)
			return end_file(req);
		if (event == MULTIPART_END)
			return u->plain_done ? end_form(req, err) : 0;
		if (event == MULTIPART_NONE && u->plain_done)
			return fail(err, ERR_INVALID, "the multipart body is cut short");
		if (event == MULTIPART_NONE)
			return 0;
	}
}

int upload_begin(struct request *req, struct error *err)
{
	struct upload *u = request_state_new(req, sizeof(*u), release);
	const char *type = pairs_text(&req->headers, "content-type");
	const char *coding = pairs_text(&req->headers, "content-encoding");

	if (strcasecmp(coding, "gzip") == 0)
		u->gunzip = gunzip_new();
	else if (*coding && strcasecmp(coding, "identity") != 0)
		return fail(err, ERR_INVALID, "the only supported Content-Encoding is gzip");
	if (read_metadata(req, &u->metadata, err) < 0)
		return -1;
	buf_u8(&req->reply.body, '[');
	req->step = pump;
	if (text_is_media_type(type, "multipart/form-data")) {
		u->take = take_form;
		return multipart_open(&u->form, type, err);
	}
	if (*type && !text_is_media_type(type, "application/octet-stream"))
		return fail(
			err, ERR_INVALID,
			"the Content-Type must be multipart/form-data or application/octet-stream");
	u->take = take_raw;
	return begin_file(req, pairs_get(&req->query, "path"), err);
}
