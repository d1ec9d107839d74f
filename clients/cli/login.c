/*
 * login.c - the commands login and logout. The key is sent only once the CA has been accepted.
 * Runs in: redoubt. Trusts: a CA that the server offers only by its fingerprint.
 */
#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "appliance.h"
#include "command.h"
#include "lib/file.h"
#include "prompt.h"
#include "secret.h"
#include "table.h"
#include "text.h"

#define CA_MAX MIB
#define FINGERPRINT_SIZE (2 * SHA256_DIGEST_LENGTH + 1)

static const struct flag opt_name = { 0, "name", "NAME", "call it this (default: its host)" };
static const struct flag opt_fingerprint = { 0, "fingerprint", "SHA256",
					     "the CA's, as the appliance's screen shows it" };
static const struct flag opt_ca = { 0, "ca", "FILE", "trust the CAs in this file" };

/* Replaces any advice that the error has. */
static int advise(struct error *err, const char *advice)
{
	const struct error cause = *err;

	return fail(err, cause.kind, "%.*s; %s", (int)MIN(strcspn(cause.text, ";"), 180),
		    cause.text, advice);
}

static int accept_any(UNUSED X509_STORE_CTX *chain, UNUSED void *unused)
{
	return 1;
}

/* Nothing is sent on this connection but the request, and nothing from it is believed. */
static int fetch_ca(const struct url *url, struct buf *pem, struct error *err)
{
	SSL_CTX *anyone = connection_trust_nobody(err);
	struct http http;
	int result = -1;

	if (!anyone)
		return -1;
	SSL_CTX_set_cert_verify_callback(anyone, accept_any, NULL);
	http_open(&http, url, anyone);
	http_begin(&http, "GET", "/ca.pem");
	if (http_send(&http, NULL, 0, err) == 0 && client_await_success(&http, err) == 0)
		result = http_read_all(&http, CA_MAX, err);
	buf_add(pem, http.body.data, http.body.len);
	http_close(&http);
	SSL_CTX_free(anyone);
	return result < 0 ? advise(err, "check the URL, or give the CA with --ca") : 0;
}

static void add_pem(struct buf *pem, X509 *certificate)
{
	BIO *out = BIO_new(BIO_s_mem());
	char *text = NULL;
	long len;

	PEM_write_bio_X509(out, certificate);
	len = BIO_get_mem_data(out, &text);
	buf_add(pem, text, (size_t)MAX(len, 0));
	BIO_free(out);
}

/*
 * Rewrites up to `most` certificates as clean PEM, trusts them, and gives the first's fingerprint.
 * A file in DER holds one.
 */
static int take_certificates(const struct buf *given, size_t most, SSL_CTX *trust, struct buf *pem,
			     char fingerprint[FINGERPRINT_SIZE], struct error *err)
{
	BIO *in = given->len ? BIO_new_mem_buf(given->data, (int)given->len) : NULL;
	const unsigned char *der = given->data;
	X509 *certificate = given->len ? d2i_X509(NULL, &der, (long)given->len) : NULL;
	unsigned char digest[SHA256_DIGEST_LENGTH];

	while (in && most-- > 0 &&
	       (certificate || (certificate = PEM_read_bio_X509(in, NULL, NULL, NULL)))) {
		if (!pem->len && X509_digest(certificate, EVP_sha256(), digest, NULL))
			OPENSSL_buf2hexstr_ex(fingerprint, FINGERPRINT_SIZE, NULL, digest,
					      sizeof(digest), '\0');
		add_pem(pem, certificate);
		X509_STORE_add_cert(SSL_CTX_get_cert_store(trust), certificate);
		X509_free(certificate);
		certificate = NULL;
	}
	BIO_free(in);
	ERR_clear_error();
	return pem->len ? 0 : fail(err, ERR_INVALID, "the CA is not a certificate in PEM or DER");
}

/* As the screen shows it, or as openssl prints it, with colons. */
static bool is_fingerprint(const char *given, const char *fingerprint)
{
	for (given = strchr(given, '=') ? strchr(given, '=') + 1 : given; *given; given++)
		if (*given != ':' && !isspace((unsigned char)*given) &&
		    toupper((unsigned char)*given) != *fingerprint++)
			return false;
	return !*fingerprint;
}

static int check_fingerprint(const struct arguments *args, const char *fingerprint,
			     struct error *err)
{
	const char *given = arguments_get(args, &opt_fingerprint);

	if (given && !is_fingerprint(given, fingerprint))
		return fail(err, ERR_UNAUTHENTICATED,
			    "the CA's fingerprint is %s, not the one given; check the URL and the "
			    "appliance's screen",
			    fingerprint);
	if (given || arguments_get(args, &opt_ca))
		return 0;
	if (!prompt_is_possible())
		return fail(
			err, ERR_INVALID,
			"the CA's fingerprint is %s; if the appliance's screen shows that, give it "
			"with --fingerprint",
			fingerprint);
	fprintf(stderr, "The CA's SHA-256 fingerprint is\n  %s\n", fingerprint);
	if (!prompt_confirm("Does the appliance's screen show the same?"))
		return fail(err, ERR_UNAUTHENTICATED,
			    "the CA was not accepted; check the URL with an administrator");
	return 0;
}

/* A fingerprint vouches for one certificate, so any that follow it are dropped. */
static int pin_ca(const struct arguments *args, struct server *server, struct buf *pem,
		  char fingerprint[FINGERPRINT_SIZE], struct error *err)
{
	const char *file = arguments_get(args, &opt_ca);
	const size_t most = file && !arguments_get(args, &opt_fingerprint) ? SIZE_MAX : 1;
	AUTO_BUF struct buf given = { 0 };

	if ((file ? file_read(AT_FDCWD, file, CA_MAX, &given, err)
		  : fetch_ca(&server->api, &given, err)) < 0 ||
	    !(server->trust = connection_trust_nobody(err)) ||
	    take_certificates(&given, most, server->trust, pem, fingerprint, err) < 0)
		return -1;
	return check_fingerprint(args, fingerprint, err);
}

static int describe(const struct arguments *args, struct appliance *appliance, struct url *url,
		    struct error *err)
{
	const char *word = args->words[0], *name = arguments_get(args, &opt_name);
	AUTO_FREE char *full = xasprintf("%s%s", strstr(word, "://") ? "" : "https://", word);
	AUTO_FREE char *host = NULL;

	if (arguments_get(args, &opt_appliance))
		return fail(err, ERR_INVALID, "--appliance chooses a login; name one with --name");
	if (url_parse(full, url, err) < 0)
		return -1;
	if (!url->tls)
		return fail(err, ERR_INVALID, "a login needs TLS; start the URL with https://");
	host = xstrdup(url->host + strspn(url->host, ":"));
	for (char *colon = host; (colon = strchr(colon, ':'));)
		*colon = '-';
	if (appliance_check_name(name ? name : host, err) < 0)
		return -1;
	TEXT_COPY(appliance->name, name ? name : host);
	snprintf(appliance->url, sizeof(appliance->url), "https://%s%s", url->authority,
		 url->prefix);
	return 0;
}

static int read_key(struct appliance *appliance, struct error *err)
{
	AUTO_JSON json_t *typed = json_object();
	const char *key;

	if (secret_read(typed, "key", err) < 0)
		return -1;
	key = member_text(typed, "key");
	for (const char *at = key; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_-.", *at))
			key = "";
	if (!*key || !TEXT_COPY(appliance->key, key))
		return fail(err, ERR_INVALID,
			    "that is not a key; one is e2b_ and 40 more characters");
	return 0;
}

static int command_login(UNUSED struct client *none, const struct arguments *args,
			 struct error *err)
{
	static struct appliance appliance;
	static struct server server = { .key = appliance.key };
	AUTO_JSON json_t *caller = NULL, *result = NULL;
	char fingerprint[FINGERPRINT_SIZE] = "";
	AUTO_BUF struct buf pem = { 0 };
	AUTO_FREE char *ca = NULL;
	struct client client;
	int status;

	if (describe(args, &appliance, &server.api, err) < 0 ||
	    pin_ca(args, &server, &pem, fingerprint, err) < 0 || read_key(&appliance, err) < 0)
		return -1;
	server.sandboxes = server.api;
	client_open(&client, &server);
	status = client_call(&client, "GET", OWN_ROUTES "/whoami", NULL, &caller, err);
	if (status < 0 && err->kind == ERR_UNAUTHENTICATED)
		advise(err, client.api.status ? "check the key"
					      : "use a name that it has, or give its CA with --ca");
	client_close(&client);
	ca = text_of(&pem);
	if (status < 0 || appliance_save(&appliance, ca, err) < 0 ||
	    appliance_make_default(appliance.name, err) < 0)
		return -1;
	result = json_pack("{ss ss ss sO}", "name", appliance.name, "url", appliance.url,
			   "fingerprint", fingerprint, "key", caller);
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, result);
	else
		text_report("logged in to %s as %s, of team %s; this is now the default",
			    appliance.name, member_text(caller, "name"),
			    member_text(caller, "teamName"));
	if (getenv("E2B_API_URL") && *getenv("E2B_API_URL"))
		text_report("while E2B_API_URL is set, it is used and the default is not");
	return 0;
}

static int command_ls(UNUSED struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name", NULL },
		{ "URL", "url", NULL },
		{ "DEFAULT", "default", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *rows = appliance_list(err);

	if (!rows)
		return -1;
	table_show(args, columns, rows);
	return 0;
}

static int read_named(const struct arguments *args, struct appliance *appliance, struct error *err)
{
	return appliance_read(args->count ? args->words[0] : arguments_get(args, &opt_appliance),
			      appliance, err);
}

static int command_use(UNUSED struct client *client, const struct arguments *args,
		       struct error *err)
{
	struct appliance appliance;

	if (read_named(args, &appliance, err) < 0)
		return -1;
	return appliance_make_default(appliance.name, err);
}

static void print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (; *value; value++)
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	puts("'");
}

static int command_env(UNUSED struct client *client, const struct arguments *args,
		       struct error *err)
{
	AUTO_JSON json_t *env = NULL;
	AUTO_FREE char *ca = NULL;
	struct appliance appliance;
	const char *name, *url = appliance.url;
	json_t *value;

	if (read_named(args, &appliance, err) < 0)
		return -1;
	ca = appliance_ca_path(&appliance);
	env = json_pack("{ss ss ss ss so so}", "E2B_API_URL", url, "E2B_SANDBOX_URL", url,
			"E2B_VOLUME_API_URL", url, "E2B_API_KEY", appliance.key, "SSL_CERT_FILE",
			member_of_bytes(ca), "NODE_EXTRA_CA_CERTS", member_of_bytes(ca));
	if (arguments_get(args, &opt_json)) {
		table_print_json(stdout, env);
		return 0;
	}
	json_object_foreach(env, name, value)
		print_export(name, json_string_value(value));
	return 0;
}

static int command_logout(UNUSED struct client *client, const struct arguments *args,
			  struct error *err)
{
	struct appliance appliance;

	/* One that is damaged can still be removed. */
	if (read_named(args, &appliance, err) < 0 && !*appliance.name)
		return -1;
	return appliance_remove(appliance.name, err);
}

const struct command login_commands[] = {
	{ "login",
	  "URL",
	  "pin an appliance's CA, and save a key from standard input",
	  command_login,
	  { 1, 1, FLAGS(&opt_name, &opt_fingerprint, &opt_ca), false },
	  "redoubt login https://192.0.2.10 --name lab\n"
	  "redoubt login https://192.0.2.10 --ca ca.pem <key.txt",
	  COMMAND_LOCAL },
	{ "login ls",
	  "",
	  "list the saved logins",
	  command_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt login ls",
	  COMMAND_LOCAL },
	{ "login use",
	  "NAME",
	  "make a login the default",
	  command_use,
	  { 1, 1, NULL, false },
	  "redoubt login use lab",
	  COMMAND_LOCAL | COMMAND_SILENT },
	{ "login env",
	  "[NAME]",
	  "print the variables that point the E2B SDKs at a login",
	  command_env,
	  { 0, 1, NULL, false },
	  "eval \"$(redoubt login env)\"",
	  COMMAND_LOCAL },
	{ "logout",
	  "[NAME]",
	  "remove a saved login; its key stays valid",
	  command_logout,
	  { 0, 1, NULL, false },
	  "redoubt logout lab",
	  COMMAND_LOCAL | COMMAND_SILENT },
	{ NULL },
};
