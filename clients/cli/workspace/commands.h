/*
 * commands.h - a workspace for the commands that make a sandbox: run, shell and create.
 */
#pragma once

#include "command.h"
#include "sandbox.h"

extern const struct flag opt_workspace, opt_include, opt_protect, opt_apply;

/* Fails, before there is a sandbox, if these options cannot be obeyed. `directory` may be NULL. */
int workspace_check_options(const struct arguments *args, const char *directory, struct error *err);
/* Copies `directory` to a new sandbox, over any copy that its template has. */
int workspace_fill(struct client *client, const struct arguments *args,
		   const struct sandbox *sandbox, const char *directory, json_t *protects,
		   struct error *err);

struct workspace;
/* Fetches the work of a sandbox that is about to end. */
int workspace_collect(struct workspace *workspace, struct client *client,
		      const struct sandbox *sandbox, struct error *err);
/*
 * Then applies it if --apply or the user says so, and otherwise says how to. With a `result`, the
 * report goes there. The work of a command that was cut off is
 * not `is_whole`, and is only saved.
 */
int workspace_conclude(struct workspace *workspace, const struct arguments *args, bool is_whole,
		       json_t *result, struct error *err);
