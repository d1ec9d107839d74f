/*
 * duty.c - one timer. Each tick compares what is with what should be, and begins what is missing,
 * so nothing needs to be remembered across a failure or a restart. Runs in: supervisor.
 */
#include "node/duty.h"

#include <string.h>

#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "node/census.h"
#include "node/courier.h"
#include "node/departure.h"
#include "node/depot.h"
#include "node/footing.h"
#include "node/forward.h"
#include "node/holding.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/presence.h"
#include "node/roll.h"
#include "node/rows.h"
#include "node/seat.h"
#include "node/sharing.h"
#include "node/steering.h"
#include "node/volumes.h"
#include "sign_in.h"
#include "trial.h"

#define TICK_MS 250
#define SYNC_MS 5000
#define TIDY_MS 10000

static const struct membership *trying;
static uint64_t sync_ms, tidy_ms;
static bool is_reconciling;

static struct {
	struct job job;
	bool is_busy, is_done;
	uint64_t due_ms;
	struct error problem;
} backlog;

static struct {
	struct job job;
	bool is_busy;
} pruning;

static void aim(void)
{
	const struct charter *tried = trying ? &trying->charter : NULL;
	AUTO_FREE char *urls = !tried ? fleet_etcd_urls()
			       : charter_has_own_etcd(tried)
				       ? xstrdup(tried->seeds)
				       : xstrdup(tried->settings[SETTING_ETCD_URLS]);

	courier_aim(urls);
}

int duty_try(const struct membership *draft, struct error *err)
{
	trying = draft;
	if (!draft && !membership) {
		courier_stop();
		return 0;
	}
	if (courier_start(draft ? draft : membership, err) < 0)
		return -1;
	aim();
	return 0;
}

static void take_charter(void)
{
	const struct etcd_entry *entry = mirror_find(KIND_CHARTER, "");
	const struct membership *old = membership;
	struct error err;
	const struct membership *next = entry ? membership_new(old, entry->body, &err) : NULL;

	if (!next)
		return;
	membership = next;
	if (!trying && !charter_has_same_etcd(&old->charter, &next->charter) &&
	    courier_start(next, &err) < 0)
		log_fatal("%s", err.text);
}

static void on_changed(enum kind kind, const char *name)
{
	if (kind == KIND_NODE || kind == KIND_TOKEN)
		roll_take();
	if (kind == KIND_CHARTER)
		take_charter();
	else if (kind == KIND_NODE || kind == KIND_LIVE)
		fleet_take(kind, name);
	else if (kind == KIND_SANDBOX)
		holding_take(name);
}

static int share_backlog(UNUSED struct job *job, struct error *err)
{
	return rows_share_backlog(err);
}

static void on_backlog_shared(struct job *job, const struct error *failure)
{
	backlog.problem = failure ? *failure : (struct error){ 0 };
	backlog.due_ms = clock_mono_ms() + (failure && failure->kind != ERR_CONFLICT ? SYNC_MS : 0);
	backlog.is_busy = job->result > 0;
	backlog.is_done = job->result == 0;
	sharing_allow(backlog.is_done);
	if (backlog.is_busy)
		job_start(job, share_backlog, on_backlog_shared);
}

static int prune(UNUSED struct job *job, struct error *err)
{
	return depot_prune(err);
}

static void on_pruned(UNUSED struct job *job, const struct error *failure)
{
	pruning.is_busy = false;
	if (failure)
		log_line("%s", failure->text);
}

static void tidy(void)
{
	struct proposal proposal = { 0 };

	holding_reconcile(&proposal);
	volumes_reconcile(&proposal);
	if (!proposal.changes)
		tidy_ms = clock_mono_ms() + TIDY_MS;
	proposal_try(&proposal, &is_reconciling);
	census_count_strays();
	footing_tick();
	if (!pruning.is_busy)
		job_start(&pruning.job, prune, on_pruned);
	pruning.is_busy = true;
}

/* What a node brought with it goes first: a sandbox is of no use elsewhere without its team. */
static void contribute(void)
{
	if (!backlog.is_done && !backlog.is_busy && clock_mono_ms() >= backlog.due_ms) {
		backlog.is_busy = true;
		job_start(&backlog.job, share_backlog, on_backlog_shared);
	}
	if (!backlog.is_done)
		return;
	sharing_tick();
	if (!is_reconciling && clock_mono_ms() >= tidy_ms)
		tidy();
}

static void tick(struct timer *timer)
{
	struct error problem;
	const bool is_in_touch = mirror_check(&problem) == 0;
	const struct node *own = fleet_own();
	const bool may_act = is_in_touch && own && own->live_revision && trial_admit(&problem) == 0;

	timer_start(timer, TICK_MS, tick);
	if (membership_is_restarting() || departure_tick())
		return;
	roll_tick();
	if (clock_mono_ms() >= sync_ms) {
		sync_ms = clock_mono_ms() + (is_in_touch ? SYNC_MS : TICK_MS * 2UL);
		aim();
		mirror_sync(NULL);
	}
	seat_tick();
	presence_tick(backlog.is_done);
	census_tick();
	steering_tick(may_act && fleet_is_leading());
	if (may_act)
		contribute();
}

static void on_settled(void)
{
	aim();
	peer_tidy();
}

int duty_setup(struct error *err)
{
	static const struct mirror_hooks hooks = { on_changed, on_settled, departure_be_removed };
	static struct timer timer;
	AUTO_FD int cache = -1;

	if (!membership) {
		seat_clear();
		return 0;
	}
	cache = dir_ensure(AT_FDCWD, DEPOT_CACHE_DIR, err);
	if (cache < 0 || courier_start(membership, err) < 0 || peer_setup(err) < 0 ||
	    mirror_setup(&hooks, err) < 0)
		return -1;
	sign_in_trust(forward_vouched);
	timer_start(&timer, 0, tick);
	return 0;
}

int duty_check(struct error *err)
{
	if (!membership)
		return 0;
	if (seat_check(err) < 0 || mirror_check_fresh(err) < 0 || presence_check(err) < 0)
		return -1;
	if (backlog.is_done || trial_admit(err) < 0)
		return 0;
	return fail(err, ERR_UNAVAILABLE, "this node is still joining the cluster%s%s",
		    *backlog.problem.text ? ": " : "", backlog.problem.text);
}
