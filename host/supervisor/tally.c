/*
 * tally.c - a count for each kind of audit record, and a histogram of creates.
 * Runs in: supervisor.
 */
#include "tally.h"

#include <string.h>

static struct count {
	const char *action;
	uint64_t times;
} *counts;
static size_t kind_count;
static struct control_metrics creates;
static struct tally_period period;

void tally_action(const char *action)
{
	size_t at = 0;

	while (at < kind_count && strcmp(counts[at].action, action) != 0)
		at++;
	if (at == kind_count) {
		counts = xreallocarray(counts, ++kind_count, sizeof(*counts));
		counts[at] = (struct count){ xstrdup(action), 0 };
	}
	counts[at].times++;
}

void tally_create(uint64_t took_ns)
{
	static const uint64_t bounds_ms[CREATE_BOUND_COUNT] = CREATE_BOUNDS_MS;

	period.creates++;
	period.total_ns += took_ns;
	period.longest_ns = MAX(period.longest_ns, took_ns);
	creates.creates++;
	creates.create_ns += took_ns;
	for (size_t i = 0; i < CREATE_BOUND_COUNT; i++)
		creates.creates_within[i] += took_ns <= bounds_ms[i] * 1000000;
}

struct tally_period tally_end_period(void)
{
	struct tally_period ended = period;

	period = (struct tally_period){ 0 };
	return ended;
}

void tally_describe(struct control_metrics *metrics, struct buf *actions)
{
	metrics->creates = creates.creates;
	metrics->create_ns = creates.create_ns;
	memcpy(metrics->creates_within, creates.creates_within, sizeof(creates.creates_within));
	for (size_t i = 0; i < kind_count; i++) {
		buf_text(actions, counts[i].action);
		buf_u64(actions, counts[i].times);
	}
}
