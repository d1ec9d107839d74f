/*
 * completion.c - the command completion. Each shell's script only calls back here, with the words
 * so far, so the three never differ from the commands that there are.
 * Runs in: redoubt. Trusts: no id in a reply.
 */
#include <string.h>

#include "appliance.h"
#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"

#define PATIENCE_S 3 /* for an appliance, while the user waits at a prompt */

static const struct {
	const char *shell, *script;
} scripts[] = {
	{ "bash", "_redoubt() {\n"
		  "\tmapfile -t COMPREPLY < <(\"$1\" completion words -- "
		  "\"${COMP_WORDS[@]:1:COMP_CWORD}\" 2>/dev/null)\n"
		  "}\n"
		  "complete -o default -F _redoubt redoubt\n" },
	{ "zsh",
	  "#compdef redoubt\n"
	  "_redoubt() {\n"
	  "\tlocal -a found\n"
	  "\tfound=(${(f)\"$($words[1] completion words -- \"${(@)words[2,CURRENT]}\" "
	  "2>/dev/null)\"})\n"
	  "\tif (($#found)); then compadd -a found; else _files; fi\n"
	  "}\n"
	  "if [[ $funcstack[1] == _redoubt ]]; then _redoubt; else compdef _redoubt redoubt; "
	  "fi\n" },
	{ "fish", "function __redoubt_words\n"
		  "\tset -l words (commandline -opc)\n"
		  "\tset -l last (commandline -ct)\n"
		  "\tset -e words[1]\n"
		  "\tredoubt completion words -- $words \"$last\" 2>/dev/null\n"
		  "\tor __fish_complete_path \"$last\"\n"
		  "end\n"
		  "complete -c redoubt -f -a '(__redoubt_words)'\n" },
};

struct line {
	const char *const *words;
	int count; /* of those that are whole; the next is being typed */
	json_t *found; /* an object, so that each comes once */
};

static void offer(struct line *line, const char *word, size_t len)
{
	const char *typed = line->words[line->count];

	if (len && len >= strlen(typed) && strncmp(word, typed, strlen(typed)) == 0)
		json_object_setn_new(line->found, word, len, json_true());
}

static void offer_members(struct line *line, const json_t *rows, const char *key,
			  bool (*is_plain)(const char *))
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *word = member_text(json_array_get(rows, i), key);

		if (!is_plain || is_plain(word))
			offer(line, word, strlen(word));
	}
}

static void offer_logins(struct line *line)
{
	struct error ignored;
	AUTO_JSON json_t *rows = appliance_list(&ignored);

	offer_members(line, rows, "name", NULL);
}

static void offer_sandboxes(struct line *line, const char *login)
{
	AUTO_JSON json_t *rows = NULL;
	static struct server server;
	struct client client;
	struct error ignored;

	if (appliance_choose(&server, login, &ignored) < 0)
		return;
	alarm(PATIENCE_S);
	client_open(&client, &server);
	rows = client_list(&client, "/v2/sandboxes", &ignored);
	client_close(&client);
	offer_members(line, rows, "sandboxID", sandbox_is_id);
}

static void offer_commands(struct line *line, const char *group)
{
	const struct command *command;

	for (size_t i = 0; (command = command_at(i)); i++) {
		const char *verb = strchr(command->name, ' ');

		if (!group)
			offer(line, command->name, strcspn(command->name, " "));
		else if (verb && command_in_group(command, group))
			offer(line, verb + 1, strlen(verb + 1));
	}
}

static const struct flag *find_option(const struct flag *const *options, const char *word)
{
	for (; *options; options++)
		if (word[1] == '-' ? strcmp(word + 2, (*options)->name) == 0
				   : word[1] == (*options)->letter && !word[2])
			break;
	return *options;
}

static void offer_arguments(struct line *line, const struct command *command)
{
	AUTO_FREE const struct flag **options = syntax_options(&command->syntax);
	const struct syntax *syntax = &command->syntax;
	const char *login = NULL;
	int count = 0;

	for (int i = strchr(command->name, ' ') ? 2 : 1; i < line->count; i++) {
		const char *word = line->words[i];
		const bool is_option = word[0] == '-' && word[1];
		const struct flag *option = is_option ? find_option(options, word) : NULL;

		count += !is_option;
		if (strcmp(word, "--") == 0 ||
		    (syntax->ends_in_command && count >= syntax->min_words))
			return;
		if (option == &opt_appliance && i + 1 == line->count)
			offer_logins(line);
		if (option && option->value && ++i == line->count)
			return;
		login = option == &opt_appliance ? line->words[i] : login;
	}
	if (*line->words[line->count] == '-') {
		for (size_t i = 0; options[i]; i++) {
			AUTO_FREE char *word = xasprintf("--%s", options[i]->name);

			offer(line, word, strlen(word));
		}
	} else if (strcmp(command->words, "ID...") == 0 ||
		   (!count && strncmp(command->words + (*command->words == '['), "ID", 2) == 0 &&
		    !command_in_group(command, "key"))) {
		offer_sandboxes(line, login);
	} else if (strncmp(command->name, "log", 3) == 0 && strstr(command->words, "NAME")) {
		offer_logins(line);
	}
}

/* The status is 1 if nothing is found: the shell then offers files. */
static int command_words(UNUSED struct client *client, const struct arguments *args,
			 UNUSED struct error *err)
{
	AUTO_JSON json_t *found = json_object(), *list = json_array();
	const bool is_help = args->count > 1 && strcmp(args->words[0], "help") == 0;
	struct line line = { args->words + is_help, args->count - 1 - is_help, found };
	const struct command *command =
		line.count ? command_find(line.words[0], line.count > 1 ? line.words[1] : NULL)
			   : NULL;
	const char *word;
	json_t *unused;

	if (line.count <= 1)
		offer_commands(&line, line.count ? line.words[0] : NULL);
	if (command && !is_help)
		offer_arguments(&line, command);
	json_object_foreach(found, word, unused) {
		json_array_append_new(list, json_string(word));
		if (!arguments_get(args, &opt_json))
			puts(word);
	}
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, list);
	return json_array_size(list) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int command_completion(UNUSED struct client *client, const struct arguments *args,
			      struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
		if (strcmp(args->words[0], scripts[i].shell) == 0)
			return table_show_text(args, "script", scripts[i].script);
	return fail(err, ERR_INVALID, "there is none for \"%.40s\"; name bash, zsh or fish",
		    args->words[0]);
}

const struct command completion_commands[] = {
	{ "completion",
	  "bash|zsh|fish",
	  "print a script that completes commands, options and ids",
	  command_completion,
	  { 1, 1, NULL, false },
	  ". <(redoubt completion bash)",
	  COMMAND_LOCAL },
	{ "completion words",
	  "-- WORD...",
	  "print what the last word could become, for those scripts",
	  command_words,
	  { 1, INT_MAX, NULL, false },
	  "redoubt completion words -- workspace pu",
	  COMMAND_LOCAL },
	{ NULL },
};
