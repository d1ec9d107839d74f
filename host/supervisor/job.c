/*
 * job.c - a thread per job, up to a limit, beyond which jobs wait in order.
 * Runs in: supervisor. A thread ends with its job, so an idle supervisor holds none.
 */
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"

#define THREADS_MAX 128
#define TEAMS_THREADS_MAX 96
#define TEAM_THREADS_MAX 24
#define ASIDE_AFTER_MS 250
#define ASIDE_FACTOR 8 /* with those that stand aside, each limit is so many times higher */
#define STACK_LEN (512 * KIB)
#define RETRY_MS 100

static struct link waiting, running;
static int finished_fd; /* a pipe that carries the address of each finished job */
static struct watch finished;
static struct timer retry;
static pthread_attr_t attributes;
static _Thread_local struct job *current;

bool job_then(void (*then)(void))
{
	if (!current || current->then)
		return false;
	current->then = then;
	return true;
}

bool job_begin_wait(void)
{
	if (!current || current->waits_since_ms)
		return false;
	current->waits_since_ms = clock_mono_ms();
	return true;
}

void job_end_wait(const bool *is_outermost)
{
	if (*is_outermost)
		current->waits_since_ms = 0;
}

static void *run_job(void *arg)
{
	struct job *job = arg;

	current = job;
	job->result = job->work(job, &job->error);
	if (fd_write(finished_fd, &arg, sizeof(arg)) < 0)
		log_fatal("finish a job: %s", strerror(errno));
	return NULL;
}

/* Each weighs ASIDE_FACTOR, or 1 while it stands aside. */
static bool has_room_for(const struct job *job)
{
	const uint64_t now = clock_mono_ms();
	unsigned all = 0, of_teams = 0, of_its_team = 0;

	LIST_EACH(other, &running, struct job, link) {
		const uint64_t since = other->waits_since_ms;
		const unsigned weight = since && since + ASIDE_AFTER_MS < now ? 1 : ASIDE_FACTOR;

		all += weight;
		of_teams += other->team ? weight : 0;
		if (other->team && job->team && strcmp(other->team, job->team) == 0)
			of_its_team += weight;
	}
	return all < THREADS_MAX * ASIDE_FACTOR &&
	       (!job->team || (of_teams < TEAMS_THREADS_MAX * ASIDE_FACTOR &&
			       of_its_team < TEAM_THREADS_MAX * ASIDE_FACTOR));
}

static void on_retry(struct timer *timer);

/* Nothing tells the loop that a job has stood aside, so it looks again. */
static bool try_to_run(struct job *job)
{
	pthread_t thread;

	if ((!job->is_urgent && !has_room_for(job)) ||
	    pthread_create(&thread, &attributes, run_job, job) != 0) {
		if (!timer_active(&retry))
			timer_start(&retry, RETRY_MS, on_retry);
		return false;
	}
	list_remove(&job->link);
	list_append(&running, &job->link);
	return true;
}

static bool run_next(void)
{
	LIST_EACH(job, &waiting, struct job, link)
		if (try_to_run(job))
			return true;
	return false;
}

static void on_retry(UNUSED struct timer *timer)
{
	while (run_next())
		continue;
}

static void on_finished(struct watch *watch, UNUSED uint32_t events)
{
	void (*then)(void);
	void *address;
	struct job *job;

	if (read(watch->fd, (void *)&address, sizeof(address)) != sizeof(address))
		return;
	job = address;
	list_remove(&job->link);
	run_next();
	then = job->then;
	job->done(job, job->result < 0 ? &job->error : NULL);
	if (then)
		then();
}

int job_setup(struct error *err)
{
	int ends[2];

	list_init(&waiting);
	list_init(&running);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_LEN);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	finished_fd = ends[1];
	return watch_start(&finished, ends[0], EPOLLIN, on_finished, err);
}

static void start(const char *team, bool is_urgent, struct job *job,
		  int (*work)(struct job *, struct error *),
		  void (*done)(struct job *, const struct error *))
{
	job->team = team;
	job->is_urgent = is_urgent;
	job->work = work;
	job->done = done;
	job->then = NULL;
	job->waits_since_ms = 0;
	list_append(&waiting, &job->link);
	try_to_run(job);
}

void job_start_for(const char *team, struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *))
{
	start(team, false, job, work, done);
}

void job_start_now(struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *))
{
	start(NULL, true, job, work, done);
}

void job_start(struct job *job, int (*work)(struct job *, struct error *),
	       void (*done)(struct job *, const struct error *))
{
	job_start_for(NULL, job, work, done);
}
