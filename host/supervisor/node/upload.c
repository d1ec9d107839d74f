/*
 * upload.c - cutting files into pieces, and joining them.
 * Runs in: supervisor, which moves a guest's bytes and acts on none. Trusts: no piece's offsets.
 */
#include "node/upload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "capacity.h"
#include "lib/file.h"
#include "node/courier.h"
#include "node/entry.h"
#include "node/turnstile.h"
#include "saved.h"

#define PIECE_LEN (8 * MIB)
#define UPLOADS_AT_ONCE 32 /* each way */
#define MEMO_NAME "user.redoubt.upload"

/* Each takes a thread of `cluster`, and a few pieces' worth of memory there and here. */
static struct turnstile sending = TURNSTILE(UPLOADS_AT_ONCE), fetching = TURNSTILE(UPLOADS_AT_ONCE);

uint64_t upload_era(const char *name)
{
	return strtoull(name, NULL, 16);
}

/* Adds the runs from `*at` on, until the piece is full. It stays empty at the file's end. */
static int fill_piece(int fd, uint64_t *at, struct buf *piece, struct error *err)
{
	while (piece->len < PIECE_LEN) {
		const off_t start = lseek(fd, (off_t)*at, SEEK_DATA);
		const off_t end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);
		const size_t len = MIN((size_t)(end - start), PIECE_LEN - piece->len);

		if (end < 0)
			return errno == ENXIO ? 0 : fail_errno(err, "read a saved file");
		buf_u64(piece, (uint64_t)start);
		buf_u32(piece, (uint32_t)len);
		if (fd_read_at(fd, buf_reserve(piece, len), len, (uint64_t)start) < 0)
			return fail_errno(err, "read a saved file");
		piece->len += len;
		*at = (uint64_t)start + len;
	}
	return 0;
}

int upload_send(int fd, const char *digest, uint64_t era, struct upload *upload, struct error *err)
{
	const struct path stem =
		path_of("%016" PRIx64 "-%.32s-", era, entry_disguise("file", digest).text);
	AUTO_PLACE struct turnstile *place = turnstile_enter(&sending);
	AUTO_FD int store = -1;
	char random[17];

	if (!era)
		return fail(err, ERR_UNAVAILABLE, "this node has yet to hear from etcd");
	if (fgetxattr(fd, MEMO_NAME, upload, sizeof(*upload)) == sizeof(*upload) &&
	    strncmp(upload->name, stem.text, strlen(stem.text)) == 0)
		return 0;
	secret_hex(random, sizeof(random));
	*upload = (struct upload){ 0 };
	TEXT_COPY(upload->name, path_of("%s%s", stem.text, random).text);
	store = courier_open_store(&membership->charter, err);
	for (uint64_t at = 0;; upload->pieces++) {
		AUTO_BUF struct buf piece = { 0 };

		if (store < 0 || fill_piece(fd, &at, &piece, err) < 0)
			return -1;
		if (!piece.len)
			break;
		if (courier_object(store, OBJECT_PUT,
				   path_of("%s/%u", upload->name, upload->pieces).text,
				   buf_reader(&piece), NULL, err) < 0)
			return -1;
	}
	fsetxattr(fd, MEMO_NAME, upload, sizeof(*upload), 0); /* it only saves time */
	return 0;
}

static int write_piece(int fd, uint64_t file_len, struct reader piece, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0 || capacity_check_disk(&capacity, err) < 0)
		return -1;
	while (piece.left) {
		const uint64_t offset = reader_u64(&piece);
		const size_t len = reader_u32(&piece);
		const void *bytes = reader_take(&piece, len);

		if (piece.bad || offset > file_len || len > file_len - offset)
			return fail(err, ERR_INCOMPATIBLE, "an object in S3 is malformed");
		if (fd_write_at(fd, bytes, len, offset) < 0)
			return saved_fail(err, "write a saved file");
	}
	return 0;
}

/* It has its size from the start: XFS would fill the holes behind writes that extend a file. */
int upload_fetch(const struct parcel_file *file, int fd, struct error *err)
{
	AUTO_PLACE struct turnstile *place = turnstile_enter(&fetching);
	AUTO_FD int store = courier_open_store(&membership->charter, err);
	AUTO_BUF struct buf piece = { 0 };

	if (store < 0)
		return -1;
	if (ftruncate(fd, (off_t)file->len) < 0)
		return saved_fail(err, "size a file");
	for (uint32_t i = 0; i < file->pieces; i++)
		if (courier_object(store, OBJECT_GET, path_of("%s/%u", file->upload, i).text,
				   reader_of(NULL, 0), &piece, err) < 0 ||
		    write_piece(fd, file->len, buf_reader(&piece), err) < 0)
			return -1;
	return 0;
}
