/*
 * pki.h - the appliance's certificate authority, and the certificates that it gives to api.
 */
#pragma once

#include "lib/error.h"

#define FINGERPRINT_SIZE 65

/* Both in PEM. `certificate` may go on with the rest of its chain. */
struct credential {
	char *certificate, *key;
};

void credential_free(struct credential *credential);
#define AUTO_CREDENTIAL __attribute__((cleanup(credential_free)))

int pki_make_ca(const char *node_id, struct credential *ca, struct error *err);
/* Checks an operator's own CA, and gives it in clean PEM with nothing else beside it. */
int pki_import_ca(const char *certificate, const char *key, struct credential *ca,
		  struct error *err);

/* Refuses `pem`, calling it `what`, unless it is empty or holds only certificates. */
int pki_check_roots(const char *what, const char *pem, struct error *err);

/* `names` are host names and addresses, already checked, with a space after each. */
int pki_issue(const struct credential *ca, const char *names, struct credential *server,
	      struct error *err);

/* Each node of a cluster has a CA of its own, which vouches for that node alone. In PEM. */
#define NODE_CA_SIZE 768
struct node_ca {
	char certificate[NODE_CA_SIZE], key[256];
};

int pki_make_node_ca(struct node_ca *ca, struct error *err);
/* As a server and as a client. It lasts as long as the CA. */
int pki_issue_node(const struct node_ca *ca, const char *node, const char *address,
		   struct credential *own, struct error *err);

/* The SHA-256 of the first certificate, in hexadecimal. */
int pki_fingerprint(const char *certificate, char fingerprint[FINGERPRINT_SIZE], struct error *err);
