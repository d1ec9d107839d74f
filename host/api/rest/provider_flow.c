/*
 * provider_flow.c - the requests with which a browser signs in by the site's provider. None has a
 * key. Trusts: the supervisor's answers, and nothing in a request.
 */
#include <openssl/sha.h>

#include "bytes.h"
#include "credential.h"
#include "handlers.h"
#include "lib/provider_entry.h"
#include "note.h"
#include "text.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:[]"

/* The browser may still have the cookie of a sign-in that has ended, which must not get in the way.
 */
static struct control_request keyless_message(const struct request *req, enum control_op op)
{
	struct control_request message = request_message(req, op);

	memset(message.key, 0, sizeof(message.key));
	return message;
}

static int on_label(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	const char *label = reader_text(&tail);

	return reply_json(
		req, 200,
		json_pack("{so}", "provider", *label ? json_of_text(label) : json_null()));
}

int provider_flow_methods(struct request *req, UNUSED struct error *err)
{
	const struct control_request message = keyless_message(req, OP_PROVIDER_LABEL);

	return request_ask(req, &message, NULL, on_label);
}

/* The provider sends a browser only to a URI that its administrator has listed. */
static char *redirect_of(const struct request *req)
{
	return xasprintf("https://%s/console/", pairs_text(&req->headers, "host"));
}

static int add_redirect(const struct request *req, struct buf *tail, struct error *err)
{
	const char *host = pairs_text(&req->headers, "host");
	AUTO_FREE char *redirect = redirect_of(req);

	if (!*host || strlen(host) >= AUTHORITY_SIZE || host[strspn(host, HOST_CHARACTERS)])
		return fail(err, ERR_INVALID, "the Host must be a name or an address");
	buf_text(tail, redirect);
	return 0;
}

static void add_parameter(struct buf *url, const char *name, const char *value)
{
	buf_printf(url, "%c%s=", memchr(url->data, '?', url->len) ? '&' : '?', name);
	url_encode(url, value);
}

/* In base64's alphabet for URLs, with no padding. */
static void add_challenge(struct buf *url, struct reader *tail)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	AUTO_BUF struct buf text = { 0 };

	reader_copy(tail, digest, sizeof(digest));
	text_add_base64(&text, digest, sizeof(digest));
	for (char *at = bytes_as_text(&text); *at; at++)
		*at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at == '=' ? '\0' : *at);
	add_parameter(url, "code_challenge", (const char *)text.data);
	add_parameter(url, "code_challenge_method", "S256");
}

static int on_begun(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	const char *proof = reader_text(&tail);
	AUTO_FREE char *redirect = redirect_of(req);
	AUTO_BUF struct buf url = { 0 };

	bytes_add_text(&url, reader_text(&tail));
	add_parameter(&url, "response_type", "code");
	add_parameter(&url, "client_id", reader_text(&tail));
	add_parameter(&url, "redirect_uri", redirect);
	add_parameter(&url, "scope", reader_text(&tail));
	add_parameter(&url, "state", reader_text(&tail));
	add_parameter(&url, "nonce", reader_text(&tail));
	add_challenge(&url, &tail);
	return reply_json(req, 200,
			  json_pack("{ss ss}", "url", bytes_as_text(&url), "proof", proof));
}

int provider_flow_begin(struct request *req, struct error *err)
{
	const struct control_request message = keyless_message(req, OP_PROVIDER_BEGIN);
	struct fields f = { err, false };
	AUTO_BUF struct buf tail = { 0 };

	field_only(&f, req->json, (const char *const[]){ NULL });
	if (f.bad || add_redirect(req, &tail, err) < 0)
		return -1;
	return request_ask(req, &message, &tail, on_begun);
}

static void add_field(struct fields *f, json_t *body, const char *name, struct buf *tail)
{
	const char *text = field_text(f, body, name);

	if (strlen(text) > PROVIDER_CODE_MAX)
		field_fault(f, "%s is over the limit of %lu bytes", name, PROVIDER_CODE_MAX);
	buf_text(tail, text);
}

int provider_flow_finish(struct request *req, struct error *err)
{
	struct control_request message = keyless_message(req, OP_PROVIDER_FINISH);
	const char *proof = pairs_text(&req->headers, CREDENTIAL_PROOF);
	struct fields f = { err, false };
	AUTO_BUF struct buf tail = { 0 };

	if (add_redirect(req, &tail, err) < 0)
		return -1;
	field_only(&f, req->json, (const char *const[]){ "state", "code", "iss", NULL });
	field_require(&f, req->json, "state");
	field_require(&f, req->json, "code");
	add_field(&f, req->json, "state", &tail);
	add_field(&f, req->json, "code", &tail);
	add_field(&f, req->json, "iss", &tail);
	if (f.bad)
		return -1;
	if (!*proof)
		return fail(err, ERR_UNAUTHENTICATED,
			    "the attempt's proof in X-Redoubt-Proof is missing");
	buf_text(&tail, note_address(req).text);
	buf_text(&tail, proof);
	message.provider.peer = req->peer.slot;
	return request_ask(req, &message, &tail, sign_in_reply);
}
