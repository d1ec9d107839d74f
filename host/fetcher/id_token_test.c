/*
 * id_token_test.c - tokens that OpenSSL signs here, each wrong in one way.
 */
#include "id_token.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "api/text.h"
#include "document.h"
#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)
#define NOW 1800000000
#define CLAIMS                                                                                 \
	"{\"iss\": \"https://id.test\", \"aud\": \"us\", \"sub\": \"ada\", \"nonce\": \"n\", " \
	"\"iat\": 1800000000, \"exp\": 1800000060}"

enum { RSA_KEY, P256_KEY, P384_KEY, P521_KEY, WEAK_KEY, UNLISTED_KEY, KEY_COUNT };

static EVP_PKEY *keys[KEY_COUNT];
static json_t *key_set;

static void add_base64url(struct buf *out, const void *bytes, size_t len)
{
	const size_t start = out->len;

	text_add_base64(out, bytes, len);
	for (uint8_t *at = out->data + start; at < out->data + out->len; at++)
		*at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
	while (out->len > start && out->data[out->len - 1] == '=')
		out->len--;
}

static void set_number(json_t *jwk, const char *name, EVP_PKEY *key, const char *parameter)
{
	AUTO_BUF struct buf text = { 0 };
	BIGNUM *number = NULL;
	uint8_t bytes[256];

	assert_true(EVP_PKEY_get_bn_param(key, parameter, &number));
	add_base64url(&text, bytes, (size_t)BN_bn2bin(number, bytes));
	json_object_set_new(jwk, name, json_stringn((const char *)text.data, text.len));
	BN_free(number);
}

static json_t *jwk_of(size_t index, const char *id, const char *curve)
{
	json_t *jwk =
		json_pack("{ss ss ss*}", "kid", id, "kty", curve ? "EC" : "RSA", "crv", curve);

	set_number(jwk, curve ? "x" : "n", keys[index],
		   curve ? OSSL_PKEY_PARAM_EC_PUB_X : OSSL_PKEY_PARAM_RSA_N);
	set_number(jwk, curve ? "y" : "e", keys[index],
		   curve ? OSSL_PKEY_PARAM_EC_PUB_Y : OSSL_PKEY_PARAM_RSA_E);
	return jwk;
}

static json_t *with(json_t *object, const char *name, const char *value)
{
	json_object_set_new(object, name, json_string(value));
	return object;
}

static int set_up(UNUSED void **state)
{
	keys[RSA_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", 2048UL);
	keys[WEAK_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", 1024UL);
	keys[P256_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	keys[P384_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-384");
	keys[P521_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-521");
	keys[UNLISTED_KEY] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	key_set = json_pack("{s[i {} o o o o o o o o]}", "keys", 1, jwk_of(WEAK_KEY, "weak", NULL),
			    jwk_of(RSA_KEY, "rsa", NULL), jwk_of(P256_KEY, "p256", "P-256"),
			    jwk_of(P384_KEY, "p384", "P-384"), jwk_of(P521_KEY, "p521", "P-521"),
			    with(jwk_of(RSA_KEY, "cipher", NULL), "use", "enc"),
			    with(jwk_of(RSA_KEY, "pss", NULL), "alg", "PS256"),
			    with(jwk_of(P256_KEY, "astray", "P-256"), "y", "AQ"));
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (size_t i = 0; i < KEY_COUNT; i++)
		EVP_PKEY_free(keys[i]);
	json_decref(key_set);
	return 0;
}

static size_t convert_from_der(uint8_t *signature, size_t len, const EVP_PKEY *key)
{
	const int half = (EVP_PKEY_get_bits(key) + 7) / 8;
	ECDSA_SIG *numbers = d2i_ECDSA_SIG(NULL, &(const uint8_t *){ signature }, (long)len);

	BN_bn2binpad(ECDSA_SIG_get0_r(numbers), signature, half);
	BN_bn2binpad(ECDSA_SIG_get0_s(numbers), signature + half, half);
	ECDSA_SIG_free(numbers);
	return 2 * (size_t)half;
}

/* `method` is how it is really signed, whatever its header says. */
static char *sign(const char *header, const char *claims, const char *method, size_t index)
{
	AUTO_FREE char *digest = xasprintf("SHA%s", method + 2);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	AUTO_BUF struct buf token = { 0 };
	uint8_t signature[256];
	size_t len = sizeof(signature);
	EVP_PKEY_CTX *options;

	add_base64url(&token, header, strlen(header));
	buf_u8(&token, '.');
	add_base64url(&token, claims, strlen(claims));
	assert_true(
		EVP_DigestSignInit_ex(context, &options, digest, NULL, NULL, keys[index], NULL));
	if (*method == 'P') {
		EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
		EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST);
	}
	assert_true(EVP_DigestSign(context, signature, &len, token.data, token.len));
	EVP_MD_CTX_free(context);
	buf_u8(&token, '.');
	add_base64url(&token, signature,
		      *method == 'E' ? convert_from_der(signature, len, keys[index]) : len);
	return xmemdup(token.data, token.len);
}

static int check_at(const char *token, uint64_t now_s)
{
	const struct id_token_terms terms = { "https://id.test", "us", "n", key_set, now_s };
	AUTO_JSON json_t *claims = id_token_check(token, &terms, &err);

	return claims ? 0 : -1;
}

static int check_signed(const char *said, const char *key_id, const char *method, size_t index)
{
	AUTO_FREE char *header = xasprintf("{\"alg\": \"%s\", \"kid\": \"%s\"}", said, key_id);
	AUTO_FREE char *token = sign(header, CLAIMS, method, index);

	return check_at(token, NOW);
}

/* `changes` is JSON, in which a null removes a claim. */
static int check_changed(const char *changes, uint64_t now_s)
{
	AUTO_JSON json_t *claims = json_loads(CLAIMS, 0, NULL);
	AUTO_JSON json_t *more = json_loads(changes, JSON_ALLOW_NUL, NULL);
	AUTO_FREE char *text = NULL, *token = NULL;
	const char *name;
	json_t *value;

	assert_ok(json_object_update(claims, more));
	json_object_foreach(more, name, value)
		if (json_is_null(value))
			json_object_del(claims, name);
	text = json_dumps(claims, 0);
	token = sign("{\"alg\": \"ES256\"}", text, "ES256", P256_KEY);
	return check_at(token, now_s);
}

#define assert_refused(call, words) assert_fails(call, ERR_UNAUTHENTICATED, words)

TEST(each_algorithm_is_accepted_with_or_without_a_keys_id)
{
	static const char *const by_rsa[] = {
		"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"
	};

	for (size_t i = 0; i < ARRAY_LEN(by_rsa); i++)
		assert_ok(check_signed(by_rsa[i], i % 2 ? "rsa" : "", by_rsa[i], RSA_KEY));
	assert_ok(check_signed("ES256", "p256", "ES256", P256_KEY));
	assert_ok(check_signed("ES384", "", "ES384", P384_KEY));
	assert_ok(check_signed("ES512", "p521", "ES512", P521_KEY));
}

TEST(no_algorithm_without_a_public_key_is_accepted)
{
	static const char *const names[] = { "none", "None", "", "HS256", "rs256", "RS256\\u0000" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		assert_refused(check_signed(names[i], "rsa", "RS256", RSA_KEY), "its algorithm");
}

TEST(a_signature_must_be_by_that_key_and_that_algorithm)
{
	assert_refused(check_signed("ES256", "p256", "ES256", UNLISTED_KEY), "signature is wrong");
	assert_refused(check_signed("ES256", "", "ES256", UNLISTED_KEY), "signature is wrong");
	assert_refused(check_signed("RS256", "rsa", "PS256", RSA_KEY), "signature is wrong");
	assert_refused(check_signed("PS256", "rsa", "RS256", RSA_KEY), "signature is wrong");
	assert_refused(check_signed("RS256", "rsa", "RS512", RSA_KEY), "signature is wrong");
	assert_refused(check_signed("ES256", "p256", "RS256", RSA_KEY), "signature is wrong");
}

TEST(a_key_that_is_unlisted_weak_or_for_something_else_is_not_used)
{
	assert_refused(check_signed("RS256", "gone", "RS256", RSA_KEY), "no key \"gone\"");
	assert_refused(check_signed("RS256", "weak", "RS256", WEAK_KEY), "2048 bits");
	assert_refused(check_signed("RS256", "cipher", "RS256", RSA_KEY), "no key");
	assert_refused(check_signed("RS256", "pss", "RS256", RSA_KEY), "no key");
	assert_refused(check_signed("ES256", "rsa", "RS256", RSA_KEY), "no key");
	assert_refused(check_signed("ES256", "p384", "ES256", P384_KEY), "no key");
	assert_refused(check_signed("ES256", "astray", "ES256", P256_KEY), "no key");
}

TEST(a_token_that_is_cut_or_altered_anywhere_is_refused)
{
	AUTO_FREE char *token = sign("{\"alg\": \"ES256\"}", CLAIMS, "ES256", P256_KEY);
	AUTO_FREE char *longer = xasprintf("%s.e30.e30", token);

	/* Some bits of the last character stand for nothing. */
	for (size_t i = 0; i + 1 < strlen(token); i++) {
		AUTO_FREE char *cut = xmemdup(token, i), *altered = xstrdup(token);

		altered[i] = altered[i] == 'A' ? 'B' : 'A';
		assert_refused(check_at(cut, NOW), "refused");
		assert_refused(check_at(altered, NOW), "refused");
	}
	assert_refused(check_at(longer, NOW), "malformed, or encrypted");
	assert_ok(check_at(token, NOW));
}

TEST(an_unknown_extension_or_a_payload_that_is_no_object_is_refused)
{
	AUTO_FREE char *extended =
		sign("{\"alg\": \"ES256\", \"crit\": [\"b64\"]}", CLAIMS, "ES256", P256_KEY);
	AUTO_FREE char *listed = sign("{\"alg\": \"ES256\"}", "[" CLAIMS "]", "ES256", P256_KEY);

	assert_refused(check_at(extended, NOW), "extension");
	assert_refused(check_at(listed, NOW), "malformed");
}

TEST(each_claim_that_is_wrong_is_named)
{
	static const struct {
		const char *changes, *words;
	} cases[] = {
		{ "{\"iss\": \"https://id.test/\"}", "another issuer" },
		{ "{\"iss\": null}", "another issuer" },
		{ "{\"aud\": \"them\"}", "(aud)" },
		{ "{\"aud\": \"us\\u0000them\"}", "(aud)" },
		{ "{\"aud\": [\"them\"], \"azp\": \"us\"}", "(aud)" },
		{ "{\"aud\": null}", "(aud)" },
		{ "{\"aud\": [\"us\", \"them\"]}", "(azp)" },
		{ "{\"azp\": \"them\"}", "(azp)" },
		{ "{\"nonce\": \"m\"}", "nonce" },
		{ "{\"nonce\": null}", "nonce" },
		{ "{\"sub\": \"\"}", "(sub)" },
		{ "{\"sub\": 7}", "(sub)" },
		{ "{\"exp\": null}", "its times" },
		{ "{\"exp\": \"1900000000\"}", "its times" },
		{ "{\"iat\": null}", "its times" },
		{ "{\"nbf\": \"now\"}", "its times" },
		{ "{\"nbf\": 1e300}", "in the future" },
		{ "{\"exp\": -1}", "past its expiry" },
	};
	AUTO_FREE char *long_subject = xasprintf("{\"sub\": \"%0256d\"}", 0);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_refused(check_changed(cases[i].changes, NOW), cases[i].words);
	assert_refused(check_changed(long_subject, NOW), "(sub)");
	assert_ok(check_changed("{\"aud\": [\"us\"]}", NOW));
	assert_ok(check_changed("{\"aud\": [\"them\", \"us\"], \"azp\": \"us\"}", NOW));
}

TEST(the_clocks_may_differ_by_the_slack_and_beyond_it_ours_is_blamed)
{
	assert_ok(check_changed("{}", NOW - ID_TOKEN_SLACK_S));
	assert_ok(check_changed("{}", NOW + 59 + ID_TOKEN_SLACK_S));
	assert_refused(
		check_changed("{}", NOW - ID_TOKEN_SLACK_S - 1),
		"in the future by 301 s; the appliance's clock, which says 2027-01-15T07:54:59");
	assert_refused(check_changed("{}", NOW + 60 + ID_TOKEN_SLACK_S),
		       "past its expiry by 300 s; the appliance's clock");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_algorithm_is_accepted_with_or_without_a_keys_id),
		cmocka_unit_test(no_algorithm_without_a_public_key_is_accepted),
		cmocka_unit_test(a_signature_must_be_by_that_key_and_that_algorithm),
		cmocka_unit_test(a_key_that_is_unlisted_weak_or_for_something_else_is_not_used),
		cmocka_unit_test(a_token_that_is_cut_or_altered_anywhere_is_refused),
		cmocka_unit_test(an_unknown_extension_or_a_payload_that_is_no_object_is_refused),
		cmocka_unit_test(each_claim_that_is_wrong_is_named),
		cmocka_unit_test(the_clocks_may_differ_by_the_slack_and_beyond_it_ours_is_blamed),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
