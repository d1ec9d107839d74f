/*
 * download.c - streams a guest's file to the client.
 * Trusts: no frame, nor that a file is as long as it is said to be.
 *
 * The head waits for the first WINDOW bytes. So a short file gets its true length, also under /proc
 * and /sys, and a failure to read it is still an error with a message.
 */
#include "download.h"

#include <string.h>
#include <strings.h>

#include "bounds.h"
#include "bytes.h"
#include "envd_filesystem.h"
#include "range.h"
#include "reply.h"
#include "text.h"

#define WHOLE ((struct range){ 0, UINT64_MAX })

struct download {
	bool partial;
	struct range range;
	uint64_t size, received;
	struct time_text modified;
};

/* Only types that no browser runs: not HTML, SVG, XML, CSS or scripts. */
static const char *media_type(const char *name)
{
	static const struct pair types[] = {
		{ ".csv", "text/csv" },		 { ".gif", "image/gif" },
		{ ".jpeg", "image/jpeg" },	 { ".jpg", "image/jpeg" },
		{ ".json", "application/json" }, { ".mp3", "audio/mpeg" },
		{ ".mp4", "video/mp4" },	 { ".pdf", "application/pdf" },
		{ ".png", "image/png" },	 { ".txt", "text/plain; charset=utf-8" },
		{ ".webm", "video/webm" },	 { ".webp", "image/webp" },
	};
	const char *extension = strrchr(name, '.');

	for (size_t i = 0; extension && i < ARRAY_LEN(types); i++)
		if (strcasecmp(extension, types[i].name) == 0)
			return types[i].value;
	return "application/octet-stream";
}

static void name_attachment(struct request *req, const char *name)
{
	AUTO_BUF struct buf value = { 0 };

	bytes_add_text(&value, "attachment; filename*=UTF-8''");
	url_encode(&value, name);
	reply_header(req, "content-disposition", bytes_as_text(&value));
}

/* `length` is -1 if only the file's end will tell. */
static void send_head(struct request *req, int64_t length)
{
	const struct download *d = req->state;
	const char *path = pairs_text(&req->query, "path"), *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (d->partial) {
		AUTO_FREE char *span = xasprintf("bytes %ld-%ld/%lu", d->range.offset,
						 d->range.offset + length - 1, d->size);

		reply_header(req, "content-range", span);
	}
	name_attachment(req, name);
	reply_as_attachment(req);
	reply_header(req, "accept-ranges", "bytes");
	reply_header(req, "cache-control", "no-store");
	reply_header(req, "last-modified", d->modified.text);
	reply_begin(req, d->partial ? 206 : 200, media_type(name));
	req->reply.length = length;
}

static int fail_range(struct request *req, struct error *err)
{
	const struct download *d = req->state;
	AUTO_FREE char *span = xasprintf("bytes */%lu", d->size);

	reply_header(req, "content-range", span);
	return fail_status(req, 416, err, ERR_INVALID, "the range is beyond the end of the file");
}

static int finish(struct request *req, struct error *err)
{
	const struct download *d = req->state;

	if (d->partial && d->received == 0)
		return fail_range(req, err);
	if (!req->reply.status)
		send_head(req, (int64_t)d->received);
	if (req->reply.length > (int64_t)d->received)
		return fail(err, ERR_INTERNAL, "the file shrank while it was being read");
	return reply_end(req);
}

static int on_data(struct request *req, struct frame *frame, struct error *err)
{
	struct download *d = req->state;
	size_t len = MIN(frame->payload.left, d->range.length - d->received);

	if (frame->type == FRAME_END)
		return finish(req, err);
	if (frame->type != FRAME_DATA)
		return call_reject(frame, err);
	buf_add(&req->reply.body, frame->payload.at, len);
	d->received += len;
	if (!req->reply.status && d->received >= WINDOW) {
		/* A file that grows from here on is sent as it was when it was opened. */
		if (!d->partial && d->size >= d->received)
			d->range.length = d->size;
		send_head(req, d->range.length == UINT64_MAX ? -1 : (int64_t)d->range.length);
	}
	return d->received == d->range.length ? finish(req, err) : 0;
}

static frame_fn on_opened;

static int call_read(struct request *req, struct error *err)
{
	struct download *d = req->state;
	AUTO_BUF struct buf payload = { 0 };

	if (!d->partial)
		d->range = WHOLE;
	if (envd_filesystem_add_path(req, pairs_text(&req->query, "path"), &payload, err) < 0)
		return -1;
	buf_u64(&payload, (uint64_t)d->range.offset);
	buf_u64(&payload, d->range.length);
	return request_call(req, FRAME_READ, &payload, on_opened, err);
}

static int on_opened(struct request *req, struct frame *frame, struct error *err)
{
	struct download *d = req->state;
	const char *condition = pairs_get(&req->headers, "if-range");

	d->size = reader_u64(&frame->payload);
	d->modified = text_of_http_date(reader_u64(&frame->payload) / 1000000000);
	if (frame->type != FRAME_OPENED || !reader_done(&frame->payload) || d->size > INT64_MAX)
		return call_reject(frame, err);
	if (strcmp(req->method, "HEAD") == 0) {
		send_head(req, (int64_t)d->size);
		return reply_end(req);
	}
	/* A range means nothing in a file of unknown size, or in one that has changed. */
	if (d->partial &&
	    (d->size == 0 || (condition && strcmp(condition, d->modified.text) != 0))) {
		d->partial = false;
		return call_read(req, err);
	}
	if (d->partial)
		d->range = range_within(d->range, d->size);
	req->on_frame = on_data;
	return d->range.length ? 0 : fail_range(req, err);
}

int download_begin(struct request *req, struct error *err)
{
	struct download *d = request_state_new(req, sizeof(*d), NULL);

	d->partial = strcmp(req->method, "GET") == 0 &&
		     range_parse(pairs_text(&req->headers, "range"), &d->range);
	return call_read(req, err);
}
