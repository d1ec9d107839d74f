/*
 * sharing.c - the files go in a job, which holds up no resume. The commits are an operation, so no
 * resume comes between them.
 * Runs in: supervisor.
 */
#include "node/sharing.h"

#include <string.h>

#include "handlers.h"
#include "lib/clock.h"
#include "node/depot.h"
#include "node/holding.h"
#include "node/membership.h"
#include "node/mirror.h"
#include "node/sweep.h"
#include "operation.h"
#include "pause.h"

#define UPLOADS_MAX 8 /* at once */
#define RETRY_MS 5000
#define OFFER_TRIES 3

struct share {
	struct link link, waiters;
	enum { QUEUED, UPLOADING, UPLOADED, OFFERING } stage;
	char id[SANDBOX_ID_SIZE], saved[UUID_SIZE];
	struct job job;
	struct buf parcel;
};

struct offer {
	struct operation operation;
	struct share *share;
};

struct paused_call {
	struct sharing_waiter waiter;
	struct call *call;
	struct control_reply reply;
	struct buf tail;
};

static struct link shares = { &shares, &shares };
static struct timer soon;
static struct error problem;
static uint64_t retry_ms;
static bool is_allowed;

void sharing_allow(bool may_share)
{
	is_allowed = may_share;
}

int sharing_check(struct error *err)
{
	if (!*problem.text)
		return 0;
	*err = problem;
	return fail_wrap(err, "a paused sandbox is only on this node");
}

static bool is_unshared(const struct sandbox *sandbox)
{
	const struct etcd_entry *entry = mirror_find(KIND_SANDBOX, sandbox->record.info.id);

	return sandbox->state == SB_PAUSED && !sandbox->is_forfeit && !holding_is_pinned(sandbox) &&
	       (!entry || !holding_read(entry).is_stored);
}

uint32_t sharing_count_unshared(void)
{
	uint32_t count = 0;

	SANDBOX_EACH(sandbox, SB_PAUSED)
		count += is_unshared(sandbox);
	if (!count)
		problem = (struct error){ 0 };
	return count;
}

/* NULL once there is nothing left to do for it. */
static struct sandbox *sandbox_of(const struct share *share)
{
	struct error ignored;
	struct sandbox *sandbox = sandbox_find(share->id, NULL, &ignored);

	return sandbox && is_unshared(sandbox) && strcmp(sandbox->record.saved, share->saved) == 0
		       ? sandbox
		       : NULL;
}

static void on_soon(struct timer *timer);

/* From a timer, since this is called where a sandbox's state is about to change. */
void sharing_advance(void)
{
	if (!list_empty(&shares))
		timer_start(&soon, 0, on_soon);
}

static void finish(struct share *share, const struct error *failure)
{
	if (!sandbox_of(share))
		failure = NULL;
	problem = failure ? *failure : (struct error){ 0 };
	retry_ms = failure ? clock_mono_ms() + RETRY_MS : 0;
	list_remove(&share->link);
	LIST_EACH(waiter, &share->waiters, struct sharing_waiter, link) {
		list_remove(&waiter->link);
		waiter->done(waiter, failure);
	}
	buf_free(&share->parcel);
	free(share);
	sharing_advance();
}

static int offer_once(const struct sandbox *sandbox, struct reader parcel, struct error *err)
{
	const struct record *record = &sandbox->record;
	struct berth berth = { .node = membership->node, .team = record->team };
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_WIPE struct buf encoded = { 0 };
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *entry = entry_load(&db, KIND_SANDBOX, record->info.id);
	const bool has_row = db_run(&db, "SELECT 1 FROM paused WHERE id = ?", "t", record->info.id);

	if (!entry || !holding_read(entry).is_stored)
		entry_admit(&db);
	if (entry)
		sweep_guard(&db, parcel, &proposal);
	if (db_commit(&db) < 0)
		return -1;
	if (!has_row || (entry && holding_read(entry).is_stored))
		return 1;
	if (entry) {
		record_encode(record, &sandbox->profile, &encoded);
		berth = (struct berth){ berth.node,
					berth.team,
					.is_stored = true,
					record->saved_mib,
					record->info.expires_ms,
					buf_reader(&encoded) };
	}
	holding_propose(&proposal, record->info.id, entry, &berth, entry ? &parcel : NULL);
	return proposal_commit(&proposal, err) < 0 ? -1 : entry != NULL;
}

static int make_offer(struct operation *operation, struct error *err)
{
	const struct share *share = CONTAINER_OF(operation, struct offer, operation)->share;
	int result = 0;

	for (int conflicts = 0; result <= 0;) {
		result = offer_once(operation->sandbox, buf_reader(&share->parcel), err);
		if (result < 0 && (err->kind != ERR_CONFLICT || ++conflicts == OFFER_TRIES))
			return -1;
	}
	return 0;
}

static void on_offered(struct operation *operation, const struct error *failure)
{
	finish(CONTAINER_OF(operation, struct offer, operation)->share, failure);
}

static int upload(struct job *job, struct error *err)
{
	struct share *share = CONTAINER_OF(job, struct share, job);

	return depot_put(path_of(SAVED_DIR "/%s", share->saved).text, &share->parcel, err);
}

static void on_uploaded(struct job *job, const struct error *failure)
{
	struct share *share = CONTAINER_OF(job, struct share, job);

	share->stage = UPLOADED;
	sharing_advance();
	if (failure)
		finish(share, failure);
}

static void start_offer(struct share *share, struct sandbox *sandbox)
{
	static const struct operation_type type = { make_offer, on_offered,
						    .leaves_guest_alone = true };
	struct offer *offer = operation_new(sizeof(*offer), &type, sandbox, NULL);

	share->stage = OFFERING;
	offer->share = share;
	operation_start(&offer->operation);
}

static void on_soon(UNUSED struct timer *timer)
{
	size_t uploads = 0;

	LIST_EACH(share, &shares, struct share, link)
		uploads += share->stage == UPLOADING;
	LIST_EACH(share, &shares, struct share, link) {
		struct sandbox *sandbox = sandbox_of(share);
		struct error err = { ERR_UNAVAILABLE, "this node is still joining the cluster" };

		if (share->stage == UPLOADING || share->stage == OFFERING)
			continue;
		if (!sandbox || !is_allowed || mirror_check(&err) < 0) {
			finish(share, &err);
		} else if (share->stage == QUEUED && uploads++ < UPLOADS_MAX) {
			share->stage = UPLOADING;
			job_start(&share->job, upload, on_uploaded);
		} else if (share->stage == UPLOADED && !sandbox->operation) {
			start_offer(share, sandbox);
		}
	}
}

static struct share *share_of(const struct sandbox *sandbox)
{
	struct share *made;

	LIST_EACH(share, &shares, struct share, link)
		if (strcmp(share->saved, sandbox->record.saved) == 0)
			return share;
	made = xcalloc(1, sizeof(*made));
	TEXT_COPY(made->id, sandbox->record.info.id);
	TEXT_COPY(made->saved, sandbox->record.saved);
	list_init(&made->waiters);
	list_append(&shares, &made->link);
	sharing_advance();
	return made;
}

/* It begins at a different one each time, so that a few that are damaged hold up no others. */
void sharing_tick(void)
{
	static size_t turn;
	const size_t paused = sandbox_count(SB_PAUSED);
	size_t count = 0, skipped = *problem.text && paused ? (turn += UPLOADS_MAX) % paused : 0;

	LIST_EACH(share, &shares, struct share, link)
		count++;
	if (!is_allowed || clock_mono_ms() < retry_ms)
		return;
	SANDBOX_EACH(sandbox, SB_PAUSED)
		if (skipped)
			skipped--;
		else if (is_unshared(sandbox) && count++ < 4UL * UPLOADS_MAX)
			share_of(sandbox);
}

void sharing_await(const struct sandbox *sandbox, struct sharing_waiter *waiter)
{
	list_append(&share_of(sandbox)->waiters, &waiter->link);
}

static void on_shared(struct sharing_waiter *waiter, const struct error *failure)
{
	AUTO_FREE struct paused_call *paused = CONTAINER_OF(waiter, struct paused_call, waiter);
	struct error err;

	if (failure) {
		error_set(&err, ERR_UNAVAILABLE, "it is paused, but is only on node %s as yet: %s",
			  membership->node, failure->text);
		call_fail(paused->call, &err);
	} else {
		call_done(paused->call, &paused->reply, &paused->tail, -1);
	}
	buf_free(&paused->tail);
}

void sharing_answer_pause(struct call *call, const struct sandbox *sandbox)
{
	struct paused_call *paused;

	if (sandbox->is_forfeit) { /* it is about to be deleted */
		call_fail(call, &(struct error){ ERR_NOT_FOUND, HOLDING_FORFEIT });
		return;
	}
	if (!membership || !is_unshared(sandbox)) {
		sandbox_call_describe(call, sandbox, false);
		return;
	}
	paused = xcalloc(1, sizeof(*paused));
	*paused = (struct paused_call){ .waiter.done = on_shared,
					.call = call,
					.reply.sandbox = sandbox_describe(sandbox),
					.tail = profile_describe(&sandbox->profile) };
	memset(paused->reply.sandbox.access_token, 0, TOKEN_SIZE);
	memset(paused->reply.sandbox.traffic_token, 0, TOKEN_SIZE);
	sharing_await(sandbox, &paused->waiter);
}
