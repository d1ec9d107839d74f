/*
 * oidc_fuzz.c - what a sign-in provider answers, from its discovery to a user's groups. Requests go
 * only to https URLs, the client's secret only to the token endpoint, and the access token only to
 * userinfo. An answer has the form that the supervisor reads, and none comes with no signature.
 *
 *   A  u16 status, text    the reply to the next request; with none left, the connection fails
 *   J  u8 is signed, then with NULs between them: header, claims, signature, access token
 *                          the same, as a token endpoint gives an ID token
 *
 * Once all are queued the provider is discovered and, if that works, a code is redeemed.
 */
#include "lib/test.h"

#include <openssl/evp.h>

#include "api/text.h"
#include "common/args.h"
#include "common/target.h"
#include "document.h"
#include "lib/control_protocol.h"
#include "lib/fetcher_protocol.h"
#include "oidc.h"
#include "web.h"

#define ISSUER "https://issuer.test"
#define CLIENT_SECRET "secret-of-the-client"

static const struct provider_entry entry = {
	"label",  ISSUER,
	"client", CLIENT_SECRET,
	"",	  "openid",
	"groups", 60,
	2,	  { { "staff", "team", ROLE_MEMBER }, { "admins", "team", ROLE_ADMINISTRATOR } },
};

static struct buf replies; /* u16 status, u32 length, the body... */
static struct reader unread;
static struct provider_endpoints endpoints;
static bool is_signed;

/* No mutation could sign a token, so here a step says whether it is signed. */
WRAP(int, EVP_DigestVerify, UNUSED EVP_MD_CTX *context, UNUSED const unsigned char *signature,
     UNUSED size_t signature_len, UNUSED const unsigned char *text, UNUSED size_t len)
{
	return is_signed;
}

WRAP(X509_STORE *, trust_new, UNUSED const char *ca, UNUSED struct error *failure)
{
	return X509_STORE_new();
}

/* Only the real web_ask() would call it. */
WRAP(int, link_dial, const char *name, UNUSED uint16_t port, UNUSED struct error *failure)
{
	fail_with_error("no connection", name);
	return -1;
}

static void check_request(const struct web *web, const struct web_request *request)
{
	char authority[AUTHORITY_SIZE];

	assert_true(provider_entry_authority(request->url, authority));
	assert_string_equal(web->entry->host, authority);
	if (request->logs_in || (request->form && strstr(request->form, CLIENT_SECRET)))
		assert_string_equal(request->url, endpoints.token);
	if (request->token) {
		assert_string_equal(request->url, endpoints.user_info);
		assert_null(strpbrk(request->token, "\r\n"));
	}
}

WRAP(int, web_ask, struct web *web, const struct web_request *request, struct web_reply *reply,
     struct error *failure)
{
	const uint16_t status = reader_u16(&unread);
	const size_t len = reader_u32(&unread);
	const void *body = reader_take(&unread, len);

	check_request(web, request);
	if (unread.bad)
		return fail(failure, ERR_UNAVAILABLE, "the connection failed");
	reply->status = status;
	if (web_is_success(status))
		return request->sink->take(request->sink, body, len, failure);
	buf_add(&reply->refusal, body, len);
	return 0;
}

static void add_reply(uint16_t status, struct reader body)
{
	buf_u16(&replies, status);
	buf_u32(&replies, (uint32_t)body.left);
	buf_add(&replies, body.at, body.left);
}

static void add_tokens(struct reader args)
{
	AUTO_BUF struct buf body = { 0 };

	is_signed = reader_u8(&args);
	buf_printf(&body, "{\"id_token\":\"");
	for (int i = 0; i < 3; i++) {
		AUTO_FREE char *part = args_string(&args);

		buf_add(&body, ".", i > 0);
		text_add_base64(&body, part, strlen(part));
	}
	buf_printf(&body, "\",\"access_token\":\"%.*s\"}", (int)args.left, args.at);
	add_reply(200, buf_reader(&body));
}

static void step(uint8_t op, struct reader args)
{
	const uint16_t status = op == 'A' ? reader_u16(&args) : 0;

	if (op == 'A')
		add_reply(status, args);
	else if (op == 'J')
		add_tokens(args);
}

static void check_user(struct reader answer)
{
	assert_true(is_signed);
	assert_in_range(strlen(reader_text(&answer)), 1, PROVIDER_SUBJECT_MAX);
	assert_in_range(strlen(reader_text(&answer)), 1, NAME_SIZE - 1);
	for (uint32_t i = 0; i < 1 + entry.mapping_count; i++)
		assert_in_range(reader_u8(&answer), 0, 1);
	assert_true(reader_done(&answer));
}

static void setup(void)
{
	json_object_seed(1);
}

static void end(void)
{
	static const struct oidc_attempt attempt = { "code", "verifier", "nonce",
						     "https://a.test" };
	AUTO_BUF struct buf discovered = { 0 }, user = { 0 };

	unread = buf_reader(&replies);
	endpoints = (struct provider_endpoints){ "", "", "", "" };
	if (oidc_discover(&entry, &discovered, &err) == 0) {
		struct reader r = buf_reader(&discovered);

		assert_ok(provider_entry_read_endpoints(&r, &endpoints, &err));
		assert_true(reader_done(&r) && discovered.len <= FETCHER_ANSWER_MAX);
		if (oidc_redeem(&entry, &endpoints, &attempt, &user, &err) == 0)
			check_user(buf_reader(&user));
	}
	buf_free(&replies);
	is_signed = false;
}

const struct target target = { setup, .step = step, .end = end };
