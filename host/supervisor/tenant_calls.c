/*
 * tenant_calls.c - requests about a team's ceiling and secrets.
 * Runs in: supervisor.
 *
 * Changes are made one at a time. Each is checked on the loop, stored in a job, and answered once
 * it is on the disk and in force. No answer holds a secret's value.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "audit_policy.h"
#include "directory.h"
#include "event.h"
#include "handlers.h"
#include "lib/clock.h"
#include "recorder.h"
#include "settle.h"
#include "sign_in.h"
#include "uplink.h"
#include "vault.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define ID_PREFIX "sec_"
#define RANDOM_NAME_SIZE 27

static struct link queue = { &queue, &queue };

static struct change {
	struct job job;
	struct call *call; /* NULL if there is none in progress */
	char team[UUID_SIZE];
	struct ceiling ceiling;
	struct team_secret *secret; /* as it is to be; or a copy of the one to delete */
} change;

struct tenant *tenant_call_find(const struct call *call, const char *name, struct error *err)
{
	const struct control_team *team;

	if (!*name || strcmp(name, call->key.team_id) == 0 ||
	    strcmp(name, call->key.team_name) == 0)
		return tenant_of(call->key.team_id, err);
	if (call->key.role < ROLE_ADMINISTRATOR) {
		error_set(err, ERR_FORBIDDEN,
			  "another team's network needs an administrator's key");
		return NULL;
	}
	team = directory_team(name, err);
	return team ? tenant_of(team->id, err) : NULL;
}

static struct tenant *choose_tenant(struct call *call, struct error *err)
{
	const uint32_t op = call->request.op;

	if (op != OP_POLICY_GET && op != OP_POLICY_SET) {
		TEXT_SEAL(call->request.secret.name);
		return tenant_of(call->key.team_id, err);
	}
	TEXT_SEAL(call->request.team.name);
	return tenant_call_find(call, call->request.team.name, err);
}

static struct control_reply describe_ceiling(const struct ceiling *ceiling, struct buf *tail)
{
	policy_encode_public(ceiling->policy, tail);
	return (struct control_reply){ .revision = ceiling->revision };
}

static struct control_reply describe_secret(const struct call *call,
					    const struct team_secret *secret, struct buf *tail)
{
	struct control_reply reply = { .secret = secret->info };

	if (call->key.role < ROLE_MEMBER)
		memset(reply.secret.placeholder, 0, sizeof(reply.secret.placeholder));
	buf_list(tail, secret->metadata);
	buf_text(tail, secret->bound.header);
	buf_list(tail, secret->bound.hosts);
	return reply;
}

static struct team_secret *find_secret(struct tenant *tenant, const struct call *call,
				       struct error *err)
{
	struct team_secret *secret = tenant_secret(tenant, call->request.secret.name);

	if (!secret)
		error_set(err, ERR_NOT_FOUND, "the secret \"%s\" does not exist",
			  call->request.secret.name);
	return secret;
}

static bool is_same_proxy(const struct policy_proxy *a, const struct policy_proxy *b)
{
	return a->kind == b->kind && a->port == b->port && a->tls == b->tls &&
	       strcmp(a->host, b->host) == 0 && strcmp(a->user, b->user) == 0;
}

/* The kernel keeps guests and `egress` from the appliance, so these would have no effect. */
static int check_outward(const struct policy *ceiling, struct error *err)
{
	uint32_t proxy;

	for (uint32_t i = 0; i < ceiling->allow_count; i++)
		if (ceiling->allow[i].network >> 24 == IN_LOOPBACKNET &&
		    ceiling->allow[i].prefix_len >= 8)
			return fail(err, ERR_INVALID,
				    "allow rule %u: no rule can open the appliance's loopback",
				    i + 1);
	for (uint32_t i = 0; i < ceiling->resolver_count; i++)
		if (uplink_is_own_address(ceiling->resolvers[i]))
			return fail(err, ERR_INVALID, "resolver %u is the appliance itself", i + 1);
	if (policy_parse_address(ceiling->proxy.host, &proxy) && uplink_is_own_address(proxy))
		return fail(err, ERR_INVALID, "the proxy is the appliance itself");
	return 0;
}

static int check_ceiling(struct tenant *tenant, struct call *call, struct error *err)
{
	const struct ceiling *old = &tenant->ceiling;
	AUTO_POLICY struct policy *asked = policy_decode(call->tail, POLICY_CEILING, err);
	AUTO_WIPE struct buf encoded = { 0 };

	if (!asked || check_outward(asked, err) < 0)
		return -1;
	if (call->request.team.revision && call->request.team.revision != old->revision)
		return fail(err, ERR_CONFLICT, "the policy has been changed since it was read");
	if (!*asked->proxy.password && is_same_proxy(&asked->proxy, &old->policy->proxy))
		asked->proxy.password = old->policy->proxy.password;
	policy_encode(asked, &encoded);
	change.ceiling.policy = policy_decode(buf_reader(&encoded), POLICY_CEILING, err);
	change.ceiling.revision = old->revision + 1;
	if (old->ca.key)
		change.ceiling.ca =
			(struct credential){ xstrdup(old->ca.certificate), xstrdup(old->ca.key) };
	return change.ceiling.policy ? 0 : -1;
}

static void store_ceiling(struct db *db)
{
	const struct policy *policy = change.ceiling.policy;
	AUTO_FREE char *name = xasprintf("for the proxy of team %.8s", change.team);

	if (pki_check_roots("the site's CA", policy->site_ca, db->err) < 0 ||
	    pki_check_roots("the proxy's CA", policy->proxy.tls_ca, db->err) < 0 ||
	    (!change.ceiling.ca.key && pki_make_ca(name, &change.ceiling.ca, db->err) < 0))
		db->failed = true;
	else
		ceiling_store(db, change.team, &change.ceiling);
}

static void install_ceiling(struct tenant *tenant)
{
	AUTO_FREE char *old_trust = tenant_trust(tenant);
	AUTO_FREE char *trust = NULL;
	AUTO_BUF struct buf tail = { 0 };
	struct control_reply reply;
	struct error err;

	recorder_drain(tenant);
	ceiling_free(&tenant->ceiling);
	tenant->ceiling = change.ceiling;
	change.ceiling = (struct ceiling){ 0 };
	if (attachment_apply_ceiling(tenant, &err) < 0) {
		error_wrap(&err, "the policy is stored, but sandboxes have lost their network");
		call_fail(change.call, &err);
		return;
	}
	trust = tenant_trust(tenant);
	reply = describe_ceiling(&tenant->ceiling, &tail);
	settle(change.call, &reply, &tail, tenant, *trust && strcmp(trust, old_trust) != 0);
}

static int check_create(struct tenant *tenant, struct call *call, struct error *err)
{
	const char *name = call->request.secret.name;
	struct control_secret info = { .id = ID_PREFIX,
				       .randomized = call->request.secret.randomized != 0,
				       .version = 1,
				       .created_ms = clock_wall_ms() };
	char random[RANDOM_NAME_SIZE];

	if (!*name || name[strspn(name, NAME_CHARACTERS)] ||
	    strncmp(name, ID_PREFIX, strlen(ID_PREFIX)) == 0)
		return fail(
			err, ERR_INVALID,
			"a secret's name is of a-z, 0-9, - and _, and does not start with " ID_PREFIX);
	if (tenant_secret(tenant, name))
		return fail(err, ERR_CONFLICT, "the secret \"%s\" already exists", name);
	if (tenant->secret_count >= SECRETS_MAX)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %d secrets",
			    SECRETS_MAX);
	TEXT_COPY(info.name, name);
	info.updated_ms = info.created_ms;
	secret_name(info.id + strlen(ID_PREFIX), RANDOM_NAME_SIZE);
	secret_name(random, sizeof(random));
	if (info.randomized)
		snprintf(info.placeholder, sizeof(info.placeholder), PLACEHOLDER_PREFIX "v2.%s}",
			 random);
	else
		snprintf(info.placeholder, sizeof(info.placeholder), PLACEHOLDER_PREFIX "%s}",
			 name);
	change.secret = team_secret_new(&info, call->tail, err);
	return change.secret ? 0 : -1;
}

static int check_update(struct tenant *tenant, struct call *call, struct error *err)
{
	const struct team_secret *old = find_secret(tenant, call, err);
	struct team_secret *asked = old ? team_secret_new(&old->info, call->tail, err) : NULL;
	AUTO_WIPE struct buf content = { 0 };
	const struct policy_secret *bound;

	if (!asked)
		return -1;
	bound = call->request.secret.keep_binding ? &old->bound : &asked->bound;
	buf_text(&content, asked->value);
	buf_list(&content, call->request.secret.keep_metadata ? old->metadata : asked->metadata);
	buf_text(&content, bound->header);
	buf_list(&content, bound->hosts);
	asked->info.version++;
	asked->info.updated_ms = clock_wall_ms();
	change.secret = team_secret_new(&asked->info, buf_reader(&content), err);
	team_secret_free(asked);
	return change.secret ? 0 : -1;
}

static void store_secret(struct db *db)
{
	team_secret_store(db, change.team, change.secret);
}

static void install_secret(struct tenant *tenant)
{
	struct team_secret *secret = change.secret, *old = tenant_secret(tenant, secret->info.name);
	AUTO_BUF struct buf tail = { 0 };
	const struct control_reply reply = describe_secret(change.call, secret, &tail);

	change.secret = NULL;
	list_append(old ? &old->link : &tenant->secrets, &secret->link); /* in its place */
	tenant->secret_count += !old;
	team_secret_free(old);
	attachment_tell_secret(tenant, secret, false);
	settle(change.call, &reply, &tail, tenant, false);
}

static int check_delete(struct tenant *tenant, struct call *call, struct error *err)
{
	const struct team_secret *old = find_secret(tenant, call, err);

	change.secret = old ? team_secret_new(&old->info, buf_reader(&old->content), err) : NULL;
	return change.secret ? 0 : -1;
}

static void store_delete(struct db *db)
{
	db_run(db, "DELETE FROM secrets WHERE id = ?", "t", change.secret->info.id);
}

static void install_delete(struct tenant *tenant)
{
	struct team_secret *old = tenant_secret(tenant, change.secret->info.id);

	tenant->secret_count -= old != NULL; /* or another node was first */
	team_secret_free(old);
	attachment_tell_secret(tenant, change.secret, true);
	settle(change.call, NULL, NULL, tenant, false);
}

static const struct kind {
	const char *action;
	int (*check)(struct tenant *, struct call *, struct error *);
	void (*store)(struct db *);
	void (*install)(struct tenant *); /* and answer */
} kinds[OP_COUNT] = {
	[OP_POLICY_SET] = { "policy.changed", check_ceiling, store_ceiling, install_ceiling },
	[OP_SECRET_CREATE] = { "secret.created", check_create, store_secret, install_secret },
	[OP_SECRET_UPDATE] = { "secret.updated", check_update, store_secret, install_secret },
	[OP_SECRET_DELETE] = { "secret.deleted", check_delete, store_delete, install_delete },
};

static int store(UNUSED struct job *job, struct error *err)
{
	struct db db = db_begin(err);

	kinds[change.call->request.op].store(&db);
	return db_commit(&db);
}

static void end_change(void)
{
	ceiling_free(&change.ceiling);
	team_secret_free(change.secret);
	change = (struct change){ 0 };
}

static void start_next(void);

static void on_stored(UNUSED struct job *job, const struct error *failure)
{
	const struct kind *kind = &kinds[change.call->request.op];
	struct error err;
	struct tenant *tenant =
		!failure && directory_team(change.team, &err) ? tenant_of(change.team, &err) : NULL;

	if (tenant) {
		const struct event_source source = { change.team, change.call->key.id, change.team,
						     false };

		if (change.ceiling.policy)
			audit_policy_change(source, tenant->ceiling.policy, change.ceiling.policy);
		event_emit(source, kind->action, "%s",
			   change.secret ? change.secret->info.name : "");
		kind->install(tenant);
	} else {
		call_fail(change.call, failure ? failure : &err);
	}
	end_change();
	start_next();
}

static void start_next(void)
{
	struct error err;

	while (!change.call && !list_empty(&queue)) {
		struct call *call = LIST_FIRST(&queue, struct call, link);
		/* Its key may have been revoked while it waited. */
		struct tenant *tenant = sign_in_authenticate(call->request.key, &err)
						? choose_tenant(call, &err)
						: NULL;

		list_remove(&call->link);
		if (tenant && kinds[call->request.op].check(tenant, call, &err) == 0) {
			change.call = call;
			TEXT_COPY(change.team, tenant->team);
			job_start(&change.job, store, on_stored);
		} else {
			end_change();
			call_fail(call, &err);
		}
	}
}

int tenant_call_change(struct call *call, UNUSED struct error *err)
{
	list_append(&queue, &call->link);
	start_next();
	return 0;
}

int tenant_call_get_policy(struct call *call, struct error *err)
{
	const struct tenant *tenant = choose_tenant(call, err);
	AUTO_BUF struct buf tail = { 0 };
	struct control_reply reply;

	if (!tenant)
		return -1;
	reply = describe_ceiling(&tenant->ceiling, &tail);
	call_done(call, &reply, &tail, -1);
	return 0;
}

int tenant_call_get_secret(struct call *call, struct error *err)
{
	struct tenant *tenant = choose_tenant(call, err);
	const struct team_secret *secret = tenant ? find_secret(tenant, call, err) : NULL;
	AUTO_BUF struct buf tail = { 0 };
	struct control_reply reply;

	if (!secret)
		return -1;
	reply = describe_secret(call, secret, &tail);
	call_done(call, &reply, &tail, -1);
	return 0;
}

int tenant_call_list_secrets(struct call *call, struct error *err)
{
	struct tenant *tenant = choose_tenant(call, err);

	if (!tenant)
		return -1;
	LIST_EACH(secret, &tenant->secrets, struct team_secret, link) {
		AUTO_BUF struct buf tail = { 0 };
		struct control_reply item = describe_secret(call, secret, &tail);

		call_item(call, &item, &tail);
	}
	call_done(call, NULL, NULL, -1);
	return 0;
}
