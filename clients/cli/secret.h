/*
 * secret.h - gives a new sandbox one of its team's secrets.
 */
#pragma once

#include "client.h"

/* `pair` is VARIABLE[=NAME]. Puts the placeholder in that variable of a create request. */
int secret_add_variable(struct client *client, const char *pair, json_t *request,
			struct error *err);
/* Sets the member `name` from standard input; on a terminal it asks, with no echo. */
int secret_read(json_t *request, const char *name, struct error *err);
