/*
 * tenant.c - teams' ceilings and secrets, in memory and in the database.
 * Runs in: supervisor. Each row is sealed for its team, so none can be moved to another.
 */
#include "tenant.h"

#include <string.h>

#include "bpf/layout.h"
#include "lib/log.h"
#include "lib/policy_check.h"
#include "vault.h"

static struct link tenants = { &tenants, &tenants };
static bool numbered[TEAM_NUMBERS];

struct tenant *tenant_of(const char *team, struct error *err)
{
	struct tenant *tenant;
	bool *vacant;

	LIST_EACH(known, &tenants, struct tenant, link)
		if (strcmp(known->team, team) == 0)
			return known;
	vacant = memchr(numbered, false, sizeof(numbered));
	if (!vacant) {
		error_set(err, ERR_EXHAUSTED, "the network is at its limit of %d teams",
			  TEAM_NUMBERS);
		return NULL;
	}
	*vacant = true;
	tenant = xcalloc(1, sizeof(*tenant));
	TEXT_COPY(tenant->team, team);
	tenant->number = (uint32_t)(vacant - numbered);
	tenant->ceiling.policy = policy_decode(reader_of(NULL, 0), POLICY_CEILING, err);
	tenant->ceiling.revision = 1;
	tenant->log = flow_log_of(team, "");
	flow_log_keep(&tenant->log);
	list_init(&tenant->secrets);
	list_init(&tenant->attachments);
	list_append(&tenants, &tenant->link);
	return tenant;
}

struct link *tenant_list(void)
{
	return &tenants;
}

void tenant_free(struct tenant *tenant)
{
	LIST_EACH(secret, &tenant->secrets, struct team_secret, link)
		team_secret_free(secret);
	ceiling_free(&tenant->ceiling);
	flow_log_retire(&tenant->log);
	numbered[tenant->number] = false;
	list_remove(&tenant->link);
	free(tenant);
}

char *tenant_trust(const struct tenant *tenant)
{
	const struct ceiling *ceiling = &tenant->ceiling;

	if (!ceiling->policy->allow_count)
		return xstrdup("");
	return xasprintf("%s%s\n", ceiling->ca.certificate, ceiling->policy->site_ca);
}

struct team_secret *tenant_secret(struct tenant *tenant, const char *name)
{
	LIST_EACH(secret, &tenant->secrets, struct team_secret, link)
		if (strcasecmp(secret->info.name, name) == 0 || strcmp(secret->info.id, name) == 0)
			return secret;
	return NULL;
}

struct team_secret *tenant_secret_for(struct tenant *tenant, const char *placeholder, size_t len)
{
	LIST_EACH(secret, &tenant->secrets, struct team_secret, link)
		if (strlen(secret->info.placeholder) == len &&
		    memcmp(secret->info.placeholder, placeholder, len) == 0)
			return secret;
	return NULL;
}

void ceiling_free(struct ceiling *ceiling)
{
	policy_free(ceiling->policy);
	credential_free(&ceiling->ca);
	*ceiling = (struct ceiling){ 0 };
}

void ceiling_store(struct db *db, const char *team, const struct ceiling *ceiling)
{
	AUTO_FREE char *context = xasprintf("ceiling %s", team);
	AUTO_WIPE struct buf plain = { 0 };
	AUTO_BUF struct buf sealed = { 0 };

	buf_text(&plain, ceiling->ca.certificate);
	buf_text(&plain, ceiling->ca.key);
	policy_encode(ceiling->policy, &plain);
	vault_seal(context, buf_reader(&plain), &sealed);
	db_run(db, "INSERT OR REPLACE INTO ceilings VALUES (?, ?, ?)", "tnb", team,
	       ceiling->revision, &sealed);
}

static int load_ceiling(struct db *db, struct tenant *tenant, struct error *err)
{
	AUTO_FREE char *context = xasprintf("ceiling %s", tenant->team);
	struct ceiling ceiling = { .revision = db_number(db, 1) };
	AUTO_WIPE struct buf plain = { 0 };
	struct reader r;

	if (vault_open(context, db_bytes(db, 2), &plain, err) < 0)
		return -1;
	r = buf_reader(&plain);
	ceiling.ca.certificate = xstrdup(reader_text(&r));
	ceiling.ca.key = xstrdup(reader_text(&r));
	ceiling.policy = policy_decode(r, POLICY_CEILING, err);
	if (!ceiling.policy) {
		ceiling_free(&ceiling);
		return -1;
	}
	ceiling_free(&tenant->ceiling);
	tenant->ceiling = ceiling;
	return 0;
}

int tenant_replace_ceiling(struct tenant *tenant, struct db *row, struct error *err)
{
	ceiling_free(&tenant->ceiling);
	tenant->ceiling.policy = policy_decode(reader_of(NULL, 0), POLICY_CEILING, err);
	tenant->ceiling.revision = 1;
	return row ? load_ceiling(row, tenant, err) : 0;
}

static int check_secret(const struct team_secret *secret, struct error *err)
{
	struct text_list hosts = secret->bound.hosts;

	if (!*secret->value || strlen(secret->value) > SECRET_VALUE_MAX)
		return fail(err, ERR_INVALID, "a secret's value must have 1 to %lu bytes",
			    SECRET_VALUE_MAX);
	if (!policy_is_header_value(secret->value))
		return fail(
			err, ERR_INVALID,
			"a secret goes in a header, so its value can hold no control character");
	if (secret->metadata.items.left > CONTROL_METADATA_MAX || hosts.count > SECRET_HOSTS_MAX)
		return fail(err, ERR_INVALID, "a secret has over %d hosts, or too much metadata",
			    SECRET_HOSTS_MAX);
	if (!hosts.count != !*secret->bound.header)
		return fail(err, ERR_INVALID, "a secret's hosts and its header go together");
	for (uint32_t i = 0; i < hosts.count; i++)
		if (policy_check_pattern(reader_text(&hosts.items), err) < 0)
			return -1;
	return hosts.count ? policy_check_header(secret->bound.header, err) : 0;
}

struct team_secret *team_secret_new(const struct control_secret *info, struct reader content,
				    struct error *err)
{
	struct team_secret *secret = xcalloc(1, sizeof(*secret));
	struct reader r;

	list_init(&secret->link);
	secret->info = *info;
	buf_add(&secret->content, content.at, content.left);
	r = buf_reader(&secret->content);
	secret->value = reader_text(&r);
	secret->metadata = reader_list(&r);
	secret->bound.header = reader_text(&r);
	secret->bound.hosts = reader_list(&r);
	secret->bound.name = secret->info.name;
	secret->bound.placeholder = secret->info.placeholder;
	if (!reader_done(&r))
		error_set(err, ERR_INVALID, "the secret is malformed");
	else if (check_secret(secret, err) == 0)
		return secret;
	team_secret_free(secret);
	return NULL;
}

void team_secret_free(struct team_secret *secret)
{
	if (!secret)
		return;
	list_remove(&secret->link);
	vault_wipe(&secret->content);
	free(secret);
}

void team_secret_store(struct db *db, const char *team, const struct team_secret *secret)
{
	const struct control_secret *info = &secret->info;
	AUTO_FREE char *context = xasprintf("secret %s %s", team, info->name);
	AUTO_WIPE struct buf plain = { 0 };
	AUTO_BUF struct buf sealed = { 0 };

	buf_text(&plain, info->placeholder);
	buf_add(&plain, secret->content.data, secret->content.len);
	vault_seal(context, buf_reader(&plain), &sealed);
	db_run(db,
	       "INSERT INTO secrets VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
	       " version = excluded.version, updated_ms = excluded.updated_ms,"
	       " sealed = excluded.sealed",
	       "tttnnnnb", team, info->id, info->name, (uint64_t)info->randomized,
	       (uint64_t)info->version, info->created_ms, info->updated_ms, &sealed);
}

int tenant_load_secret(struct db *db, struct tenant *tenant, struct error *err)
{
	AUTO_FREE char *context = xasprintf("secret %s %s", tenant->team, db_text(db, 2));
	struct control_secret info = { .randomized = db_number(db, 3) != 0,
				       .version = (uint32_t)db_number(db, 4),
				       .created_ms = db_number(db, 5),
				       .updated_ms = db_number(db, 6) };
	AUTO_WIPE struct buf plain = { 0 };
	struct team_secret *secret;
	struct reader r;

	if (vault_open(context, db_bytes(db, 7), &plain, err) < 0)
		return -1;
	r = buf_reader(&plain);
	TEXT_COPY(info.id, db_text(db, 1));
	TEXT_COPY(info.name, db_text(db, 2));
	TEXT_COPY(info.placeholder, reader_text(&r));
	secret = team_secret_new(&info, r, err);
	if (!secret)
		return -1;
	list_append(&tenant->secrets, &secret->link);
	tenant->secret_count++;
	return 0;
}

/* What cannot be read is left out, which only denies: the rest of the appliance can still run. */
static void load_rows(struct db *db, const char *what, const char *query,
		      int (*load)(struct db *, struct tenant *, struct error *))
{
	for (bool more = db_run(db, query, ""); more; more = db_next(db)) {
		struct error err;
		struct tenant *tenant = tenant_of(db_text(db, 0), &err);

		if (!tenant || load(db, tenant, &err) < 0)
			log_line("%s of team %s must be set again: %s", what, db_text(db, 0),
				 err.text);
	}
}

int tenant_setup(struct error *err)
{
	struct db db = db_begin(err);

	load_rows(&db, "the network policy", "SELECT * FROM ceilings", load_ceiling);
	load_rows(&db, "a secret", "SELECT * FROM secrets ORDER BY rowid", tenant_load_secret);
	return db_commit(&db);
}
