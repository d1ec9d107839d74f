/*
 * proposal.c - building transactions, and sending them.
 * Runs in: supervisor.
 */
#include "node/proposal.h"

#include "job.h"
#include "node/courier.h"
#include "node/mirror.h"
#include "node/turnstile.h"

#define GUARDS_OF_CHANGE_MAX 2 /* its own, and an era */
#define GUARDS_OF_FENCE 3
#define COMMITS_AT_ONCE 32 /* each takes a thread of `cluster` */
#define CHANGE_LEN_MAX (256 * KIB)

struct proposing {
	struct job job;
	struct proposal proposal;
	proposal_done_fn *done;
	void *context;
};

static _Atomic uint64_t fence;
static struct turnstile commits = TURNSTILE(COMMITS_AT_ONCE);

void proposal_set_fence(uint64_t revision)
{
	fence = revision;
}

void proposal_free(struct proposal *proposal)
{
	buf_free(&proposal->steps);
	*proposal = (struct proposal){ 0 };
}

void proposal_guard(struct proposal *proposal, enum kind kind, const char *name, uint64_t revision)
{
	step_add(&proposal->steps,
		 (struct step){ STEP_GUARD, entry_key(kind, name).text, .revision = revision });
	proposal->guards++;
}

void proposal_put(struct proposal *proposal, const struct etcd_entry *entry)
{
	AUTO_BUF struct buf sealed = { 0 };

	entry_seal(entry, &sealed);
	proposal_guard(proposal, entry->kind, entry->name, entry->revision);
	step_add(&proposal->steps,
		 (struct step){ entry->kind == KIND_LIVE ? STEP_PUT_LEASED : STEP_PUT,
				entry_key(entry->kind, entry->name).text,
				.value = buf_reader(&sealed) });
	proposal->changes++;
}

void proposal_delete(struct proposal *proposal, enum kind kind, const char *name, uint64_t revision)
{
	proposal_guard(proposal, kind, name, revision);
	step_add(&proposal->steps, (struct step){ STEP_DELETE, .key = entry_key(kind, name).text });
	proposal->changes++;
}

bool proposal_is_full(const struct proposal *proposal)
{
	return proposal->guards + GUARDS_OF_CHANGE_MAX + GUARDS_OF_FENCE > CLUSTER_STEPS_MAX ||
	       proposal->steps.len + CHANGE_LEN_MAX > CLUSTER_COMMIT_MAX;
}

static int add_fence(struct proposal *proposal, struct error *err)
{
	const uint64_t revision = fence;

	if (!revision)
		return mirror_check(err) < 0
			       ? -1
			       : fail(err, ERR_UNAVAILABLE, "this node has no lease in etcd yet");
	proposal_guard(proposal, KIND_LIVE, membership->node, revision);
	step_add(&proposal->steps,
		 (struct step){ STEP_REQUIRE, .key = entry_key(KIND_NODE, membership->mark).text });
	return 0;
}

/* An etcd that was restored may say that a sandbox is stored which has been resumed since. */
static void require_no_loss(struct proposal *proposal)
{
	const uint64_t head = mirror_head();

	if (head)
		step_add(&proposal->steps,
			 (struct step){ STEP_REQUIRE, CLUSTER_HEAD_KEY, .revision = head - 1 });
}

int proposal_send(struct proposal *proposal, uint64_t *revision, struct error *err)
{
	JOB_WAITS;
	AUTO_PLACE struct turnstile *place = turnstile_enter(&commits);
	AUTO_PROPOSAL struct proposal taken = *proposal;
	AUTO_BUF struct buf answer = { 0 };
	struct reader r;

	*proposal = (struct proposal){ 0 };
	require_no_loss(&taken);
	if (mirror_check_reach(err) < 0 || (!taken.is_of_stranger && add_fence(&taken, err) < 0) ||
	    courier_ask(CLUSTER_COMMIT, buf_reader(&taken.steps), &answer, err) < 0)
		return -1;
	r = buf_reader(&answer);
	*revision = reader_u64(&r);
	return 0;
}

/* A conflict whose cause cannot be learned is reported as that, or its retries would never end. */
int proposal_commit(struct proposal *proposal, struct error *err)
{
	uint64_t revision;

	if (proposal_send(proposal, &revision, err) == 0)
		return mirror_await(revision, err);
	if (err->kind == ERR_CONFLICT)
		mirror_catch_up(err);
	return -1;
}

static int commit(struct job *job, struct error *err)
{
	return proposal_commit(&CONTAINER_OF(job, struct proposing, job)->proposal, err);
}

static void on_committed(struct job *job, const struct error *failure)
{
	AUTO_FREE struct proposing *proposing = CONTAINER_OF(job, struct proposing, job);

	if (proposing->done)
		proposing->done(proposing->context, failure);
}

void proposal_start(struct proposal *proposal, proposal_done_fn *done, void *context)
{
	struct proposing *proposing = xcalloc(1, sizeof(*proposing));

	*proposing = (struct proposing){ .proposal = *proposal, .done = done, .context = context };
	*proposal = (struct proposal){ 0 };
	job_start(&proposing->job, commit, on_committed);
}

static void on_tried(void *is_busy, UNUSED const struct error *failure)
{
	*(bool *)is_busy = false;
}

void proposal_try(struct proposal *proposal, bool *is_busy)
{
	if (!proposal->changes) {
		proposal_free(proposal);
		return;
	}
	*is_busy = true;
	proposal_start(proposal, on_tried, is_busy);
}
