/*
 * process.c - the table of commands and the life of each.
 */
#include "process.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "journal.h"
#include "lib/clock.h"
#include "workload.h"

/* A child that keeps the pipes open delays its parent's exit status by this much. */
#define STRAGGLER_GRACE_MS 250
#define EXITED_KEPT_MS 30000
#define EXITED_KEPT_MAX 256

static struct link processes = { &processes, &processes }; /* oldest first */
static struct watch child_watch;

static void process_free(struct process *process)
{
	list_remove(&process->link);
	timer_stop(&process->timer);
	input_close(&process->input);
	output_close(&process->output);
	buf_free(&process->listing);
	free(process->tag);
	free(process);
}

/* Pipes that a child still holds are drained for as long as it holds them. */
static bool is_disposable(const struct process *process)
{
	return process->state == PROCESS_EXITED && !output_is_open(&process->output);
}

/* Done on demand, since a timer would wake an idle guest. */
static void forget_exited(size_t keep)
{
	uint64_t now_ms = clock_mono_ms();
	size_t count = 0;

	LIST_EACH(process, &processes, struct process, link)
		count += is_disposable(process);
	LIST_EACH(process, &processes, struct process, link) {
		if (!is_disposable(process))
			continue;
		if (count > keep || now_ms - process->exited_ms > EXITED_KEPT_MS) {
			process_free(process);
			count--;
		}
	}
}

void process_forget_exited(void)
{
	forget_exited(0);
}

struct process *process_find(uint32_t pid, const char *tag)
{
	struct process *found = NULL;

	forget_exited(EXITED_KEPT_MAX);
	LIST_EACH(process, &processes, struct process, link) {
		bool match =
			pid ? (uint32_t)process->pid == pid : *tag && !strcmp(process->tag, tag);

		if (!match || process->state == PROCESS_LAUNCHING)
			continue;
		if (!found || process_is_alive(process) || !process_is_alive(found))
			found = process;
	}
	return found;
}

void process_list(struct buf *out)
{
	LIST_EACH(process, &processes, struct process, link)
		if (process->state == PROCESS_RUNNING)
			buf_add(out, process->listing.data, process->listing.len);
}

/* Kills whole groups, since a fork cannot slip past a signal to its group. */
static bool kill_session(pid_t session)
{
	bool found = kill(-session, SIGKILL) == 0;
	DIR *proc = opendir("/proc");

	if (!proc)
		return found;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		pid_t group = pid > 0 ? getpgid(pid) : -1;

		/* In this order, or a process that calls setsid() in between would be hit. */
		if (group > 1 && group != session && getsid(pid) == session)
			found |= kill(-group, SIGKILL) == 0;
	}
	closedir(proc);
	return found;
}

bool process_signal(struct process *process, int number)
{
	if (process_is_alive(process)) {
		/* As from a terminal: a shell waits for its child before it heeds SIGINT. */
		if (number != SIGINT || kill(-process->pid, number) < 0)
			kill(process->pid, number);
		if (number == SIGKILL)
			kill_session(process->pid);
		return true;
	}
	/* A pid is reused only once its session is empty. */
	return number == SIGKILL && kill(process->pid, 0) < 0 && kill_session(process->pid);
}

static void add_started(struct buf *out, const struct process *process)
{
	size_t begun = frame_begin(out, FRAME_STARTED);

	buf_u32(out, (uint32_t)process->pid);
	frame_end(out, begun);
}

static void add_exited(struct buf *out, const struct process *process)
{
	const uint8_t payload[] = {
		WIFEXITED(process->status) ? (uint8_t)WEXITSTATUS(process->status) : 0,
		WIFSIGNALED(process->status) ? (uint8_t)WTERMSIG(process->status) : 0,
	};

	frame_add(out, FRAME_EXITED, payload, sizeof(payload));
}

static void record_exit(const struct process *process)
{
	int status = process->status;

	if (WIFEXITED(status))
		journal_add(false, "process %d exited with status %d", process->pid,
			    WEXITSTATUS(status));
	else
		journal_add(true, "process %d was ended by signal %d", process->pid,
			    WTERMSIG(status));
	if (status != 0)
		workload_record_kills();
}

static void conclude(struct process *process)
{
	AUTO_BUF struct buf last = { 0 };

	timer_stop(&process->timer);
	add_exited(&last, process);
	output_conclude(&process->output, &last);
	if (process->input.terminal)
		output_close(&process->output); /* which hangs up on whatever still uses it */
	process->state = PROCESS_EXITED;
	process->exited_ms = clock_mono_ms();
	record_exit(process);
}

static void on_grace_over(struct timer *timer)
{
	conclude(CONTAINER_OF(timer, struct process, timer));
}

static void on_output_ended(struct output *output)
{
	struct process *process = CONTAINER_OF(output, struct process, output);

	if (process->state == PROCESS_EXITING)
		conclude(process);
}

static void on_deadline(struct timer *timer)
{
	struct process *process = CONTAINER_OF(timer, struct process, timer);
	AUTO_BUF struct buf last = { 0 };
	struct error err;

	process_signal(process, SIGKILL);
	fail(&err, ERR_DEADLINE, "process %d reached its deadline and was killed", process->pid);
	journal_add(true, "%s", err.text);
	frame_add_error(&last, &err);
	output_conclude(&process->output, &last);
}

/* False if the program did not start, in which case the process is gone. */
static bool finish_launch(struct process *process)
{
	struct launch *launch = process->launch;
	AUTO_BUF struct buf started = { 0 };
	struct error err;
	bool running = launch_result(launch, &err) == 0;

	watch_stop(&process->launch_watch);
	if (running) {
		process->state = PROCESS_RUNNING;
		process->launch = NULL;
		add_started(&started, process);
		LIST_EACH(call, &process->output.watchers, struct call, link)
			call_send(call, started.data, started.len);
		output_resume(&process->output);
		journal_add(false, "process %d started: %s, as %s", process->pid,
			    launch->command.program, launch->command.account.name);
	} else {
		LIST_EACH(call, &process->output.watchers, struct call, link)
			call_fail(call, &err);
		if (process->output.transcript)
			frame_add_error(&process->output.transcript->last, &err);
		journal_add(true, "a process did not start: %s", err.text);
		process_free(process);
	}
	launch_free(launch);
	return running;
}

static void on_launched(struct watch *watch, UNUSED uint32_t events)
{
	finish_launch(CONTAINER_OF(watch, struct process, launch_watch));
}

static void reaped(struct process *process, int status)
{
	if (process->state == PROCESS_LAUNCHING && !finish_launch(process))
		return;
	process->state = PROCESS_EXITING;
	process->status = status;
	buf_free(&process->listing);
	input_close(&process->input);
	if (output_is_open(&process->output))
		timer_start(&process->timer, STRAGGLER_GRACE_MS, on_grace_over);
	else
		conclude(process);
}

static void on_child(struct watch *watch, UNUSED uint32_t events)
{
	struct signalfd_siginfo info;
	int status;

	if (read(watch->fd, &info, sizeof(info)) < 0)
		return;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
		LIST_EACH(process, &processes, struct process, link)
			if (process->pid == pid && process_is_alive(process))
				reaped(process, status);
}

int process_open(struct error *err)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	sigaddset(&signals, SIGPIPE); /* blocked, since children would inherit its being ignored */
	if (fd < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
		return fail_errno(err, "listen for children");
	return watch_start(&child_watch, fd, EPOLLIN, on_child, err);
}

static void on_watcher_change(struct call *call)
{
	struct process *process = call->owner;

	if (process->state != PROCESS_LAUNCHING)
		output_resume(&process->output);
}

static void add_watcher(struct process *process, struct call *call)
{
	static const struct call_ops watcher_ops = {
		.drained = on_watcher_change,
		.abandoned = on_watcher_change,
	};

	call->ops = &watcher_ops;
	call->owner = process;
	list_append(&process->output.watchers, &call->link);
}

void process_attach(struct process *process, struct call *call)
{
	AUTO_BUF struct buf reply = { 0 };

	add_started(&reply, process);
	if (process->state == PROCESS_EXITED) {
		add_exited(&reply, process);
		call_finish(call, &reply);
		return;
	}
	add_watcher(process, call);
	call_send(call, reply.data, reply.len);
}

static void add_listing(struct process *process, const struct process_request *request)
{
	struct buf *out = &process->listing;
	size_t begun = frame_begin(out, FRAME_PROCESS);

	buf_u32(out, (uint32_t)process->pid);
	buf_text(out, request->tag);
	buf_text(out, request->command.cwd);
	buf_list(out, request->command.argv);
	buf_list(out, request->command.env);
	frame_end(out, begun);
}

int process_start(const struct process_request *request, struct call *call, struct error *err)
{
	bool terminal = request->command.terminal;
	struct launch_ends ends;
	struct process *process;
	struct launch *launch;

	forget_exited(EXITED_KEPT_MAX);
	launch = launch_start(&request->command, terminal ? &request->window : NULL,
			      request->want_stdin, &ends, err);
	if (!launch) {
		journal_add(true, "a process did not start: %s", err->text);
		return -1;
	}
	process = xcalloc(1, sizeof(*process));
	process->pid = launch->pid;
	process->launch = launch;
	process->tag = xstrdup(request->tag);
	list_append(&processes, &process->link);
	add_listing(process, request);
	input_open(&process->input, ends.input, terminal);
	output_open(&process->output, ends.output, terminal, on_output_ended);
	process->output.transcript = request->transcript;
	if (watch_start(&process->launch_watch, launch->done_fd, 0, on_launched, err) < 0) {
		kill(process->pid, SIGKILL); /* reaping it frees the rest */
		return -1;
	}
	if (request->timeout_ms)
		timer_start(&process->timer, MIN(request->timeout_ms, UINT64_MAX / 2), on_deadline);
	if (call)
		add_watcher(process, call);
	return 0;
}

void process_end_transcripts(void)
{
	LIST_EACH(process, &processes, struct process, link)
		process->output.transcript = NULL;
}
