/*
 * arguments.c - parses options with getopt_long, and describes them.
 * Runs in: redoubt.
 */
#include "arguments.h"

#include <getopt.h>
#include <string.h>

#include "client.h"
#include "text.h"

#define LONG_ONLY 256 /* getopt's code for an option with no letter is this plus its id */
#define WORD 1 /* getopt's code for what is not an option */

static const struct {
	char letter;
	const char *name, *value, *help;
} options[OPT_COUNT] = {
	[OPT_TEMPLATE] = { 0, "template", "NAME", "start from this template (default: base)" },
	[OPT_TIMEOUT] = { 0, "timeout", "DURATION", "kill it after this long: 90s, 15m, 2h, 30d" },
	[OPT_ENV] = { 'e', "env", "NAME=VALUE", "set a variable; may be repeated" },
	[OPT_METADATA] = { 'm', "metadata", "KEY=VALUE", "a sandbox's label; may be repeated" },
	[OPT_USER] = { 'u', "user", "NAME", "act as this user (default: the template's)" },
	[OPT_CWD] = { 'w', "cwd", "PATH", "start in this directory" },
	[OPT_TTY] = { 't', "tty", NULL, "run on a terminal" },
	[OPT_NO_STDIN] = { 'n', "no-stdin", NULL, "leave standard input unread" },
	[OPT_RECURSIVE] = { 'r', "recursive", NULL, "a directory, and all in it" },
	[OPT_FOLLOW] = { 'f', "follow", NULL, "go on until the sandbox ends" },
	[OPT_LISTEN] = { 0, "listen", "ADDRESS", "the local address (default: 127.0.0.1)" },
	[OPT_AUTO_PAUSE] = { 0, "auto-pause", NULL, "pause it at its timeout, and do not kill it" },
	[OPT_AUTO_RESUME] = { 0, "auto-resume", NULL, "let any request resume it" },
	[OPT_STANDBY] = { 0, "standby", "DURATION", "stop its vCPUs when idle for this long" },
	[OPT_CHECKPOINTS] = { 0, "checkpoints", "N", "take one before each command, and keep N" },
	[OPT_DISK_ONLY] = { 0, "disk-only", NULL, "drop its memory: it boots from its disk" },
	[OPT_WITH_IMAGE] = { 0, "with-image", NULL, "add the root image, for another build" },
	[OPT_NAME] = { 0, "name", "NAME", "call it this (default: the name in the file)" },
	[OPT_COPIES] = { 0, "count", "N", "make this many (default: 1)" },
	[OPT_FROM] = { 0, "from", "CHECKPOINT", "start from this, not from the present" },
	[OPT_ON_SHUTDOWN] = { 0, "on-shutdown", "ACTION", "kill (default) or pause its sandboxes" },
	[OPT_SANDBOXES] = { 0, "sandboxes", "N", "sandboxes at once; 0 is no limit" },
	[OPT_CPUS] = { 0, "cpus", "N", "vCPUs in all; 0 is no limit" },
	[OPT_MEMORY] = { 0, "memory", "MIB", "memory in all; 0 is no limit" },
	[OPT_DISK] = { 0, "disk", "MIB", "disk in all; 0 is no limit" },
	[OPT_LIFETIME] = { 0, "lifetime", "DURATION", "a sandbox's longest life; 0 is no limit" },
	[OPT_TEAM] = { 0, "team", "NAME", "this team (default: your own)" },
	[OPT_ROLE] = { 0, "role", "ROLE", "administrator, member (default) or read-only" },
	[OPT_EXPIRES] = { 0, "expires", "DURATION", "stop working after this long" },
	[OPT_ALLOW] = { 0, "allow", "HOST,...", "reach only these, of what the team may reach" },
	[OPT_OFFLINE] = { 0, "offline", NULL, "reach nothing" },
	[OPT_SECRET] = { 0, "secret", "VAR[=NAME],...",
			 "put a secret's placeholder in a variable" },
	[OPT_AT] = { 0, "at", "ADDRESS", "where the name leads; needed for a private address" },
	[OPT_VOLUME] = { 'v', "volume", "NAME:PATH,...", "mount a volume; may be repeated" },
	[OPT_SIZE] = { 0, "size", "MIB", "the most that it can hold (default: 4096)" },
	[OPT_PORT] = { 0, "port", "PORT[-PORT]", "default: 80 and 443 for a name, else all" },
	[OPT_PROTOCOL] = { 0, "protocol", "NAME,...", "tcp, udp or icmp" },
	[OPT_METHOD] = { 0, "method", "METHOD,...", "an HTTP method, such as GET" },
	[OPT_READ_ONLY] = { 0, "read-only", NULL, "the same as --method GET,HEAD" },
	[OPT_PATH] = { 0, "path", "PATH", "only this path, and all below it" },
	[OPT_OPAQUE] = { 0, "opaque", NULL, "relay TLS unread, for pinned or client certificates" },
	[OPT_HOST] = { 0, "host", "NAME,...", "the hosts that may be sent it" },
	[OPT_HEADER] = { 0, "header", "NAME",
			 "the header that carries it (default: Authorization)" },
	[OPT_RANDOM] = { 0, "random", NULL,
			 "give a new secret a placeholder that nobody can guess" },
	[OPT_DENIED] = { 0, "denied", NULL, "only what is denied" },
	[OPT_QUIET] = { 'q', "quiet", NULL, "print only ids" },
	[OPT_JSON] = { 0, "json", NULL, "print JSON" },
	[OPT_HELP] = { 'h', "help", NULL, "print this" },
};

struct getopt_tables {
	char letters[2 * OPT_COUNT + 3];
	struct option names[OPT_COUNT + 1];
};

static int code_of(int id)
{
	return options[id].letter ? options[id].letter : LONG_ONLY + id;
}

static void make_tables(uint64_t wanted, struct getopt_tables *tables)
{
	struct option *name = tables->names;
	char *letter = stpcpy(tables->letters, "-:");

	for (int id = 0; id < OPT_COUNT; id++) {
		if (!(wanted & UINT64_C(1) << id))
			continue;
		*name++ =
			(struct option){ options[id].name, !!options[id].value, NULL, code_of(id) };
		if (options[id].letter)
			*letter++ = options[id].letter;
		if (options[id].letter && options[id].value)
			*letter++ = ':';
	}
}

static int add_pair(json_t *object, int id, const char *pair, struct error *err)
{
	size_t len = strcspn(pair, "=");
	AUTO_FREE char *name = xmemdup(pair, len);

	if (!len || !pair[len])
		return fail(err, ERR_INVALID, "--%s takes %s", options[id].name, options[id].value);
	return member_set_text(object, name, pair + len + 1, err);
}

static int add_to_list(struct arguments *args, int id, const char *items, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(items);

	if (!args->lists[id])
		args->lists[id] = json_array();
	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (!*item || json_array_append_new(args->lists[id], json_string(item)) < 0)
			return fail(err, ERR_INVALID, "--%s takes %s", options[id].name,
				    options[id].value);
	return 0;
}

static int take_option(struct arguments *args, int code, const char *word, struct error *err)
{
	for (int id = 0; id < OPT_COUNT; id++) {
		if (code != code_of(id))
			continue;
		args->option[id] = options[id].value ? optarg : "";
		if (id == OPT_ENV || id == OPT_METADATA)
			return add_pair(id == OPT_ENV ? args->env : args->metadata, id, optarg,
					err);
		if (options[id].value && strstr(options[id].value, ",..."))
			return add_to_list(args, id, optarg, err);
		return 0;
	}
	if (code == ':')
		return fail(err, ERR_INVALID, "%.60s needs a value", word);
	return fail(err, ERR_INVALID, "unknown option %.60s", word);
}

int arguments_parse(const struct syntax *syntax, int argc, char *const *argv,
		    struct arguments *args, struct error *err)
{
	struct getopt_tables tables = { 0 };

	*args = (struct arguments){ .env = json_object(),
				    .metadata = json_object(),
				    .words = xcalloc((size_t)argc, sizeof(*args->words)) };
	make_tables(syntax->options | OPTION(HELP), &tables);
	optind = 0;
	while (!syntax->ends_in_command || args->count < syntax->min_words) {
		const char *word = argv[MAX(optind, 1)];
		int code = getopt_long(argc, argv, tables.letters, tables.names, NULL);

		if (code == -1)
			break;
		if (code == WORD)
			args->words[args->count++] = optarg;
		else if (take_option(args, code, word, err) < 0)
			return -1;
	}
	while (optind < argc)
		args->words[args->count++] = argv[optind++];
	if (args->option[OPT_HELP])
		return 0;
	if (args->count < syntax->min_words)
		return fail(err, ERR_INVALID, "an argument is missing");
	if (args->count > syntax->max_words)
		return fail(err, ERR_INVALID, "unexpected argument \"%.60s\"",
			    args->words[syntax->max_words]);
	return 0;
}

void arguments_free(struct arguments *args)
{
	json_decref(args->env);
	json_decref(args->metadata);
	for (int id = 0; id < OPT_COUNT; id++)
		json_decref(args->lists[id]);
	free(args->words);
}

int arguments_number(const struct arguments *args, enum option_id id, uint64_t *out,
		     struct error *err)
{
	if (args->option[id] && text_number(args->option[id], 0, INT32_MAX, out, err) < 0)
		return fail_wrap(err, "--%s", options[id].name);
	return 0;
}

int arguments_duration(const struct arguments *args, enum option_id id, uint64_t *out,
		       struct error *err)
{
	if (args->option[id] && text_duration(args->option[id], out, err) < 0)
		return fail_wrap(err, "--%s", options[id].name);
	return 0;
}

void arguments_print_options(FILE *out, uint64_t wanted)
{
	for (int id = 0; id < OPT_COUNT; id++) {
		AUTO_FREE char *form = xasprintf("--%s %s", options[id].name,
						 options[id].value ? options[id].value : "");
		const char letter[] = { '-', options[id].letter, ',', '\0' };

		if (wanted & UINT64_C(1) << id)
			fprintf(out, "  %3s %-22s %s\n", options[id].letter ? letter : "", form,
				options[id].help);
	}
}
