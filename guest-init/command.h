/*
 * command.h - turns a request into the program, arguments, environment and directory of a process.
 */
#pragma once

#include "scope.h"

/* Carries PATH past a login shell's profile, which resets it; see identity.c. */
#define COMMAND_PATH_VARIABLE "REDOUBT_PATH"

/* Owns all it points to, so it outlives the request. */
struct command {
	struct account account;
	char *program;
	char *cwd;
	bool cwd_optional; /* it is the user's home, and "/" will do if that is missing */
	char **argv, **envp;
	struct buf strings;
};

struct command_request {
	const char *user, *cwd;
	struct text_list argv, env;
	bool terminal;
};

/* Leaves nothing to free if it fails. */
int command_prepare(struct command *command, const struct command_request *request,
		    struct error *err);
void command_free(struct command *command);

int command_check_variables(struct text_list env, struct error *err);
/* Appends "NAME=value" and a NUL for each variable that every command gets. Later ones win. */
void command_add_shared_variables(struct buf *strings);
