/*
 * provider_calls.c - a change is checked on the loop, tried against the provider in one job, stored
 * in another, and answered once it is in force.
 * Runs in: supervisor. No answer holds the client's secret.
 */
#include "provider_calls.h"

#include <string.h>

#include "directory.h"
#include "event.h"
#include "job.h"
#include "pki.h"
#include "provider.h"
#include "provider_ask.h"
#include "pull_jail.h"

static struct {
	struct job job;
	struct call *call; /* NULL if there is none in progress */
	struct provider_question question; /* its order is the new entry */
	const char *ca;
	struct provider *provider; /* NULL for a removal */
} change;

int provider_call_label(struct call *call, struct error *err)
{
	const struct provider *provider = provider_current(err);
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, provider ? provider->entry.label : "");
	call_done(call, NULL, &tail, -1);
	return 0;
}

/* A mapping goes with its team, even if another team later takes that name. */
static void describe(struct call *call, const struct provider *provider)
{
	struct control_reply reply = { .has_secret = *provider->entry.client_secret != '\0' };
	struct provider_entry shown = provider->entry;
	AUTO_BUF struct buf tail = { 0 };

	shown.client_secret = "";
	shown.mapping_count = 0;
	for (uint32_t i = 0; i < provider->entry.mapping_count; i++) {
		const struct provider_mapping *mapping = &provider->entry.mappings[i];
		const struct control_team *team = directory_team_by_id(mapping->team);

		if (team)
			shown.mappings[shown.mapping_count++] =
				(struct provider_mapping){ mapping->group, team->name,
							   mapping->role };
	}
	provider_entry_encode(&shown, &tail);
	call_done(call, &reply, &tail, -1);
}

int provider_call_get(struct call *call, struct error *err)
{
	const struct provider *provider = provider_current(err);

	if (!provider)
		return -1;
	describe(call, provider);
	return 0;
}

static void end_change(const struct error *failure)
{
	if (failure)
		call_fail(change.call, failure);
	provider_free(change.provider);
	provider_ask_free(&change.question);
	memset(&change, 0, sizeof(change));
}

static void record(const struct call *call, const struct provider_entry *entry)
{
	const struct event_source source = { call->key.team_id, call->key.id, "", false };

	event_emit(source, "provider.set", "%s as client %s", entry->issuer, entry->client_id);
	for (uint32_t i = 0; i < entry->mapping_count; i++) {
		const struct provider_mapping *mapping = &entry->mappings[i];

		event_emit(
			(struct event_source){ mapping->team, call->key.id, mapping->team, false },
			"provider.mapped", "%s: %s", role_name(mapping->role), mapping->group);
	}
}

static int store(UNUSED struct job *job, struct error *err)
{
	struct db db = db_begin(err);

	provider_store(&db, change.provider);
	return db_commit(&db);
}

static void on_stored(UNUSED struct job *job, const struct error *failure)
{
	struct call *call = change.call;
	struct provider *provider = change.provider;

	if (failure) {
		end_change(failure);
		return;
	}
	change.provider = NULL;
	end_change(NULL);
	provider_install(provider);
	if (provider) {
		record(call, &provider->entry);
		describe(call, provider);
		return;
	}
	event_emit((struct event_source){ call->key.team_id, call->key.id, "", false },
		   "provider.removed", "%s", "");
	call_done(call, NULL, NULL, -1);
}

static int discover(UNUSED struct job *job, struct error *err)
{
	if (pki_check_roots("the CA", change.ca, err) < 0)
		return -1;
	if (provider_ask(&change.question, err) == 0)
		return 0;
	/* Whatever the provider said, it is the settings that are refused, and not the caller. */
	if (err->kind != ERR_INTERNAL)
		err->kind = ERR_INVALID;
	return fail_wrap(err, "discover the provider");
}

static void on_discovered(UNUSED struct job *job, const struct error *failure)
{
	struct error err;

	/* Its key may have been revoked meanwhile. */
	if (!failure && sign_in_authenticate(change.call->request.key, &err))
		change.provider = provider_new(buf_reader(&change.question.answer),
					       buf_reader(&change.question.order), &err);
	if (change.provider)
		job_start(&change.job, store, on_stored);
	else
		end_change(failure ? failure : &err);
}

static int resolve_teams(struct provider_entry *entry, struct error *err)
{
	for (uint32_t i = 0; i < entry->mapping_count; i++) {
		const struct control_team *team = directory_team(entry->mappings[i].team, err);

		if (!team) {
			err->kind = ERR_INVALID;
			return fail_wrap(err, "mapping %u", i + 1);
		}
		entry->mappings[i].team = team->id;
	}
	return 0;
}

static int start_discovery(struct call *call, struct error *err)
{
	const struct provider *old = provider_current(err);
	struct provider_question *question = &change.question;
	struct provider_entry entry;

	if (provider_entry_read(&call->tail, &entry, err) < 0 || resolve_teams(&entry, err) < 0)
		return -1;
	if (call->request.provider.keeps_secret && old &&
	    strcmp(old->entry.issuer, entry.issuer) == 0 &&
	    strcmp(old->entry.client_id, entry.client_id) == 0)
		entry.client_secret = old->entry.client_secret;
	*question = (struct provider_question){ SEAT_DISCOVERY, "discover",
						.urls = { xstrdup(entry.issuer) },
						.resolvers = *uplink_resolvers(LEG_MANAGEMENT) };
	provider_entry_encode(&entry, &question->order);
	change.ca = entry.ca;
	change.call = call;
	job_start(&change.job, discover, on_discovered);
	return 0;
}

int provider_call_change(struct call *call, struct error *err)
{
	if (change.call)
		return fail(err, ERR_CONFLICT, "another change of the provider is in progress");
	if (call->request.op == OP_PROVIDER_SET)
		return start_discovery(call, err);
	change.call = call;
	job_start(&change.job, store, on_stored);
	return 0;
}
