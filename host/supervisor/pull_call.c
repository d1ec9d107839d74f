/*
 * pull_call.c - a pull that no build asks for.
 * Runs in: supervisor.
 */
#include "handlers.h"
#include "image.h"
#include "pull.h"

#define LOG_MAX (64 * KIB)

struct caller {
	struct call *call;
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

static void on_pulled(void *owner, struct image *image, const struct error *failure)
{
	AUTO_FREE struct caller *caller = owner;
	AUTO_BUF struct buf lines = caller->lines, tail = { 0 };

	if (failure) {
		call_fail(caller->call, failure);
		return;
	}
	buf_text(&tail, image->info.name);
	buf_text(&tail, image->info.id);
	buf_text(&tail, image->info.digest);
	buf_list(&tail, (struct text_list){ caller->line_count, buf_reader(&lines) });
	call_done(caller->call, NULL, &tail, -1);
}

int pull_call(struct call *call, struct error *err)
{
	struct caller *caller = xcalloc(1, sizeof(*caller));
	struct pull_request request = { call->key.team_id, call->key.id, .owner = caller,
					.log = on_line, .done = on_pulled };

	caller->call = call;
	request.reference = reader_text(&call->tail);
	request.user = reader_text(&call->tail);
	request.password = reader_text(&call->tail);
	if (pull_start(&request, err))
		return 0;
	free(caller);
	return -1;
}
