/*
 * help.c - the text of --help.
 * Runs in: redoubt.
 */
#include "help.h"

#include <string.h>

void help_overview(FILE *out, const char *group)
{
	const struct command *command;

	fprintf(out, "usage: redoubt COMMAND [OPTION...] [ARGUMENT...]\n\n");
	for (size_t i = 0; (command = command_at(i)); i++)
		if (!group || command_in_group(command, group))
			fprintf(out, "  %-18s  %s\n", command->name, command->summary);
	fprintf(out, "\nStart with redoubt login URL, or set E2B_API_URL, E2B_API_KEY and\n"
		     "SSL_CERT_FILE. Each command takes --help and --json.\n");
}

void help_usage(FILE *out, const struct command *command)
{
	fprintf(out, "usage: redoubt %s%s%s%s\n", command->name,
		command->syntax.options ? " [OPTION...]" : "", *command->words ? " " : "",
		command->words);
}

static void print_option(FILE *out, const struct flag *option)
{
	AUTO_FREE char *form =
		xasprintf("--%s %s", option->name, option->value ? option->value : "");
	const char letter[] = { '-', option->letter, ',', '\0' };

	fprintf(out, "  %3s %-22s %s\n", option->letter ? letter : "", form, option->help);
}

void help_command(FILE *out, const struct command *command)
{
	AUTO_FREE const struct flag **options = syntax_options(&command->syntax);
	AUTO_FREE char *examples = xstrdup(command->examples);
	const struct command *other;

	help_usage(out, command);
	fprintf(out, "%s\n\n", command->summary);
	for (size_t i = 0; options[i]; i++)
		print_option(out, options[i]);
	fprintf(out, "\nexamples:\n");
	for (char *rest = examples, *line; (line = strsep(&rest, "\n"));)
		fprintf(out, "  %s\n", line);
	for (size_t i = 0, shown = 0; (other = command_at(i)); i++)
		if (other != command && command_in_group(other, command->name))
			fprintf(out, "%s  %-18s  %s\n", shown++ ? "" : "\nsee also:\n", other->name,
				other->summary);
}
