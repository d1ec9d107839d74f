/*
 * identity.h - who this server is, as the supervisor last told this worker.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/control_protocol.h"

struct identity {
	SSL_CTX *tls; /* NULL until the supervisor has sent a usable certificate */
	char *ca_pem;
	char domain[HOST_SIZE];
	char node_id[9];
};

const struct identity *identity_get(void);
/* Takes a CONTROL_IDENTITY. Open connections keep the certificate that they began with. */
int identity_set(const struct control_reply *reply, const char *chain_pem, const char *key_pem,
		 const char *ca_pem, struct error *err);
void identity_clear(void);

/* Whether this chain and key could be served now. */
int identity_check(const char *chain_pem, const char *key_pem, struct error *err);
