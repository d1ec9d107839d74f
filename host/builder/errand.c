/*
 * errand.c - one request at a time on BUILDER_FD_LINK.
 * Runs in: builder. Trusts: the supervisor.
 */
#include "errand.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/log.h"
#include "lib/message.h"

static bool await_link(short events)
{
	return errno == EAGAIN && poll(&(struct pollfd){ BUILDER_FD_LINK, events, 0 }, 1, -1) > 0;
}

void errand_tell(const struct builder_request *request, const struct buf *tail)
{
	while (message_send(BUILDER_FD_LINK, request, sizeof(*request), tail ? tail->data : NULL,
			    tail ? tail->len : 0, -1) < 0)
		if (!await_link(POLLOUT))
			log_fatal("the supervisor has gone");
}

void errand_result_free(struct errand_result *result)
{
	buf_free(&result->tail);
	drop_fd(&result->fd);
}

int errand_ask(const struct builder_request *request, const struct buf *tail,
	       struct errand_result *result, struct error *err)
{
	static struct {
		struct builder_reply reply;
		uint8_t tail[CONTROL_TAIL_MAX];
	} in;
	ssize_t len;

	errand_result_free(result);
	errand_tell(request, tail);
	do
		len = message_receive(BUILDER_FD_LINK, &in, sizeof(in), &result->fd);
	while (len < 0 && await_link(POLLIN));
	if (len < (ssize_t)sizeof(in.reply))
		log_fatal("the supervisor has gone");
	if (in.reply.failed) {
		*err = in.reply.error;
		return -1;
	}
	TEXT_COPY(result->root, in.reply.hash);
	buf_add(&result->tail, in.tail, (size_t)len - sizeof(in.reply));
	return 0;
}

void errand_log(enum build_level level, const char *fmt, ...)
{
	AUTO_BUF struct buf tail = { 0 };
	char text[BUILD_LOG_LINE_MAX + 1];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	buf_text(&tail, text);
	errand_tell(&(struct builder_request){ BUILDER_LOG, .level = (uint8_t)level }, &tail);
}
