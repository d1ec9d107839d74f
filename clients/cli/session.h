/*
 * session.h - runs one guest command as if it were local. A program has at most one session.
 */
#pragma once

#include "process.h"

/*
 * Holds back the signals that would end the program, so that none falls between making something
 * in the appliance and being ready to remove it. session_run() then acts on them.
 */
void session_hold_signals(void);

/*
 * With `owns_sandbox`, it is kept alive from now on, and a signal that ends us kills it. Follow
 * this with session_end(), even after a failure.
 */
int session_begin(struct client *client, const struct sandbox *sandbox, bool owns_sandbox,
		  struct error *err);

struct session_plan {
	struct process_spec spec;
	struct buf *outputs; /* two, that take its output in place of ours; or NULL */
	/*
	 * The sandbox will hold work. A signal then ends only the command, so that the caller can
	 * fetch that; a second one ends us, and leaves the sandbox.
	 */
	bool keeps_work;
};

/*
 * Joins the command to our standard input, output and terminal, and gives its status. The first
 * SIGINT is passed on. Any other signal that ends us kills the command first.
 */
int session_run(struct client *client, const struct session_plan *plan, struct error *err);
/* Whether a signal is waiting to end us. */
bool session_is_ending(void);
/* What to tell the user if a signal ends us from now on. */
PRINTF(1) void session_set_parting(const char *fmt, ...);

/* Kills a sandbox that we own, unless told to leave it. */
void session_end(struct client *client, bool leaves_sandbox);
/* Ends the program if a signal is waiting to, as a shell expects. */
void session_obey_signal(void);

/* The size of our terminal, or 80 by 24. */
struct winsize session_terminal_size(void);
