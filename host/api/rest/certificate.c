/*
 * certificate.c - the operator's own certificate. It is tried here, since the supervisor stores it
 * unread and a bad one would lock the operator out.
 * Trusts: nothing in a request.
 */
#include <openssl/crypto.h>
#include <string.h>

#include "bounds.h"
#include "handlers.h"
#include "identity.h"

static int ask_to_serve(struct request *req, const char *chain_pem, const char *key_pem)
{
	struct control_request message = request_message(req, OP_CERTIFICATE_SET);
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, chain_pem);
	buf_text(&tail, key_pem);
	request_ask(req, &message, &tail, reply_no_content);
	OPENSSL_cleanse(tail.data, tail.len);
	return 0;
}

int certificate_set(struct request *req, struct error *err)
{
	struct fields f = { err, false };
	const char *chain_pem = field_text(&f, req->json, "certificate");
	const char *key_pem = field_text(&f, req->json, "key");

	field_only(&f, req->json, (const char *const[]){ "certificate", "key", NULL });
	field_require(&f, req->json, "certificate");
	field_require(&f, req->json, "key");
	if (strlen(chain_pem) + strlen(key_pem) > CERTIFICATE_MAX)
		field_fault(&f, "the certificate and its key are over the limit of %lu bytes",
			    CERTIFICATE_MAX);
	if (f.bad || identity_check(chain_pem, key_pem, err) < 0)
		return -1;
	return ask_to_serve(req, chain_pem, key_pem);
}

int certificate_reset(struct request *req, UNUSED struct error *err)
{
	return ask_to_serve(req, "", "");
}
