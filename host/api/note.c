/*
 * note.c - a call is described from the very bytes that the guest gets. No variable, query, input
 * or content is among what is told.
 */
#include "note.h"

#include <arpa/inet.h>

#include "bounds.h"
#include "bytes.h"
#include "credential.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@%+,"
#define CUT_NOTE_MAX 64

/* As a shell would take it, so that no text can pass for another part of the detail. */
static void add_quoted(struct buf *detail, const char *text)
{
	if (*text && !text[strspn(text, PLAIN)]) {
		buf_printf(detail, " %s", text);
		return;
	}
	bytes_add_text(detail, " '");
	while (*text) {
		const size_t len = strcspn(text, "'");

		buf_add(detail, text, len);
		text += len;
		for (; *text == '\''; text++)
			bytes_add_text(detail, "'\"'\"'");
	}
	buf_u8(detail, '\'');
}

static void add_named(struct buf *detail, const char *name, const char *text)
{
	if (!*text)
		return;
	buf_printf(detail, " %s", name);
	add_quoted(detail, text);
}

static void describe_start(struct reader *r, struct buf *detail)
{
	struct text_list argv;

	add_named(detail, "as", reader_text(r));
	add_named(detail, "in", reader_text(r));
	reader_text(r);
	bytes_add_text(detail, reader_u8(r) & START_PTY ? " on a terminal runs" : " runs");
	reader_take(r, 2 * sizeof(uint16_t) + sizeof(uint64_t));
	argv = reader_list(r);
	for (uint32_t i = 0; i < argv.count; i++)
		add_quoted(detail, reader_text(&argv.items));
}

static void describe_signal(struct reader *r, struct buf *detail)
{
	const uint32_t pid = reader_u32(r);
	const char *tag = reader_text(r);

	buf_printf(detail, " sends signal %u to", reader_u8(r));
	if (pid)
		buf_printf(detail, " process %u", pid);
	else
		add_named(detail, "tag", tag);
}

/* Never the query, which may hold a token. */
static void describe_request(struct request *req, struct buf *detail)
{
	const char *target = bytes_as_text(&req->target);
	AUTO_FREE char *path = xmemdup(target, MIN(strcspn(target, "?"), NOTE_PATH_MAX));

	add_quoted(detail, req->method);
	add_quoted(detail, path);
}

struct address_text note_address(const struct request *req)
{
	const struct in6_addr *address = &req->peer.address;
	const bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);
	struct address_text out;

	inet_ntop(is_v4 ? AF_INET : AF_INET6, address->s6_addr + (is_v4 ? 12 : 0), out.text,
		  sizeof(out.text));
	return out;
}

static struct buf begin_detail(const struct request *req)
{
	struct buf detail = { 0 };

	bytes_add_text(&detail, note_address(req).text);
	return detail;
}

static void tell(const struct request *req, enum audit_note kind, struct buf *detail)
{
	struct control_request message;
	AUTO_BUF struct buf tail = { 0 };
	const size_t len = detail->len;

	if (len > AUDIT_DETAIL_MAX) {
		detail->len = AUDIT_DETAIL_MAX - CUT_NOTE_MAX;
		buf_printf(detail, " [cut from %zu bytes]", len);
	}
	memset(&message, 0, sizeof(message)); /* the whole union, and the padding */
	message.op = OP_AUDIT_NOTE;
	message.note.kind = kind;
	TEXT_COPY(message.note.subject, req->sandbox);
	credential_copy(req, message.note.key);
	buf_text(&tail, bytes_as_text(detail));
	control_tell(&message, &tail);
}

static const struct noted {
	enum frame_type type;
	enum audit_note kind;
	const char *verb; /* for one whose payload names a path */
} noted[] = {
	{ FRAME_START, NOTE_COMMAND_START, NULL },
	{ FRAME_SIGNAL, NOTE_COMMAND_SIGNAL, NULL },
	{ FRAME_DIAL, NOTE_PORT, NULL },
	{ FRAME_READ, NOTE_FILE_READ, "reads" },
	{ FRAME_WRITE, NOTE_FILE_WRITE, "writes" },
	{ FRAME_MAKE_DIR, NOTE_FILE_CHANGE, "makes" },
	{ FRAME_MOVE, NOTE_FILE_CHANGE, "moves" },
	{ FRAME_REMOVE, NOTE_FILE_CHANGE, "removes" },
	{ FRAME_WORKSPACE, NOTE_WORKSPACE, "syncs" },
	{ VOLUME_READ, NOTE_VOLUME_READ, "reads" },
	{ VOLUME_WRITE, NOTE_VOLUME_WRITE, "writes" },
	{ VOLUME_MAKE_DIR, NOTE_VOLUME_CHANGE, "makes" },
	{ VOLUME_UPDATE, NOTE_VOLUME_CHANGE, "sets the owner or mode of" },
	{ VOLUME_REMOVE, NOTE_VOLUME_CHANGE, "removes" },
};

static void describe_paths(const struct noted *call, struct reader *r, struct buf *detail)
{
	if (call->type < VOLUME_READ)
		add_named(detail, "as", reader_text(r));
	buf_printf(detail, " %s", call->verb);
	add_quoted(detail, reader_text(r));
	if (call->type == FRAME_MOVE)
		add_named(detail, "to", reader_text(r));
}

int note_call(struct request *req, enum frame_type type, struct reader payload, struct error *err)
{
	const struct noted *call = noted;
	AUTO_BUF struct buf detail = { 0 };

	while (call->type != type)
		if (++call == noted + ARRAY_LEN(noted))
			return 0;
	/* Anyone may call a public port, and so gets only a share. */
	if (control_told() >= (type == FRAME_DIAL ? NOTES_MAX / 2 : NOTES_MAX))
		return fail_status(req, 503, err, ERR_UNAVAILABLE,
				   "the audit log is not keeping up, so nothing was done");
	detail = begin_detail(req);
	if (call->verb) {
		describe_paths(call, &payload, &detail);
	} else if (type == FRAME_START) {
		describe_start(&payload, &detail);
	} else if (type == FRAME_SIGNAL) {
		describe_signal(&payload, &detail);
	} else {
		buf_printf(&detail, " port %u", reader_u16(&payload));
		describe_request(req, &detail);
	}
	tell(req, call->kind, &detail);
	return 0;
}

/* Strangers can send any number, so these are dropped before they would hold up anything else. */
void note_refusal(struct request *req, const struct error *cause)
{
	AUTO_BUF struct buf detail = { 0 };

	if (control_told() >= NOTES_MAX / 4)
		return;
	detail = begin_detail(req);
	describe_request(req, &detail);
	buf_printf(&detail, " (%s)", cause->text);
	tell(req, NOTE_REFUSAL, &detail);
}
