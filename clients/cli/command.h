/*
 * command.h - what a command is. A file declares its own in an array, NAME_commands, that ends in
 * a NULL name, and command.list names the file. Help, completion and the manual are made from them.
 */
#pragma once

#include <limits.h>

#include "arguments.h"
#include "client.h"

#define OWN_ROUTES "/redoubt/v1" /* what Redoubt adds to E2B's API */

/* Gives the program's exit status, or -1. */
typedef int command_fn(struct client *client, const struct arguments *args, struct error *err);

enum command_trait {
	/* It prints nothing, so with --json, main.c prints {"ok": true}. Others obey --json. */
	COMMAND_SILENT = 1 << 0,
	/* It needs no login, and its client is NULL. */
	COMMAND_LOCAL = 1 << 1,
	/* Its status is a guest command's, so a failure of ours is 125. */
	COMMAND_GUEST_STATUS = 1 << 2,
};

struct command {
	const char *name; /* one word or two; two win over one */
	const char *words, *summary;
	command_fn *handle;
	struct syntax syntax;
	const char *examples; /* lines for a shell; at least one */
	unsigned traits;
};

/* Gives every command in turn, from an `index` of 0, and then NULL. */
const struct command *command_at(size_t index);
/* Whether its name's first word is `group`. */
bool command_in_group(const struct command *command, const char *group);
/* The command that these words begin with, or NULL. `second` may be NULL. */
const struct command *command_find(const char *first, const char *second);

/* These add to a create request what their options ask for. */
extern const struct flag opt_allow, opt_offline, opt_secret, opt_volume;
void net_add_options(const struct arguments *args, json_t *request);
int secret_add_variables(struct client *client, const struct arguments *args, json_t *request,
			 struct error *err);
int volume_add_mounts(const struct arguments *args, json_t *request, struct error *err);

/* Of both net.c and policy.c; of both policy.c and secret.c. */
extern const struct flag opt_at, opt_protocol, opt_method, opt_denied, opt_path, opt_header;
