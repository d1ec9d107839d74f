/*
 * trust.h - the certificates that a server may chain to.
 */
#pragma once

#include <openssl/x509_vfy.h>

#include "lib/error.h"

/* The public roots and `ca`, which is PEM or empty; or NULL. */
X509_STORE *trust_new(const char *ca, struct error *err);
/* `ca` alone. */
X509_STORE *trust_only(const char *ca, struct error *err);
