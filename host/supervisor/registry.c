/*
 * registry.c - the allowed registries, and the requests about them.
 * Runs in: supervisor.
 *
 * Changes are made one at a time, and answered once they are on the disk. No answer holds a
 * password.
 */
#include "registry.h"

#include <string.h>

#include "db.h"
#include "directory.h"
#include "event.h"
#include "handlers.h"
#include "job.h"
#include "pki.h"
#include "sign_in.h"
#include "vault.h"

struct registry {
	struct link link;
	struct buf encoded;
	struct registry_entry entry; /* within `encoded` */
};

static struct link registries = { &registries, &registries }, queue = { &queue, &queue };
static size_t registry_count;

static struct {
	struct job job;
	struct call *call; /* NULL if there is none in progress */
	char host[AUTHORITY_SIZE];
	struct registry *registry; /* as it is to be, or NULL */
} change;

static void registry_free(struct registry *registry)
{
	if (!registry)
		return;
	list_remove(&registry->link);
	vault_wipe(&registry->encoded);
	free(registry);
}

static struct registry *registry_new(struct reader encoded, struct error *err)
{
	struct registry *registry = xcalloc(1, sizeof(*registry));
	struct reader own;

	list_init(&registry->link);
	buf_add(&registry->encoded, encoded.at, encoded.left);
	own = buf_reader(&registry->encoded);
	registry->entry = registry_entry_read(&own);
	if (!reader_done(&own))
		error_set(err, ERR_INVALID,
			  "a registry's entry is malformed, or of a later version");
	else if (registry_entry_check(&registry->entry, err) == 0)
		return registry;
	registry_free(registry);
	return NULL;
}

static struct registry *find(const char *host)
{
	LIST_EACH(registry, &registries, struct registry, link)
		if (strcmp(registry->entry.host, host) == 0)
			return registry;
	return NULL;
}

static char *sealing_context(const char *host)
{
	return xasprintf("registry %s", host);
}

static int load(const char *host, struct reader sealed, struct error *err)
{
	AUTO_FREE char *context = sealing_context(host);
	AUTO_WIPE struct buf plain = { 0 };
	struct registry *registry;

	if (vault_open(context, sealed, &plain, err) < 0)
		return -1;
	registry = registry_new(buf_reader(&plain), err);
	if (!registry)
		return -1;
	list_append(&registries, &registry->link);
	registry_count++;
	return 0;
}

/* One that cannot be read is not allowed, and can be added again. */
void registry_replace(const char *host, struct db *row)
{
	struct registry *old = find(host);
	struct error fault;

	registry_count -= old != NULL;
	registry_free(old);
	if (row && load(host, db_bytes(row, 1), &fault) < 0)
		event_emit((struct event_source){ "", ACTOR_SYSTEM, "", true },
			   "registry.unreadable", "%s: %s", host, fault.text);
}

int registry_setup(struct error *err)
{
	struct db db = db_begin(err);

	for (bool more = db_run(&db, "SELECT host, sealed FROM registries ORDER BY rowid", "");
	     more; more = db_next(&db))
		registry_replace(db_text(&db, 0), &db);
	return db_commit(&db);
}

static void add_source(struct registry_plan *plan, struct registry_entry entry, const char *prefix)
{
	entry.mirrors = (struct text_list){ 0 };
	plan->sources[plan->count++] = (struct registry_source){ entry, prefix };
}

static void add_mirror(struct registry_plan *plan, struct registry_entry entry, const char *mirror)
{
	char *host = plan->mirror_hosts[plan->count];
	const char *prefix = registry_entry_split_mirror(mirror, host);
	const struct registry *own = find(host);

	entry.host = host;
	entry.user = entry.password = "";
	add_source(plan, own ? own->entry : entry, prefix);
}

int registry_plan(const char *host, const char *user, const char *password,
		  struct registry_plan *plan, struct error *err)
{
	const struct registry *registry = find(host);
	struct registry_entry entry;
	struct reader mirrors;

	if (!registry)
		return fail(err, ERR_FORBIDDEN, "the registry %s is not allowed", host);
	entry = registry->entry;
	mirrors = entry.mirrors.items;
	plan->count = 0;
	for (uint32_t i = 0; !*user && i < entry.mirrors.count; i++)
		add_mirror(plan, entry, reader_text(&mirrors));
	if (*user) {
		entry.user = user;
		entry.password = password;
	}
	if (!entry.mirrors.count || entry.fallback)
		add_source(plan, entry, "");
	if (!plan->count)
		return fail(err, ERR_INVALID,
			    "%s is served only by mirrors, which are never sent its login: "
			    "leave the login out",
			    host);
	return 0;
}

static void describe(const struct call *call, const struct registry *registry, struct buf *tail)
{
	struct registry_entry entry = registry->entry;

	entry.password = "";
	if (call->key.role < ROLE_ADMINISTRATOR)
		entry.user = "";
	registry_entry_encode(&entry, tail);
}

int registry_call_list(struct call *call, UNUSED struct error *err)
{
	LIST_EACH(registry, &registries, struct registry, link) {
		AUTO_BUF struct buf tail = { 0 };

		describe(call, registry, &tail);
		call_item(call, NULL, &tail);
	}
	call_done(call, NULL, NULL, -1);
	return 0;
}

static int check_change(struct call *call, struct error *err)
{
	if (!sign_in_authenticate(call->request.key, err)) /* revoked while it waited */
		return -1;
	if (call->request.op == OP_REGISTRY_DELETE) {
		TEXT_COPY(change.host, reader_text(&call->tail));
		if (!find(change.host))
			return fail(err, ERR_NOT_FOUND, "the registry %s is not allowed",
				    change.host);
		return 0;
	}
	change.registry = registry_new(call->tail, err);
	if (!change.registry)
		return -1;
	TEXT_COPY(change.host, change.registry->entry.host);
	if (registry_count >= REGISTRIES_MAX && !find(change.host))
		return fail(err, ERR_EXHAUSTED, "the appliance is at its limit of %d registries",
			    REGISTRIES_MAX);
	return 0;
}

static int store(UNUSED struct job *job, struct error *err)
{
	AUTO_FREE char *context = sealing_context(change.host);
	AUTO_BUF struct buf sealed = { 0 };
	struct db db;

	if (change.registry && pki_check_roots("the CA", change.registry->entry.ca, err) < 0)
		return -1;
	db = db_begin(err);
	db_run(&db, "DELETE FROM registries WHERE host = ?", "t", change.host);
	if (change.registry) {
		vault_seal(context, buf_reader(&change.registry->encoded), &sealed);
		db_run(&db, "INSERT INTO registries VALUES (?, ?)", "tb", change.host, &sealed);
	}
	return db_commit(&db);
}

static void install(struct call *call)
{
	struct registry *old = find(change.host);
	AUTO_BUF struct buf tail = { 0 };

	event_emit((struct event_source){ call->key.team_id, call->key.id, "", false },
		   change.registry ? "registry.allowed" : "registry.removed", "%s", change.host);
	registry_count -= old != NULL;
	registry_free(old);
	if (change.registry) {
		list_append(&registries, &change.registry->link);
		registry_count++;
		describe(call, change.registry, &tail);
		change.registry = NULL;
	}
	call_done(call, NULL, &tail, -1);
}

static void end_change(void)
{
	registry_free(change.registry);
	memset(&change, 0, sizeof(change));
}

static void start_next(void);

static void on_stored(UNUSED struct job *job, const struct error *failure)
{
	if (failure)
		call_fail(change.call, failure);
	else
		install(change.call);
	end_change();
	start_next();
}

static void start_next(void)
{
	struct error err;

	while (!change.call && !list_empty(&queue)) {
		struct call *call = LIST_FIRST(&queue, struct call, link);

		list_remove(&call->link);
		if (check_change(call, &err) == 0) {
			change.call = call;
			job_start(&change.job, store, on_stored);
		} else {
			end_change();
			call_fail(call, &err);
		}
	}
}

int registry_call_change(struct call *call, UNUSED struct error *err)
{
	list_append(&queue, &call->link);
	start_next();
	return 0;
}
