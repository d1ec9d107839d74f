/*
 * gunzip.c - gzip, over zlib.
 * Trusts: zlib's checks.
 */
#include "gunzip.h"

#include <limits.h>
#include <zlib.h>

#include "lib/log.h"

#define GZIP_ONLY 16

struct gunzip {
	z_stream stream;
	bool whole;
};

struct gunzip *gunzip_new(void)
{
	struct gunzip *gunzip = xcalloc(1, sizeof(*gunzip));

	if (inflateInit2(&gunzip->stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
		log_fatal("out of memory");
	return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
	if (gunzip)
		inflateEnd(&gunzip->stream);
	free(gunzip);
}

int gunzip_run(struct gunzip *gunzip, struct buf *in, struct buf *out, size_t max,
	       struct error *err)
{
	z_stream *stream = &gunzip->stream;
	uInt offered = (uInt)MIN(in->len, UINT_MAX), room = (uInt)MIN(max, UINT_MAX);
	int result;

	if (gunzip->whole && !in->len)
		return 0;
	if (gunzip->whole)
		inflateReset(stream);
	stream->next_in = in->data;
	stream->avail_in = offered;
	stream->next_out = buf_reserve(out, room);
	stream->avail_out = room;
	result = inflate(stream, Z_NO_FLUSH);
	out->len += room - stream->avail_out;
	buf_consume(in, offered - stream->avail_in);
	gunzip->whole = result == Z_STREAM_END;
	if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
		return fail(err, ERR_INVALID, "the gzip body is malformed: %s",
			    stream->msg ? stream->msg : zError(result));
	return 0;
}

bool gunzip_is_whole(const struct gunzip *gunzip)
{
	return gunzip->whole;
}
