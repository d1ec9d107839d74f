/*
 * image.c - zstd to a sparse file.
 * Runs in: steward. Trusts: the hash that the system names, not the medium's bytes.
 */
#include "image.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "lib/file.h"
#include "lib/log.h"

#define DIGEST_LEN 32
#define HEX_LEN (2UL * DIGEST_LEN)
#define PAGE (4 * KIB)
#define CHUNK MIB

struct unpacker {
	int from, to;
	uint64_t at, end; /* in `from` */
	ZSTD_DCtx *zstd;
	EVP_MD_CTX *hash;
	uint64_t written;
	uint8_t in[CHUNK], out[CHUNK];
};

static void unpacker_free(struct unpacker **unpacker)
{
	drop_fd(&(*unpacker)->to);
	ZSTD_freeDCtx((*unpacker)->zstd);
	EVP_MD_CTX_free((*unpacker)->hash);
	free(*unpacker);
}

static bool page_is_zero(const uint8_t *bytes, size_t left)
{
	for (size_t at = 0; at < MIN(left, PAGE); at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bytes + at, MIN(left - at, sizeof(word)));
		if (word)
			return false;
	}
	return true;
}

static int append(struct unpacker *u, size_t len, struct error *err)
{
	/* The size comes first: XFS would fill the holes behind writes that extend a file. */
	if (ftruncate(u->to, (off_t)(u->written + len)) < 0)
		return fail_errno(err, "write");
	for (size_t start = 0, end; start < len; start = end + PAGE) {
		for (end = start; end < len && !page_is_zero(u->out + end, len - end);)
			end = MIN(end + PAGE, len);
		if (fd_write_at(u->to, u->out + start, end - start, u->written + start) < 0)
			return fail_errno(err, "write");
	}
	u->written += len;
	return EVP_DigestUpdate(u->hash, u->out, len) ? 0
						      : fail(err, ERR_INTERNAL, "SHA-256 failed");
}

/* A file that ends early needs no check here, as its hash will be wrong. */
static int decompress(struct unpacker *u, struct error *err)
{
	ZSTD_inBuffer in = { .src = u->in };
	ZSTD_outBuffer out = { .dst = u->out, .size = CHUNK };

	for (;;) {
		size_t result = ZSTD_decompressStream(u->zstd, &out, &in);
		ssize_t len;

		if (ZSTD_isError(result))
			return fail(err, ERR_INVALID, "it is damaged: %s",
				    ZSTD_getErrorName(result));
		if (out.pos == out.size) {
			if (append(u, out.pos, err) < 0)
				return -1;
			out.pos = 0;
		} else if (in.pos == in.size) {
			len = pread(u->from, u->in, MIN(CHUNK, u->end - u->at), (off_t)u->at);
			if (len <= 0)
				return len < 0 ? fail_errno(err, "read") : append(u, out.pos, err);
			in = (ZSTD_inBuffer){ .src = u->in, .size = (size_t)len };
			u->at += (size_t)len;
		}
	}
}

static int check_hash(struct unpacker *u, const char *name, struct error *err)
{
	uint8_t digest[DIGEST_LEN];
	char hex[HEX_LEN + 1];

	if (!EVP_DigestFinal_ex(u->hash, digest, NULL))
		return fail(err, ERR_INTERNAL, "SHA-256 failed");
	for (size_t i = 0; i < DIGEST_LEN; i++)
		snprintf(hex + 2 * i, 3, "%02x", digest[i]);
	if (strncmp(hex, name, HEX_LEN) != 0)
		return fail(err, ERR_INVALID, "it is damaged: its content does not match its name");
	return 0;
}

/* The file has no name until it is whole, so a failure or a power cut leaves nothing behind. */
static int unpack(struct unpacker *u, int dir_fd, const char *name, struct error *err)
{
	char draft[32];

	u->to = openat(dir_fd, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0400);
	if (u->to < 0)
		return fail_errno(err, "open");
	u->zstd = ZSTD_createDCtx();
	u->hash = EVP_MD_CTX_new();
	if (!u->zstd || !u->hash || !EVP_DigestInit_ex(u->hash, EVP_sha256(), NULL))
		return fail(err, ERR_INTERNAL, "out of memory");
	if (decompress(u, err) < 0 || check_hash(u, name, err) < 0)
		return -1;
	snprintf(draft, sizeof(draft), "/proc/self/fd/%d", u->to);
	if (fsync(u->to) < 0 || linkat(AT_FDCWD, draft, dir_fd, name, AT_SYMLINK_FOLLOW) < 0 ||
	    fsync(dir_fd) < 0)
		return fail_errno(err, "write");
	return 0;
}

int image_unpack(int fd, uint64_t offset, uint64_t len, const char *sha256, const char *to_dir,
		 struct error *err)
{
	__attribute__((cleanup(unpacker_free))) struct unpacker *u = xcalloc(1, sizeof(*u));
	AUTO_FREE char *name = xasprintf("%s.ext4", sha256);
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, to_dir, err);

	u->from = fd;
	u->to = -1;
	u->at = offset;
	u->end = offset + len;
	if (dir_fd < 0)
		return -1;
	if (faccessat(dir_fd, name, F_OK, 0) == 0)
		return 0;
	if (!len)
		return fail(err, ERR_NOT_FOUND, "this release does not carry image %.12s", name);
	log_line("unpacking image %.12s", name);
	return unpack(u, dir_fd, name, err) < 0 ? fail_wrap(err, "unpack image %.12s", name) : 0;
}
