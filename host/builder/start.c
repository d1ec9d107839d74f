/*
 * start.c - the start command is watched all the while that readiness is tried, so one that dies
 * fails the build at once. One that exits with 0 is taken to have left a daemon behind.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "start.h"

#include <inttypes.h>
#include <string.h>

#include "command.h"
#include "errand.h"
#include "lib/clock.h"
#include "probe.h"

#define WATCH_MS 250
#define COMMAND_PAUSE_MS 1000 /* between tries of a ready command, each of which starts a shell */
#define LAST_TRY_MS 10000 /* so that a failure shows the output of a whole try */
#define UNWATCHED_WAIT_MS 2000 /* with nothing to say when it is ready */
#define REHEARSAL_MS 20000

struct waiting {
	const struct start *start;
	bool is_running; /* the start command */
	uint64_t due_ms;
	json_t *ready_argv;
	struct output ready_output; /* of the last try */
};

static void waiting_free(struct waiting *waiting)
{
	json_decref(waiting->ready_argv);
	output_clear(&waiting->ready_output);
}

static int watch(struct waiting *waiting, struct error *err)
{
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	struct frame frame;
	int state;

	if (!waiting->is_running)
		return 0;
	frame_add(&stream.out, FRAME_START_STATUS, NULL, 0);
	state = stream_open(&stream, waiting->start->gate, err) < 0 ? -1 : COMMAND_RUNNING;
	while (state == COMMAND_RUNNING) {
		if (stream_next(&stream, &frame, err) < 0)
			state = -1;
		else if (frame.type == FRAME_END)
			return 0;
		else
			state = command_take(&frame, waiting->start->output, err);
	}
	waiting->is_running = false;
	if (state == COMMAND_SUCCEEDED)
		return 0;
	err->kind = ERR_INVALID;
	return fail_wrap(err, "the start command failed");
}

static int pause_for(struct waiting *waiting, uint64_t len_ms, struct error *err)
{
	const uint64_t end_ms = clock_mono_ms() + len_ms;

	for (uint64_t now_ms; (now_ms = clock_mono_ms()) < end_ms;) {
		usleep((useconds_t)MIN(end_ms - now_ms, WATCH_MS) * 1000);
		if (watch(waiting, err) < 0)
			return -1;
	}
	return 0;
}

static int try_command(struct waiting *waiting, struct error *err)
{
	const struct start *start = waiting->start;
	const struct command command = { start->description->start_user, waiting->ready_argv, 0 };
	const uint64_t due_ms = MAX(waiting->due_ms, clock_mono_ms() + LAST_TRY_MS);
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	struct description place = *start->description;
	int state = COMMAND_RUNNING;

	place.workdir = place.start_workdir;
	output_clear(&waiting->ready_output);
	if (command_start(&stream, start->gate, &command, &place, err) < 0)
		return -1;
	while (state == COMMAND_RUNNING) {
		struct frame frame;
		const int found = stream_poll(&stream, &frame, WATCH_MS, err);

		if (found < 0)
			return fail_wrap(err, "the ready command");
		if (!found && watch(waiting, err) < 0)
			return -1;
		if (found)
			state = command_take(&frame, &waiting->ready_output, err);
		if (state == COMMAND_RUNNING && clock_mono_ms() > due_ms)
			return fail(err, ERR_UNAVAILABLE, "the ready command has not ended");
	}
	if (state == COMMAND_FAILED) {
		error_wrap(err, "the ready command");
		err->kind = ERR_UNAVAILABLE;
	}
	return state == COMMAND_SUCCEEDED ? 0 : -1;
}

static int give_up(struct waiting *waiting, struct error *err)
{
	output_end(&waiting->ready_output);
	output_end(waiting->start->output);
	output_add(waiting->start->output, true, buf_reader(&waiting->ready_output.tail));
	return fail_wrap(err, "the template was not ready within %" PRIu64 " seconds",
			 waiting->start->patience_ms / 1000);
}

static int await(struct waiting *waiting, const struct probe *probe, struct error *err)
{
	const struct start *start = waiting->start;
	const bool is_command = probe->kind == PROBE_COMMAND;

	if (probe->kind == PROBE_SLEEP)
		return pause_for(waiting, probe->number * 1000UL, err);
	while ((is_command ? try_command(waiting, err)
			   : probe_try(probe, start->gate, start->description->start_workdir,
				       err)) < 0) {
		if (err->kind != ERR_UNAVAILABLE)
			return -1;
		if (clock_mono_ms() > waiting->due_ms)
			return give_up(waiting, err);
		if (pause_for(waiting, is_command ? COMMAND_PAUSE_MS : WATCH_MS, err) < 0)
			return -1;
	}
	return 0;
}

static int await_line(struct waiting *waiting, const char *line, struct error *err)
{
	AUTO_PROBE struct probe probe = probe_parse(line);

	errand_log(BUILD_INFO, "Waiting for the ready command: %s", line);
	if (probe.kind == PROBE_COMMAND) {
		waiting->ready_argv = command_of_line(waiting->start->gate, line, false, err);
		if (!waiting->ready_argv)
			return fail_wrap(err, "the ready command");
	}
	return await(waiting, &probe, err);
}

static int await_ports(struct waiting *waiting, const json_t *ports, struct error *err)
{
	for (size_t i = 0; i < json_array_size(ports); i++) {
		const uint32_t port = (uint32_t)strtoul(words_at(ports, i), NULL, 10);

		errand_log(BUILD_INFO, "Waiting for port %u.", port);
		if (await(waiting, &(struct probe){ PROBE_PORT, .number = port }, err) < 0)
			return -1;
	}
	return json_array_size(ports) ? 0 : pause_for(waiting, UNWATCHED_WAIT_MS, err);
}

/* What the SDKs' first command needs is then in the saved memory. The image may have no shell. */
static void rehearse(const struct start *start)
{
	AUTO_JSON json_t *argv = json_pack("[ssss]", "/bin/bash", "-l", "-c", "echo ready");
	const struct command command = { start->description->user, argv, REHEARSAL_MS };
	AUTO_OUTPUT struct output output = { .is_quiet = true };
	struct error ignored;

	command_run(start->gate, &command, start->description, &output, &ignored);
}

static int set_defaults(const struct start *start, struct error *err)
{
	const struct description *description = start->description;
	AUTO_BUF struct buf request = { 0 };
	AUTO_JSON json_t *argv = NULL;

	if (*description->start) {
		errand_log(BUILD_INFO, "Running the start command: %s", description->start);
		argv = start->argv ? json_deep_copy(start->argv)
				   : command_of_line(start->gate, description->start, false, err);
		if (!argv)
			return -1;
	}
	buf_text(&request, description->workdir);
	description_write_env(description, &request);
	buf_text(&request, description->start_user);
	words_write(&request, argv);
	if (strcmp(description->start_workdir, description->workdir) != 0)
		buf_text(&request, description->start_workdir);
	return stream_call(start->gate, FRAME_DEFAULTS, &request, err);
}

int start_run(const struct start *start, struct error *err)
{
	const struct description *description = start->description;
	__attribute__((cleanup(waiting_free))) struct waiting waiting = {
		.start = start,
		.is_running = *description->start,
		.ready_output = { .is_quiet = true },
	};
	int result = 0;

	rehearse(start);
	if (set_defaults(start, err) < 0)
		return waiting.is_running ? fail_wrap(err, "the start command failed") : -1;
	waiting.due_ms = clock_mono_ms() + start->patience_ms;
	if (*description->ready)
		result = await_line(&waiting, description->ready, err);
	else if (waiting.is_running)
		result = await_ports(&waiting, description->start_ports, err);
	if (result == 0)
		result = watch(&waiting, err);
	output_end(start->output);
	return result;
}
