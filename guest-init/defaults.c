/*
 * defaults.c - DEFAULTS and START_STATUS. On the disk they are the request's own frame, which has a
 * version.
 */
#include "defaults.h"

#include <stdio.h>
#include <string.h>

#include "journal.h"
#include "lib/file.h"
#include "metrics.h"
#include "process.h"

#define STORED_FILE "defaults"
#define NEW_ENVIRONMENT_FILE DEFAULTS_ENVIRONMENT_FILE ".new"

struct fields {
	const char *workdir, *start_user, *start_workdir;
	struct text_list env, start_argv;
};

static struct {
	int disk_fd, private_fd;
	struct buf frame;
	struct fields fields; /* which point into `frame` */
	bool is_start_due, has_transcript;
	struct transcript transcript;
	struct buf published;
} defaults;

static int decode(const struct buf *bytes, struct fields *fields, struct error *err)
{
	struct frame frame;

	if (frame_parse(bytes, &frame, err) <= 0)
		return fail(err, ERR_INVALID, "the template's defaults are damaged");
	fields->workdir = reader_text(&frame.payload);
	fields->env = reader_list(&frame.payload);
	fields->start_user = reader_text(&frame.payload);
	fields->start_argv = reader_list(&frame.payload);
	fields->start_workdir = frame.payload.left ? reader_text(&frame.payload) : "";
	return request_check(&frame, err) < 0 ? -1 : command_check_variables(fields->env, err);
}

/* Takes over `frame`, into which `fields` point. */
static void adopt(struct buf *frame, const struct fields *fields)
{
	buf_free(&defaults.frame);
	defaults.frame = *frame;
	*frame = (struct buf){ 0 };
	defaults.fields = *fields;
	scope_set_template(fields->workdir, fields->env);
}

void defaults_open(int disk_fd, int private_fd)
{
	AUTO_BUF struct buf frame = { 0 };
	struct fields fields;
	struct error err;

	defaults.disk_fd = disk_fd;
	defaults.private_fd = private_fd;
	if (file_read(disk_fd, STORED_FILE, FRAME_HEADER_LEN + FRAME_PAYLOAD_MAX, &frame, &err) <
		    0 ||
	    decode(&frame, &fields, &err) < 0)
		return;
	adopt(&frame, &fields);
	defaults.is_start_due = true;
}

static bool replace_environment(const struct buf *variables)
{
	const int dir_fd = defaults.private_fd;
	AUTO_FD int fd = openat(dir_fd, NEW_ENVIRONMENT_FILE,
				O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0600);

	return fd >= 0 && fd_write(fd, variables->data, variables->len) == 0 &&
	       renameat(dir_fd, NEW_ENVIRONMENT_FILE, dir_fd, DEFAULTS_ENVIRONMENT_FILE) == 0;
}

void defaults_publish(void)
{
	AUTO_BUF struct buf variables = { 0 };
	struct buf *last = &defaults.published;

	if (!defaults.fields.start_argv.count)
		return;
	command_add_shared_variables(&variables);
	if (last->len && last->len == variables.len &&
	    memcmp(last->data, variables.data, last->len) == 0)
		return;
	last->len = 0;
	if (replace_environment(&variables))
		buf_add(last, variables.data, variables.len);
	else
		journal_add(true, "the sandbox's variables could not be published");
}

void defaults_end_transcript(void)
{
	if (!defaults.has_transcript)
		return;
	process_end_transcripts();
	buf_free(&defaults.transcript.output);
	buf_free(&defaults.transcript.last);
	defaults.has_transcript = false;
}

static int start(struct transcript *transcript, struct error *err)
{
	const struct process_request request = {
		.command = { .user = defaults.fields.start_user,
			     .cwd = defaults.fields.start_workdir,
			     .argv = defaults.fields.start_argv },
		.tag = START_TAG,
		.transcript = transcript,
	};

	defaults.is_start_due = false;
	if (!request.command.argv.count)
		return 0;
	metrics_expect_activity();
	return process_start(&request, NULL, err);
}

void defaults_configured(void)
{
	struct error logged;

	defaults_publish();
	if (defaults.is_start_due)
		start(NULL, &logged);
}

int defaults_serve(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	struct fields fields;

	frame_add(&frame, FRAME_DEFAULTS, request->payload.at, request->payload.left);
	if (decode(&frame, &fields, err) < 0 ||
	    file_replace(defaults.disk_fd, STORED_FILE, frame.data, frame.len, err) < 0)
		return CALL_FAILED;
	adopt(&frame, &fields);
	defaults_publish();
	defaults_end_transcript();
	if (start(&defaults.transcript, err) < 0)
		return CALL_FAILED;
	defaults.has_transcript = fields.start_argv.count > 0;
	call_finish_ok(call);
	return CALL_NEXT;
}

int defaults_serve_status(struct call *call, struct frame *request, struct error *err)
{
	struct transcript *transcript = &defaults.transcript;
	AUTO_BUF struct buf reply = { 0 };

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	if (!defaults.has_transcript)
		return fail(err, ERR_NOT_FOUND, "no start command is being followed");
	if (transcript->output.len)
		frame_add(&reply, FRAME_STDOUT, transcript->output.data, transcript->output.len);
	buf_free(&transcript->output);
	if (transcript->last.len)
		buf_add(&reply, transcript->last.data, transcript->last.len);
	else
		frame_add(&reply, FRAME_END, NULL, 0);
	call_finish(call, &reply);
	return CALL_NEXT;
}
