/*
 * records.h - the framing of an export (docs/export.md), over a blocking descriptor.
 *
 * It is "RDEXPORT" and a u32 version, then records: u32 type, u32 length, the payload, and the
 * SHA-256 of the digest before and those three. The first digest is that of the opening 12 bytes.
 * So a record is proved whole, and in its place, before anything reads its payload.
 */
#pragma once

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "lib/buf.h"
#include "lib/error.h"

#define RECORDS_VERSION 1
#define RECORD_PAYLOAD_MAX (MIB + 64 * KIB)

enum record_type { RECORD_SNAPSHOT = 1, RECORD_PIECE, RECORD_END };

/* Zeroed, but for `fd`, before it is begun. */
struct records {
	int fd;
	uint64_t position;
	EVP_MD_CTX *hash;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	struct buf bytes; /* the record in hand */
};

void records_free(struct records *records);

int records_begin_writing(struct records *records, struct error *err);
/* Gives the buffer to which a record's payload is to be added, before records_write(). */
struct buf *records_draft(struct records *records, enum record_type type);
int records_write(struct records *records, struct error *err);

int records_begin_reading(struct records *records, struct error *err);
/* `payload` is good until the next call. */
int records_read(struct records *records, uint32_t *type, struct reader *payload,
		 struct error *err);
/* Fails unless the stream ends here. */
int records_expect_end(struct records *records, struct error *err);
