/*
 * process.h - the commands that the host started, from launch until their exit is forgotten.
 */
#pragma once

#include "input.h"
#include "launch.h"
#include "output.h"

enum process_state {
	PROCESS_LAUNCHING,
	PROCESS_RUNNING,
	PROCESS_EXITING, /* reaped, and its children get a moment to finish their output */
	PROCESS_EXITED,
};

struct process {
	struct link link;
	enum process_state state;
	pid_t pid;
	int status; /* from wait(), once reaped */
	uint64_t exited_ms;
	char *tag;
	struct buf listing; /* its PROCESS frame, until it exits */
	struct launch *launch; /* while launching */
	struct watch launch_watch;
	struct timer timer; /* the deadline, then the moment for its children */
	struct input input;
	struct output output;
};

struct process_request {
	struct command_request command;
	const char *tag;
	bool want_stdin;
	struct winsize window;
	uint64_t timeout_ms;
	struct transcript *transcript; /* to fill until process_end_transcripts(), or NULL */
};

/* Begins to reap every child, orphans included. Call it before starting any thread. */
int process_open(struct error *err);

/*
 * These make `call` a watcher: it gets STARTED, the output from now on, then EXITED. A start that
 * has a transcript needs no call.
 */
int process_start(const struct process_request *request, struct call *call, struct error *err);
void process_attach(struct process *process, struct call *call);
void process_end_transcripts(void);

/* The newest process with that pid or, if it is 0, that tag. It may have exited. */
struct process *process_find(uint32_t pid, const char *tag);
/* Appends a PROCESS frame for each that runs. */
void process_list(struct buf *out);

static inline bool process_is_alive(const struct process *process)
{
	return process->state <= PROCESS_RUNNING;
}

/*
 * SIGKILL goes to all that is left of the process's session, even after its own exit. Any other
 * signal goes to the process alone. False if there was nobody to signal.
 */
bool process_signal(struct process *process, int number);
/* Forgets the processes that have exited, so that clones of this guest do not inherit them. */
void process_forget_exited(void);
