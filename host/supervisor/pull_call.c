/*
 * pull_call.c - a pull that no build asks for.
 * Runs in: supervisor.
 */
#include <sys/socket.h>

#include "handlers.h"
#include "image.h"
#include "lib/loop.h"
#include "pull.h"

#define LOG_MAX (CONTROL_TAIL_MAX - IMAGE_CONFIG_MAX - KIB) /* and one more line */

struct caller {
	struct call *call;
	struct pull *pull;
	struct watch stream;
	struct buf lines;
	uint32_t line_count;
};

static void on_line(void *owner, const char *line)
{
	struct caller *caller = owner;

	if (caller->lines.len > LOG_MAX)
		return;
	buf_text(&caller->lines, line);
	caller->line_count++;
}

/* So few bytes go whole, or not at all. */
static void on_advance(void *owner, struct pull_progress progress)
{
	send(((struct caller *)owner)->call->fd, &progress, sizeof(progress),
	     MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_pulled(void *owner, struct image *image, const struct error *failure)
{
	AUTO_FREE struct caller *caller = owner;
	AUTO_BUF struct buf lines = caller->lines, tail = { 0 };

	watch_stop(&caller->stream);
	if (failure) {
		call_fail(caller->call, failure);
		return;
	}
	buf_list(&tail, (struct text_list){ caller->line_count, buf_reader(&lines) });
	buf_add(&tail, image->config.data, image->config.len);
	call_done(caller->call, &(struct control_reply){ .image = image->info }, &tail, -1);
}

static void on_caller_gone(struct watch *watch, UNUSED uint32_t events)
{
	struct caller *caller = CONTAINER_OF(watch, struct caller, stream);
	struct error err;

	pull_cancel(caller->pull);
	error_set(&err, ERR_UNAVAILABLE, "the pull was cancelled");
	on_pulled(caller, NULL, &err);
}

int pull_call(struct call *call, struct error *err)
{
	struct caller *caller = xcalloc(1, sizeof(*caller));
	struct pull_request request = {
		call->key.team_id, call->key.id,	  .owner = caller,
		.log = on_line,	   .advance = on_advance, .done = on_pulled
	};

	caller->call = call;
	request.reference = reader_text(&call->tail);
	request.user = reader_text(&call->tail);
	request.password = reader_text(&call->tail);
	if (watch_start(&caller->stream, call->fd, 0, on_caller_gone, err) == 0)
		caller->pull = pull_start(&request, err);
	if (caller->pull)
		return 0;
	watch_stop(&caller->stream);
	buf_free(&caller->lines);
	free(caller);
	return -1;
}
