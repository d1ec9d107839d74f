/*
 * pack.c - each run of blocks that are not zero becomes a piece, compressed by itself.
 * Runs in: bundle. Trusts: the supervisor's description. It never looks into what guests wrote.
 */
#include "pack.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

#include "description.h"
#include "records.h"
#include "report.h"

#define LEVEL 1

struct packer {
	struct records records;
	int reports_fd;
	ZSTD_CCtx *zstd;
	uint8_t chunk[BUNDLE_PIECE_MAX];
};

static void packer_free(struct packer **packer)
{
	records_free(&(*packer)->records);
	ZSTD_freeCCtx((*packer)->zstd);
	free(*packer);
}

static int write_piece(struct packer *p, struct bundle_piece piece, const uint8_t *bytes,
		       struct error *err)
{
	struct buf *out = records_draft(&p->records, RECORD_PIECE);
	const size_t room = ZSTD_compressBound(piece.len);
	size_t len;

	buf_u32(out, piece.file);
	buf_u64(out, piece.offset);
	len = ZSTD_compressCCtx(p->zstd, buf_reserve(out, room), room, bytes, piece.len, LEVEL);
	if (ZSTD_isError(len))
		return fail(err, ERR_INTERNAL, "compress: %s", ZSTD_getErrorName(len));
	out->len += len;
	return records_write(&p->records, err);
}

static bool block_is_zero(const uint8_t *bytes, size_t left)
{
	static const uint8_t zeros[BUNDLE_BLOCK_LEN];

	return memcmp(bytes, zeros, MIN(left, BUNDLE_BLOCK_LEN)) == 0;
}

static int pack_chunk(struct packer *p, int fd, struct bundle_piece chunk, struct error *err)
{
	if (fd_read_at(fd, p->chunk, chunk.len, chunk.offset) < 0)
		return fail_errno(err, "read the snapshot");
	for (size_t start = 0, end; start < chunk.len; start = end + BUNDLE_BLOCK_LEN) {
		struct bundle_piece piece = { chunk.file, .offset = chunk.offset + start };

		for (end = start;
		     end < chunk.len && !block_is_zero(p->chunk + end, chunk.len - end);)
			end = MIN(end + BUNDLE_BLOCK_LEN, chunk.len);
		piece.len = (uint32_t)(end - start);
		if (piece.len && write_piece(p, piece, p->chunk + start, err) < 0)
			return -1;
	}
	return report_send(p->reports_fd,
			   &(struct bundle_report){ BUNDLE_PROGRESS, .piece = chunk }, NULL, 0,
			   err);
}

static int pack_file(struct packer *p, uint32_t file, int fd, uint64_t len, struct error *err)
{
	for (uint64_t start, end = 0; end < len;) {
		const off_t data = lseek(fd, (off_t)end, SEEK_DATA);
		const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);

		if (hole < 0)
			return errno == ENXIO ? 0 : fail_errno(err, "read the snapshot");
		start = (uint64_t)data / BUNDLE_BLOCK_LEN * BUNDLE_BLOCK_LEN;
		end = MIN(ROUND_UP((uint64_t)hole, BUNDLE_BLOCK_LEN), len);
		for (; start < end; start += BUNDLE_PIECE_MAX) {
			const uint32_t chunk_len = (uint32_t)MIN(end - start, BUNDLE_PIECE_MAX);

			if (pack_chunk(p, fd, (struct bundle_piece){ file, chunk_len, start },
				       err) < 0)
				return -1;
		}
	}
	return 0;
}

int pack(const struct bundle_snapshot *snapshot, int first_fd, int stream_fd, int reports_fd,
	 struct error *err)
{
	__attribute__((cleanup(packer_free))) struct packer *p = xcalloc(1, sizeof(*p));

	p->records.fd = stream_fd;
	p->reports_fd = reports_fd;
	p->zstd = ZSTD_createCCtx();
	if (!p->zstd)
		return fail(err, ERR_INTERNAL, "out of memory");
	if (records_begin_writing(&p->records, err) < 0)
		return -1;
	description_encode(snapshot, records_draft(&p->records, RECORD_SNAPSHOT));
	if (records_write(&p->records, err) < 0)
		return -1;
	for (uint32_t i = 0; i < BUNDLE_FILES_MAX; i++)
		if (pack_file(p, i, first_fd + (int)i, snapshot->lens[i], err) < 0)
			return -1;
	records_draft(&p->records, RECORD_END);
	return records_write(&p->records, err);
}
