/*
 * journal.c - a bounded queue of LOG frames, kept ready to send.
 */
#include "journal.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/clock.h"

static struct buf frames;

void journal_add(bool is_error, const char *fmt, ...)
{
	size_t begun = frame_begin(&frames, FRAME_LOG);
	struct frame oldest;
	struct error ignored;
	char text[320];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	buf_u64(&frames, clock_wall_ms());
	buf_u8(&frames, is_error);
	buf_text(&frames, text);
	frame_end(&frames, begun);
	while (frames.len > JOURNAL_MAX && frame_parse(&frames, &oldest, &ignored) > 0)
		buf_consume(&frames, oldest.len);
}

void journal_clear(void)
{
	frames.len = 0;
}

int journal_serve(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	buf_add(&reply, frames.data, frames.len);
	frame_add(&reply, FRAME_END, NULL, 0);
	call_finish(call, &reply);
	return CALL_NEXT;
}
