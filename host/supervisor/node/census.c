/*
 * census.c - a report is text node, its figures, then text team and four u64 for each team. An
 * answer is u32 count, that many text node and figures, u8 whether usage follows, and the usage.
 * Runs in: supervisor.
 */
#include "node/census.h"

#include <search.h>
#include <string.h>

#include "builtin.h"
#include "capacity.h"
#include "catalogue.h"
#include "handlers.h"
#include "image.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "node/holding.h"
#include "node/mirror.h"
#include "node/moving.h"
#include "node/peer.h"
#include "node/sharing.h"
#include "snapshot.h"
#include "usage.h"
#include "volume.h"
#include "workshop.h"

#define CACHED_KEPT 96
#define PERIODS_TO_GATHER 3 /* a new leader waits so long for those that have not reported */

/* Amounts by team. */
struct ledger {
	void *by_team;
	struct link lines;
};

struct line {
	char team[UUID_SIZE]; /* first, so that lines compare as texts */
	struct quota used;
	struct link link;
};

#define LEDGER(name)                                 \
	{                                            \
		NULL,                                \
		{                                    \
			&(name).lines, &(name).lines \
		}                                    \
	}

static struct ledger elsewhere = LEDGER(elsewhere), strays = LEDGER(strays),
		     totals = LEDGER(totals);

static struct {
	struct question question;
	bool is_asking;
	uint64_t due_ms, answered_ms, led_since_ms;
	size_t next_cached;
	char cached[CACHED_KEPT][UUID_SIZE];
} census;

static int compare_teams(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct line *find_line(const struct ledger *ledger, const char *team)
{
	struct line **found = (struct line **)tfind(team, &ledger->by_team, compare_teams);

	return found ? *found : NULL;
}

static struct line *line_of(struct ledger *ledger, const char *team)
{
	struct line *line = find_line(ledger, team);

	if (line)
		return line;
	line = xcalloc(1, sizeof(*line));
	TEXT_COPY(line->team, team);
	if (!tsearch(line, &ledger->by_team, compare_teams))
		log_fatal("out of memory");
	list_append(&ledger->lines, &line->link);
	return line;
}

static void drop_line(struct ledger *ledger, struct line *line)
{
	tdelete(line, &ledger->by_team, compare_teams);
	list_remove(&line->link);
	free(line);
}

static void ledger_clear(struct ledger *ledger)
{
	LIST_EACH(line, &ledger->lines, struct line, link)
		drop_line(ledger, line);
}

static void add_quota(struct quota *to, const struct quota *more, bool subtracts)
{
	uint64_t *const fields[] = { &to->sandboxes, &to->vcpus, &to->memory_mib, &to->disk_mib };
	const uint64_t amounts[] = { more->sandboxes, more->vcpus, more->memory_mib,
				     more->disk_mib };

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		*fields[i] = subtracts ? *fields[i] - MIN(*fields[i], amounts[i])
				       : *fields[i] + amounts[i];
}

static void ledger_take(struct ledger *ledger, struct reader r, bool subtracts)
{
	while (r.left && !r.bad) {
		const char *team = reader_text(&r);
		struct quota used = { 0 };
		struct line *line;

		reader_copy(&r, &used, offsetof(struct quota, lifetime_s));
		if (r.bad || strlen(team) != UUID_SIZE - 1)
			return;
		line = line_of(ledger, team);
		add_quota(&line->used, &used, subtracts);
		if (!line->used.sandboxes && !line->used.disk_mib)
			drop_line(ledger, line);
	}
}

static void ledger_encode(struct ledger *ledger, struct buf *out)
{
	LIST_EACH(line, &ledger->lines, struct line, link) {
		buf_text(out, line->team);
		buf_add(out, &line->used, offsetof(struct quota, lifetime_s));
	}
}

void census_add_elsewhere(const char *team, struct quota *used)
{
	const struct line *lines[] = { find_line(&elsewhere, team), find_line(&strays, team) };

	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		if (lines[i])
			add_quota(used, &lines[i]->used, false);
}

int census_check(struct error *err)
{
	const uint32_t stale_s = membership->charter.periods.stale_s;

	if (census.answered_ms && clock_mono_ms() - census.answered_ms < stale_s * 1000UL)
		return 0;
	return fail(err, ERR_UNAVAILABLE,
		    "the team has a quota, and this node has not heard from the cluster's leader "
		    "what it uses on the others");
}

void census_count_strays(void)
{
	ledger_clear(&strays);
	MIRROR_EACH(entry, KIND_SANDBOX) {
		const struct berth berth = holding_read(entry);
		const struct node *keeper = berth.is_stored ? fleet_find(berth.node) : NULL;

		if (berth.is_stored && (!keeper || keeper->record.is_lost))
			line_of(&strays, berth.team)->used.disk_mib += berth.stored_mib;
	}
}

void census_note_cached(const char *source)
{
	for (size_t i = 0; i < CACHED_KEPT; i++)
		if (strcmp(census.cached[i], source) == 0)
			return;
	TEXT_COPY(census.cached[census.next_cached], source);
	census.next_cached = (census.next_cached + 1) % CACHED_KEPT;
}

static void add_figures(struct buf *out, const struct node *node)
{
	const struct node_report *report = &node->report;
	const struct load *load = &node->candidate.load;
	const uint32_t numbers[] = { report->is_ready,
				     report->running,
				     report->paused,
				     report->pinned,
				     report->unshared,
				     report->checkpointed,
				     report->mapped,
				     load->cpus,
				     load->vcpus,
				     load->memory_total_mib,
				     load->memory_available_mib };

	buf_text(out, node->record.id);
	buf_add(out, numbers, sizeof(numbers));
	buf_add(out, load->cached, sizeof(load->cached));
	buf_text(out, report->problem);
}

/* Gives the node that they are of, or NULL. This node's own are always the newer. */
static struct node *take_figures(struct reader *r)
{
	struct node *node = fleet_find(reader_text(r));
	struct node_report report = { .is_ready = reader_u32(r) };
	struct load load;
	uint32_t *const numbers[] = { &report.running,
				      &report.paused,
				      &report.pinned,
				      &report.unshared,
				      &report.checkpointed,
				      &report.mapped,
				      &load.cpus,
				      &load.vcpus,
				      &load.memory_total_mib,
				      &load.memory_available_mib };

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		*numbers[i] = reader_u32(r);
	reader_copy(r, load.cached, sizeof(load.cached));
	TEXT_COPY(report.problem, reader_text(r));
	if (!node || r->bad)
		return NULL;
	if (!fleet_is_own(node)) {
		node->report = report;
		node->candidate.load = load;
	}
	return node;
}

static void note_builtin(const struct template *template, void *load)
{
	if (template->info.status == BUILD_READY)
		placement_note_cached(load, template->info.id);
}

static void measure(struct node *own)
{
	struct load load = { .cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN) };
	struct node_report report = { .running = (uint32_t)sandbox_count(SB_RUNNING),
				      .paused = (uint32_t)sandbox_count(SB_PAUSED),
				      .unshared = sharing_count_unshared() };
	struct capacity capacity = { 0 };
	struct error problem = { 0 };

	moving_count(&report);
	report.is_ready = status_check(&problem) == 0 && capacity_measure(&capacity, &problem) == 0;
	if (report.is_ready && mirror_check(&problem) == 0 && sharing_check(&problem) == 0)
		moving_check(&problem);
	memcpy(report.problem, problem.text, strnlen(problem.text, sizeof(report.problem) - 1));
	load.memory_total_mib = (uint32_t)capacity.memory_total_mib;
	load.memory_available_mib = (uint32_t)capacity.memory_available_mib;
	SANDBOX_EACH(sandbox, SB_RUNNING)
		load.vcpus += sandbox->record.info.vcpus;
	builtin_each(note_builtin, &load);
	for (size_t i = 0; i < CACHED_KEPT && *census.cached[i]; i++)
		placement_note_cached(&load, census.cached[i]);
	own->report = report;
	own->candidate.load = load;
}

/* Every node counts the catalogues for itself. */
static void add_own_usage(struct buf *out)
{
	static const enum sandbox_state owned[] = { SB_CLAIMING, SB_LAUNCHING, SB_RUNNING,
						    SB_PAUSED, SB_RESUMING };
	struct ledger own = LEDGER(own);

	for (size_t i = 0; i < ARRAY_LEN(owned); i++)
		SANDBOX_EACH(sandbox, owned[i])
			if (*sandbox->record.team)
				line_of(&own, sandbox->record.team);
	LIST_EACH(volume, volume_list(), struct volume, link)
		line_of(&own, volume->team);
	BUILD_EACH(build)
		if (build->workshop)
			line_of(&own, build->team);
	LIST_EACH(line, &own.lines, struct line, link) {
		struct quota shared = { .disk_mib = snapshot_stored_mib(line->team) +
						    catalogue_stored_mib(line->team) +
						    image_stored_mib(line->team) };

		census_add_elsewhere(line->team, &shared);
		line->used = usage_of(line->team);
		add_quota(&line->used, &shared, true);
	}
	ledger_encode(&own, out);
	ledger_clear(&own);
}

static void on_answer(UNUSED struct question *question, struct control_reply *reply,
		      struct reader tail, UNUSED int fd)
{
	if (reply->kind == CONTROL_ITEM)
		return;
	census.is_asking = false;
	for (uint32_t left = reader_u32(&tail); left && !tail.bad; left--)
		take_figures(&tail);
	if (reply->kind != CONTROL_DONE || !reader_u8(&tail))
		return;
	ledger_clear(&elsewhere);
	ledger_take(&elsewhere, tail, false);
	census.answered_ms = clock_mono_ms();
}

void census_forget(struct node *node)
{
	ledger_take(&totals, buf_reader(&node->usage), true);
	buf_free(&node->usage);
	node->heard_ms = 0;
}

static void follow_leadership(void)
{
	const bool is_leading = fleet_is_leading();

	if (is_leading == (census.led_since_ms != 0))
		return;
	census.led_since_ms = is_leading ? clock_mono_ms() : 0;
	FLEET_EACH(node)
		census_forget(node);
}

/* With no quorum its lease stands, and others would go on sending it sandboxes. */
static void doubt_the_silent(void)
{
	const uint64_t patience_ms = MAX(charter_lease_s(&membership->charter) * 1000UL,
					 PERIODS_TO_GATHER * census_period_ms(fleet_count()));

	for (size_t i = 0; census.led_since_ms && i < fleet_count(); i++)
		if (clock_mono_ms() - MAX(fleet_at(i)->heard_ms, census.led_since_ms) > patience_ms)
			fleet_at(i)->report.is_ready = false;
}

void census_tick(void)
{
	const struct control_request request = { .op = OP_PEER_REPORT };
	const struct node *leader = fleet_leader();
	struct node *own = fleet_own();
	AUTO_BUF struct buf report = { 0 };

	follow_leadership();
	if (!own || clock_mono_ms() < census.due_ms)
		return;
	census.due_ms = clock_mono_ms() + census_period_ms(fleet_count());
	doubt_the_silent();
	measure(own);
	if (!leader || census.is_asking)
		return;
	add_figures(&report, own);
	add_own_usage(&report);
	census.is_asking = true;
	census.question.hear = on_answer;
	peer_ask(&census.question, leader, &request, buf_reader(&report), -1);
}

static bool has_heard_all(void)
{
	if (clock_mono_ms() - census.led_since_ms >
	    PERIODS_TO_GATHER * census_period_ms(fleet_count()))
		return true;
	for (size_t i = 0; i < fleet_count(); i++)
		if (fleet_at(i)->live_revision && !fleet_at(i)->heard_ms)
			return false;
	return true;
}

static void add_sample(struct buf *out)
{
	const size_t count = MIN(fleet_count(), CENSUS_SAMPLE);
	uint32_t first;

	secret_bytes(&first, sizeof(first));
	buf_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++)
		add_figures(out, fleet_at((first + i) % fleet_count()));
}

int census_call_report(struct call *call, struct error *err)
{
	AUTO_BUF struct buf answer = { 0 };
	struct node *node = take_figures(&call->tail);

	follow_leadership();
	if (!node || node->record.is_lost || !census.led_since_ms)
		return fail(err, ERR_UNAVAILABLE, "this node takes no report from that one");
	census_forget(node);
	node->heard_ms = clock_mono_ms();
	add_sample(&answer);
	buf_u8(&answer, has_heard_all());
	ledger_encode(&totals, &answer);
	buf_add(&node->usage, call->tail.at, call->tail.left);
	ledger_take(&totals, call->tail, false);
	if (answer.len > CONTROL_TAIL_MAX)
		return fail(err, ERR_EXHAUSTED, "too many teams are in use");
	call_done(call, NULL, &answer, -1);
	return 0;
}
