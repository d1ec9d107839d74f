/*
 * unpack.c - reading an export. A piece is decompressed into a buffer of fixed size, so no file
 * makes this hold more; the supervisor counts what the pieces come to.
 * Runs in: bundle. Trusts: no byte that it reads.
 */
#include "unpack.h"

#include <openssl/crypto.h>
#include <strings.h>
#include <zstd.h>

#include "description.h"
#include "records.h"
#include "report.h"

struct unpacker {
	struct records records;
	int reports_fd;
	ZSTD_DCtx *zstd;
	EVP_MD_CTX *image_hash;
	uint64_t image_hashed;
	struct bundle_snapshot snapshot;
	struct bundle_piece last;
	uint8_t bytes[BUNDLE_PIECE_MAX];
};

static void unpacker_free(struct unpacker **unpacker)
{
	records_free(&(*unpacker)->records);
	ZSTD_freeDCtx((*unpacker)->zstd);
	EVP_MD_CTX_free((*unpacker)->image_hash);
	free(*unpacker);
}

static int fail_order(struct error *err)
{
	return fail(err, ERR_INVALID, "the file is damaged: a record is unknown or out of place");
}

static int read_description(struct unpacker *u, struct error *err)
{
	struct reader payload;
	uint32_t type;

	if (records_begin_reading(&u->records, err) < 0 ||
	    records_read(&u->records, &type, &payload, err) < 0)
		return -1;
	if (type != RECORD_SNAPSHOT)
		return fail_order(err);
	if (description_decode(payload, &u->snapshot, err) < 0)
		return -1;
	return report_send(u->reports_fd, &(struct bundle_report){ .kind = BUNDLE_SNAPSHOT },
			   &u->snapshot, sizeof(u->snapshot), err);
}

/* An image is named after all of its bytes, holes too. */
static int hash_image(struct unpacker *u, uint64_t offset, size_t len, struct error *err)
{
	static const uint8_t zeros[BUNDLE_BLOCK_LEN];
	bool sound = true;

	for (uint64_t at = u->image_hashed; sound && at < offset;
	     at += MIN(offset - at, sizeof(zeros)))
		sound = EVP_DigestUpdate(u->image_hash, zeros, MIN(offset - at, sizeof(zeros)));
	u->image_hashed = offset + len;
	if (!sound || !EVP_DigestUpdate(u->image_hash, u->bytes, len))
		return fail(err, ERR_INTERNAL, "SHA-256 failed");
	return 0;
}

static int check_image(struct unpacker *u, struct error *err)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	char hex[2 * sizeof(digest) + 1];

	if (!u->snapshot.lens[BUNDLE_IMAGE])
		return 0;
	if (hash_image(u, u->snapshot.lens[BUNDLE_IMAGE], 0, err) < 0)
		return -1;
	if (!EVP_DigestFinal_ex(u->image_hash, digest, NULL) ||
	    !OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, digest, sizeof(digest), '\0'))
		return fail(err, ERR_INTERNAL, "SHA-256 failed");
	if (strcasecmp(hex, u->snapshot.machine.image) != 0)
		return fail(err, ERR_INVALID,
			    "the file is damaged: its root image does not match its digest");
	return 0;
}

static int pass_piece(struct unpacker *u, struct reader payload, struct error *err)
{
	struct bundle_report report = { .kind = BUNDLE_PIECE };
	struct bundle_piece *piece = &report.piece;
	size_t len;

	piece->file = reader_u32(&payload);
	piece->offset = reader_u64(&payload);
	if (payload.bad)
		return fail_order(err);
	len = ZSTD_decompressDCtx(u->zstd, u->bytes, sizeof(u->bytes), payload.at, payload.left);
	if (ZSTD_isError(len))
		return fail(err, ERR_INVALID,
			    "the file is damaged: a piece is not up to 1 MiB in zstd's format (%s)",
			    ZSTD_getErrorName(len));
	piece->len = (uint32_t)len;
	if (!bundle_piece_fits(&u->snapshot, &u->last, piece))
		return fail(err, ERR_INVALID,
			    "the file is damaged: a piece is out of order, or outside its file");
	u->last = *piece;
	if (piece->file == BUNDLE_IMAGE && hash_image(u, piece->offset, len, err) < 0)
		return -1;
	return report_send(u->reports_fd, &report, u->bytes, len, err);
}

int unpack(int stream_fd, int reports_fd, struct error *err)
{
	__attribute__((cleanup(unpacker_free))) struct unpacker *u = xcalloc(1, sizeof(*u));
	struct reader payload;
	uint32_t type;

	u->records.fd = stream_fd;
	u->reports_fd = reports_fd;
	u->zstd = ZSTD_createDCtx();
	u->image_hash = EVP_MD_CTX_new();
	if (!u->zstd || !u->image_hash || !EVP_DigestInit_ex(u->image_hash, EVP_sha256(), NULL))
		return fail(err, ERR_INTERNAL, "out of memory");
	if (read_description(u, err) < 0)
		return -1;
	do {
		if (records_read(&u->records, &type, &payload, err) < 0 ||
		    (type == RECORD_PIECE && pass_piece(u, payload, err) < 0))
			return -1;
	} while (type == RECORD_PIECE);
	if (type != RECORD_END || payload.left)
		return fail_order(err);
	return records_expect_end(&u->records, err) < 0 ? -1 : check_image(u, err);
}
