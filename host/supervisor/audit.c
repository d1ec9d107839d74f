/*
 * audit.c - numbers each record and spools it. One job for each log then hashes, signs and stores
 * what has gathered, and serves a reader, who therefore sees all that came before its request.
 * Runs in: supervisor.
 */
#include "audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "audit_spool.h"
#include "audit_store.h"
#include "capacity.h"
#include "directory.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "secret.h"
#include "tally.h"
#include "vault.h"

#define KEY_FILE "key"
#define GATHER_MS 1000
#define SIZE_DEFAULT_MAX_MIB 4096
#define SIZE_DEFAULT_SHARE 32 /* of the data disk */

static struct trail {
	struct audit_spool *spool;
	uint64_t newest; /* the number of the last record that was spooled */
	struct audit_view view;
	struct error problem; /* with no text if the last write worked */
	struct link readers;
	struct timer timer;
	bool is_due, is_busy;

	/* The job's, while it is busy. */
	struct job job;
	struct audit_store store;
	struct error write_failure;
	struct call *reader; /* may be NULL */
	struct buf page;
} trails[AUDIT_LOG_COUNT];

static const struct event_source appliance = { "", ACTOR_SYSTEM, "", false };
static void (*on_stored)(void), (*on_closed)(void);

static int write_spooled(struct trail *trail, struct error *err)
{
	for (const uint64_t end = trail->spool->added; trail->spool->taken < end;) {
		AUTO_BUF struct buf batch = audit_spool_peek(trail->spool, AUDIT_BATCH_MAX);

		if (!batch.len)
			return fail(err, ERR_INTERNAL, "the audit log's spool is damaged");
		if (audit_store_append(&trail->store, buf_reader(&batch), err) < 0)
			return -1;
		trail->spool->taken += batch.len;
	}
	return 0;
}

static int read_page(struct trail *trail, struct control_audit_page *page, struct error *err)
{
	const struct audit_store *store = &trail->store;

	if (page->seek == AUDIT_LAST)
		page->number = store->head.number - MIN(page->number, store->head.number);
	if (page->seek != AUDIT_GO_ON) {
		page->end = store->end;
		if (audit_store_seek(store->dir_fd, page->number, &page->at, err) < 0)
			return -1;
	}
	return audit_store_read(store->dir_fd, &page->at, page->end, &trail->page, err);
}

/* A log that cannot be written can still be read. */
static int work(struct job *job, struct error *err)
{
	struct trail *trail = CONTAINER_OF(job, struct trail, job);

	if (write_spooled(trail, &trail->write_failure) == 0)
		trail->write_failure = (struct error){ 0 };
	return trail->reader ? read_page(trail, &trail->reader->request.audit, err) : 0;
}

static void on_worked(struct job *job, const struct error *failure);

static void take_turn(struct trail *trail)
{
	if (trail->is_busy || (!trail->is_due && list_empty(&trail->readers)))
		return;
	timer_stop(&trail->timer);
	trail->is_due = false;
	trail->is_busy = true;
	trail->reader = LIST_FIRST(&trail->readers, struct call, link);
	if (trail->reader)
		list_remove(&trail->reader->link);
	job_start(&trail->job, work, on_worked);
}

static void hurry(struct trail *trail)
{
	trail->is_due = true;
	take_turn(trail);
}

static void on_gathered(struct timer *timer)
{
	hurry(CONTAINER_OF(timer, struct trail, timer));
}

static void schedule(struct trail *trail)
{
	const size_t len = audit_spool_len(trail->spool);

	if (on_closed)
		return;
	if (len >= AUDIT_BATCH_MAX && !*trail->problem.text)
		hurry(trail);
	else if (len && !timer_active(&trail->timer))
		timer_start(&trail->timer, GATHER_MS, on_gathered);
}

static bool spool(struct trail *trail, uint64_t unix_ms, struct event_source source,
		  const char *action, const char *detail)
{
	AUTO_BUF struct buf line = { 0 };
	char time[AUDIT_TIME_SIZE];

	audit_line_time(unix_ms, time);
	buf_printf(&line, "%" PRIu64 " %s %s ", trail->newest + 1, time, action);
	audit_line_add_word(&line, source.team);
	audit_line_add_word(&line, source.actor);
	audit_line_add_word(&line, source.subject);
	audit_line_add_detail(&line, detail);
	buf_u8(&line, '\n');
	if (!audit_spool_add(trail->spool, &line))
		return false;
	trail->newest++;
	return true;
}

/* Gives whether a new record would now follow with no gap that is left unsaid. */
static bool tell_of_losses(struct trail *trail)
{
	const uint64_t count = trail->spool->lost - trail->spool->lost_told;
	char detail[80];

	if (!count)
		return true;
	snprintf(detail, sizeof(detail), "%" PRIu64 " records found no room", count);
	if (!spool(trail, clock_wall_ms(), appliance, "audit.lost", detail))
		return false;
	trail->spool->lost_told += count;
	return true;
}

static void answer_reader(struct trail *trail, const struct error *failure)
{
	struct call *call = trail->reader;

	if (call && failure)
		call_fail(call, failure);
	else if (call)
		call_done(call, &(struct control_reply){ .audit = call->request.audit },
			  &trail->page, -1);
	buf_free(&trail->page);
}

static void publish(struct trail *trail)
{
	trail->view = (struct audit_view){ .dir_fd = trail->store.dir_fd,
					   .stored = trail->store.head.number,
					   .end = trail->store.end };
}

static bool is_idle(void)
{
	for (const struct trail *trail = trails; trail < trails + AUDIT_LOG_COUNT; trail++)
		if (trail->is_busy || trail->is_due)
			return false;
	return true;
}

static void on_worked(struct job *job, const struct error *failure)
{
	struct trail *trail = CONTAINER_OF(job, struct trail, job);

	if (*trail->write_failure.text && !*trail->problem.text)
		log_line("%s", trail->write_failure.text);
	trail->problem = trail->write_failure;
	answer_reader(trail, failure);
	publish(trail);
	trail->is_busy = false;
	tell_of_losses(trail);
	on_stored();
	if (on_closed && is_idle())
		on_closed();
	schedule(trail);
	take_turn(trail);
}

void audit_add_at(uint64_t unix_ms, enum audit_log log, struct event_source source,
		  const char *action, const char *detail)
{
	struct trail *trail = &trails[log];

	tally_action(action);
	if (!tell_of_losses(trail) || !spool(trail, unix_ms, source, action, detail))
		trail->spool->lost++;
	schedule(trail);
}

void audit_add(enum audit_log log, struct event_source source, const char *action,
	       const char *detail)
{
	audit_add_at(clock_wall_ms(), log, source, action, detail);
}

void audit_hurry(void)
{
	hurry(&trails[AUDIT_ACTIONS]);
}

int audit_admit(struct error *err)
{
	for (const struct trail *trail = trails; trail < &trails[AUDIT_TRAFFIC]; trail++)
		if (audit_spool_len(trail->spool) >= AUDIT_SPOOL_LEN / 2)
			return fail(err, ERR_UNAVAILABLE, "the audit log is not keeping up: %s",
				    *trail->problem.text ? trail->problem.text
							 : "the data disk is slow");
	return 0;
}

struct audit_view audit_view(enum audit_log log)
{
	const struct trail *trail = &trails[log];
	struct audit_view view = trail->view;

	view.state = (struct control_audit_state){ trail->newest, trail->newest - view.stored,
						   trail->spool->lost };
	return view;
}

int audit_call_read(struct call *call, struct error *err)
{
	const struct control_audit_page *page = &call->request.audit;

	if (page->log >= AUDIT_LOG_COUNT || page->seek > AUDIT_LAST)
		return fail(err, ERR_INVALID, "the request for the audit log is malformed");
	list_append(&trails[page->log].readers, &call->link);
	take_turn(&trails[page->log]);
	return 0;
}

void audit_close(void (*done)(void))
{
	audit_add(AUDIT_ACTIONS, appliance, "appliance.stopped", "");
	on_closed = done;
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		hurry(&trails[log]);
}

static EVP_PKEY *load_key(int dir_fd, struct error *err)
{
	AUTO_WIPE struct buf seed = { 0 };

	if (file_read(dir_fd, KEY_FILE, AUDIT_SEED_LEN, &seed, err) < 0) {
		if (err->kind != ERR_NOT_FOUND)
			return NULL;
		secret_bytes(buf_reserve(&seed, AUDIT_SEED_LEN), AUDIT_SEED_LEN);
		seed.len = AUDIT_SEED_LEN;
		if (file_replace(dir_fd, KEY_FILE, seed.data, seed.len, err) < 0)
			return NULL;
	}
	if (seed.len == AUDIT_SEED_LEN)
		return audit_chain_key(seed.data);
	error_set(err, ERR_INTERNAL, AUDIT_DIR "/" KEY_FILE " is damaged");
	return NULL;
}

static int open_trail(int parent_fd, struct audit_store store, struct error *err)
{
	const char *name = audit_log_name(store.log);
	AUTO_FREE char *spool_path = xasprintf(RUN_DIR "/audit.%s", name);
	struct trail *trail = &trails[store.log];
	int mended;

	list_init(&trail->readers);
	trail->spool = audit_spool_open(spool_path, err);
	store.dir_fd = trail->spool ? dir_ensure(parent_fd, name, err) : -1;
	mended = store.dir_fd < 0 ? -1 : audit_store_open(&store, err);
	if (mended < 0)
		return -1;
	trail->store = store;
	trail->newest = audit_spool_resume(trail->spool, store.head.number);
	publish(trail);
	if (mended) {
		log_line("the audit log of %s: %s", name, err->text);
		audit_add(store.log, appliance, "audit.mended", err->text);
	}
	schedule(trail);
	return 0;
}

static uint64_t choose_size_mib(const struct settings *settings, const struct capacity *capacity)
{
	const uint64_t share = capacity->disk_total_mib / SIZE_DEFAULT_SHARE;

	if (settings->audit_size_mib)
		return settings->audit_size_mib;
	return MAX(AUDIT_SIZE_MIN_MIB, MIN(share, SIZE_DEFAULT_MAX_MIB));
}

/* So that a log names every key that it speaks of, even the first. */
static void list_keys(void)
{
	const struct directory *directory = directory_current();

	for (size_t i = 0; i < directory->key_count; i++) {
		const struct control_key *key = &directory->keys[i];

		event_emit((struct event_source){ key->team_id, ACTOR_SYSTEM, key->id, false },
			   "key.found", "%s: %s", role_name(key->role), key->name);
	}
}

int audit_setup(const struct settings *settings, void (*stored)(void), struct error *err)
{
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, AUDIT_DIR, err);
	struct audit_store store = { .key = dir_fd < 0 ? NULL : load_key(dir_fd, err) };
	const bool is_restart = access(RUN_DIR "/audit.actions", F_OK) == 0;
	struct capacity capacity;

	on_stored = stored;
	if (!store.key || capacity_measure(&capacity, err) < 0)
		return -1;
	store.size_max = choose_size_mib(settings, &capacity) * MIB / AUDIT_LOG_COUNT;
	for (store.log = 0; store.log < AUDIT_LOG_COUNT; store.log++)
		if (open_trail(dir_fd, store, err) < 0)
			return -1;
	printf("The audit log is signed by the key %s\n", trails[AUDIT_ACTIONS].store.head.key);
	fflush(stdout);
	audit_add(AUDIT_ACTIONS, appliance,
		  is_restart ? "supervisor.restarted" : "appliance.started",
		  *settings->rescue_shell ? "Redoubt " REDOUBT_VERSION ", with a rescue shell"
					  : "Redoubt " REDOUBT_VERSION);
	if (trails[AUDIT_ACTIONS].newest == 1)
		list_keys();
	return 0;
}
