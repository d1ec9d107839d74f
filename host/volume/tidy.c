/*
 * tidy.c - deferred work, a little at each turn, so that a large removal holds up no client.
 * Runs in: volume.
 */
#include "tidy.h"

#include <errno.h>

#include "data.h"
#include "lib/clock.h"
#include "lib/loop.h"

#define SYNC_AFTER_MS 1000
/* So that a guest can still open what it has just looked up. */
#define GRACE_MS 2000UL
#define ABANDONED_MS (24UL * 3600 * 1000)
#define RECHECK_MS 60000UL
#define STEPS_PER_TURN 64
#define NEVER ((uint64_t)INT64_MAX)

static bool (*is_held)(uint64_t node);
static struct timer sync_timer, sweep_timer;
static bool is_sweeping;

void tidy_add_orphan(uint64_t node)
{
	store_run("REPLACE INTO orphans VALUES (?, ?, 0)", "nn", node,
		  clock_wall_ms() + (is_held(node) ? ABANDONED_MS : GRACE_MS));
}

void tidy_adopt(uint64_t node)
{
	store_run("DELETE FROM orphans WHERE node = ?", "n", node);
}

/* Asking first keeps a transaction that changes nothing from counting as a write. */
static bool is_orphan(uint64_t node)
{
	return store_run("SELECT 1 FROM orphans WHERE node = ?", "n", node);
}

void tidy_release(uint64_t node)
{
	if (is_orphan(node))
		store_run("UPDATE orphans SET due_ms = kept_ms WHERE node = ?", "n", node);
}

void tidy_abandon(uint64_t node)
{
	if (is_orphan(node))
		store_run("UPDATE orphans SET due_ms = ?1, kept_ms = ?1 WHERE node = ?2", "nn",
			  clock_wall_ms() + ABANDONED_MS, node);
}

/* The node goes first, so that nobody sees it half gone. Gives false after a large step. */
static bool reap_some(uint64_t node)
{
	char name[TREE_NAME_MAX + 1];

	store_run("DELETE FROM nodes WHERE id = ?", "n", node);
	if (store_run("SELECT name FROM entries WHERE parent = ?", "n", node)) {
		TEXT_COPY(name, store_text(0));
		tree_unlink(node, name);
		return true;
	}
	if (data_discard_some(node))
		return false;
	tidy_adopt(node);
	return true;
}

/* Reaps some of the orphans that are due by then and not held. False if there are none. */
static bool reap(uint64_t horizon_ms)
{
	for (size_t step = 0; step < STEPS_PER_TURN; step++) {
		bool found = store_run("SELECT node FROM orphans WHERE due_ms <= ? ORDER BY due_ms",
				       "n", horizon_ms);

		while (found && is_held(store_number(0)))
			found = store_next();
		if (!found)
			return step > 0;
		if (!reap_some(store_number(0)))
			break;
	}
	return true;
}

/* What is due and still here is held. It is due again once it is closed, or has been abandoned. */
static uint64_t find_next_due(uint64_t now)
{
	if (store_run("SELECT 1 FROM orphans WHERE due_ms <= ?", "n", now))
		store_run("UPDATE orphans SET due_ms = ? WHERE due_ms <= ?", "nn",
			  now + ABANDONED_MS, now);
	return store_run("SELECT due_ms FROM orphans ORDER BY due_ms", "") ? store_number(0)
									   : NEVER;
}

static void sweep(struct timer *timer)
{
	const uint64_t now = clock_wall_ms();
	uint64_t due;

	store_begin();
	due = reap(now) || store_shrink() ? now : find_next_due(now);
	if (store_commit(false) != 0)
		due = now + RECHECK_MS;
	is_sweeping = due <= now + GRACE_MS;
	if (due != NEVER)
		timer_start(timer, due - now, sweep);
}

static void on_sync_due(UNUSED struct timer *timer)
{
	store_sync();
	sweep(&sweep_timer);
}

static bool make_room(uint64_t horizon_ms)
{
	bool found;

	store_begin();
	found = reap(horizon_ms);
	return store_commit(false) == 0 && found;
}

int tidy_transact(void (*work)(void *context), void *context, bool bounded)
{
	int failure;

	do {
		store_begin();
		work(context);
		failure = store_commit(bounded);
	} while (failure == ENOSPC && (make_room(clock_wall_ms() + GRACE_MS) || make_room(NEVER)));
	if (store_is_dirty() && !timer_active(&sync_timer))
		timer_start(&sync_timer, SYNC_AFTER_MS, on_sync_due);
	return failure;
}

/* The wait lets the guests of an earlier server say what they hold. */
void tidy_open(bool (*held)(uint64_t node))
{
	is_held = held;
	timer_start(&sync_timer, SYNC_AFTER_MS, on_sync_due);
}

void tidy_close(void)
{
	timer_stop(&sync_timer);
	timer_stop(&sweep_timer);
	is_sweeping = false;
	store_sync();
}

bool tidy_is_idle(void)
{
	return !timer_active(&sync_timer) && !is_sweeping;
}
