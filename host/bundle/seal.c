/*
 * seal.c - pieces that zstd compresses and libsodium's secretstream encrypts, which also proves
 * their order and their end.
 * Runs in: bundle. Trusts: nothing of a backup.
 */
#include "seal.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <zstd.h>

#include "lib/bundle_protocol.h"
#include "lib/file.h"

#define STREAM(name) crypto_secretstream_xchacha20poly1305_##name
#define MAGIC "RDBT-BAK"
#define VERSION 1
#define PLAIN_MAX MIB
#define PACKED_MAX ZSTD_COMPRESSBOUND(PLAIN_MAX)
#define SEALED_MAX (PACKED_MAX + STREAM(ABYTES))

struct head {
	char magic[8];
	uint32_t version;
	uint8_t nonce[STREAM(HEADERBYTES)];
};

static struct {
	uint8_t key[BACKUP_KEY_LEN];
	struct head head; /* authenticated with each piece */
	STREAM(state) stream;
	uint8_t plain[PLAIN_MAX], packed[PACKED_MAX], sealed[SEALED_MAX];
} work;

static int begin(int key_fd, struct error *err)
{
	if (sodium_init() < 0 || fd_read_at(key_fd, work.key, sizeof(work.key), 0) < 0)
		return fail(err, ERR_INTERNAL, "there is no key");
	return 0;
}

/* Less than a whole piece is the last. */
static ssize_t read_plain(int fd)
{
	size_t len = 0;

	for (ssize_t got = 1; got && len < PLAIN_MAX; len += (size_t)got)
		if ((got = read(fd, work.plain + len, PLAIN_MAX - len)) < 0)
			return -1;
	return (ssize_t)len;
}

static int fail_unsent(struct error *err)
{
	return fail(err, ERR_UNAVAILABLE, "the backup is no longer being read");
}

int seal(int in_fd, int out_fd, int key_fd, struct error *err)
{
	work.head = (struct head){ .version = VERSION };
	memcpy(work.head.magic, MAGIC, sizeof(work.head.magic));
	if (begin(key_fd, err) < 0)
		return -1;
	STREAM(init_push)(&work.stream, work.head.nonce, work.key);
	if (fd_write(out_fd, &work.head, sizeof(work.head)) < 0)
		return fail_unsent(err);
	for (ssize_t plain_len = PLAIN_MAX; plain_len == PLAIN_MAX;) {
		size_t packed_len;
		uint32_t len;

		plain_len = read_plain(in_fd);
		if (plain_len < 0)
			return fail_errno(err, "read the state");
		packed_len =
			ZSTD_compress(work.packed, PACKED_MAX, work.plain, (size_t)plain_len, 1);
		if (ZSTD_isError(packed_len))
			return fail(err, ERR_INTERNAL, "zstd: %s", ZSTD_getErrorName(packed_len));
		STREAM(push)(&work.stream, work.sealed, NULL, work.packed, packed_len,
			     (const uint8_t *)&work.head, sizeof(work.head),
			     plain_len == PLAIN_MAX ? STREAM(TAG_MESSAGE) : STREAM(TAG_FINAL));
		len = (uint32_t)(packed_len + STREAM(ABYTES));
		if (fd_write(out_fd, &len, sizeof(len)) < 0 ||
		    fd_write(out_fd, work.sealed, len) < 0)
			return fail_unsent(err);
	}
	return 0;
}

static int read_head(int fd, struct error *err)
{
	if (fd_read(fd, &work.head, sizeof(work.head)) < 0 ||
	    memcmp(work.head.magic, MAGIC, sizeof(work.head.magic)) != 0)
		return fail(err, ERR_INVALID, "it is not a backup of Redoubt");
	if (work.head.version != VERSION)
		return fail(err, ERR_INCOMPATIBLE, "its format is %u, from a later Redoubt",
			    work.head.version);
	STREAM(init_pull)(&work.stream, work.head.nonce, work.key);
	return 0;
}

int unseal(int in_fd, int out_fd, int key_fd, struct error *err)
{
	uint8_t tag = STREAM(TAG_MESSAGE);

	if (begin(key_fd, err) < 0 || read_head(in_fd, err) < 0)
		return -1;
	for (bool is_first = true; tag != STREAM(TAG_FINAL); is_first = false) {
		size_t plain_len;
		uint32_t len;

		if (fd_read(in_fd, &len, sizeof(len)) < 0 ||
		    (len <= SEALED_MAX && fd_read(in_fd, work.sealed, len) < 0))
			return fail(err, ERR_INVALID, "the backup is cut short");
		if (len > SEALED_MAX ||
		    STREAM(pull)(&work.stream, work.packed, NULL, &tag, work.sealed, len,
				 (const uint8_t *)&work.head, sizeof(work.head)) < 0)
			return fail(err, ERR_INVALID, "the backup is altered or damaged%s",
				    is_first ? ", or was made under another recovery key" : "");
		plain_len =
			ZSTD_decompress(work.plain, PLAIN_MAX, work.packed, len - STREAM(ABYTES));
		if (ZSTD_isError(plain_len))
			return fail(err, ERR_INVALID, "the backup is malformed");
		if (fd_write(out_fd, work.plain, plain_len) < 0)
			return fail_unsent(err);
	}
	return read(in_fd, &tag, 1) == 0
		       ? 0
		       : fail(err, ERR_INVALID, "the backup goes on after its end");
}
