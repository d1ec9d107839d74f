/*
 * holding.c - the fence around paused sandboxes.
 * Runs in: supervisor.
 *
 * A row of `paused` exists only while its entry names this node, or it has never had one. So a
 * row with no entry was never offered to anyone: sharing.c makes it held before it makes it stored.
 */
#include "node/holding.h"

#include <string.h>

#include "directory.h"
#include "handlers.h"
#include "lib/clock.h"
#include "node/membership.h"
#include "node/mirror.h"
#include "node/moving.h"
#include "node/parcel.h"
#include "node/sharing.h"

#define CLAIM_TRIES 3
#define CLAIMING "take sandbox "

struct berth holding_read(const struct etcd_entry *entry)
{
	struct reader r = entry->body;
	struct berth berth;
	size_t len;

	berth.node = reader_text(&r);
	berth.team = reader_text(&r);
	berth.is_stored = reader_u8(&r);
	berth.stored_mib = reader_u64(&r);
	berth.expires_ms = reader_u64(&r);
	len = reader_u32(&r);
	berth.record = reader_part(&r, len);
	return berth;
}

static bool is_name(const char *text)
{
	return parcel_is_name(reader_of(text, strlen(text)));
}

/* A record that cannot be read is refused by name when it is needed, and its files are kept. */
bool holding_is_sound(const struct etcd_entry *entry)
{
	struct sandbox sandbox = { 0 };
	const struct record *record = &sandbox.record;
	struct error ignored;
	const bool is_sound =
		entry->kind != KIND_SANDBOX ||
		record_decode(holding_read(entry).record, &sandbox.record, &sandbox.profile,
			      &ignored) < 0 ||
		(is_name(entry->name) && strcmp(record->info.id, entry->name) == 0 &&
		 is_name(record->team) && is_name(record->saved) && !holding_is_pinned(&sandbox));

	profile_free(&sandbox.profile);
	return is_sound;
}

bool holding_has_expired(const struct berth *berth)
{
	return berth->expires_ms && berth->expires_ms <= clock_wall_ms();
}

void holding_propose(struct proposal *proposal, const char *id, const struct etcd_entry *old,
		     const struct berth *berth, const struct reader *parcel)
{
	struct etcd_entry entry = { KIND_SANDBOX, id, .revision = old ? old->revision : 0 };
	AUTO_WIPE struct buf body = { 0 };

	buf_text(&body, berth->node);
	buf_text(&body, berth->team);
	buf_u8(&body, berth->is_stored);
	buf_u64(&body, berth->stored_mib);
	buf_u64(&body, berth->expires_ms);
	buf_u32(&body, (uint32_t)berth->record.left);
	buf_add(&body, berth->record.at, berth->record.left);
	entry.body = buf_reader(&body);
	if (parcel || old)
		entry.parcel = parcel ? *parcel : old->parcel;
	proposal_put(proposal, &entry);
}

int holding_load(const char *id, struct etcd_entry **entry, struct error *err)
{
	struct db db = db_begin(err);

	*entry = entry_load(&db, KIND_SANDBOX, id);
	return db_commit(&db);
}

static bool is_here(const struct etcd_entry *entry)
{
	return strcmp(holding_read(entry).node, membership->node) == 0;
}

bool holding_is_pinned(const struct sandbox *sandbox)
{
	return sandbox->profile.parts[PART_MOUNTS].len > 0;
}

static int claim_once(const struct record *record, struct error *err)
{
	const char *id = record->info.id;
	const bool has_synced = mirror_has_synced();
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *entry = entry_load(&db, KIND_SANDBOX, id);
	const bool has_row = db_run(&db, "SELECT 1 FROM paused WHERE id = ?", "t", id);

	if (db_commit(&db) < 0)
		return -1;
	if (!has_row || (entry && !is_here(entry))) {
		mirror_await(entry ? entry->revision : 0, err); /* for holding_reroute() */
		return fail(err, ERR_UNAVAILABLE, "another node has just taken it: try again");
	}
	if (!entry && has_synced)
		return 0;
	if (!entry) /* the database may have been put back, as after a failed update */
		return mirror_catch_up(err) < 0 ? -1 : fail(err, ERR_CONFLICT, "try again");
	holding_propose(&proposal, id, entry,
			&(struct berth){ .node = membership->node, .team = record->team }, NULL);
	return proposal_commit(&proposal, err);
}

int holding_claim(const struct sandbox *sandbox, struct error *err)
{
	if (!membership || sandbox->state == SB_RUNNING || holding_is_pinned(sandbox))
		return 0;
	for (int tries = 1; claim_once(&sandbox->record, err) < 0; tries++)
		if (err->kind != ERR_CONFLICT || tries == CLAIM_TRIES) {
			err->kind = ERR_UNAVAILABLE;
			return fail_wrap(err, CLAIMING "%s", sandbox->record.info.id);
		}
	return 0;
}

bool holding_was_refused(const struct error *failure)
{
	return strstr(failure->text, CLAIMING) != NULL;
}

bool holding_reroute(const struct sandbox *sandbox, struct call *call, const struct error *failure)
{
	if (!sandbox->is_forfeit || !holding_was_refused(failure) ||
	    ++call->route.tries > CALL_REFUSALS_MAX)
		return false;
	call->request.relay.is_chosen = false;
	call_rewind(call);
	dispatch(call);
	return true;
}

void holding_follow(struct db *db, const char *id, const struct etcd_entry *entry)
{
	if (!entry || !is_here(entry))
		db_run(db, "DELETE FROM paused WHERE id = ?", "t", id);
}

static void end_forfeit(struct sandbox *sandbox)
{
	if (sandbox->state == SB_RUNNING) {
		sandbox_fail(sandbox, &(struct error){ ERR_UNAVAILABLE, HOLDING_FORFEIT });
		return;
	}
	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, false), "sandbox.moved",
		   "it is no longer on node %s", membership->node);
	sandbox_stop(sandbox);
}

void holding_tidy(struct sandbox *sandbox)
{
	if (!membership || sandbox->operation || sandbox->state == SB_STOPPING)
		return;
	if (sandbox->is_forfeit)
		end_forfeit(sandbox);
	sharing_advance();
	moving_advance();
}

static void forfeit(struct sandbox *sandbox)
{
	sandbox->is_forfeit = true;
	if (!sandbox->operation)
		end_forfeit(sandbox);
}

void holding_take(const char *id)
{
	const struct etcd_entry *entry = mirror_find(KIND_SANDBOX, id);
	struct error ignored;
	struct sandbox *sandbox = sandbox_find(id, NULL, &ignored);

	if (sandbox && (entry ? !is_here(entry) : sandbox->state != SB_RUNNING))
		forfeit(sandbox);
}

void holding_forfeit_running(void)
{
	SANDBOX_EACH(sandbox, SB_RUNNING)
		forfeit(sandbox);
}

static void propose_unmarked(struct proposal *proposal, enum sandbox_state state)
{
	SANDBOX_EACH(sandbox, state) {
		const struct record *record = &sandbox->record;

		if (!proposal_is_full(proposal) && !sandbox->is_forfeit && !sandbox->operation &&
		    strncmp(record->info.id, membership->mark, MARK_SIZE - 1) != 0 &&
		    !mirror_find(KIND_SANDBOX, record->info.id))
			holding_propose(
				proposal, record->info.id, NULL,
				&(struct berth){ .node = membership->node, .team = record->team },
				NULL);
	}
}

void holding_reconcile(struct proposal *proposal)
{
	struct error ignored;

	propose_unmarked(proposal, SB_RUNNING);
	propose_unmarked(proposal, SB_PAUSED);
	MIRROR_EACH(entry, KIND_SANDBOX) {
		const struct berth berth = holding_read(entry);

		if (!proposal_is_full(proposal) && is_here(entry) &&
		    (!berth.is_stored || holding_has_expired(&berth)) &&
		    !sandbox_find(entry->name, NULL, &ignored))
			proposal_delete(proposal, KIND_SANDBOX, entry->name, entry->revision);
	}
	/* A team may be deleted before the news of its last sandbox has reached the leader. */
	SANDBOX_EACH(sandbox, SB_RUNNING)
		if (!sandbox->operation && !directory_team_by_id(sandbox->record.team))
			sandbox_kill(sandbox, ACTOR_SYSTEM, "its team was deleted");
}
