/*
 * charter.c - a u32 version, then the fields in their order. A later release may add more at the
 * end. Runs in: supervisor. Trusts: no setting, since each goes into a URL or a signature.
 */
#include "node/charter.h"

#include <string.h>

#include "db.h"
#include "lib/settings.h"
#include "secret.h"
#include "template.h"

#define VERSION 1
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ETCD_URLS_MAX 1024

const char *const charter_builtin_names[CHARTER_BUILTINS] = { "base", INTERPRETER_TEMPLATE };

void charter_encode(const struct charter *charter, struct buf *out)
{
	const char *const texts[] = { charter->id,
				      charter->api_ca,
				      charter->api_ca_key,
				      charter->builtin_ids[0],
				      charter->builtin_ids[1],
				      charter->seeds,
				      charter->seed_cas };

	buf_u32(out, VERSION);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		buf_text(out, texts[i]);
	buf_u32(out, SETTING_COUNT);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		buf_text(out, charter->settings[i]);
	buf_u32(out, charter->periods.lost_s);
	buf_u32(out, charter->periods.stale_s);
	buf_u32(out, charter->periods.sweep_s);
	buf_add(out, charter->vault_key, VAULT_KEY_LEN);
	buf_add(out, charter->object_key, OBJECT_KEY_LEN);
}

static bool is_of(const char *text, const char *characters, size_t size)
{
	return *text && !text[strspn(text, characters)] && strlen(text) < size;
}

static int check_version(struct reader *r, struct error *err)
{
	if (reader_u32(r) != VERSION)
		return fail(err, ERR_INCOMPATIBLE,
			    "the cluster's charter is damaged, or is from a later Redoubt");
	return 0;
}

int charter_read(struct reader r, struct charter *charter, struct error *err)
{
	const char **const texts[] = { &charter->id,
				       &charter->api_ca,
				       &charter->api_ca_key,
				       &charter->builtin_ids[0],
				       &charter->builtin_ids[1],
				       &charter->seeds,
				       &charter->seed_cas };
	struct text_list settings;

	if (check_version(&r, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = reader_text(&r);
	settings = reader_list(&r);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		charter->settings[i] = reader_text(&settings.items);
	charter->periods.lost_s = reader_u32(&r);
	charter->periods.stale_s = reader_u32(&r);
	charter->periods.sweep_s = reader_u32(&r);
	charter->vault_key = reader_take(&r, VAULT_KEY_LEN);
	charter->object_key = reader_take(&r, OBJECT_KEY_LEN);
	if (r.bad || !is_of(charter->id, LETTERS, CLUSTER_ID_SIZE) ||
	    !is_of(charter->builtin_ids[0], LETTERS, NAME_SIZE) ||
	    !is_of(charter->builtin_ids[1], LETTERS, NAME_SIZE))
		return fail(err, ERR_INVALID, "the cluster's charter is damaged");
	return 0;
}

/* Gives what follows a scheme, a host and an optional port; or NULL. */
static const char *after_origin(const char *url, bool may_be_plain)
{
	const size_t scheme = strncmp(url, "https://", 8) == 0			? 8
			      : may_be_plain && strncmp(url, "http://", 7) == 0 ? 7
										: 0;
	const size_t host = strspn(url + scheme, LETTERS ".-");
	const char *rest = url + scheme + host;

	if (!scheme || !host || host >= NAME_SIZE)
		return NULL;
	if (*rest != ':')
		return rest;
	return strspn(rest + 1, "0123456789") ? rest + 1 + MIN(strspn(rest + 1, "0123456789"), 5)
					      : NULL;
}

static int check_s3(const char *const *settings, struct error *err)
{
	const char *rest = after_origin(settings[SETTING_S3_URL], true);

	if (!rest || *rest)
		return fail(
			err, ERR_INVALID,
			"the URL of S3 is https://HOST[:PORT] or http://HOST[:PORT], with no path");
	if (!is_of(settings[SETTING_S3_BUCKET], LETTERS "._-", NAME_SIZE) ||
	    *settings[SETTING_S3_BUCKET] == '.' ||
	    !is_of(settings[SETTING_S3_REGION], LETTERS "_-", 64))
		return fail(err, ERR_INVALID,
			    "the bucket and the region of S3 are letters, digits, _ and -");
	if (!is_of(settings[SETTING_S3_KEY_ID], LETTERS "+=.@_-", HOST_SIZE) ||
	    !*settings[SETTING_S3_SECRET] || strlen(settings[SETTING_S3_SECRET]) >= HOST_SIZE ||
	    strpbrk(settings[SETTING_S3_SECRET], " \t\r\n"))
		return fail(err, ERR_INVALID,
			    "S3 needs an access key's id and its secret, with no white space");
	return pki_check_roots("the CA of S3", settings[SETTING_S3_CA], err);
}

static int check_etcd_urls(const char *urls, struct error *err)
{
	const char *rest = urls;

	while ((rest = after_origin(rest, false)) && *rest == ',')
		rest++;
	if (!rest || *rest || strlen(urls) > ETCD_URLS_MAX)
		return fail(err, ERR_INVALID,
			    "each URL of etcd is https://HOST:PORT, with no path");
	return 0;
}

static int check_etcd(const char *const *settings, struct error *err)
{
	size_t given = 0;

	for (int i = SETTING_ETCD_URLS; i <= SETTING_ETCD_KEY; i++)
		given += *settings[i] != '\0';
	if (!given)
		return 0;
	if (given != 4)
		return fail(err, ERR_INVALID,
			    "the site's etcd needs its URLs, its CA, a certificate and its key");
	if (check_etcd_urls(settings[SETTING_ETCD_URLS], err) < 0)
		return -1;
	return pki_check_roots("the CA of etcd", settings[SETTING_ETCD_CA], err);
}

static int set_period(uint32_t *period, uint32_t asked, const char *name, uint32_t min_s,
		      struct error *err)
{
	const uint32_t max_s = 86400;

	*period = asked ? asked : *period;
	if (*period < min_s || *period > max_s)
		return fail(err, ERR_INVALID, "%s must be from %u to %u", name, min_s, max_s);
	return 0;
}

int charter_amend(struct charter *charter, struct text_list settings,
		  struct cluster_periods periods, struct error *err)
{
	struct cluster_periods *own = &charter->periods;
	size_t len = 0;

	for (uint32_t i = 0; i < SETTING_COUNT; i++) {
		const char *text = i < settings.count ? reader_text(&settings.items) : "";

		if (*text)
			charter->settings[i] = text;
		len += strlen(charter->settings[i]);
	}
	if (settings.count > SETTING_COUNT || len > CLUSTER_SETTINGS_MAX)
		return fail(err, ERR_INVALID, "the settings are over the limit of %lu KiB",
			    CLUSTER_SETTINGS_MAX / KIB);
	if (set_period(&own->lost_s, periods.lost_s, "lostSeconds", 12, err) < 0 ||
	    set_period(&own->stale_s, periods.stale_s, "staleSeconds", 15, err) < 0 ||
	    set_period(&own->sweep_s, periods.sweep_s, "sweepSeconds", 5, err) < 0)
		return -1;
	return check_s3(charter->settings, err) < 0 ? -1 : check_etcd(charter->settings, err);
}

void charter_invite(const struct charter *charter, const struct node_ca *ca, struct buf *out)
{
	buf_u32(out, VERSION);
	buf_text(out, ca->certificate);
	buf_text(out, ca->key);
	charter_encode(charter, out);
}

/* With a CA that cannot be used, the supervisor would never start again. */
int charter_accept(struct reader *invitation, struct node_ca *ca, struct error *err)
{
	AUTO_CREDENTIAL struct credential own = { 0 }, api = { 0 };
	struct charter charter;

	if (check_version(invitation, err) < 0)
		return -1;
	TEXT_COPY(ca->certificate, reader_text(invitation));
	TEXT_COPY(ca->key, reader_text(invitation));
	if (charter_read(*invitation, &charter, err) < 0)
		return -1;
	if (charter_amend(&charter, (struct text_list){ 0 }, (struct cluster_periods){ 0 }, err) <
		    0 ||
	    (charter_has_own_etcd(&charter) && check_etcd_urls(charter.seeds, err) < 0) ||
	    pki_import_ca(ca->certificate, ca->key, &own, err) < 0 ||
	    pki_import_ca(charter.api_ca, charter.api_ca_key, &api, err) < 0)
		return fail_wrap(err, "the cluster's charter is damaged");
	return 0;
}

bool charter_has_same_etcd(const struct charter *a, const struct charter *b)
{
	for (int i = SETTING_ETCD_URLS; i <= SETTING_ETCD_KEY; i++)
		if (strcmp(a->settings[i], b->settings[i]) != 0)
			return false;
	return true;
}

static char *read_value(struct db *db, const char *sql, const char *name)
{
	char fresh[TEMPLATE_ID_SIZE]; /* for a built-in template that is turned off here */

	secret_name(fresh, sizeof(fresh));
	return xstrdup(db_run(db, sql, "t", name) ? db_text(db, 0) : fresh);
}

int charter_make(struct text_list settings, struct cluster_periods periods, struct buf *out,
		 struct error *err)
{
	static const char of_appliance[] = "SELECT value FROM appliance WHERE name = ?";
	static const char of_template[] = "SELECT id FROM templates WHERE name = ?";
	struct db db = db_begin(err);
	AUTO_CREDENTIAL struct credential api = { read_value(&db, of_appliance, "ca_certificate"),
						  read_value(&db, of_appliance, "ca_key") };
	AUTO_FREE char *base = read_value(&db, of_template, charter_builtin_names[0]);
	AUTO_FREE char *interpreter = read_value(&db, of_template, charter_builtin_names[1]);
	uint8_t keys[VAULT_KEY_LEN + OBJECT_KEY_LEN];
	char id[CLUSTER_ID_SIZE];
	struct charter charter = { id,
				   .periods = { .lost_s = 30, .stale_s = 300, .sweep_s = 3600 },
				   .api_ca = api.certificate,
				   .api_ca_key = api.key,
				   .vault_key = keys,
				   .object_key = keys + VAULT_KEY_LEN,
				   .builtin_ids = { base, interpreter },
				   .seeds = "",
				   .seed_cas = "" };

	for (size_t i = 0; i < SETTING_COUNT; i++)
		charter.settings[i] = i == SETTING_S3_REGION ? "us-east-1" : "";
	secret_hex(id, sizeof(id));
	if (db_commit(&db) < 0 || charter_amend(&charter, settings, periods, err) < 0)
		return -1;
	secret_bytes(keys, sizeof(keys));
	charter_encode(&charter, out);
	explicit_bzero(keys, sizeof(keys));
	return 0;
}
