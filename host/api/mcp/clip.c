/*
 * clip.c - keeps both ends of a stream: the first error and the final summary are what matter.
 * Trusts: no byte.
 */
#include "clip.h"

#include "bytes.h"

void clip_free(struct clip *clip)
{
	buf_free(&clip->head);
	buf_free(&clip->tail);
}

void clip_add(struct clip *clip, const void *bytes, size_t len)
{
	const size_t first = MIN(len, CLIP_END_MAX - clip->head.len);
	const size_t last = MIN(len - first, CLIP_END_MAX);

	if (first)
		buf_add(&clip->head, bytes, first);
	if (last)
		buf_add(&clip->tail, (const uint8_t *)bytes + len - last, last);
	if (clip->tail.len > CLIP_END_MAX)
		buf_consume(&clip->tail, clip->tail.len - CLIP_END_MAX);
	clip->total += len;
}

void clip_add_text(struct clip *clip, const char *text)
{
	clip_add(clip, text, strlen(text));
}

static bool is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

size_t clip_whole_len(const uint8_t *bytes, size_t len)
{
	for (size_t back = 1; back <= MIN(len, 3); back++) {
		const uint8_t lead = bytes[len - back];
		const size_t needed = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;

		if (!is_continuation(lead))
			return needed > back ? len - back : len;
	}
	return len;
}

static void write_range(const struct buf *from, size_t start, size_t end, struct buf *out)
{
	for (size_t i = start; i < end; i++)
		if (from->data[i])
			buf_u8(out, from->data[i]);
		else
			bytes_add_text(out, "\xef\xbf\xbd");
}

void clip_write(const struct clip *clip, struct buf *out)
{
	const bool is_cut = clip->total > clip->head.len + clip->tail.len;
	const size_t end =
		is_cut ? clip_whole_len(clip->head.data, clip->head.len) : clip->head.len;
	size_t start = 0;

	while (is_cut && start < 3 && is_continuation(clip->tail.data[start]))
		start++;
	write_range(&clip->head, 0, end, out);
	if (is_cut)
		buf_printf(out,
			   "\n[Output cut: %lu of %lu bytes are left out here. To see them, print "
			   "less, or write to a file and use read_file.]\n",
			   clip->total - end - (clip->tail.len - start), clip->total);
	write_range(&clip->tail, start, clip->tail.len, out);
}
