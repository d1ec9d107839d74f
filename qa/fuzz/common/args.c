/*
 * args.c - strings, payloads and frames from a step's bytes.
 */
#include "common/args.h"

#include <string.h>

#include "lib/guest_protocol.h"

/* Gives what comes before `mark`, and passes both. */
static struct reader take_until(struct reader *args, const char *mark, size_t mark_len)
{
	const uint8_t *end = memmem(args->at, args->left, mark, mark_len);
	const struct reader before =
		reader_of(args->at, end ? (size_t)(end - args->at) : args->left);
	const size_t len = before.left + (end ? mark_len : 0);

	*args = reader_of(args->at + len, args->left - len);
	return before;
}

char *args_string(struct reader *args)
{
	const struct reader text = take_until(args, "", 1);

	return xmemdup(text.at, text.left);
}

void args_fill(struct reader *args, char *field, size_t size)
{
	AUTO_FREE char *text = args_string(args);

	if (strcmp(text, "*") == 0)
		memset(field, '\x1b', size);
	else
		strncpy(field, text, size);
}

void args_copy(struct reader *args, void *to, size_t size)
{
	reader_copy(args, to, MIN(args->left, size));
}

void args_add_payload(struct reader args, struct buf *out)
{
	while (args.left) {
		struct reader part = take_until(&args, "<<", 2);

		buf_add(out, part.at, part.left);
		if (!args.left)
			return;
		part = take_until(&args, ">>", 2);
		buf_u32(out, (uint32_t)part.left);
		buf_add(out, part.at, part.left);
		buf_u8(out, '\0');
	}
}

void args_add_frame(struct reader args, struct buf *out)
{
	const size_t begun = frame_begin(out, reader_u16(&args));

	args_add_payload(args, out);
	frame_end(out, begun);
}

void args_add_bulk(struct reader args, size_t max, struct buf *out)
{
	const size_t kib = reader_u16(&args), len = args.left ? MIN(kib * KIB, max) : 0;
	uint8_t *to = buf_reserve(out, len);
	size_t done = MIN(len, args.left);

	memcpy(to, args.at, done);
	for (; done < len; done *= 2)
		memcpy(to + done, to, MIN(done, len - done));
	out->len += len;
}
