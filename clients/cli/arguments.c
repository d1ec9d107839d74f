/*
 * arguments.c - parses options with getopt_long.
 * Runs in: redoubt.
 */
#include "arguments.h"

#include <getopt.h>
#include <string.h>

#include "client.h"
#include "text.h"

#define LONG_ONLY 256 /* getopt's code for an option with no letter is this plus its place */
#define WORD 1 /* getopt's code for what is not an option */

const struct flag opt_appliance = { 0, "appliance", "NAME", "use this saved login" },
		  opt_json = { 0, "json", NULL, "print JSON" },
		  opt_help = { 'h', "help", NULL, "print this" },
		  opt_quiet = { 'q', "quiet", NULL, "print only ids" },
		  opt_node = { 0, "node", "ID",
			       "in a cluster: this node (default: the one that answers)" },
		  opt_team = { 0, "team", "NAME", "this team (default: your own)" },
		  opt_user = { 'u', "user", "NAME", "act as this user (default: the template's)" },
		  opt_follow = { 'f', "follow", NULL, "go on until the sandbox ends" },
		  opt_recursive = { 'r', "recursive", NULL, "a directory, and all in it" },
		  opt_disk_only = { 0, "disk-only", NULL,
				    "drop its memory: it boots from its disk" },
		  opt_timeout = { 0, "timeout", "DURATION",
				  "kill it after this long: 90s, 15m, 2h, 30d" },
		  opt_env = { 'e', "env", "NAME=VALUE", "set a variable; may be repeated" },
		  opt_metadata = { 'm', "metadata", "KEY=VALUE",
				   "a sandbox's label; may be repeated" };

static size_t count_options(const struct flag *const *options)
{
	size_t count = 0;

	while (options && options[count])
		count++;
	return count;
}

const struct flag **syntax_options(const struct syntax *syntax)
{
	static const struct flag *const common[] = { &opt_appliance, &opt_json, &opt_help, NULL };
	const size_t own = count_options(syntax->options);
	const struct flag **all = xcalloc(own + ARRAY_LEN(common), sizeof(const struct flag *));

	for (size_t i = 0; i < own + ARRAY_LEN(common); i++)
		all[i] = i < own ? syntax->options[i] : common[i - own];
	return all;
}

static int code_of(const struct arguments *args, const struct given *given)
{
	return given->option->letter ? given->option->letter
				     : LONG_ONLY + (int)(given - args->given);
}

static void make_tables(const struct arguments *args, char *letter, struct option *name)
{
	letter = stpcpy(letter, "-:");
	for (const struct given *given = args->given; given->option; given++) {
		const struct flag *option = given->option;

		*name++ = (struct option){ option->name, !!option->value, NULL,
					   code_of(args, given) };
		if (option->letter)
			*letter++ = option->letter;
		if (option->letter && option->value)
			*letter++ = ':';
	}
}

static int add_pair(json_t *object, const struct given *given, struct error *err)
{
	size_t len = strcspn(given->value, "=");
	AUTO_FREE char *name = xmemdup(given->value, len);

	if (!len || !given->value[len])
		return fail(err, ERR_INVALID, "--%s takes %s", given->option->name,
			    given->option->value);
	return member_set_text(object, name, given->value + len + 1, err);
}

static int add_to_list(struct given *given, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(given->value);

	if (!given->list)
		given->list = json_array();
	if (!strstr(given->option->value, ",...")) {
		given->is_list_short |= json_array_append_new(given->list, json_string(copy)) < 0;
		return 0;
	}
	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (!*item || json_array_append_new(given->list, json_string(item)) < 0)
			return fail(err, ERR_INVALID, "--%s takes %s", given->option->name,
				    given->option->value);
	return 0;
}

static int take_option(struct arguments *args, int code, const char *word, struct error *err)
{
	for (struct given *given = args->given; given->option; given++) {
		if (code != code_of(args, given))
			continue;
		given->value = given->option->value ? optarg : "";
		if (given->option == &opt_env)
			return add_pair(args->env, given, err);
		if (given->option == &opt_metadata)
			return add_pair(args->metadata, given, err);
		return given->option->value ? add_to_list(given, err) : 0;
	}
	if (code == ':')
		return fail(err, ERR_INVALID, "%.60s needs a value", word);
	return fail(err, ERR_INVALID, "unknown option %.60s", word);
}

int arguments_parse(const struct syntax *syntax, int argc, char *const *argv,
		    struct arguments *args, struct error *err)
{
	AUTO_FREE const struct flag **options = syntax_options(syntax);
	const size_t count = count_options(options);
	AUTO_FREE struct option *names = xcalloc(count + 1, sizeof(*names));
	AUTO_FREE char *letters = xcalloc(count + 2, 2);

	*args = (struct arguments){ .given = xcalloc(count + 1, sizeof(*args->given)),
				    .env = json_object(),
				    .metadata = json_object(),
				    .words = xcalloc((size_t)argc, sizeof(*args->words)) };
	for (size_t i = 0; i < count; i++)
		args->given[i].option = options[i];
	make_tables(args, letters, names);
	optind = 0;
	while (!syntax->ends_in_command || args->count < syntax->min_words) {
		const char *word = argv[MAX(optind, 1)];
		int code = getopt_long(argc, argv, letters, names, NULL);

		if (code == -1 && (!word || strcmp(word, "-") != 0))
			break;
		if (code == -1) /* musl stops at a lone "-", which is a word like any other */
			args->words[args->count++] = argv[optind++];
		else if (code == WORD)
			args->words[args->count++] = optarg;
		else if (take_option(args, code, word, err) < 0)
			return -1;
	}
	while (optind < argc)
		args->words[args->count++] = argv[optind++];
	if (arguments_get(args, &opt_help))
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
	for (const struct given *given = args->given; given->option; given++)
		json_decref(given->list);
	free(args->given);
	free(args->words);
}

/* An option that the command does not take finds the empty entry at the end. */
static const struct given *find(const struct arguments *args, const struct flag *option)
{
	const struct given *given = args->given;

	while (given->option && given->option != option)
		given++;
	return given;
}

const char *arguments_get(const struct arguments *args, const struct flag *option)
{
	return find(args, option)->value;
}

json_t *arguments_list(const struct arguments *args, const struct flag *option)
{
	return find(args, option)->list;
}

int arguments_check_lists(const struct arguments *args, const struct flag *const *options,
			  struct error *err)
{
	for (; *options; options++)
		if (find(args, *options)->is_list_short)
			return fail(err, ERR_INVALID, "--%s: the text is not UTF-8",
				    (*options)->name);
	return 0;
}

int arguments_number(const struct arguments *args, const struct flag *option, uint64_t *out,
		     struct error *err)
{
	const char *text = arguments_get(args, option);

	if (text && text_number(text, 0, INT32_MAX, out, err) < 0)
		return fail_wrap(err, "--%s", option->name);
	return 0;
}

int arguments_duration(const struct arguments *args, const struct flag *option, uint64_t *out,
		       struct error *err)
{
	const char *text = arguments_get(args, option);

	if (text && text_duration(text, out, err) < 0)
		return fail_wrap(err, "--%s", option->name);
	return 0;
}
