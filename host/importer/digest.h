/*
 * digest.h - SHA-256, spelt as images spell it.
 */
#pragma once

/* Unlike EVP, these calls need no providers, and so no system call that the jail would refuse. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "lib/error.h"
#include "lib/image_control.h"

#define DIGEST_PREFIX "sha256:"

void digest_finish(SHA256_CTX *hash, char digest[IMAGE_DIGEST_SIZE]);
/* The failure's text has no subject: wrap it. */
int digest_check(const char *actual, const char *expected, struct error *err);
