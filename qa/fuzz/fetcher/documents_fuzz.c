/*
 * documents_fuzz.c - what a registry or an identity provider sends. An accepted manifest names only
 * sound digests, within the importer's limits. No token passes without its signature, and none with
 * another's issuer or nonce.
 *
 *   M  text   a manifest, an index or a configuration
 *   W  text   a WWW-Authenticate header
 *   K  text   the provider's key set
 *   J  u8 is signed, then with NULs between them: header, claims, signature    an ID token
 */
#include "lib/test.h"

#include <openssl/evp.h>

#include "api/bytes.h"
#include "api/text.h"
#include "challenge.h"
#include "common/args.h"
#include "common/target.h"
#include "document.h"
#include "id_token.h"
#include "lib/reference.h"
#include "manifest.h"

static json_t *key_set;
static bool is_signed;

/* No mutation could sign a token, so here a step says whether it is signed. */
WRAP(int, EVP_DigestVerify, EVP_MD_CTX *context, const unsigned char *signature,
     size_t signature_len, const unsigned char *text, size_t len)
{
	assert_non_null(context);
	assert_true(signature || !signature_len);
	assert_non_null(memchr(text, '.', len));
	return is_signed;
}

static void read_manifest(const struct buf *text)
{
	static struct manifest manifest;
	uint64_t total = 0;

	manifest_check_config(text, &err);
	if (manifest_read(text, &manifest, &err) < 0)
		return;
	assert_true(reference_is_digest(manifest.next.digest));
	assert_in_range(manifest.next.size, 0, DOCUMENT_MAX);
	for (size_t i = 0; i < manifest.layer_count; i++) {
		assert_true(reference_is_digest(manifest.layers[i].digest));
		assert_in_range(manifest.layers[i].size, 0, IMPORTER_LEN_MAX - total);
		total += manifest.layers[i].size;
	}
}

static void read_challenge(struct reader args)
{
	AUTO_FREE char *header = args_string(&args);
	const struct challenge challenge = challenge_choose(header);

	assert_true(challenge.scheme == CHALLENGE_BEARER || !*challenge.realm);
}

static void add_part(struct reader *args, struct buf *token)
{
	AUTO_FREE char *part = args_string(args);

	text_add_base64(token, part, strlen(part));
}

static void read_token(struct reader args)
{
	const struct id_token_terms terms = { "issuer", "client", "nonce", key_set, 1000 };
	AUTO_BUF struct buf token = { 0 };
	AUTO_JSON json_t *claims = NULL;

	is_signed = reader_u8(&args);
	for (add_part(&args, &token); args.left; add_part(&args, &token))
		buf_u8(&token, '.');
	claims = id_token_check(bytes_as_text(&token), &terms, &err);
	if (!claims)
		return;
	assert_true(is_signed);
	assert_string_equal(json_string_value(json_object_get(claims, "iss")), terms.issuer);
	assert_string_equal(json_string_value(json_object_get(claims, "nonce")), terms.nonce);
}

static void step(uint8_t op, struct reader args)
{
	AUTO_BUF struct buf text = { 0 };

	buf_add(&text, args.at, args.left);
	if (op == 'M')
		read_manifest(&text);
	else if (op == 'W')
		read_challenge(args);
	else if (op == 'K' && !key_set)
		key_set = document_parse(&text);
	else if (op == 'J')
		read_token(args);
}

static void setup(void)
{
	json_object_seed(1);
}

static void end(void)
{
	json_decref(key_set);
	key_set = NULL;
}

const struct target target = { setup, .step = step, .end = end };
