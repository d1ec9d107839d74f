/*
 * jws.c - puts a JWK and a JWS into the forms that OpenSSL checks.
 * Runs in: fetcher. Trusts: the key set for whose keys they are, and nothing in a token. A token's
 * header only picks among those keys: any key or URL that it offers is not looked at.
 */
#include "jws.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <string.h>

#include "api/text.h"
#include "document.h"

#define RSA_BITS_MIN 2048
#define KEYS_MAX 64

/* None of them is keyed by a shared secret, or by nothing. */
static const struct algorithm {
	const char *name, *digest;
	int padding; /* for RSA */
	const char *curve; /* or NULL for RSA */
	size_t number_len; /* of a coordinate, and of each half of a signature */
} algorithms[] = {
	{ "RS256", "SHA256", .padding = RSA_PKCS1_PADDING },
	{ "RS384", "SHA384", .padding = RSA_PKCS1_PADDING },
	{ "RS512", "SHA512", .padding = RSA_PKCS1_PADDING },
	{ "PS256", "SHA256", .padding = RSA_PKCS1_PSS_PADDING },
	{ "PS384", "SHA384", .padding = RSA_PKCS1_PSS_PADDING },
	{ "PS512", "SHA512", .padding = RSA_PKCS1_PSS_PADDING },
	{ "ES256", "SHA256", .curve = "P-256", .number_len = 32 },
	{ "ES384", "SHA384", .curve = "P-384", .number_len = 48 },
	{ "ES512", "SHA512", .curve = "P-521", .number_len = 66 },
};

struct signed_token {
	const struct algorithm *algorithm;
	const char *key_id; /* may be empty */
	struct reader text; /* that was signed */
	struct reader signature; /* as OpenSSL takes it */
};

static json_t *decode_json(const char *part)
{
	AUTO_BUF struct buf bytes = { 0 };

	return text_from_base64(&bytes, part) ? document_parse(&bytes) : NULL;
}

static BIGNUM *decode_number(const json_t *jwk, const char *name)
{
	AUTO_BUF struct buf bytes = { 0 };

	if (!text_from_base64(&bytes, document_text(jwk, name)) || !bytes.len)
		return NULL;
	return BN_bin2bn(bytes.data, (int)bytes.len, NULL);
}

static EVP_PKEY *import_key(const char *type, OSSL_PARAM_BLD *parts)
{
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
	OSSL_PARAM *params = OSSL_PARAM_BLD_to_param(parts);
	EVP_PKEY *key = NULL;

	if (context && params && EVP_PKEY_fromdata_init(context) == 1)
		EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params);
	OSSL_PARAM_free(params);
	EVP_PKEY_CTX_free(context);
	return key;
}

static EVP_PKEY *rsa_key(const json_t *jwk, OSSL_PARAM_BLD *parts)
{
	BIGNUM *modulus = decode_number(jwk, "n"), *exponent = decode_number(jwk, "e");
	EVP_PKEY *key = NULL;

	if (modulus && exponent && BN_num_bits(modulus) >= RSA_BITS_MIN && !BN_is_one(exponent) &&
	    OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_N, modulus) &&
	    OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_E, exponent))
		key = import_key("RSA", parts);
	BN_free(modulus);
	BN_free(exponent);
	return key;
}

/* Some providers drop a coordinate's leading zeroes. */
static bool add_coordinate(struct buf *point, const json_t *jwk, const char *name, size_t len)
{
	BIGNUM *number = decode_number(jwk, name);
	const bool fits = number && BN_bn2binpad(number, buf_reserve(point, len), (int)len) > 0;

	point->len += fits ? len : 0;
	BN_free(number);
	return fits;
}

static EVP_PKEY *ec_key(const json_t *jwk, const struct algorithm *algorithm, OSSL_PARAM_BLD *parts)
{
	AUTO_BUF struct buf point = { 0 };

	buf_u8(&point, POINT_CONVERSION_UNCOMPRESSED);
	if (strcmp(document_text(jwk, "crv"), algorithm->curve) != 0 ||
	    !add_coordinate(&point, jwk, "x", algorithm->number_len) ||
	    !add_coordinate(&point, jwk, "y", algorithm->number_len) ||
	    !OSSL_PARAM_BLD_push_utf8_string(parts, OSSL_PKEY_PARAM_GROUP_NAME, algorithm->curve,
					     0) ||
	    !OSSL_PARAM_BLD_push_octet_string(parts, OSSL_PKEY_PARAM_PUB_KEY, point.data,
					      point.len))
		return NULL;
	return import_key("EC", parts);
}

static bool is_absent_or(const json_t *jwk, const char *name, const char *value)
{
	return !json_object_get(jwk, name) || strcmp(document_text(jwk, name), value) == 0;
}

/* NULL unless it is sound, and is meant for such a token. */
static EVP_PKEY *key_for(const json_t *jwk, const struct signed_token *token)
{
	const struct algorithm *algorithm = token->algorithm;
	OSSL_PARAM_BLD *parts;
	EVP_PKEY *key;

	if (strcmp(document_text(jwk, "kty"), algorithm->curve ? "EC" : "RSA") != 0 ||
	    !is_absent_or(jwk, "use", "sig") || !is_absent_or(jwk, "alg", algorithm->name) ||
	    (*token->key_id && strcmp(document_text(jwk, "kid"), token->key_id) != 0))
		return NULL;
	parts = OSSL_PARAM_BLD_new();
	if (!parts)
		return NULL;
	key = algorithm->curve ? ec_key(jwk, algorithm, parts) : rsa_key(jwk, parts);
	OSSL_PARAM_BLD_free(parts);
	return key;
}

static bool is_signed_by(const struct signed_token *token, EVP_PKEY *key)
{
	const int padding = token->algorithm->padding;
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	EVP_PKEY_CTX *options;
	const bool is_signed =
		context &&
		EVP_DigestVerifyInit_ex(context, &options, token->algorithm->digest, NULL, NULL,
					key, NULL) == 1 &&
		(!padding || EVP_PKEY_CTX_set_rsa_padding(options, padding) == 1) &&
		(padding != RSA_PKCS1_PSS_PADDING ||
		 EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1) &&
		EVP_DigestVerify(context, token->signature.at, token->signature.left,
				 token->text.at, token->text.left) == 1;

	EVP_MD_CTX_free(context);
	return is_signed;
}

static int check_signature(const struct signed_token *token, const json_t *key_set,
			   struct error *err)
{
	const json_t *jwks = json_object_get(key_set, "keys");
	bool has_key = false;

	for (size_t i = 0; i < MIN(json_array_size(jwks), KEYS_MAX); i++) {
		EVP_PKEY *key = key_for(json_array_get(jwks, i), token);
		const bool is_signed = key && is_signed_by(token, key);

		has_key |= key != NULL;
		EVP_PKEY_free(key);
		if (is_signed)
			return 0;
	}
	if (has_key)
		return fail(err, ERR_UNAUTHENTICATED, "its signature is wrong");
	return fail(err, ERR_UNAUTHENTICATED,
		    "the provider lists no key \"%.64s\" that is fit for %s%s", token->key_id,
		    token->algorithm->name,
		    token->algorithm->curve ? "" : " and has at least 2048 bits");
}

/* A JWS has the two numbers side by side, and OpenSSL wants DER. It is emptied if it is neither. */
static void convert_to_der(struct buf *signature, size_t number_len)
{
	ECDSA_SIG *numbers = ECDSA_SIG_new();
	uint8_t *der = NULL;
	int len = 0;

	if (numbers && signature->len == 2 * number_len &&
	    ECDSA_SIG_set0(numbers, BN_bin2bn(signature->data, (int)number_len, NULL),
			   BN_bin2bn(signature->data + number_len, (int)number_len, NULL)))
		len = i2d_ECDSA_SIG(numbers, &der);
	buf_free(signature);
	if (len > 0)
		buf_add(signature, der, (size_t)len);
	OPENSSL_free(der);
	ECDSA_SIG_free(numbers);
}

static int read_header(const json_t *header, struct signed_token *token, struct error *err)
{
	const char *name = document_text(header, "alg");

	if (json_object_get(header, "crit"))
		return fail(err, ERR_UNAUTHENTICATED,
			    "it needs an extension that is not supported");
	token->key_id = document_text(header, "kid");
	for (size_t i = 0; i < ARRAY_LEN(algorithms); i++) {
		token->algorithm = &algorithms[i];
		if (strcmp(algorithms[i].name, name) == 0)
			return 0;
	}
	return fail(err, ERR_UNAUTHENTICATED,
		    "its algorithm is \"%.20s\", and only RS*, PS* and ES* are accepted", name);
}

json_t *jws_verify(const char *token, const json_t *key_set, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(token);
	char *rest = copy;
	AUTO_JSON json_t *header = decode_json(strsep(&rest, "."));
	AUTO_JSON json_t *payload = rest ? decode_json(strsep(&rest, ".")) : NULL;
	AUTO_BUF struct buf signature = { 0 };
	struct signed_token parts;

	if (!json_is_object(header) || !json_is_object(payload) || !rest ||
	    !text_from_base64(&signature, rest)) {
		error_set(err, ERR_UNAUTHENTICATED, "it is malformed, or encrypted");
		return NULL;
	}
	if (read_header(header, &parts, err) < 0)
		return NULL;
	if (parts.algorithm->curve)
		convert_to_der(&signature, parts.algorithm->number_len);
	parts.text = reader_of(token, (size_t)(rest - copy) - 1);
	parts.signature = buf_reader(&signature);
	return check_signature(&parts, key_set, err) < 0 ? NULL : json_incref(payload);
}
