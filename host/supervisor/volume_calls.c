/*
 * volume_calls.c - making, finding, opening and deleting volumes.
 * Runs in: supervisor. Another team's volume looks exactly like one that does not exist.
 */
#include <string.h>

#include "handlers.h"
#include "mount.h"
#include "secret.h"
#include "usage.h"
#include "volume_server.h"

struct change {
	struct job job;
	struct call *call;
	struct volume *volume;
};

static void start_change(struct call *call, struct volume *volume,
			 int (*work)(struct job *, struct error *),
			 void (*done)(struct job *, const struct error *))
{
	struct change *change = xcalloc(1, sizeof(*change));

	*change = (struct change){ .call = call, .volume = volume };
	job_start(&change->job, work, done);
}

static void announce(const struct change *change, const char *action)
{
	const struct control_key *key = &change->call->key;
	const struct control_volume *info = &change->volume->info;

	event_emit((struct event_source){ key->team_id, key->id, info->id, false }, action, "%s",
		   info->name);
}

static struct control_reply describe(const struct volume *volume, bool with_token)
{
	struct control_reply reply = { .volume = volume->info };

	if (!with_token)
		memset(reply.volume.token, 0, TOKEN_SIZE);
	return reply;
}

static int store(struct job *job, struct error *err)
{
	return volume_store(CONTAINER_OF(job, struct change, job)->volume, err);
}

static void on_stored(struct job *job, const struct error *failure)
{
	AUTO_FREE struct change *change = CONTAINER_OF(job, struct change, job);
	struct control_reply reply = describe(change->volume, true);

	if (failure) {
		volume_free(change->volume);
		call_fail(change->call, failure);
		return;
	}
	change->volume->state = VOLUME_READY;
	announce(change, "volume.created");
	call_done(change->call, &reply, NULL, -1);
}

int volume_call_create(struct call *call, struct error *err)
{
	const uint32_t size_mib = call->request.volume.size_mib;
	struct volume *volume;

	TEXT_SEAL(call->request.volume.name);
	if (size_mib < 1 || size_mib > VOLUME_SIZE_MAX_MIB)
		return fail(err, ERR_INVALID, "a volume's size must be from 1 to %d MiB",
			    VOLUME_SIZE_MAX_MIB);
	if (usage_admit_volume(call->key.team_id, size_mib, err) < 0)
		return -1;
	volume = volume_draft(call->key.team_id, call->request.volume.name, size_mib, err);
	if (!volume)
		return -1;
	start_change(call, volume, store, on_stored);
	return 0;
}

static struct volume *find(struct call *call, const char *team, struct error *err)
{
	TEXT_SEAL(call->request.volume.name);
	return volume_find(team, call->request.volume.name, err);
}

int volume_call_get(struct call *call, struct error *err)
{
	const struct volume *volume = find(call, call->key.team_id, err);
	struct control_reply reply;

	if (!volume)
		return -1;
	reply = describe(volume, call->key.role >= ROLE_MEMBER);
	call_done(call, &reply, NULL, -1);
	return 0;
}

int volume_call_list(struct call *call, UNUSED struct error *err)
{
	VOLUME_EACH(volume)
	{
		struct control_reply item = describe(volume, false);

		if (volume->state == VOLUME_READY && strcmp(volume->team, call->key.team_id) == 0)
			call_item(call, &item, NULL);
	}
	call_done(call, NULL, NULL, -1);
	return 0;
}

int volume_call_open(struct call *call, struct error *err)
{
	struct volume *volume = find(call, NULL, err);
	struct control_reply reply = { .sandbox.paused = false };
	int gate;

	TEXT_SEAL(call->request.volume.token);
	if (!volume)
		return -1;
	if (!secret_equal(volume->info.token, call->request.volume.token))
		return fail(err, ERR_UNAUTHENTICATED, "that is not the token of volume %s",
			    volume->info.id);
	gate = volume_server_gate(volume, err);
	if (gate < 0)
		return -1;
	TEXT_COPY(reply.sandbox.id, volume->info.id);
	call_done(call, &reply, NULL, gate);
	return 0;
}

static int erase(struct job *job, struct error *err)
{
	return volume_erase(CONTAINER_OF(job, struct change, job)->volume, err);
}

static void on_erased(struct job *job, const struct error *failure)
{
	AUTO_FREE struct change *change = CONTAINER_OF(job, struct change, job);

	if (failure) {
		change->volume->state = VOLUME_READY;
		call_fail(change->call, failure);
		return;
	}
	announce(change, "volume.deleted");
	volume_free(change->volume);
	call_done(change->call, NULL, NULL, -1);
}

int volume_call_delete(struct call *call, struct error *err)
{
	struct volume *volume = find(call, call->key.team_id, err);
	const struct sandbox *user = volume ? mount_find_user(volume->team, volume->info.id) : NULL;

	if (!volume)
		return -1;
	if (user)
		return fail(err, ERR_CONFLICT, "volume \"%s\" is mounted in the %ssandbox %s",
			    volume->info.name, user->state == SB_PAUSED ? "paused " : "",
			    user->record.info.id);
	volume->state = VOLUME_BEING_DELETED;
	start_change(call, volume, erase, on_erased);
	return 0;
}
