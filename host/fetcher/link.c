/*
 * link.c - the messages of fetcher_protocol.h. It writes them, since its filter has no sendmsg.
 * Runs in: fetcher.
 */
#include "link.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/clock.h"
#include "lib/fetcher_protocol.h"
#include "lib/file.h"
#include "lib/message.h"

#define PROGRESS_MS 250

static void tell(const struct fetcher_request *request)
{
	if (fd_write(FETCHER_FD_LINK, request, sizeof(*request)) < 0)
		_exit(EXIT_FAILURE); /* nobody wants the image any more */
}

static ssize_t await(struct fetcher_reply *reply, int *fd)
{
	ssize_t len;

	do {
		poll(&(struct pollfd){ .fd = FETCHER_FD_LINK, .events = POLLIN }, 1, -1);
		len = message_receive(FETCHER_FD_LINK, reply, sizeof(*reply), fd);
	} while (len < 0 && errno == EAGAIN);
	return len;
}

static int ask(const struct fetcher_request *request, struct error *err)
{
	struct fetcher_reply reply;
	int fd = -1;

	tell(request);
	if (await(&reply, &fd) != sizeof(reply))
		_exit(EXIT_FAILURE);
	if (fd < 0)
		*err = reply.error;
	return fd;
}

void link_log(const char *fmt, ...)
{
	struct fetcher_request request = { .op = FETCHER_LOG };
	va_list args;

	va_start(args, fmt);
	vsnprintf(request.text, sizeof(request.text), fmt, args);
	va_end(args);
	tell(&request);
}

void link_progress(struct pull_progress progress)
{
	static uint64_t next_ms;

	if (progress.done < progress.total && clock_mono_ms() < next_ms)
		return;
	next_ms = clock_mono_ms() + PROGRESS_MS;
	tell(&(struct fetcher_request){ .op = FETCHER_PROGRESS, .progress = progress });
}

int link_dial(const char *name, uint16_t port, struct error *err)
{
	struct fetcher_request request = { .op = FETCHER_DIAL, .port = port };

	TEXT_COPY(request.text, name);
	return ask(&request, err);
}

int link_found(const char *id, const char *digest, const char *manifest, struct error *err)
{
	struct fetcher_request request = { .op = FETCHER_FOUND };

	TEXT_COPY(request.text, id);
	TEXT_COPY(request.digest, digest);
	TEXT_COPY(request.manifest, manifest);
	return ask(&request, err);
}

void link_finish(const struct error *failure)
{
	struct fetcher_request request = { .op = failure ? FETCHER_FAILED : FETCHER_SENT };
	struct fetcher_reply none;

	if (failure)
		request.error = *failure;
	tell(&request);
	await(&none, NULL);
}

void link_answer(const struct buf *answer)
{
	const struct fetcher_request request = { .op = FETCHER_ANSWER };
	AUTO_BUF struct buf message = { 0 };
	struct fetcher_reply none;

	buf_add(&message, &request, sizeof(request));
	buf_add(&message, answer->data, answer->len);
	if (fd_write(FETCHER_FD_LINK, message.data, message.len) == 0)
		await(&none, NULL);
}
