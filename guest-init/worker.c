/*
 * worker.c - a thread per file call. Threads share nothing with the loop but the allocator.
 */
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/file.h"

#define STACK_LEN (128 * KIB)

int worker_flush(struct worker *worker, struct error *err)
{
	int result = fd_write(worker->stream.fd, worker->out.data, worker->out.len);

	worker->out.len = 0; /* keep the memory: more is likely to follow */
	return result < 0 ? fail_errno(err, "send to the host") : 0;
}

int worker_receive(struct worker *worker, struct frame *frame, struct error *err)
{
	const size_t room = FRAME_HEADER_LEN + FRAME_DATA_MAX;
	struct buf *in = &worker->stream.in;
	int found;

	/* Not buf_consume(), which would free and fault in the memory again for every frame. */
	in->data += worker->delivered;
	in->len -= worker->delivered;
	worker->delivered = 0;
	while ((found = frame_parse(in, frame, err)) == 0) {
		size_t want = in->len < room ? room - in->len : room;
		ssize_t got = read(worker->stream.fd, buf_reserve(in, want), want);

		if (got == 0 || (got < 0 && errno != EINTR))
			return fail(err, ERR_UNAVAILABLE, "the stream closed before its end");
		in->len += (size_t)MAX(got, 0);
	}
	if (found < 0)
		return -1;
	worker->delivered = frame->len;
	return 0;
}

int worker_hang_up(struct worker *worker, struct error *err)
{
	int result = worker_flush(worker, err);

	stream_close(&worker->stream);
	return result;
}

/* Reads on until the host closes, so a reset cannot overtake the error. */
static void report(struct worker *worker, struct error *err)
{
	char ignored[4 * KIB];

	frame_add_error(&worker->out, err);
	if (worker_flush(worker, err) < 0)
		return;
	while (read(worker->stream.fd, ignored, sizeof(ignored)) > 0)
		continue;
}

static void worker_free(struct worker *worker)
{
	struct error ignored;

	if (worker->stream.fd >= 0)
		worker_hang_up(worker, &ignored);
	scope_free(&worker->scope);
	buf_free(&worker->out);
	buf_free(&worker->request_bytes);
	free(worker->path);
	free(worker);
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct error err;

	fcntl(worker->stream.fd, F_SETFL, 0);
	if (worker->job(worker, &err) < 0 && worker->stream.fd >= 0)
		report(worker, &err);
	worker_free(worker);
	return NULL;
}

static void detach_thread(struct worker *worker)
{
	pthread_attr_t attributes;
	pthread_t thread;
	struct error err;
	int failure;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_LEN);
	failure = pthread_create(&thread, &attributes, run, worker);
	pthread_attr_destroy(&attributes);
	if (!failure)
		return;
	fail(&err, ERR_EXHAUSTED, "the sandbox lacks the resources for a file call: %s",
	     strerror(failure));
	frame_add_error(&worker->out, &err);
	worker_free(worker);
}

int worker_start(struct call *call, struct frame *request,
		 int (*job)(struct worker *, struct error *), struct error *err)
{
	const char *user = reader_text(&request->payload);
	const char *path = reader_text(&request->payload);
	struct worker *worker;
	struct scope scope;

	if (request->payload.bad)
		return request_check(request, err);
	if (scope_open(&scope, user, err) < 0)
		return CALL_FAILED;

	worker = xcalloc(1, sizeof(*worker));
	worker->job = job;
	worker->scope = scope;
	worker->path = scope_path(&scope, path);
	worker->path_given = *path != '\0';
	worker->request = *request;
	worker->stream = call_take(call);
	/* The request is read in place, so what follows it moves to a buffer of its own. */
	worker->request_bytes = worker->stream.in;
	worker->stream.in = (struct buf){ 0 };
	buf_reserve(&worker->stream.in, 1); /* its readers move `data` on, so that is never NULL */
	buf_add(&worker->stream.in, worker->request_bytes.data + request->len,
		worker->request_bytes.len - request->len);
	detach_thread(worker);
	return CALL_TAKEN;
}
