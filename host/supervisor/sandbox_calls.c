/*
 * sandbox_calls.c - requests about one sandbox, made with a key.
 * Runs in: supervisor. Another team's sandbox looks exactly like one that does not exist.
 */
#include <inttypes.h>
#include <string.h>

#include "capacity.h"
#include "directory.h"
#include "event.h"
#include "handlers.h"
#include "lib/clock.h"
#include "network.h"
#include "pool.h"

struct creation {
	struct claim claim;
	struct call *call;
};

struct repeat_search {
	const char *idempotency_key;
	struct sandbox *found;
};

static struct sandbox *find_own(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.sandbox.id);
	return sandbox_find(call->request.sandbox.id, call->key.team_id, err);
}

static int describe(struct call *call, const struct sandbox *sandbox)
{
	struct control_reply reply = { .sandbox = sandbox->record.info };

	if (call->key.role < ROLE_MEMBER) {
		memset(reply.sandbox.access_token, 0, TOKEN_SIZE);
		memset(reply.sandbox.traffic_token, 0, TOKEN_SIZE);
	}
	call_done(call, &reply, &sandbox->metadata, sandbox->vm.gate);
	return 0;
}

static int fail_lifetime(const struct control_team *team, struct error *err)
{
	return fail(err, ERR_INVALID,
		    "the timeout is too long: the team's quota on a sandbox's lifetime is %" PRIu64
		    " s",
		    team->quota.lifetime_s);
}

static void on_claimed(struct claim *claim, struct sandbox *sandbox, const struct error *failure)
{
	AUTO_FREE struct creation *creation = CONTAINER_OF(claim, struct creation, claim);
	bool abandoned = call_is_abandoned(creation->call);

	buf_free(&claim->network);
	if (failure) {
		call_fail(creation->call, failure);
		return;
	}
	describe(creation->call, sandbox);
	if (abandoned && !*sandbox->record.idempotency_key) /* nobody can learn its id */
		sandbox_kill(sandbox, ACTOR_SYSTEM, "its create was abandoned");
}

static void match_repeat(struct sandbox *sandbox, void *context)
{
	struct repeat_search *search = context;

	if (strcmp(sandbox->record.idempotency_key, search->idempotency_key) == 0)
		search->found = sandbox;
}

static int repeat(struct call *call, const struct sandbox *first, struct error *err)
{
	if (memcmp(first->record.body_digest, call->request.create.body_digest, DIGEST_LEN) != 0)
		return fail(err, ERR_CONFLICT,
			    "that Idempotency-Key was used with another request");
	if (first->state != SB_RUNNING)
		return fail(err, ERR_CONFLICT,
			    "the request with that Idempotency-Key is in progress");
	return describe(call, first);
}

static void fill_record(struct record *record, const struct call *call,
			const struct control_template *template)
{
	const struct control_create *create = &call->request.create;
	struct control_sandbox *info = &record->info;

	TEXT_COPY(record->team, call->key.team_id);
	TEXT_COPY(record->creator, call->key.id);
	TEXT_COPY(record->idempotency_key, create->idempotency_key);
	memcpy(record->body_digest, create->body_digest, DIGEST_LEN);
	TEXT_COPY(info->template_id, template->id);
	TEXT_COPY(info->template_name, template->name);
	TEXT_COPY(info->mask_host, create->mask_host);
	info->vcpus = template->vcpus;
	info->memory_mib = template->memory_mib;
	info->disk_mib = template->disk_mib;
	info->private_ports = create->private_ports != 0;
	secret_hex(info->access_token, TOKEN_SIZE);
	if (info->private_ports)
		secret_hex(info->traffic_token, TOKEN_SIZE);
}

/* Gives the template, if the team may start a sandbox from it. */
static const struct template *admit(const struct call *call, struct error *err)
{
	const struct control_create *create = &call->request.create;
	const struct control_team *team = directory_team(call->key.team_id, err);
	const struct template *template = team ? template_base(err) : NULL;
	const struct quota used = sandbox_usage(call->key.team_id);

	if (!template)
		return NULL;
	if (!template_is_named(template->info.id, template->info.name, create->template))
		error_set(err, ERR_NOT_FOUND, "template \"%s\" does not exist", create->template);
	else if (admin_is_deleting(team->id))
		error_set(err, ERR_CONFLICT, "the team is being deleted");
	else if (team->quota.lifetime_s && create->timeout_s > team->quota.lifetime_s)
		fail_lifetime(team, err);
	else if (capacity_check_quota(&team->quota, &used, &template->info, err) == 0)
		return template;
	return NULL;
}

int sandbox_call_create(struct call *call, struct error *err)
{
	struct control_create *create = &call->request.create;
	struct repeat_search search = { create->idempotency_key, NULL };
	const struct text_list metadata = reader_list(&call->tail);
	const struct text_list env = reader_list(&call->tail);
	AUTO_BUF struct buf network = { 0 };
	const struct template *template;
	struct creation *creation;
	struct sandbox *sandbox;

	TEXT_SEAL(create->template);
	TEXT_SEAL(create->mask_host);
	TEXT_SEAL(create->idempotency_key);
	if (call->tail.bad || metadata.items.left + sizeof(uint32_t) > CONTROL_METADATA_MAX ||
	    env.items.left + sizeof(uint32_t) > CONTROL_ENV_MAX)
		return fail(err, ERR_INVALID,
			    "the metadata or the environment is malformed or too large");
	if (*create->idempotency_key)
		sandbox_each_of(call->key.team_id, match_repeat, &search);
	if (search.found)
		return repeat(call, search.found, err);
	template = admit(call, err);
	if (!template || network_prepare(call->key.team_id, call->tail, env, &network, err) < 0)
		return -1;
	sandbox = pool_take(template, err);
	if (!sandbox)
		return -1;
	fill_record(&sandbox->record, call, &template->info);
	buf_list(&sandbox->metadata, metadata);
	creation = xcalloc(1, sizeof(*creation));
	*creation = (struct creation){ { env, create->timeout_s, network, on_claimed }, call };
	network = (struct buf){ 0 };
	sandbox_claim(sandbox, &creation->claim);
	return 0;
}

int sandbox_call_get(struct call *call, struct error *err)
{
	const struct sandbox *sandbox = find_own(call, err);

	return sandbox ? describe(call, sandbox) : -1;
}

/* How much longer its team's quota lets it live. */
static uint64_t life_left_ms(const struct sandbox *sandbox, const struct control_team *team)
{
	uint64_t age = clock_mono_ms() - sandbox->record.born_ms;
	uint64_t limit = MIN(team->quota.lifetime_s, UINT32_MAX) * 1000;

	return limit ? MAX(limit, age) - age : UINT64_MAX;
}

/* The SDKs send a timeout here unasked, so one beyond the quota is cut short, and not refused. */
int sandbox_call_connect(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_own(call, err);
	const struct control_team *team = sandbox ? directory_team(call->key.team_id, err) : NULL;
	uint64_t timeout_ms;

	if (!team)
		return -1;
	timeout_ms = MIN(call->request.sandbox.timeout_s * 1000UL, life_left_ms(sandbox, team));
	if (clock_mono_ms() + timeout_ms > sandbox->record.due_ms &&
	    sandbox_set_timeout(sandbox, timeout_ms, call->key.id, err) < 0)
		return -1;
	return describe(call, sandbox);
}

int sandbox_call_timeout(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_own(call, err);
	const struct control_team *team = sandbox ? directory_team(call->key.team_id, err) : NULL;
	uint64_t timeout_ms = call->request.sandbox.timeout_s * 1000UL;

	if (!team)
		return -1;
	if (timeout_ms > life_left_ms(sandbox, team))
		return fail_lifetime(team, err);
	if (sandbox_set_timeout(sandbox, timeout_ms, call->key.id, err) < 0)
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}

int sandbox_call_kill(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_own(call, err);

	if (!sandbox)
		return -1;
	sandbox_kill(sandbox, call->key.id, "it was killed on request");
	call_done(call, NULL, NULL, -1);
	return 0;
}

int sandbox_call_events(struct call *call, struct error *err)
{
	bool known = find_own(call, err) != NULL;
	const struct control_event *event;

	for (size_t i = 0; (event = event_at(i)); i++) {
		if (strcmp(event->subject, call->request.sandbox.id) != 0 ||
		    strcmp(event->team, call->key.team_id) != 0)
			continue;
		call_item(call, &(struct control_reply){ .event = *event }, NULL);
		known = true;
	}
	if (!known)
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}
