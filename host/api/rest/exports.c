/*
 * exports.c - a snapshot out to a client as one file, and such a file in.
 * Trusts: neither end to read. It only relays the bytes, between the client and a jailed `bundle`.
 */
#include <string.h>

#include "handlers.h"
#include "stream.h"

static int read_flag(const struct request *req, const char *name, bool fallback, bool *flag,
		     struct error *err)
{
	const char *text = pairs_get(&req->query, name);

	*flag = text ? strcmp(text, "true") == 0 : fallback;
	if (text && !*flag && strcmp(text, "false") != 0)
		return fail(err, ERR_INVALID, "%s must be true or false", name);
	return 0;
}

int exports_export(struct request *req, struct error *err)
{
	static const char *const names[] = { "image", "memory", NULL };
	struct control_request message = request_message(req, OP_SNAPSHOT_EXPORT);
	bool memory, image;

	if (!TEXT_COPY(message.export.name, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "snapshot \"%.64s...\" was not found",
			    req->params[0]);
	if (request_query_only(req, names, err) < 0 ||
	    read_flag(req, "memory", true, &memory, err) < 0 ||
	    read_flag(req, "image", false, &image, err) < 0)
		return -1;
	message.export.disk_only = !memory;
	message.export.with_image = image;
	return stream_ask_for_file(req, &message, err);
}

static int on_imported(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	json_t *snapshot = snapshots_describe(&answer->reply.snapshot);
	struct reader tail = buf_reader(&answer->tail);
	const char *unfit = reader_text(&tail);

	if (*unfit)
		json_set_text(snapshot, "memoryDropped", unfit);
	return reply_json(req, 201, snapshot);
}

int exports_import(struct request *req, struct error *err)
{
	static const char *const names[] = { "name", NULL };
	struct control_request message = request_message(req, OP_SNAPSHOT_IMPORT);

	if (request_query_only(req, names, err) < 0)
		return -1;
	if (!TEXT_COPY(message.import.name, pairs_text(&req->query, "name")))
		return fail(err, ERR_INVALID, "the snapshot's name and tag are over %d bytes",
			    NAME_SIZE - 1);
	req->on_failure = create_forbid_blind_retry;
	return stream_ask(req, &message, stream_receive, on_imported, err);
}
