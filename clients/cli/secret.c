/*
 * secret.c - the commands about a team's secrets. A value is never an argument, where other users
 * and the shell's history would see it.
 * Runs in: redoubt.
 */
#include "secret.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <termios.h>

#include "command.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "provider.h"
#include "table.h"
#include "text.h"

#define VALUE_MAX (64 * KIB) /* the server has a lower limit, and names it */

const struct flag opt_secret = { 0, "secret", "VAR[=NAME],...",
				 "put a secret's placeholder in a variable" };
const struct flag opt_header = { 0, "header", "NAME",
				 "the header that carries it (default: Authorization)" };
static const struct flag opt_host = { 0, "host", "NAME,...", "the hosts that may be sent it" };
static const struct flag opt_random = { 0, "random", NULL,
					"give a new secret a placeholder that nobody can guess" };

static struct termios echoing;

static char *secret_target(const char *name)
{
	AUTO_FREE char *stored = provider_secret_name(name);
	AUTO_FREE char *escaped = url_escape(stored);

	return xasprintf("/secrets/%s", escaped);
}

static void restore_and_end(int number)
{
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
	signal(number, SIG_DFL);
	raise(number);
}

static int prompt(const char *name, struct buf *value, struct error *err)
{
	struct termios quiet = echoing;
	ssize_t len;

	quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL | ICANON;
	signal(SIGINT, restore_and_end);
	if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet) < 0)
		return fail_errno(err, "turn the terminal's echo off");
	fprintf(stderr, "%c%s: ", toupper((unsigned char)*name), name + 1);
	len = read(STDIN_FILENO, buf_reserve(value, VALUE_MAX), VALUE_MAX);
	value->len += (size_t)MAX(len, 0);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
	return len < 0 ? fail_errno(err, "read the %s", name) : 0;
}

int secret_read(json_t *request, const char *name, struct error *err)
{
	AUTO_BUF struct buf value = { 0 };
	AUTO_FREE char *text = NULL;
	const char *trimmed;
	bool is_terminal = tcgetattr(STDIN_FILENO, &echoing) == 0;

	if ((is_terminal ? prompt(name, &value, err)
			 : fd_read_all(STDIN_FILENO, VALUE_MAX, &value, err)) < 0)
		return -1;
	text = text_of(&value);
	/* A header's value has no blanks at its ends, and an editor's byte-order mark is no part.
	 */
	trimmed = strlen(text) == value.len ? conf_trim(text) : "";
	if (!*trimmed)
		return fail(err, ERR_INVALID, "give the %s, as UTF-8 text, on standard input",
			    name);
	return member_set_text(request, name, trimmed, err);
}

/* A secret that is named for a provider or a host goes there, unless --host says where. */
static int bind_by_name(const struct arguments *args, json_t *request, struct error *err)
{
	const char *name = args->words[0];
	struct provider provider;

	if (arguments_get(args, &opt_host) || !(provider_is_known(name) || strchr(name, '.')))
		return 0;
	if (provider_parse(name, &provider, err) < 0)
		return -1;
	json_object_set_new(request, "hosts", json_pack("[s]", provider.url.host));
	if (!arguments_get(args, &opt_header))
		json_object_set_new(request, "header", json_string(provider.header));
	return 0;
}

/* Gives the secret's description, without the value. */
static int store(struct client *client, const struct arguments *args, json_t *request,
		 json_t **secret, struct error *err)
{
	AUTO_FREE char *target = secret_target(args->words[0]);
	AUTO_FREE char *name = provider_secret_name(args->words[0]);

	if (client_call(client, "GET", target, NULL, secret, err) == 0) {
		if (arguments_get(args, &opt_random) &&
		    !json_is_true(json_object_get(*secret, "randomizedPlaceholder")))
			return fail(err, ERR_CONFLICT, "--random is for a new secret");
		if (arguments_get(args, &opt_header) && bind_by_name(args, request, err) < 0)
			return -1;
		return client_call(client, "POST", target, request, NULL, err);
	}
	if (err->kind != ERR_NOT_FOUND || member_set_text(request, "name", name, err) < 0 ||
	    bind_by_name(args, request, err) < 0)
		return -1;
	json_object_set_new(request, "randomizedPlaceholder",
			    json_boolean(arguments_get(args, &opt_random)));
	return client_call(client, "POST", "/secrets", request, secret, err);
}

static int command_secret_set(struct client *client, const struct arguments *args,
			      struct error *err)
{
	AUTO_JSON json_t *request = json_pack("{sO*}", "hosts", arguments_list(args, &opt_host));
	AUTO_JSON json_t *secret = NULL, *summary = NULL;
	AUTO_FREE char *placeholder = NULL;

	if (strpbrk(args->words[0], ":/"))
		return fail(err, ERR_INVALID,
			    "a secret's name has no port or path; give only the host");
	if (member_set_text(request, "header", arguments_get(args, &opt_header), err) < 0 ||
	    secret_read(request, "value", err) < 0 ||
	    store(client, args, request, &secret, err) < 0)
		return -1;
	summary = json_pack("{ss ss}", "name", member_text(secret, "name"), "placeholder",
			    member_text(secret, "placeholder"));
	placeholder = text_printable(member_text(secret, "placeholder"), NULL);
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, summary);
	else
		puts(placeholder);
	return 0;
}

static int command_secret_ls(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "secretID", NULL },
		{ "NAME", "name", NULL },
		{ "VERSION", "currentVersion", NULL },
		{ "UPDATED", "updatedAt", table_time },
		{ "HEADER", "header", NULL },
		{ "HOSTS", "hosts", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *secrets = client_list(client, "/secrets", err);

	if (!secrets)
		return -1;
	table_show(args, columns, secrets);
	return 0;
}

static int command_secret_rm(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = secret_target(args->words[0]);

	return client_call(client, "DELETE", target, NULL, NULL, err);
}

int secret_add_variable(struct client *client, const char *pair, json_t *request, struct error *err)
{
	size_t len = strcspn(pair, "=");
	AUTO_FREE char *variable = xmemdup(pair, len);
	AUTO_FREE char *target = secret_target(pair[len] ? pair + len + 1 : pair);
	AUTO_JSON json_t *secret = NULL;

	if (client_call(client, "GET", target, NULL, &secret, err) < 0)
		return -1;
	if (!json_object_get(request, "envVars"))
		json_object_set_new(request, "envVars", json_object());
	return member_set_text(json_object_get(request, "envVars"), variable,
			       member_text(secret, "placeholder"), err);
}

int secret_add_variables(struct client *client, const struct arguments *args, json_t *request,
			 struct error *err)
{
	const json_t *pairs = arguments_list(args, &opt_secret);

	for (size_t i = 0; i < json_array_size(pairs); i++)
		if (secret_add_variable(client, json_string_value(json_array_get(pairs, i)),
					request, err) < 0)
			return -1;
	return 0;
}

const struct command secret_commands[] = {
	{ "secret set",
	  "NAME|anthropic|openai|HOST",
	  "store a secret from standard input, and print its placeholder",
	  command_secret_set,
	  { 1, 1, FLAGS(&opt_host, &opt_header, &opt_random), false },
	  "redoubt secret set anthropic\n"
	  "redoubt secret set llm.example.com <key.txt\n"
	  "redoubt secret set --host api.github.com github <token.txt",
	  0 },
	{ "secret ls",
	  "",
	  "list your team's secrets",
	  command_secret_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt secret ls",
	  0 },
	{ "secret rm",
	  "NAME",
	  "destroy a secret",
	  command_secret_rm,
	  { 1, 1, NULL, false },
	  "redoubt secret rm github",
	  COMMAND_SILENT },
	{ NULL },
};
