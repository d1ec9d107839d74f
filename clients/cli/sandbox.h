/*
 * sandbox.h - one sandbox: its life on the control plane, and calls to the inside of it.
 */
#pragma once

#include "client.h"

struct sandbox {
	char id[65];
	char token[257];
	const char *user; /* whom calls act as; NULL for the template's user */
};

bool sandbox_is_id(const char *text);
/* `request` is the body of E2B's create call. */
int sandbox_create(struct client *client, const json_t *request, struct sandbox *sandbox,
		   struct error *err);
/* Finds a running sandbox, leaving its deadline alone. */
int sandbox_open(struct client *client, const char *id, struct sandbox *sandbox, struct error *err);
/* Moves the deadline to five minutes from now, unless it is later. */
int sandbox_renew(struct client *client, const char *id, struct error *err);
int sandbox_kill(struct client *client, const char *id, struct error *err);
/* Gives "/sandboxes/ID" and `suffix`. The caller frees it. */
char *sandbox_target(const char *id, const char *suffix);

/* Starts a request to the sandbox itself. It carries the sandbox's token, never the key. */
struct http *sandbox_begin(struct client *client, const struct sandbox *sandbox, const char *method,
			   const char *target);
/* A unary call, such as /filesystem.Filesystem/Stat. `reply` may be NULL. */
int sandbox_call(struct client *client, const struct sandbox *sandbox, const char *target,
		 const json_t *request, json_t **reply, struct error *err);
