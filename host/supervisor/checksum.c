/*
 * checksum.c - digests of saved files.
 * Runs in: supervisor. It hashes what guests wrote, and never acts on any of it.
 */
#include "checksum.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/file.h"
#include "saved.h"
#include "secret.h"

#define BLOCK_LEN (4 * KIB)
#define CHUNK_LEN (256 * KIB)
#define LIST_NAME "checksums"
#define MEMO_NAME "user.redoubt.digest"

/* Kept on the inode, so that all links to a layer share it. */
struct memo {
	struct {
		char boot_id[UUID_SIZE + 3];
		int64_t len, modified_s, modified_ns;
	} taken;
	uint8_t digest[DIGEST_LEN];
};

static bool hash_range(EVP_MD_CTX *context, int fd, uint64_t start, uint64_t end)
{
	static const uint8_t zeros[BLOCK_LEN];
	AUTO_FREE uint8_t *chunk = xreallocarray(NULL, CHUNK_LEN, 1);

	for (; start < end; start += CHUNK_LEN) {
		size_t len = MIN(CHUNK_LEN, end - start);

		if (fd_read_at(fd, chunk, len, start) < 0)
			return false;
		for (size_t at = 0; at < len; at += BLOCK_LEN) {
			size_t block_len = MIN(BLOCK_LEN, len - at);
			uint64_t offset = start + at;

			if (memcmp(chunk + at, zeros, block_len) != 0 &&
			    (!EVP_DigestUpdate(context, &offset, sizeof(offset)) ||
			     !EVP_DigestUpdate(context, chunk + at, block_len)))
				return false;
		}
	}
	return true;
}

static bool hash_file(int fd, uint64_t len, uint8_t digest[DIGEST_LEN])
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool sound = context && EVP_DigestInit(context, EVP_sha256()) &&
		     EVP_DigestUpdate(context, &len, sizeof(len));

	for (uint64_t end = 0; sound && end < len;) {
		off_t start = lseek(fd, (off_t)end, SEEK_DATA);
		off_t hole = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);

		if (hole < 0) {
			sound = errno == ENXIO;
			break;
		}
		end = MIN(ROUND_UP((uint64_t)hole, BLOCK_LEN), len);
		sound = hash_range(context, fd, (uint64_t)start / BLOCK_LEN * BLOCK_LEN, end);
	}
	sound = sound && EVP_DigestFinal(context, digest, NULL);
	EVP_MD_CTX_free(context);
	return sound;
}

static int find_digest(int fd, struct memo *memo)
{
	AUTO_FD int boot = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct memo kept;
	struct stat file;

	if (fstat(fd, &file) < 0 || read(boot, memo->taken.boot_id, UUID_SIZE) < 0)
		return -1;
	memo->taken.len = file.st_size;
	memo->taken.modified_s = file.st_mtim.tv_sec;
	memo->taken.modified_ns = file.st_mtim.tv_nsec;
	if (fgetxattr(fd, MEMO_NAME, &kept, sizeof(kept)) == sizeof(kept) &&
	    memcmp(&kept.taken, &memo->taken, sizeof(kept.taken)) == 0) {
		*memo = kept;
		return 0;
	}
	if (!hash_file(fd, (uint64_t)file.st_size, memo->digest))
		return -1;
	fsetxattr(fd, MEMO_NAME, memo, sizeof(*memo), 0); /* it only saves time */
	return 0;
}

int checksum_of_file(int fd, char digest[CHECKSUM_SIZE], struct error *err)
{
	struct memo memo = { 0 };

	if (find_digest(fd, &memo) < 0)
		return saved_fail(err, "read a file");
	OPENSSL_buf2hexstr_ex(digest, CHECKSUM_SIZE, NULL, memo.digest, DIGEST_LEN, '\0');
	return 0;
}

/* Appends the file's line. */
static int describe(int dir_fd, const char *name, bool flush, struct buf *list, struct error *err)
{
	AUTO_FD int fd = saved_open(dir_fd, name, err);
	char hex[2 * DIGEST_LEN + 1];
	struct memo memo = { 0 };

	if (fd < 0)
		return -1;
	if (flush)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); /* while it is being hashed */
	if (find_digest(fd, &memo) < 0 || (flush && fsync(fd) < 0))
		return saved_fail(err, name);
	OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, memo.digest, DIGEST_LEN, '\0');
	buf_printf(list, "%s %s\n", hex, name);
	return 0;
}

/* The files in the order of their lines. The manifest is proved before it is read. */
static struct path name_of(uint32_t index, bool has_image)
{
	static const char *const first[] = { "manifest", "disk", SAVED_IMAGE, "state" };

	index += !has_image && index >= 2;
	return index < ARRAY_LEN(first) ? path_of("%s", first[index])
					: saved_layer_name(index - (uint32_t)ARRAY_LEN(first));
}

static uint32_t count_files(uint32_t layers, bool has_image)
{
	return (layers ? 3 + layers : 2) + has_image;
}

int checksum_commit(int dir_fd, struct error *err)
{
	AUTO_FD int parent = saved_open(dir_fd, "..", err);
	AUTO_BUF struct buf list = { 0 };
	const bool has_image = saved_image_mib(dir_fd) > 0;
	struct manifest manifest;

	if (parent < 0 || saved_read_manifest(dir_fd, &manifest, err) < 0)
		return -1;
	for (uint32_t i = 0; i < count_files(manifest.layers, has_image); i++)
		if (describe(dir_fd, name_of(i, has_image).text, true, &list, err) < 0)
			return -1;
	if (file_replace(dir_fd, LIST_NAME, list.data, list.len, err) < 0)
		return -1;
	return fsync(parent) < 0 ? saved_fail(err, "sync a directory") : 0;
}

static int fail_damaged(struct error *err)
{
	err->kind = ERR_INCOMPATIBLE;
	return fail_wrap(err, "it is damaged");
}

int checksum_verify(int dir_fd, bool disk_only, struct error *err)
{
	AUTO_BUF struct buf kept = { 0 }, found = { 0 };
	struct manifest manifest = { 0 };
	bool has_image;

	if (file_read(dir_fd, LIST_NAME, 16 * KIB, &kept, err) < 0)
		return fail_damaged(err);
	has_image = strstr((const char *)kept.data, " " SAVED_IMAGE "\n");
	for (uint32_t i = 0; i < count_files(disk_only ? 0 : manifest.layers, has_image); i++) {
		if (describe(dir_fd, name_of(i, has_image).text, false, &found, err) < 0)
			return fail_damaged(err);
		if (found.len > kept.len || memcmp(found.data, kept.data, found.len) != 0) {
			error_set(err, ERR_INVALID, "its file %s does not match its checksum",
				  name_of(i, has_image).text);
			return fail_damaged(err);
		}
		if (i == 0 && saved_read_manifest(dir_fd, &manifest, err) < 0)
			return -1;
	}
	return 0;
}
