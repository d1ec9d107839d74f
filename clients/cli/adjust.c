/*
 * adjust.c - the commands that change a live sandbox's deadline and network options.
 * Runs in: redoubt.
 */
#include "command.h"
#include "sandbox.h"

#define DEFAULT_TIMEOUT_S 300

static int command_renew(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(args->words[0], "/connect");
	AUTO_JSON json_t *request = NULL;
	uint64_t timeout_s = DEFAULT_TIMEOUT_S;

	if (arguments_duration(args, &opt_timeout, &timeout_s, err) < 0)
		return -1;
	request = json_pack("{sI}", "timeout", (json_int_t)timeout_s);
	return client_call_slow(client, "POST", target, request, NULL, err);
}

static int command_net_set(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(args->words[0], "/network");
	AUTO_JSON json_t *request = json_object();

	/* This call takes at its top what a create has under "network". */
	net_add_options(args, request);
	json_object_update(request, json_object_get(request, "network"));
	json_object_del(request, "network");
	return client_call_slow(client, "PUT", target, request, NULL, err);
}

const struct command adjust_commands[] = {
	{ "renew",
	  "ID",
	  "move a sandbox's deadline later, and resume it if it is paused",
	  command_renew,
	  { 1, 1, FLAGS(&opt_timeout), false },
	  "redoubt renew --timeout 1h $id",
	  COMMAND_SILENT },
	{ "net set",
	  "ID",
	  "replace a sandbox's network options; with none, it has the team's",
	  command_net_set,
	  { 1, 1, FLAGS(&opt_allow, &opt_offline), false },
	  "redoubt net set --allow pypi.org,files.pythonhosted.org $id\n"
	  "redoubt net set --offline $id",
	  COMMAND_SILENT },
	{ NULL },
};
