/*
 * command.c - FRAME_START, and what comes back.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "command.h"

#include <signal.h>
#include <string.h>

#include "guest.h"

#define KILLED_STATUS (128 + SIGKILL) /* as a shell reports its child's end */

static int has_shell(int gate, struct error *err)
{
	const int mode = guest_find(gate, "/bin/sh", err);

	return mode ? mode : guest_find(gate, "/bin/bash", err);
}

json_t *command_of_line(int gate, const char *line, bool as_docker, struct error *err)
{
	const int found = has_shell(gate, err);
	json_t *argv;

	if (found < 0)
		return NULL;
	if (found) {
		argv = as_docker ? json_pack("[ss]", "/bin/sh", "-c")
				 : json_pack("[sss]", "/bin/bash", "-l", "-c");
		words_add(argv, line);
		return argv;
	}
	argv = words_split(line);
	if (!argv)
		error_set(err, ERR_INVALID,
			  "the image has neither /bin/bash nor /bin/sh, so a command can only be a "
			  "program and its arguments");
	return argv;
}

int command_start(struct stream *stream, int gate, const struct command *command,
		  const struct description *description, struct error *err)
{
	struct buf *out = &stream->out;
	const size_t begun = frame_begin(out, FRAME_START);

	buf_text(out, command->user);
	buf_text(out, description->workdir);
	buf_text(out, ""); /* tag */
	buf_u8(out, 0); /* flags */
	buf_u32(out, 0); /* columns and rows */
	buf_u64(out, command->timeout_ms);
	words_write(out, command->argv);
	description_write_env(description, out);
	frame_end(out, begun);
	return stream_open(stream, gate, err);
}

static int take_exit(struct reader r, struct error *err)
{
	const uint8_t status = reader_u8(&r), number = reader_u8(&r);
	const char *hint = number == SIGKILL || status == KILLED_STATUS
				   ? "; it may have run out of memory"
				   : "";

	if (!reader_done(&r))
		return fail(err, ERR_INTERNAL, "the guest sent a malformed exit status");
	if (number)
		error_set(err, ERR_INVALID, "ended by signal %u%s", number, hint);
	else if (status)
		error_set(err, ERR_INVALID, "exit status %u%s", status, hint);
	return number || status ? COMMAND_FAILED : COMMAND_SUCCEEDED;
}

int command_take(const struct frame *frame, struct output *output, struct error *err)
{
	switch (frame->type) {
	case FRAME_STARTED:
		return COMMAND_RUNNING;
	case FRAME_STDOUT:
	case FRAME_STDERR:
		output_add(output, frame->type == FRAME_STDERR, frame->payload);
		return COMMAND_RUNNING;
	case FRAME_EXITED:
		output_end(output);
		return take_exit(frame->payload, err);
	default:
		return fail(err, ERR_INTERNAL, "the guest sent frame %u for a command",
			    frame->type);
	}
}

/* A command may be silent for as long as the build lasts. */
int command_run(int gate, const struct command *command, const struct description *description,
		struct output *output, struct error *err)
{
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	int state =
		command_start(&stream, gate, command, description, err) < 0 ? -1 : COMMAND_RUNNING;

	while (state == COMMAND_RUNNING) {
		struct frame frame;
		const int found = stream_poll(&stream, &frame, STREAM_PATIENCE_MS, err);

		if (found)
			state = found < 0 ? -1 : command_take(&frame, output, err);
	}
	output_end(output);
	return state == COMMAND_SUCCEEDED ? 0 : -1;
}
