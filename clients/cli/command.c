/*
 * command.c - finds commands.
 * Runs in: redoubt.
 */
#include "command.h"

#include <string.h>

#define COMMANDS(file) extern const struct command file##_commands[];
#include "command.list"
#undef COMMANDS

static const struct command *const tables[] = {
#define COMMANDS(file) file##_commands,
#include "command.list"
#undef COMMANDS
};

const struct command *command_at(size_t index)
{
	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct command *command = tables[i]; command->name; command++)
			if (index-- == 0)
				return command;
	return NULL;
}

bool command_in_group(const struct command *command, const char *group)
{
	size_t len = strcspn(command->name, " ");

	return strlen(group) == len && strncmp(command->name, group, len) == 0;
}

const struct command *command_find(const char *first, const char *second)
{
	const struct command *command, *found = NULL;

	for (size_t i = 0; (command = command_at(i)); i++) {
		const char *verb = strchr(command->name, ' ');

		if (!command_in_group(command, first))
			continue;
		if (!verb)
			found = command;
		else if (second && strcmp(verb + 1, second) == 0)
			return command;
	}
	return found;
}
