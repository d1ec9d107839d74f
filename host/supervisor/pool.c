/*
 * pool.c - keeping the pool full, one sandbox at a time and out of the way of creates.
 * Runs in: supervisor.
 */
#include "pool.h"

#include "usage.h"

#define AFTER_TAKE_MS 100 /* the new sandbox's first command has the CPU to itself */
#define AFTER_FAILURE_MS 5000

static uint32_t size;
static struct timer refill;

void pool_setup(uint32_t wanted)
{
	size = wanted;
}

uint32_t pool_size(void)
{
	return size;
}

static struct sandbox *find_unclaimed(enum sandbox_state state)
{
	SANDBOX_EACH(sandbox, state)
		if (!sandbox->claim)
			return sandbox;
	return NULL;
}

static void on_refill(UNUSED struct timer *timer)
{
	struct error err;
	const struct template *template = template_base(&err);

	if (!template || sandbox_count(SB_POOLED) >= size || find_unclaimed(SB_PREPARING))
		return;
	if (sandbox_count_starting())
		timer_start(&refill, AFTER_TAKE_MS, on_refill);
	else if (usage_admit_guest(template->info.memory_mib, &err) < 0 ||
		 !claim_prepare(template, true, &err))
		pool_restock(true);
}

void pool_restock(bool lost)
{
	if (lost || !timer_active(&refill))
		timer_start(&refill, lost ? AFTER_FAILURE_MS : 0, on_refill);
}

struct sandbox *pool_take(const struct template *template, struct error *err)
{
	struct sandbox *sandbox = find_unclaimed(SB_POOLED);

	if (!sandbox)
		sandbox = find_unclaimed(SB_PREPARING);
	if (!timer_active(&refill))
		timer_start(&refill, AFTER_TAKE_MS, on_refill);
	return sandbox ? sandbox : claim_prepare(template, false, err);
}
