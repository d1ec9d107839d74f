/*
 * process_calls.c - decodes the requests about processes.
 */
#include "process_calls.h"

#include <signal.h>

#include "metrics.h"
#include "process.h"

struct selector {
	uint32_t pid;
	const char *tag;
};

static struct selector read_selector(struct frame *request)
{
	uint32_t pid = reader_u32(&request->payload);

	return (struct selector){ pid, reader_text(&request->payload) };
}

static struct winsize read_window(struct frame *request)
{
	uint16_t columns = reader_u16(&request->payload);

	return (struct winsize){ .ws_col = columns, .ws_row = reader_u16(&request->payload) };
}

static int fail_unknown(struct selector which, struct error *err)
{
	if (which.pid)
		return fail(err, ERR_NOT_FOUND, "process with pid %u not found", which.pid);
	return fail(err, ERR_NOT_FOUND, "process with tag '%s' not found", which.tag);
}

enum need { MAY_HAVE_EXITED, MUST_BE_ALIVE };

/* Call it once the whole request has been read. */
static struct process *select_process(const struct frame *request, struct selector which,
				      enum need need, struct error *err)
{
	struct process *process;

	if (request_check(request, err) < 0)
		return NULL;
	process = process_find(which.pid, which.tag);
	if (process && (need == MAY_HAVE_EXITED || process_is_alive(process)))
		return process;
	fail_unknown(which, err);
	return NULL;
}

int process_calls_start(struct call *call, struct frame *request, struct error *err)
{
	struct reader *r = &request->payload;
	struct process_request start = { 0 };
	uint8_t flags;

	start.command.user = reader_text(r);
	start.command.cwd = reader_text(r);
	start.tag = reader_text(r);
	flags = reader_u8(r);
	start.window = read_window(request);
	start.timeout_ms = reader_u64(r);
	start.command.argv = reader_list(r);
	start.command.env = reader_list(r);
	if (request_check(request, err) < 0)
		return CALL_FAILED;
	if (flags & ~(START_STDIN | START_PTY))
		return fail(err, ERR_UNSUPPORTED, "start flags %#x are unknown", flags);
	start.want_stdin = flags & START_STDIN;
	start.command.terminal = flags & START_PTY;
	metrics_expect_activity();
	return process_start(&start, call, err);
}

int process_calls_attach(struct call *call, struct frame *request, struct error *err)
{
	struct selector which = read_selector(request);
	struct process *process = select_process(request, which, MAY_HAVE_EXITED, err);

	if (!process)
		return CALL_FAILED;
	process_attach(process, call);
	return CALL_NEXT;
}

int process_calls_list(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	process_list(&reply);
	frame_add(&reply, FRAME_END, NULL, 0);
	call_finish(call, &reply);
	return CALL_NEXT;
}

int process_calls_input(struct call *call, struct frame *request, struct error *err)
{
	struct selector which = read_selector(request);
	struct process *process = select_process(request, which, MUST_BE_ALIVE, err);

	if (!process)
		return CALL_FAILED;
	input_feed(&process->input, call);
	return CALL_NEXT;
}

int process_calls_close_stdin(struct call *call, struct frame *request, struct error *err)
{
	struct selector which = read_selector(request);
	struct process *process = select_process(request, which, MUST_BE_ALIVE, err);

	if (!process || input_end(&process->input, err) < 0)
		return CALL_FAILED;
	call_finish_ok(call);
	return CALL_NEXT;
}

int process_calls_signal(struct call *call, struct frame *request, struct error *err)
{
	struct selector which = read_selector(request);
	uint8_t number = reader_u8(&request->payload);
	struct process *process = select_process(request, which, MAY_HAVE_EXITED, err);

	if (!process)
		return CALL_FAILED;
	if (number == 0 || number >= NSIG)
		return fail(err, ERR_INVALID, "there is no signal %u", number);
	if (!process_signal(process, number))
		return fail_unknown(which, err);
	call_finish_ok(call);
	return CALL_NEXT;
}

int process_calls_resize(struct call *call, struct frame *request, struct error *err)
{
	struct selector which = read_selector(request);
	struct winsize window = read_window(request);
	struct process *process = select_process(request, which, MUST_BE_ALIVE, err);

	if (!process)
		return CALL_FAILED;
	if (!process->input.terminal)
		return fail(err, ERR_INTERNAL, "the process has no PTY to resize");
	if (ioctl(process->input.fd, TIOCSWINSZ, &window) < 0)
		return fail_errno(err, "resize the PTY");
	call_finish_ok(call);
	return CALL_NEXT;
}

int process_calls_variables(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };
	size_t begun = frame_begin(&reply, FRAME_VARIABLE_LIST);

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	buf_list(&reply, scope_environment());
	frame_end(&reply, begun);
	call_finish(call, &reply);
	return CALL_NEXT;
}
