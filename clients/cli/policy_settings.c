/*
 * policy_settings.c - a policy's settings, between the command line and JSON.
 * Runs in: redoubt.
 */
#include "policy_settings.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "client.h"
#include "lib/file.h"
#include "table.h"
#include "text.h"

#define PEM_MAX (256 * KIB)
#define PEM_MARK "-----BEGIN CERTIFICATE-----"

static json_t *parse_text(const char *text, struct error *err)
{
	json_t *value = json_string(text);

	if (!value)
		error_set(err, ERR_INVALID, "the value is not UTF-8");
	return value;
}

/* It frees the certificate, which may be NULL. */
static bool add_certificate(X509 *certificate, struct buf *pem)
{
	BIO *out = BIO_new(BIO_s_mem());
	const bool sound = certificate && out && PEM_write_bio_X509(out, certificate);
	char *text = NULL;
	const long len = sound ? BIO_get_mem_data(out, &text) : 0;

	buf_add(pem, text, (size_t)len);
	BIO_free(out);
	X509_free(certificate);
	ERR_clear_error(); /* or TLS would take a failed parse for its own fault */
	return sound;
}

static X509 *read_certificate(const char *text)
{
	BIO *in = BIO_new_mem_buf(text, -1);
	X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);

	BIO_free(in);
	return certificate;
}

/* Takes one certificate in DER, or any number in PEM. What lies between them is left out. */
static int read_certificates(const struct buf *file, struct buf *pem, struct error *err)
{
	const char *text = (const char *)file->data;
	const uint8_t *der = file->data;
	size_t marks = 0, count = 0;

	if (add_certificate(d2i_X509(NULL, &der, (long)file->len), pem))
		return der == file->data + file->len
			       ? 0
			       : fail(err, ERR_INVALID,
				      "more follows its DER certificate: use PEM");
	if (strlen(text) != file->len || !strstr(text, PEM_MARK) || strstr(text, "PRIVATE KEY"))
		return fail(err, ERR_INVALID,
			    "it must hold certificates and no key: DER, or PEM in ASCII or UTF-8");
	for (const char *at = text; (at = strstr(at, "-----END")); at++)
		marks++;
	for (const char *at = text; (at = strstr(at, PEM_MARK)); at++, count++)
		if (!add_certificate(read_certificate(at), pem))
			return fail(err, ERR_INVALID, "certificate %zu is damaged", count + 1);
	return marks == count ? 0 : fail(err, ERR_INVALID, "not all of it is whole certificates");
}

static json_t *parse_ca(const char *path, struct error *err)
{
	AUTO_BUF struct buf file = { 0 }, pem = { 0 };

	if (file_read(AT_FDCWD, path, PEM_MAX, &file, err) < 0)
		return NULL;
	if (read_certificates(&file, &pem, err) == 0)
		return json_stringn((const char *)pem.data, pem.len);
	error_wrap(err, "%s", path);
	return NULL;
}

static json_t *parse_list(const char *text, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_JSON json_t *list = json_array();

	for (char *rest = copy; rest;)
		if (json_array_append_new(list, parse_text(strsep(&rest, ","), err)) < 0)
			return NULL;
	return json_incref(list);
}

/* With an optional K, M or G, for powers of 1024. */
static json_t *parse_amount(const char *text, struct error *err)
{
	static const char units[] = "KMG";
	size_t len = strlen(text);
	const char *unit = len > 1 ? strchr(units, text[len - 1]) : NULL;
	AUTO_FREE char *digits = xmemdup(text, unit ? len - 1 : len);
	uint64_t amount;

	if (text_number(digits, 1, UINT32_MAX, &amount, err) < 0)
		return NULL;
	return json_integer((json_int_t)(unit ? amount << 10 * (unit - units + 1) : amount));
}

/* Undoes a URL's escapes, such as %40, in place. `text` may be NULL. */
static const char *unescaped(char *text)
{
	for (char *at = text; at && (at = strchr(at, '%')); at++) {
		if (!isxdigit((uint8_t)at[1]) || !isxdigit((uint8_t)at[2]) ||
		    strncmp(at, "%00", 3) == 0)
			continue;
		*at = (char)strtoul((const char[]){ at[1], at[2], '\0' }, NULL, 16);
		memmove(at + 1, at + 3, strlen(at + 3) + 1);
	}
	return text;
}

/* http[s]://[USER:PASSWORD@]HOST:PORT, or the same with socks5://. */
static json_t *parse_proxy(const char *text, struct error *err)
{
	AUTO_FREE char *scheme = xstrdup(text);
	AUTO_JSON json_t *proxy = json_object();
	char *address = strstr(scheme, "://"), *login = NULL, *at;
	bool tls = strncmp(text, "https:", 6) == 0;

	if (!address) {
		error_set(err, ERR_INVALID, "give http://, https:// or socks5://, then HOST:PORT");
		return NULL;
	}
	*address = '\0';
	address += 3;
	if ((at = strrchr(address, '@'))) {
		*at = '\0';
		login = address;
		address = at + 1;
	}
	address[strcspn(address, "/")] = '\0';
	if (tls)
		json_object_set_new(proxy, "tls", json_pack("{sb}", "enabled", true));
	if (member_set_text(proxy, "type", tls ? "http" : scheme, err) < 0 ||
	    member_set_text(proxy, "address", address, err) < 0 ||
	    member_set_text(proxy, "username", unescaped(strsep(&login, ":")), err) < 0 ||
	    member_set_text(proxy, "password", unescaped(login), err) < 0)
		return NULL;
	return json_incref(proxy);
}

static char *ca_cell(const json_t *policy, const char *key)
{
	size_t count = 0;

	for (const char *at = member_text(policy, key); (at = strstr(at, PEM_MARK)); at++)
		count++;
	return count ? xasprintf("%zu certificate%s", count, count > 1 ? "s" : "") : xstrdup("-");
}

static char *proxy_cell(const json_t *policy, const char *key)
{
	const json_t *proxy = json_object_get(policy, key);
	const char *user = member_text(proxy, "username");

	if (!proxy)
		return xstrdup("-");
	return xasprintf("%s://%s%s%s%s", member_text(proxy, "type"), user, *user ? "@" : "",
			 member_text(proxy, "address"),
			 json_object_get(proxy, "tls") ? " over TLS" : "");
}

static const struct setting {
	struct column column; /* its heading is the setting's name */
	json_t *(*parse)(const char *text, struct error *err);
} settings[] = {
	{ { "ca", "siteCA", ca_cell }, parse_ca },
	{ { "proxy", "proxy", proxy_cell }, parse_proxy },
	{ { "resolvers", "resolvers", NULL }, parse_list },
	{ { "bandwidth", "maxBytesPerSecond", NULL }, parse_amount },
	{ { "flows", "maxFlows", NULL }, parse_amount },
	{ { "ports", "mappablePorts", NULL }, parse_text },
};

int policy_settings_change(json_t *policy, const char *name, const char *value, struct error *err)
{
	for (const struct setting *setting = settings; setting < settings + ARRAY_LEN(settings);
	     setting++) {
		json_t *parsed;

		if (strcmp(setting->column.heading, name) != 0)
			continue;
		parsed = value ? setting->parse(value, err) : json_null();
		if (!parsed)
			return fail_wrap(err, "%s", name);
		return json_object_set_new(policy, setting->column.key, parsed);
	}
	return fail(
		err, ERR_INVALID,
		"there is no setting \"%.40s\": only ca, proxy, resolvers, bandwidth, flows and ports",
		name);
}

void policy_settings_print(const json_t *policy)
{
	struct column lines[ARRAY_LEN(settings) + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		lines[i] = settings[i].column;
	table_print_record(stdout, lines, policy);
}
