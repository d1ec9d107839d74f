/*
 * root.c - dm-verity on the running slot, whose hash tree follows its file system.
 * Runs in: steward, in the initrd. Trusts: only the command line.
 */
#include "root.h"

#include <libcryptsetup.h>
#include <openssl/crypto.h>
#include <string.h>

#include "layout.h"

#define BLOCK_LEN 4096

static int activate(const char *path, uint64_t blocks, const uint8_t *hash, size_t hash_len)
{
	struct crypt_params_verity tree = {
		.hash_name = "sha256",
		.data_device = path,
		.salt = "",
		.hash_type = 1,
		.data_block_size = BLOCK_LEN,
		.hash_block_size = BLOCK_LEN,
		.data_size = blocks,
		.hash_area_offset = blocks * BLOCK_LEN,
		.flags = CRYPT_VERITY_NO_HEADER,
	};
	struct crypt_device *device = NULL;
	int status = crypt_init(&device, path);

	if (status >= 0)
		status = crypt_format(device, CRYPT_VERITY, NULL, NULL, NULL, NULL, 0, &tree);
	if (status >= 0)
		status = crypt_activate_by_volume_key(device, "root", (const char *)hash, hash_len,
						      CRYPT_ACTIVATE_READONLY);
	crypt_free(device);
	return status;
}

int root_open(const char *description, struct error *err)
{
	const char *colon = strchrnul(description, ':');
	AUTO_FREE char *hex = xmemdup(description, (size_t)(colon - description));
	struct layout layout;
	uint8_t hash[32];
	size_t len;
	int status;

	if (!*colon || !OPENSSL_hexstr2buf_ex(hash, sizeof(hash), &len, hex, '\0'))
		return fail(err, ERR_INVALID, "the command line does not describe a root");
	if (layout_find_own(&layout, PARTITION_DATA, err) < 0)
		return -1;
	status = activate(layout.parts[PARTITION_SLOTS + layout.slot].path,
			  strtoull(colon + 1, NULL, 10), hash, len);
	return status < 0 ? fail(err, ERR_INTERNAL, "open the root: %s", strerror(-status)) : 0;
}
