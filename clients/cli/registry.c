/*
 * registry.c - the commands about the registries that the appliance may pull from.
 * Runs in: redoubt.
 */
#include "registry.h"

#include <string.h>

#include "command.h"
#include "pem.h"
#include "secret.h"
#include "table.h"

#define REGISTRIES OWN_ROUTES "/registries"

const struct flag opt_registry_user = { 0, "username", "NAME",
					"log in; the password comes from standard input" };
static const struct flag opt_ca = { 0, "ca", "FILE", "also trust this CA, in PEM" },
			 opt_mirror = { 0, "mirror", "HOST[:PORT][/PREFIX],...",
					"ask these in its place, in order" },
			 opt_fallback = { 0, "fallback", NULL,
					  "ask the registry itself if no mirror has the image" },
			 opt_other_host = { 0, "host", "[*.]HOST[:PORT],...",
					    "where it may send a pull for tokens and layers" },
			 opt_plain_http = { 0, "plain-http", NULL, "speak HTTP, with no TLS" },
			 opt_silence = { 0, "timeout", "DURATION",
					 "give up after this much silence (default: 30s)" };

int registry_add_login(const struct arguments *args, json_t *request, struct error *err)
{
	const char *user = arguments_get(args, &opt_registry_user);

	if (!user)
		return 0;
	if (member_set_text(request, "username", user, err) < 0)
		return -1;
	return secret_read(request, "password", err);
}

/* People paste a registry as a URL. */
static char *target_of(const char *word, struct error *err)
{
	const size_t skipped =
		strncasecmp(word, "https://", strlen("https://")) == 0 ? strlen("https://") : 0;
	AUTO_FREE char *host = xmemdup(word + skipped, strcspn(word + skipped, "/"));
	const char *path = word + skipped + strlen(host);
	AUTO_FREE char *escaped = url_escape(host);

	if (*host && (!*path || strcmp(path, "/") == 0))
		return xasprintf(REGISTRIES "/%s", escaped);
	error_set(err, ERR_INVALID,
		  "a registry is HOST or HOST:PORT, not \"%.100s\"; for HTTP, add --plain-http",
		  word);
	return NULL;
}

static int command_registry_add(struct client *client, const struct arguments *args,
				struct error *err)
{
	AUTO_FREE char *target = target_of(args->words[0], err);
	AUTO_JSON json_t *request =
		json_pack("{sO* sO* sb sb}", "mirrors", arguments_list(args, &opt_mirror), "hosts",
			  arguments_list(args, &opt_other_host), "fallback",
			  arguments_get(args, &opt_fallback) != NULL, "plainHTTP",
			  arguments_get(args, &opt_plain_http) != NULL);
	AUTO_JSON json_t *registry = NULL;
	uint64_t timeout_s = 0;

	if (!target || arguments_duration(args, &opt_silence, &timeout_s, err) < 0 ||
	    pem_add(request, "ca", arguments_get(args, &opt_ca), err) < 0 ||
	    registry_add_login(args, request, err) < 0)
		return -1;
	if (timeout_s)
		json_object_set_new(request, "timeout", json_integer((json_int_t)timeout_s));
	if (client_call(client, "PUT", target, request, &registry, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, registry);
	return 0;
}

static char *format_trust(const json_t *row, const char *key)
{
	if (json_is_true(json_object_get(row, "plainHTTP")))
		return xstrdup("none");
	return xstrdup(*member_text(row, key) ? "own CA" : "public");
}

static int command_registry_ls(struct client *client, const struct arguments *args,
			       struct error *err)
{
	static const struct column columns[] = {
		{ "REGISTRY", "host", NULL },
		{ "LOGIN", "username", NULL },
		{ "TLS", "ca", format_trust },
		{ "MIRRORS", "mirrors", NULL },
		{ "FALLBACK", "fallback", NULL },
		{ "HOSTS", "hosts", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *registries = client_list(client, REGISTRIES, err);

	if (!registries)
		return -1;
	table_show(args, columns, registries);
	return 0;
}

static int command_registry_rm(struct client *client, const struct arguments *args,
			       struct error *err)
{
	AUTO_FREE char *target = target_of(args->words[0], err);

	return target ? client_call(client, "DELETE", target, NULL, NULL, err) : -1;
}

const struct command registry_commands[] = {
	{ "registry add",
	  "HOST[:PORT]",
	  "let every team pull from a registry, or replace its settings",
	  command_registry_add,
	  { 1, 1,
	    FLAGS(&opt_registry_user, &opt_ca, &opt_mirror, &opt_fallback, &opt_other_host,
		  &opt_plain_http, &opt_silence),
	    false },
	  "redoubt registry add registry.example.com --ca corp.pem --username ci <password.txt\n"
	  "redoubt registry add docker.io --mirror registry.example.com/hub",
	  0 },
	{ "registry ls",
	  "",
	  "list the allowed registries",
	  command_registry_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt registry ls",
	  0 },
	{ "registry rm",
	  "HOST[:PORT]",
	  "stop pulls from a registry; its images stay",
	  command_registry_rm,
	  { 1, 1, NULL, false },
	  "redoubt registry rm registry.example.com",
	  COMMAND_SILENT },
	{ NULL },
};
