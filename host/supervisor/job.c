/*
 * job.c - a thread per job, up to a limit, beyond which jobs wait in order.
 * Runs in: supervisor. A thread ends with its job, so an idle supervisor holds none.
 */
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"

#define THREADS_MAX 64
#define STACK_LEN (512 * KIB)
#define RETRY_MS 100

static struct link waiting;
static unsigned running;
static int finished_fd; /* a pipe that carries the address of each finished job */
static struct watch finished;
static struct timer retry;
static pthread_attr_t attributes;

static void *run_job(void *arg)
{
	struct job *job = arg;

	job->result = job->work(job, &job->error);
	if (fd_write(finished_fd, &arg, sizeof(arg)) < 0)
		log_fatal("finish a job: %s", strerror(errno));
	return NULL;
}

static void start_waiting(UNUSED struct timer *timer)
{
	pthread_t thread;

	while (running < THREADS_MAX && !list_empty(&waiting)) {
		struct job *job = LIST_FIRST(&waiting, struct job, link);

		if (pthread_create(&thread, &attributes, run_job, job) != 0) {
			timer_start(&retry, RETRY_MS, start_waiting);
			return;
		}
		list_remove(&job->link);
		running++;
	}
}

static void on_finished(struct watch *watch, UNUSED uint32_t events)
{
	void *address;
	struct job *job;

	if (read(watch->fd, (void *)&address, sizeof(address)) != sizeof(address))
		return;
	job = address;
	running--;
	job->done(job, job->result < 0 ? &job->error : NULL);
	start_waiting(NULL);
}

int job_setup(struct error *err)
{
	int ends[2];

	list_init(&waiting);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_LEN);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	finished_fd = ends[1];
	return watch_start(&finished, ends[0], EPOLLIN, on_finished, err);
}

void job_start(struct job *job, int (*work)(struct job *, struct error *),
	       void (*done)(struct job *, const struct error *))
{
	job->work = work;
	job->done = done;
	list_append(&waiting, &job->link);
	start_waiting(NULL);
}
