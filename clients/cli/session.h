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
 * Joins the command to our standard input, output and terminal, and gives its status. A signal
 * that ends us kills the command first. With `owns_sandbox`, the sandbox is kept alive while the
 * command runs and killed afterwards, however it goes.
 */
int session_run(struct client *client, const struct sandbox *sandbox, bool owns_sandbox,
		const struct process_spec *spec, struct error *err);

/* The size of our terminal, or 80 by 24. */
struct winsize session_terminal_size(void);
