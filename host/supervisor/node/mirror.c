/*
 * mirror.c - the copy in memory, and how fresh it is. news.c keeps the one in the database.
 * Runs in: supervisor.
 */
#include "node/mirror.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <string.h>

#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/settings.h"
#include "node/courier.h"
#include "node/news.h"
#include "node/refresh.h"
#include "sandbox.h"

#define AWAIT_S 15
#define RETRY_MS 1000
#define SYNCED_FILE RUN_DIR "/synced"

static struct mirror_hooks hooks;
static struct link lists[KIND_COUNT];
static void *by_name;

static struct {
	struct job job;
	struct timer retry;
	struct news news;
	int fd;
} feed = { .fd = -1 };

static struct {
	struct job job;
	struct link now, next; /* waiters */
	bool is_busy;
} syncing = { .now = { &syncing.now, &syncing.now }, .next = { &syncing.next, &syncing.next } };

static struct {
	pthread_mutex_t lock;
	pthread_cond_t advanced;
	uint64_t revision;
	_Atomic uint64_t head, rows_revision;
	_Atomic bool has_tried; /* to sync */
	struct error problem, feed_problem; /* with no text if there is none */
	/* It outlives the supervisor: when the last sync that worked began, and in which cluster.
	 */
	struct synced {
		uint64_t began_ms;
		char cluster[CLUSTER_ID_SIZE];
	} *synced;
} state = { .lock = PTHREAD_MUTEX_INITIALIZER };

static int compare_entries(const void *left, const void *right)
{
	const struct etcd_entry *a = left, *b = right;

	return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

static struct etcd_entry *find(enum kind kind, const char *name)
{
	const struct etcd_entry wanted = { .kind = kind, .name = name };
	struct etcd_entry **found = (struct etcd_entry **)tfind(&wanted, &by_name, compare_entries);

	return found ? *found : NULL;
}

const struct etcd_entry *mirror_find(enum kind kind, const char *name)
{
	return find(kind, name);
}

struct link *mirror_list(enum kind kind)
{
	return &lists[kind];
}

uint64_t mirror_revision(void)
{
	return state.revision;
}

uint64_t mirror_head(void)
{
	return state.head;
}

uint64_t mirror_rows_revision(void)
{
	return state.rows_revision;
}

void mirror_note_rows(uint64_t revision)
{
	pthread_mutex_lock(&state.lock);
	state.rows_revision = MAX(state.rows_revision, revision);
	pthread_mutex_unlock(&state.lock);
}

/* Takes over `entry`. One with no revision stands for a deletion. */
static void install(struct etcd_entry *entry)
{
	struct etcd_entry *old = find(entry->kind, entry->name);
	const bool is_row = entry->kind >= KIND_TEAMS;
	const bool is_kept = entry->revision && (!is_row || entry->parcel.left);

	if (old)
		tdelete(old, &by_name, compare_entries);
	entry_free(old);
	list_remove(&entry->link);
	if (is_kept && !tsearch(entry, &by_name, compare_entries))
		log_fatal("out of memory");
	if (is_kept)
		list_append(&lists[entry->kind], &entry->link);
	if (!is_row)
		hooks.changed(entry->kind, entry->name);
	if (!is_kept)
		entry_free(entry);
}

static void install_news(struct news *news)
{
	refresh_rows(buf_reader(&news->rows));
	if (news->rows.len)
		mirror_note_rows(news->revision);
	LIST_EACH(entry, &news->entries, struct etcd_entry, link)
		install(entry);
	hooks.settled();
	pthread_mutex_lock(&state.lock);
	state.revision = news->revision;
	state.head = news->head;
	state.feed_problem = (struct error){ 0 };
	pthread_cond_broadcast(&state.advanced);
	pthread_mutex_unlock(&state.lock);
}

static int take_news(UNUSED struct job *job, struct error *err)
{
	AUTO_BUF struct buf from = { 0 };

	buf_u64(&from, feed.news.revision);
	if (feed.fd < 0)
		feed.fd = courier_open(CLUSTER_FOLLOW, buf_reader(&from), err);
	return feed.fd < 0 ? -1 : news_take(feed.fd, &feed.news, err);
}

static void follow(struct timer *timer);

static void on_news(UNUSED struct job *job, const struct error *failure)
{
	const bool is_removed = !failure && feed.news.is_removed;

	if (failure) {
		drop_fd(&feed.fd);
		pthread_mutex_lock(&state.lock);
		state.feed_problem = *failure;
		pthread_mutex_unlock(&state.lock);
	} else if (!is_removed) {
		install_news(&feed.news);
	}
	news_free(&feed.news);
	if (is_removed)
		hooks.removed();
	else if (failure)
		timer_start(&feed.retry, RETRY_MS, follow);
	else
		follow(NULL);
}

static void follow(UNUSED struct timer *timer)
{
	feed.news = (struct news){ .revision = state.revision, .head = state.head };
	feed.news.has_sandboxes = sandbox_count(SB_RUNNING) > 0;
	list_init(&feed.news.entries);
	job_start_now(&feed.job, take_news, on_news);
}

int mirror_setup(const struct mirror_hooks *given, struct error *err)
{
	pthread_condattr_t attributes;
	struct news stored = { 0 };

	hooks = *given;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&state.advanced, &attributes);
	for (size_t i = 0; i < KIND_COUNT; i++)
		list_init(&lists[i]);
	list_init(&stored.entries);
	state.synced = file_map(SYNCED_FILE, sizeof(*state.synced), err);
	if (!state.synced || news_load(&stored, err) < 0)
		return -1;
	if (strcmp(state.synced->cluster, membership->charter.id) != 0)
		state.synced->began_ms = 0;
	TEXT_COPY(state.synced->cluster, membership->charter.id);
	error_set(&state.problem, ERR_UNAVAILABLE, "this node has yet to hear from etcd");
	install_news(&stored);
	follow(NULL);
	return 0;
}

int mirror_await(uint64_t revision, struct error *err)
{
	JOB_WAITS;
	struct timespec due;
	int result = 0;

	clock_gettime(CLOCK_MONOTONIC, &due);
	due.tv_sec += AWAIT_S;
	pthread_mutex_lock(&state.lock);
	while (state.revision < revision &&
	       pthread_cond_timedwait(&state.advanced, &state.lock, &due) != ETIMEDOUT)
		continue;
	if (state.revision < revision)
		result = fail(err, ERR_UNAVAILABLE, "this node has fallen behind etcd%s%s",
			      *state.feed_problem.text ? ": " : "", state.feed_problem.text);
	pthread_mutex_unlock(&state.lock);
	return result;
}

static int read_head(uint64_t *head, struct error *err)
{
	const uint64_t known = state.head;
	AUTO_BUF struct buf answer = { 0 };
	struct reader r;

	if (courier_ask(CLUSTER_HEAD, reader_of(NULL, 0), &answer, err) < 0)
		return -1;
	r = buf_reader(&answer);
	*head = reader_u64(&r);
	if (*head < known)
		return fail(err, ERR_UNAVAILABLE,
			    "etcd has lost changes that it had made: was it emptied, or restored?");
	return 0;
}

int mirror_catch_up(struct error *err)
{
	JOB_WAITS;
	const uint64_t began_ms = clock_mono_ms();
	uint64_t head;
	const int result = read_head(&head, err) < 0 ? -1 : mirror_await(MAX(head, 1), err);

	pthread_mutex_lock(&state.lock);
	state.problem = result < 0 ? *err : (struct error){ 0 };
	state.has_tried = true;
	if (result == 0)
		state.synced->began_ms = MAX(state.synced->began_ms, began_ms);
	pthread_mutex_unlock(&state.lock);
	return result;
}

static int catch_up(UNUSED struct job *job, struct error *err)
{
	return mirror_catch_up(err);
}

static void on_synced(struct job *job, const struct error *failure);

static void start_sync(void)
{
	LIST_EACH(waiter, &syncing.next, struct mirror_waiter, link) {
		list_remove(&waiter->link);
		list_append(&syncing.now, &waiter->link);
	}
	syncing.is_busy = true;
	job_start_now(&syncing.job, catch_up, on_synced);
}

static void on_synced(UNUSED struct job *job, const struct error *failure)
{
	LIST_EACH(waiter, &syncing.now, struct mirror_waiter, link) {
		list_remove(&waiter->link);
		waiter->done(waiter, failure);
	}
	syncing.is_busy = false;
	if (!list_empty(&syncing.next))
		start_sync();
}

void mirror_sync(struct mirror_waiter *waiter)
{
	if (waiter)
		list_append(&syncing.next, &waiter->link);
	if (!syncing.is_busy)
		start_sync();
}

int mirror_check(struct error *err)
{
	bool is_well;

	pthread_mutex_lock(&state.lock);
	is_well = !*state.problem.text;
	if (!is_well)
		*err = state.problem;
	pthread_mutex_unlock(&state.lock);
	return is_well ? 0 : -1;
}

int mirror_check_reach(struct error *err)
{
	return state.has_tried ? mirror_check(err) : 0;
}

static uint64_t synced_ms(void)
{
	uint64_t began_ms;

	pthread_mutex_lock(&state.lock);
	began_ms = state.synced->began_ms;
	pthread_mutex_unlock(&state.lock);
	return began_ms;
}

bool mirror_has_synced(void)
{
	return synced_ms() != 0;
}

int mirror_check_fresh(struct error *err)
{
	const uint32_t stale_s = membership->charter.periods.stale_s;
	const uint64_t last_ms = synced_ms();

	if (last_ms && clock_mono_ms() - last_ms < stale_s * 1000UL)
		return 0;
	if (mirror_check(err) == 0)
		error_set(err, ERR_UNAVAILABLE, "etcd is slow to answer");
	err->kind = ERR_UNAVAILABLE;
	return last_ms ? fail_wrap(err, "this node's keys are over %u s old", stale_s)
		       : fail_wrap(err, "this node's keys may be out of date");
}
