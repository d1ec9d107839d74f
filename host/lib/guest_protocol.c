/*
 * guest_protocol.c - framing for the guest protocol.
 * Runs in: vmm, api, guest-init. Trusts: no byte that it parses.
 */
#include "lib/guest_protocol.h"

#include <endian.h>
#include <string.h>

int frame_parse(const struct buf *in, struct frame *frame, struct error *err)
{
	struct reader r = buf_reader(in);
	uint32_t len = reader_u32(&r);
	uint16_t type = reader_u16(&r);
	uint16_t version = reader_u16(&r);

	if (r.bad)
		return 0;
	if (version != GUEST_PROTOCOL_VERSION)
		return fail(err, ERR_UNSUPPORTED, "guest protocol version %u is unknown", version);
	if (len > FRAME_PAYLOAD_MAX)
		return fail(err, ERR_INVALID, "a frame of %u bytes is over the limit of %lu", len,
			    FRAME_PAYLOAD_MAX);
	if (len > r.left)
		return 0;
	*frame = (struct frame){
		.type = type,
		.payload = reader_of(r.at, len),
		.len = FRAME_HEADER_LEN + len,
	};
	return 1;
}

size_t frame_begin(struct buf *out, enum frame_type type)
{
	size_t begun = out->len;

	buf_u32(out, 0);
	buf_u16(out, (uint16_t)type);
	buf_u16(out, GUEST_PROTOCOL_VERSION);
	return begun;
}

void frame_end(struct buf *out, size_t begun)
{
	uint32_t len = htole32((uint32_t)(out->len - begun - FRAME_HEADER_LEN));

	memcpy(out->data + begun, &len, sizeof(len));
}

void frame_add(struct buf *out, enum frame_type type, const void *payload, size_t len)
{
	size_t begun;

	buf_reserve(out, FRAME_HEADER_LEN + len);
	begun = frame_begin(out, type);
	buf_add(out, payload, len);
	frame_end(out, begun);
}

void frame_add_error(struct buf *out, const struct error *err)
{
	size_t begun = frame_begin(out, FRAME_ERROR);

	buf_u32(out, err->kind);
	buf_text(out, err->text);
	frame_end(out, begun);
}

int frame_fail(const struct frame *frame, struct error *err)
{
	struct reader r = frame->payload;
	uint32_t kind = reader_u32(&r);
	const char *text = reader_text(&r);

	if (!reader_done(&r))
		return fail(err, ERR_INTERNAL, "the guest sent a malformed error");
	return fail(err, kind < ERR_KIND_COUNT ? kind : ERR_INTERNAL, "%s", text);
}
