/*
 * authority.h - the team's CA, and the certificates that it makes for the hosts that guests dial.
 */
#pragma once

#include <openssl/x509.h>

#include "lib/error.h"

int authority_open(const char *certificate_pem, const char *key_pem, struct error *err);
void authority_close(void);

/* Both are lent until the next call. `host` is a checked name or an address. */
int authority_issue(const char *host, X509 **certificate, EVP_PKEY **key, struct error *err);
