/*
 * records.c - writing and reading chained records.
 * Runs in: bundle. Trusts: no byte that it reads.
 */
#include "records.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "lib/file.h"

#define MAGIC "RDEXPORT"
#define MAGIC_LEN (sizeof(MAGIC) - 1)
#define HEAD_LEN 8 /* of a record */

void records_free(struct records *records)
{
	EVP_MD_CTX_free(records->hash);
	buf_free(&records->bytes);
}

/* Makes `digest` cover the first `len` bytes in hand as well. */
static int extend_chain(struct records *records, size_t len, struct error *err)
{
	const bool is_first = !records->hash;

	if (is_first)
		records->hash = EVP_MD_CTX_new();
	if (!records->hash ||
	    !EVP_DigestInit_ex(records->hash, is_first ? EVP_sha256() : NULL, NULL) ||
	    !EVP_DigestUpdate(records->hash, records->digest,
			      is_first ? 0 : sizeof(records->digest)) ||
	    !EVP_DigestUpdate(records->hash, records->bytes.data, len) ||
	    !EVP_DigestFinal_ex(records->hash, records->digest, NULL))
		return fail(err, ERR_INTERNAL, "SHA-256 failed");
	return 0;
}

static int flush(struct records *records, struct error *err)
{
	if (fd_write(records->fd, records->bytes.data, records->bytes.len) < 0)
		return fail(err, ERR_UNAVAILABLE, "the client has gone");
	return 0;
}

int records_begin_writing(struct records *records, struct error *err)
{
	buf_add(&records->bytes, MAGIC, MAGIC_LEN);
	buf_u32(&records->bytes, RECORDS_VERSION);
	return extend_chain(records, records->bytes.len, err) < 0 ? -1 : flush(records, err);
}

struct buf *records_draft(struct records *records, enum record_type type)
{
	records->bytes.len = 0;
	buf_u32(&records->bytes, type);
	buf_u32(&records->bytes, 0);
	return &records->bytes;
}

int records_write(struct records *records, struct error *err)
{
	const uint32_t len = htole32((uint32_t)(records->bytes.len - HEAD_LEN));

	memcpy(records->bytes.data + HEAD_LEN - sizeof(len), &len, sizeof(len));
	if (extend_chain(records, records->bytes.len, err) < 0)
		return -1;
	buf_add(&records->bytes, records->digest, sizeof(records->digest));
	return flush(records, err);
}

/* Adds `len` bytes to those in hand. */
static int fill(struct records *records, size_t len, struct error *err)
{
	while (len) {
		ssize_t got = read(records->fd, buf_reserve(&records->bytes, len), len);

		if (got <= 0)
			return fail(err, ERR_INVALID,
				    "the file is cut short: it ends after %" PRIu64 " bytes",
				    records->position);
		records->bytes.len += (size_t)got;
		records->position += (size_t)got;
		len -= (size_t)got;
	}
	return 0;
}

int records_begin_reading(struct records *records, struct error *err)
{
	const int filled = fill(records, MAGIC_LEN + sizeof(uint32_t), err);
	struct reader r = buf_reader(&records->bytes);
	const void *magic = reader_take(&r, MAGIC_LEN);
	const uint32_t version = reader_u32(&r);

	if (!magic || memcmp(magic, MAGIC, MAGIC_LEN) != 0)
		return fail(err, ERR_INVALID, "the file is not a Redoubt export");
	if (filled < 0)
		return -1;
	if (version > RECORDS_VERSION)
		return fail(
			err, ERR_INCOMPATIBLE,
			"the file has version %u, from a later Redoubt: this one reads up to %d",
			version, RECORDS_VERSION);
	if (version == 0)
		return fail(err, ERR_INVALID, "the file is damaged: there is no version 0");
	return extend_chain(records, records->bytes.len, err);
}

static int fail_record(uint64_t position, const char *fault, struct error *err)
{
	return fail(err, ERR_INVALID, "the file is damaged: the record at byte %" PRIu64 " %s",
		    position, fault);
}

int records_read(struct records *records, uint32_t *type, struct reader *payload, struct error *err)
{
	const uint64_t start = records->position;
	struct reader head;
	size_t len;

	records->bytes.len = 0;
	if (fill(records, HEAD_LEN, err) < 0)
		return -1;
	head = buf_reader(&records->bytes);
	*type = reader_u32(&head);
	len = reader_u32(&head);
	if (len > RECORD_PAYLOAD_MAX)
		return fail_record(start, "is too long", err);
	if (fill(records, len + sizeof(records->digest), err) < 0 ||
	    extend_chain(records, HEAD_LEN + len, err) < 0)
		return -1;
	if (memcmp(records->bytes.data + HEAD_LEN + len, records->digest,
		   sizeof(records->digest)) != 0)
		return fail_record(start, "does not match its checksum", err);
	*payload = reader_of(records->bytes.data + HEAD_LEN, len);
	return 0;
}

int records_expect_end(struct records *records, struct error *err)
{
	uint8_t byte;

	if (read(records->fd, &byte, 1) != 0)
		return fail(err, ERR_INVALID, "the file is damaged: it goes on after its end");
	return 0;
}
