/*
 * tarball.c - two of libarchive's readers, one on the other. The lower decompresses and the upper
 * parses, so that what passes between them can be counted and hashed.
 * Runs in: importer. Trusts: no byte of the input.
 */
#include "tarball.h"

#include <archive.h>
#include <errno.h>
#include <string.h>

#include "digest.h"
#include "lib/file.h"
#include "progress.h"
#include "spool.h"

#define RECORD_LEN 512

struct tarball {
	int fd;
	const struct member *member; /* NULL for a stream */
	const char *diff_id; /* NULL unless it is still to be checked */
	SHA256_CTX hash;
	struct archive *bytes, *entries;
	uint64_t packed_len, len;
	uint64_t *total_len, own_total_len;
	uint64_t file_len, file_done;
	bool is_input_over, is_over, has_failed;
	struct error failure; /* what a callback met, which libarchive only knows as -1 */
	uint8_t chunk[256 * KIB];
};

static int fail_truncated(struct error *err)
{
	return fail(err, ERR_INVALID, "the archive is truncated");
}

static int fail_reading(const struct tarball *t, struct archive *archive, struct error *err)
{
	const char *cause = archive_error_string(archive);

	if (t->has_failed) {
		*err = t->failure;
		return -1;
	}
	if (cause && strcasestr(cause, "unrecognized archive format"))
		return fail(err, ERR_INVALID, "it is not a tar archive, plain or in gzip or zstd");
	if (t->is_over || (t->is_input_over && archive == t->bytes))
		return fail_truncated(err);
	return fail(err, ERR_INVALID, "the archive is damaged: %s", cause ? cause : "bad header");
}

static ssize_t read_input(struct tarball *t)
{
	size_t len;

	if (!t->member)
		return read(t->fd, t->chunk, sizeof(t->chunk));
	len = MIN(t->member->len - t->packed_len, sizeof(t->chunk));
	if (fd_read_at(t->fd, t->chunk, len, t->member->offset + t->packed_len) < 0)
		return -1;
	return (ssize_t)len;
}

static la_ssize_t on_packed(UNUSED struct archive *archive, void *context, const void **bytes)
{
	struct tarball *t = context;
	const ssize_t len = read_input(t);

	*bytes = t->chunk;
	if (len < 0 || (t->packed_len += (size_t)len) > IMPORTER_LEN_MAX) {
		t->has_failed = true;
		return len < 0 ? fail_errno(&t->failure, "read the archive")
			       : spool_fail_too_large(&t->failure);
	}
	t->is_input_over = len == 0;
	progress_advance((size_t)len);
	return len;
}

static ssize_t unpack(struct tarball *t, const void **bytes, struct error *err)
{
	la_int64_t offset;
	size_t len = 0;
	const int status =
		t->is_over ? ARCHIVE_EOF : archive_read_data_block(t->bytes, bytes, &len, &offset);

	if (status == ARCHIVE_EOF) {
		t->is_over = true;
		return 0;
	}
	if (status != ARCHIVE_OK)
		return fail_reading(t, t->bytes, err);
	t->len += len;
	if ((*t->total_len += len) > IMPORTER_LEN_MAX)
		return spool_fail_too_large(err);
	if (t->diff_id)
		SHA256_Update(&t->hash, *bytes, len);
	progress_work(len);
	return (ssize_t)len;
}

/* Some tools, umoci for one, end a layer with its last file's last byte. Docker takes that. */
static la_ssize_t on_unpacked(UNUSED struct archive *archive, void *context, const void **bytes)
{
	static const uint8_t padding[RECORD_LEN];
	struct tarball *t = context;
	const bool was_over = t->is_over;
	const ssize_t len = unpack(t, bytes, &t->failure);

	t->has_failed |= len < 0;
	if (len || was_over || !t->member)
		return len;
	*bytes = padding;
	return (la_ssize_t)(ROUND_UP(t->len, RECORD_LEN) - t->len);
}

static int open_bytes(struct tarball *t, struct error *err)
{
	struct archive_entry *whole;
	int status;

	if (archive_read_support_filter_gzip(t->bytes) ||
	    archive_read_support_filter_zstd(t->bytes) ||
	    archive_read_support_format_raw(t->bytes) ||
	    archive_read_support_format_empty(t->bytes) ||
	    archive_read_open(t->bytes, t, NULL, on_packed, NULL))
		return fail_reading(t, t->bytes, err);
	status = archive_read_next_header(t->bytes, &whole);
	t->is_over = status == ARCHIVE_EOF;
	if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
		return fail_reading(t, t->bytes, err);
	if (!t->member || archive_filter_code(t->bytes, 0) != ARCHIVE_FILTER_NONE)
		return 0;
	/* It is not compressed, so it was hashed as it arrived. */
	status = digest_check(t->member->digest, t->diff_id, err);
	t->diff_id = NULL;
	return status;
}

static int open_readers(struct tarball *t, struct error *err)
{
	t->bytes = archive_read_new();
	t->entries = archive_read_new();
	if (!t->bytes || !t->entries || !SHA256_Init(&t->hash))
		return fail(err, ERR_INTERNAL, "out of memory");
	if (open_bytes(t, err) < 0)
		return -1;
	if (archive_read_support_format_tar(t->entries) ||
	    archive_read_support_format_empty(t->entries) ||
	    archive_read_open(t->entries, t, NULL, on_unpacked, NULL))
		return fail_reading(t, t->entries, err);
	return 0;
}

struct tarball *tarball_open_layer(int fd, const struct member *member, const char *diff_id,
				   uint64_t *unpacked_len, struct error *err)
{
	struct tarball *t = xcalloc(1, sizeof(*t));

	t->fd = fd;
	t->member = member;
	t->diff_id = diff_id;
	t->total_len = unpacked_len ? unpacked_len : &t->own_total_len;
	if (open_readers(t, err) < 0)
		tarball_close(&t);
	return t;
}

struct tarball *tarball_open_stream(int fd, struct error *err)
{
	return tarball_open_layer(fd, NULL, NULL, NULL, err);
}

void tarball_close(struct tarball **tarball)
{
	if (!*tarball)
		return;
	archive_read_free((*tarball)->entries);
	archive_read_free((*tarball)->bytes);
	free(*tarball);
	*tarball = NULL;
}

static int check_end(struct tarball *t, struct error *err)
{
	char digest[IMAGE_DIGEST_SIZE];
	const void *rest;

	if (!t->member && !t->len)
		return fail(err, ERR_INVALID, "the archive is empty");
	/* libarchive also takes the input's end for the archive's, but only a mark has a length. */
	if (!t->member &&
	    archive_filter_bytes(t->entries, 0) == archive_read_header_position(t->entries))
		return fail_truncated(err);
	if (!t->diff_id)
		return 0;
	while (!t->is_over)
		if (unpack(t, &rest, err) < 0)
			return -1;
	digest_finish(&t->hash, digest);
	return digest_check(digest, t->diff_id, err);
}

/* In the C locale, libarchive warns of a name that is not ASCII, and gives its bytes unchanged. */
static bool only_kept_a_name(struct archive *archive)
{
	const char *warning = archive_error_string(archive);

	return warning && strstr(warning, "can't be converted");
}

int tarball_next(struct tarball *t, struct archive_entry **entry, struct error *err)
{
	int status;

	errno = 0; /* libarchive looks at it after such a name */
	status = archive_read_next_header(t->entries, entry);
	if (status == ARCHIVE_EOF && !t->has_failed)
		return check_end(t, err);
	if (status != ARCHIVE_OK && !(status == ARCHIVE_WARN && only_kept_a_name(t->entries)))
		return fail_reading(t, t->entries, err);
	if (!archive_entry_pathname(*entry) || archive_entry_size(*entry) < 0)
		return fail(err, ERR_INVALID, "the archive is damaged: a file has no name or size");
	t->file_len = (uint64_t)archive_entry_size(*entry);
	t->file_done = 0;
	if (t->file_len > IMPORTER_LEN_MAX && !archive_entry_sparse_count(*entry))
		return spool_fail_too_large(err);
	return 1;
}

int tarball_read(struct tarball *t, struct tarball_data *data, struct error *err)
{
	la_int64_t offset = 0;
	const int status = archive_read_data_block(t->entries, &data->bytes, &data->len, &offset);

	if (status == ARCHIVE_EOF)
		return 0;
	if (status != ARCHIVE_OK)
		return fail_reading(t, t->entries, err);
	if ((uint64_t)archive_filter_bytes(t->entries, 0) + data->len > t->len)
		return fail_truncated(err); /* the padding is no data */
	data->offset = (uint64_t)offset;
	if (data->offset < t->file_done || data->offset > t->file_len ||
	    data->len > t->file_len - data->offset)
		return fail(err, ERR_INVALID,
			    "the archive is damaged: a sparse file's map is wrong");
	t->file_done = data->offset + data->len;
	return 1;
}
