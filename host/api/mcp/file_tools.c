/*
 * file_tools.c - the tools that read, write and list a sandbox's files, as clients of envd.
 * Trusts: the JSON that our handlers wrote; not the names or the bytes of files.
 */
#include "bounds.h"
#include "bytes.h"
#include "reply.h"
#include "text.h"
#include "tool.h"

#define PAGE_MAX (32 * KIB) /* of a file, or of a listing */
#define PATIENCE_S 300
#define LISTING_START "{\"entries\":["

#define PATH_PARAMETER \
	{ "path", PARAMETER_TEXT, "Absolute, or relative to the user's home.", .required = true }

static const char *const encodings[] = { "text", "base64", NULL };

static bool is_base64(const struct tool_call *call)
{
	return strcmp(tool_text(call, "encoding"), "base64") == 0;
}

static struct pairs *open_file(struct tool_call *call, const char *method)
{
	AUTO_BUF struct buf target = { 0 };

	bytes_add_text(&target, "/files?path=");
	url_encode(&target, tool_text(call, "path"));
	bytes_add_text(&target, "&username=");
	url_encode(&target, tool_text(call, "user"));
	return tool_open_port(call, ENVD_PORT, method, bytes_as_text(&target), PATIENCE_S);
}

static bool has_at(const struct buf *bytes, size_t at, const char *magic)
{
	return bytes->len >= at + strlen(magic) &&
	       memcmp(bytes->data + at, magic, strlen(magic)) == 0;
}

/* The media type of a file that is to be shown as a picture, or NULL. */
static const char *image_type(const struct tool_call *call)
{
	const struct buf *bytes = &call->held;

	if (is_base64(call) || tool_number(call, "offset"))
		return NULL;
	if (has_at(bytes, 0, "\x89PNG\r\n\x1a\n"))
		return "image/png";
	if (has_at(bytes, 0, "\xff\xd8\xff"))
		return "image/jpeg";
	if (has_at(bytes, 0, "GIF87a") || has_at(bytes, 0, "GIF89a"))
		return "image/gif";
	return has_at(bytes, 0, "RIFF") && has_at(bytes, 8, "WEBP") ? "image/webp" : NULL;
}

static int show_image(struct tool_call *call, struct error *err)
{
	if (call->held.len > TOOL_IMAGE_MAX)
		return fail(err, ERR_INVALID,
			    "the image is over %lu MiB: make a smaller copy to see it",
			    TOOL_IMAGE_MAX / MIB);
	tool_show_image(call, image_type(call), call->held.data, call->held.len);
	return tool_end(call);
}

static int show_page(struct tool_call *call, struct error *err)
{
	const int64_t rest = call->inner->req.reply.length;
	const uint64_t offset = tool_number(call, "offset");
	const bool is_cut = call->held.len > PAGE_MAX;
	size_t len = MIN(call->held.len, PAGE_MAX);
	AUTO_BUF struct buf text = { 0 };

	if (is_cut && !is_base64(call))
		len = clip_whole_len(call->held.data, len);
	if (!len)
		bytes_add_text(&text, offset ? "[The file ends before that offset.]"
					     : "[The file is empty.]");
	else if (is_base64(call))
		text_add_base64(&text, call->held.data, len);
	else if (memchr(call->held.data, 0, len))
		return fail(err, ERR_INVALID,
			    "the file is not text: set encoding to base64 to read it");
	else
		buf_add(&text, call->held.data, len);
	tool_say(call, "%s", bytes_as_text(&text));
	if (is_cut && rest > 0)
		tool_say(call, "[Output cut: the file has %lu bytes. Read on with offset %lu.]",
			 (uint64_t)rest + (call->inner->req.reply.status == 206 ? offset : 0),
			 offset + len);
	else if (is_cut)
		tool_say(call, "[Output cut: the file goes on. Read on with offset %lu.]",
			 offset + len);
	return tool_end(call);
}

static int receive_file(struct tool_call *call, struct error *err)
{
	const int status = call->inner->req.reply.status;
	int result = tool_await(call, err);

	if (status == 416)
		return show_page(call, err);
	if (result <= 0 || tool_hold(call, err) < 0)
		return result ? -1 : 0;
	if (status != 206) { /* a file of unknown size, as in /proc, comes from its start */
		const size_t len = MIN(call->held.len, tool_number(call, "offset") - call->count);

		buf_consume(&call->held, len);
		call->count += len;
	}
	if (call->held.len <= (image_type(call) ? TOOL_IMAGE_MAX : PAGE_MAX)) {
		result = tool_has_ended(call, err);
		if (result <= 0)
			return result;
	}
	return image_type(call) ? show_image(call, err) : show_page(call, err);
}

static int read_file(struct tool_call *call, UNUSED struct error *err)
{
	AUTO_FREE char *range = xasprintf("bytes=%lu-", tool_number(call, "offset"));
	struct pairs *headers = open_file(call, "GET");

	if (tool_number(call, "offset"))
		pairs_add(headers, "range", range);
	inner_send(call->inner, NULL);
	call->step = receive_file;
	return 0;
}

static int begin_read(struct tool_call *call, UNUSED struct error *err)
{
	return tool_enter(call, 0, read_file);
}

const struct tool tool_read_file = {
	"read_file",
	"Read a file",
	"Read a file in a sandbox, 32 KiB at a time: if there is more, a note gives the offset to "
	"go on from. A PNG, JPEG, GIF or WebP file is returned as an image. To search a large file, "
	"run_command with grep is quicker.",
	ROLE_MEMBER,
	TOOL_READS | TOOL_IDEMPOTENT,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		PATH_PARAMETER,
		{ "offset", PARAMETER_NUMBER, "The byte to start at.", .usual = "0" },
		{ "encoding", PARAMETER_TEXT, "base64 gives the exact bytes of any file.",
		  .usual = "\"text\"", .choices = encodings },
		USER_PARAMETER,
		{ 0 },
	},
	begin_read,
};

static int on_written(struct tool_call *call, json_t *entries, struct error *err)
{
	struct fields f = { err, false };

	tool_say(call, "Wrote %lu bytes to %.4096s", call->count,
		 field_text(&f, json_array_get(entries, 0), "path"));
	return tool_end(call);
}

static int write_file(struct tool_call *call, struct error *err)
{
	AUTO_BUF struct buf bytes = { 0 };

	if (!is_base64(call))
		bytes_add_text(&bytes, tool_text(call, "content"));
	else if (!text_from_base64(&bytes, tool_text(call, "content")))
		return fail(err, ERR_INVALID, "content is not valid base64");
	call->count = bytes.len;
	open_file(call, "POST");
	inner_send(call->inner, &bytes);
	call->on_reply = on_written;
	call->step = tool_collect;
	return 0;
}

static int begin_write(struct tool_call *call, UNUSED struct error *err)
{
	return tool_enter(call, 0, write_file);
}

const struct tool tool_write_file = {
	"write_file",
	"Write a file",
	"Create a file in a sandbox, or replace all of its content. Missing directories are made.",
	ROLE_MEMBER,
	TOOL_DESTROYS | TOOL_IDEMPOTENT,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		PATH_PARAMETER,
		{ "content", PARAMETER_TEXT, "The whole of the file.", .required = true,
		  .may_be_empty = true },
		{ "encoding", PARAMETER_TEXT, "How content is written: base64 for a binary file.",
		  .usual = "\"text\"", .choices = encodings },
		USER_PARAMETER,
		{ 0 },
	},
	begin_write,
};

/* A name may hold a line break, which must not pass for another entry. */
static void add_name(struct buf *out, const char *name)
{
	for (; *name; name++)
		if ((unsigned char)*name < ' ')
			buf_printf(out, "\\x%02x", *name);
		else
			buf_u8(out, (uint8_t)*name);
}

static void add_entry(struct buf *out, json_t *entry)
{
	struct error unused;
	struct fields f = { &unused, false };

	buf_printf(out, "%s %s ", field_text(&f, entry, "permissions"),
		   field_text(&f, entry, "size"));
	add_name(out, field_text(&f, entry, "path"));
	if (field_get(entry, "symlinkTarget")) {
		bytes_add_text(out, " -> ");
		add_name(out, field_text(&f, entry, "symlinkTarget"));
	}
	buf_u8(out, '\n');
}

static int end_listing(struct tool_call *call, bool is_cut)
{
	if (call->held.len || !is_cut)
		tool_say(call, "%s",
			 call->held.len ? bytes_as_text(&call->held) : "[The directory is empty.]");
	if (is_cut)
		tool_say(call,
			 "[Output cut: there are more than these %lu entries. List a "
			 "subdirectory, lower depth, or use find with run_command.]",
			 call->count);
	return tool_end(call);
}

/* A listing has no limit, so it is read an entry at a time. A reply only ever holds whole ones. */
static int receive_listing(struct tool_call *call, struct error *err)
{
	struct request *inner = &call->inner->req;
	const struct buf *body = &inner->reply.body;
	int result = tool_await(call, err);

	while (result > 0 && body->len && body->data[0] != ']') {
		const size_t start = call->count ? strlen(",") : strlen(LISTING_START);
		const size_t listed = call->held.len;
		json_error_t end;
		AUTO_JSON json_t *entry =
			json_loadb((const char *)body->data + start, body->len - start,
				   JSON_DISABLE_EOF_CHECK, &end);

		if (!entry)
			break;
		add_entry(&call->held, entry);
		if (call->held.len > PAGE_MAX) {
			call->held.len = listed;
			return end_listing(call, true);
		}
		call->count++;
		reply_consume(inner, start + (size_t)end.position);
	}
	if (result > 0)
		result = tool_has_ended(call, err);
	return result > 0 ? end_listing(call, false) : result;
}

static int list_files(struct tool_call *call, UNUSED struct error *err)
{
	tool_add_user(call, tool_open_port(call, ENVD_PORT, "POST",
					   "/filesystem.Filesystem/ListDir", PATIENCE_S));
	tool_send_json(call, json_pack("{ss sO}", "path", tool_text(call, "path"), "depth",
				       tool_value(call, "depth")));
	call->step = receive_listing;
	return 0;
}

static int begin_list(struct tool_call *call, UNUSED struct error *err)
{
	return tool_enter(call, 0, list_files);
}

const struct tool tool_list_files = {
	"list_files",
	"List a directory",
	"List a directory in a sandbox, hidden files included. Each line has the permissions (d for "
	"a directory, L for a link), the size in bytes and the absolute path.",
	ROLE_MEMBER,
	TOOL_READS | TOOL_IDEMPOTENT,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "path", PARAMETER_TEXT,
		  .description = "Absolute, or relative to the user's home. The default is the "
				 "directory that commands start in." },
		{ "depth", PARAMETER_NUMBER, "How many levels to list.", .min = 1, .max = 32,
		  .usual = "1" },
		USER_PARAMETER,
		{ 0 },
	},
	begin_list,
};
