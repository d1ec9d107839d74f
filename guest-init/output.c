/*
 * output.c - from pipes and terminals to frames, with back-pressure.
 */
#include "output.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/log.h"

#define TERMINAL_BUFFER_MAX (256 * KIB) /* more than the kernel holds for one */

/* One frame at a time. Short output touches only its first page. */
static uint8_t scratch[FRAME_HEADER_LEN + FRAME_DATA_MAX];

static void close_source(struct output_source *source)
{
	watch_stop(&source->watch);
	drop_fd(&source->fd);
}

static void transcribe(struct buf *kept, const uint8_t *bytes, size_t len)
{
	if (kept->len + len > TRANSCRIPT_MAX)
		buf_consume(kept, kept->len + len - TRANSCRIPT_MAX);
	buf_add(kept, bytes, len);
}

/* Gives the number of bytes forwarded: 0 if none were waiting, or at the source's end. */
static size_t forward(struct output_source *source)
{
	struct buf frame = { .data = scratch, .memory = scratch, .capacity = sizeof(scratch) };
	size_t begun = frame_begin(&frame, source->type);
	ssize_t got = read(source->fd, scratch + frame.len, FRAME_DATA_MAX);

	if (got <= 0) {
		if (got == 0 || errno != EAGAIN) /* a terminal ends with EIO */
			close_source(source);
		return 0;
	}
	if (source->output->transcript)
		transcribe(&source->output->transcript->output, scratch + frame.len, (size_t)got);
	frame.len += (size_t)got;
	frame_end(&frame, begun);
	LIST_EACH(call, &source->output->watchers, struct call, link)
		call_send(call, frame.data, frame.len);
	return (size_t)got;
}

static bool has_backlog(struct output *output)
{
	LIST_EACH(call, &output->watchers, struct call, link)
		if (call->out.len)
			return true;
	return false;
}

static void on_readable(struct watch *watch, UNUSED uint32_t events)
{
	struct output_source *source = CONTAINER_OF(watch, struct output_source, watch);
	struct output *output = source->output;

	forward(source);
	if (!output_is_open(output)) {
		output->ended(output);
	} else if (has_backlog(output)) {
		/* Stopped rather than masked, since a hang-up cannot be masked. */
		watch_stop(&output->sources[0].watch);
		watch_stop(&output->sources[1].watch);
	}
}

void output_resume(struct output *output)
{
	if (has_backlog(output))
		return;
	for (size_t i = 0; i < ARRAY_LEN(output->sources); i++) {
		struct output_source *source = &output->sources[i];
		struct error err;

		if (source->fd < 0 || watch_active(&source->watch))
			continue;
		/* Losing output quietly would be worse than the SIGPIPE that this causes. */
		if (watch_start(&source->watch, source->fd, EPOLLIN, on_readable, &err) < 0) {
			log_line("a command's output: %s", err.text);
			close_source(source);
			LIST_EACH(call, &output->watchers, struct call, link)
				call_fail(call, &err);
		}
	}
}

/* Reads no more than the kernel can have held, in case a writer is keeping up with us. */
static void forward_buffered(struct output_source *source)
{
	int pipe_size = fcntl(source->fd, F_GETPIPE_SZ);
	size_t limit = pipe_size > 0 ? (size_t)pipe_size : TERMINAL_BUFFER_MAX;

	for (size_t total = 0, got = 1; got && total < limit; total += got)
		got = forward(source);
}

void output_conclude(struct output *output, const struct buf *last)
{
	for (size_t i = 0; i < ARRAY_LEN(output->sources); i++)
		if (output->sources[i].fd >= 0)
			forward_buffered(&output->sources[i]);
	LIST_EACH(call, &output->watchers, struct call, link)
		call_finish(call, last);
	if (output->transcript)
		buf_add(&output->transcript->last, last->data, last->len);
	output_resume(output);
}

void output_open(struct output *output, const int fds[2], bool terminal,
		 void (*ended)(struct output *))
{
	*output = (struct output){
		.sources[0] = { output, .fd = fds[0], .type = terminal ? FRAME_PTY : FRAME_STDOUT },
		.sources[1] = { output, .fd = fds[1], .type = FRAME_STDERR },
		.ended = ended,
	};
	list_init(&output->watchers);
}

void output_close(struct output *output)
{
	close_source(&output->sources[0]);
	close_source(&output->sources[1]);
}

bool output_is_open(const struct output *output)
{
	return output->sources[0].fd >= 0 || output->sources[1].fd >= 0;
}
