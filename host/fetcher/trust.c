/*
 * trust.c - reads the public roots, once, and a server's own CA.
 * Runs in: fetcher.
 */
#include "trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "lib/fetcher_protocol.h"
#include "lib/file.h"

#define ROOTS_MAX (4 * MIB)

static int add_all(X509_STORE *store, const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);
	int count = 0;

	for (X509 *one; in && (one = PEM_read_bio_X509(in, NULL, NULL, NULL)); X509_free(one))
		count += X509_STORE_add_cert(store, one);
	BIO_free(in);
	ERR_clear_error();
	return count;
}

X509_STORE *trust_only(const char *ca, struct error *err)
{
	X509_STORE *store = X509_STORE_new();

	if (!store || (*ca && !add_all(store, ca))) {
		X509_STORE_free(store);
		error_set(err, ERR_INVALID, "its CA cannot be read");
		return NULL;
	}
	/* So the CA may be an intermediate, or the server's own certificate. */
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
	return store;
}

X509_STORE *trust_new(const char *ca, struct error *err)
{
	static struct buf roots;
	X509_STORE *store;

	if (!roots.data && fd_read_all(FETCHER_FD_ROOTS, ROOTS_MAX, &roots, err) < 0)
		return NULL;
	store = trust_only(ca, err);
	if (store)
		add_all(store, (const char *)roots.data);
	return store;
}
