/*
 * digest.c - writing and comparing digests.
 * Runs in: importer.
 */
#include "digest.h"

#include <stdio.h>
#include <string.h>

void digest_finish(SHA256_CTX *hash, char digest[IMAGE_DIGEST_SIZE])
{
	uint8_t bytes[SHA256_DIGEST_LENGTH];
	char *hex = stpcpy(digest, DIGEST_PREFIX);

	SHA256_Final(bytes, hash);
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
}

int digest_check(const char *actual, const char *expected, struct error *err)
{
	if (strcmp(actual, expected) == 0)
		return 0;
	return fail(err, ERR_INVALID, "wrong digest: expected %.71s, but it is %s", expected,
		    actual);
}
