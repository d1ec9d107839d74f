/*
 * pool.c - keeping the pool full, one sandbox at a time and out of the way of creates.
 * Runs in: supervisor.
 */
#include "pool.h"

#include "capacity.h"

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

static int admit(const struct template *template, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0)
		return -1;
	return capacity_admit(&capacity, template->info.memory_mib, sandbox_count(SB_PREPARING),
			      err);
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
	if (sandbox_count(SB_PREPARING))
		timer_start(&refill, AFTER_TAKE_MS, on_refill);
	else if (admit(template, &err) < 0 || !sandbox_new(template, true, &err))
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

	if (admit(template, err) < 0)
		return NULL;
	if (!sandbox)
		sandbox = find_unclaimed(SB_PREPARING);
	if (!timer_active(&refill))
		timer_start(&refill, AFTER_TAKE_MS, on_refill);
	return sandbox ? sandbox : sandbox_new(template, false, err);
}
