/*
 * mount.c - carries out each FUSE request as one transaction, and at most once.
 * Runs in: volume. Trusts: no frame.
 *
 * A guest sends its request again when a stream breaks, not knowing whether it took effect. So a
 * change is committed together with its reply, under the session in which it was first sent.
 */
#include "mount.h"

#include <errno.h>
#include <string.h>

#include "operations.h"
#include "store.h"
#include "tidy.h"

#define RECEIPTS_KEPT 1024UL

struct exchange {
	const struct operation *operation;
	struct fuse_call call;
	struct reader arguments;
	uint64_t session;
	size_t reply_at; /* in `call.out`, after the header */
};

static bool replay(const struct exchange *x)
{
	if (!store_run("SELECT reply FROM receipts WHERE session = ? AND serial = ?", "nn",
		       x->session, x->call.header.unique))
		return false;
	buf_add(x->call.out, store_bytes(0).at, store_bytes(0).left);
	return true;
}

/*
 * A restored copy of a guest may repeat a request that the original has long since followed with
 * others. So a receipt replaces only earlier ones.
 */
static void keep_receipt(const struct exchange *x)
{
	const struct buf *out = x->call.out;

	store_run("DELETE FROM receipts WHERE session = ? AND serial < ?", "nn", x->session,
		  x->call.header.unique);
	if (store_run("SELECT changes()", "") && !store_number(0))
		store_run("DELETE FROM receipts WHERE id <="
			  " (SELECT id FROM receipts ORDER BY id DESC LIMIT 1 OFFSET ?)",
			  "n", RECEIPTS_KEPT - 1);
	store_run("INSERT INTO receipts VALUES (NULL, ?, ?, ?)", "nnb", x->session,
		  x->call.header.unique,
		  reader_of(out->data + x->reply_at, out->len - x->reply_at));
}

static void carry_out(void *context)
{
	struct exchange *x = context;
	const bool changes = x->operation->flags & OPERATION_CHANGES;

	x->call.out->len = x->reply_at;
	x->call.in = x->arguments;
	if (changes && replay(x))
		return;
	x->operation->run(&x->call);
	if (x->call.in.bad)
		store_refuse(EINVAL);
	if (changes)
		keep_receipt(x);
}

static int answer(const struct client *client, struct exchange *x)
{
	unsigned flags;
	int failure;

	x->operation = operations_find(x->call.header.opcode);
	if (!x->operation)
		return ENOSYS;
	flags = x->operation->flags;
	if ((flags & OPERATION_OPENS) && holds_is_full(&client->holds))
		return ENFILE;
	failure = tidy_transact(carry_out, x, flags & OPERATION_GROWS);
	return !failure && (flags & OPERATION_SYNCS) ? store_sync() : failure;
}

static int serve_fuse(struct client *client, struct reader payload, struct error *err)
{
	struct buf *out = &client->out;
	struct exchange x = { .call.out = out };
	struct fuse_out_header header = { 0 };
	struct reader request;
	size_t begun, header_at;

	x.session = reader_u64(&payload);
	request = payload;
	reader_copy(&payload, &x.call.header, sizeof(x.call.header));
	if (payload.bad || x.call.header.len != request.left)
		return fail(err, ERR_INVALID, "a FUSE request is malformed");
	x.arguments = payload;
	begun = frame_begin(out, FRAME_FUSE_REPLY);
	header_at = out->len;
	buf_add(out, &header, sizeof(header));
	x.reply_at = out->len;
	header.error = -answer(client, &x);
	if (header.error)
		out->len = x.reply_at;
	header.len = (uint32_t)(out->len - header_at);
	header.unique = x.call.header.unique;
	memcpy(out->data + header_at, &header, sizeof(header));
	frame_end(out, begun);
	holds_follow(&client->holds, request, reader_of(out->data + header_at, header.len));
	return 0;
}

static void abandon_holds(void *context)
{
	const struct holds *holds = context;

	for (struct reader ids = buf_reader(&holds->ids); ids.left;)
		tidy_abandon(reader_u64(&ids));
}

static void release(struct client *client)
{
	tidy_transact(abandon_holds, &client->holds, false);
}

int mount_serve(struct client *client, struct frame *frame, struct error *err)
{
	client->release = release;
	if (frame->type == FRAME_FUSE)
		return serve_fuse(client, frame->payload, err);
	if (frame->type != FRAME_HOLDS || client->holds.ids.len ||
	    frame->payload.left % sizeof(uint64_t))
		return fail(err, ERR_INVALID, "a frame of type %u is out of place, or malformed",
			    frame->type);
	while (frame->payload.left)
		holds_add(&client->holds, reader_u64(&frame->payload));
	return 0;
}
