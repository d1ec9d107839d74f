/*
 * main.c - redoubt, the command-line client: finds the command, and reports how it went.
 * Runs on: a user's machine.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "advice.h"
#include "appliance.h"
#include "help.h"
#include "table.h"
#include "text.h"

/* Where the status is a guest command's, ours is one that commands rarely use, as with env(1). */
enum { EXIT_USAGE = 2, EXIT_NOT_RUN = 125 };

static int call(const struct command *command, const struct arguments *args, struct error *err)
{
	static struct server server; /* threads use it until the program ends */
	struct client client;
	int status;

	if (command->traits & COMMAND_SILENT && arguments_get(args, &opt_json) && args->count > 1 &&
	    strcmp(args->words[args->count - 1], "-") == 0)
		return fail(err, ERR_INVALID, "standard output is taken by -; leave --json out");
	if (command->traits & COMMAND_LOCAL)
		return command->handle(NULL, args, err);
	if (appliance_choose(&server, arguments_get(args, &opt_appliance), err) < 0)
		return -1;
	client_open(&client, &server);
	for (const struct flag *const *option = command->syntax.options; option && *option;
	     option++)
		if (*option == &opt_node)
			client.node = arguments_get(args, &opt_node);
	status = command->handle(&client, args, err);
	client_close(&client);
	return status;
}

static int perform(const struct command *command, int argc, char **argv)
{
	const bool runs_command = command->traits & COMMAND_GUEST_STATUS;
	struct arguments args;
	struct error err;
	int status = 0;

	if (arguments_parse(&command->syntax, argc, argv, &args, &err) < 0) {
		if (!arguments_get(&args, &opt_json))
			help_usage(stderr, command);
		advice_report(command, &err, arguments_get(&args, &opt_json));
		status = runs_command ? EXIT_NOT_RUN : EXIT_USAGE;
	} else if (arguments_get(&args, &opt_help)) {
		help_command(stdout, command);
	} else {
		status = call(command, &args, &err);
		if (status == 0 && command->traits & COMMAND_SILENT &&
		    arguments_get(&args, &opt_json))
			puts("{\"ok\": true}");
	}
	if (status >= 0 && fflush(stdout) != 0)
		status = fail_errno(&err, "write to standard output");
	if (status < 0) {
		advice_report(command, &err, arguments_get(&args, &opt_json));
		status = runs_command ? EXIT_NOT_RUN : EXIT_FAILURE;
	}
	arguments_free(&args);
	return status;
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

static bool is_group(const char *word)
{
	for (size_t i = 0; command_at(i); i++)
		if (command_in_group(command_at(i), word))
			return true;
	return false;
}

static int dispatch(int argc, char **argv, bool help)
{
	const struct command *command = command_find(argv[0], argv[1]);
	const char *group = is_group(argv[0]) ? argv[0] : NULL;

	if (command && help) {
		help_command(stdout, command);
		return 0;
	}
	if (command)
		return strchr(command->name, ' ') ? perform(command, argc - 1, argv + 1)
						  : perform(command, argc, argv);
	if (asks_for_help(argv[group ? 1 : 0]) || (help && group)) {
		help_overview(stdout, group);
		return 0;
	}
	if (!group || argv[1])
		text_report("unknown command \"%s\"", argv[group ? 1 : 0]);
	help_overview(stderr, group);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	/* A socket must never take the place of a standard descriptor that was left closed. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return EXIT_FAILURE;
	signal(SIGPIPE, SIG_IGN);
	if (argc < 2) {
		help_overview(stderr, NULL);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0)
		return puts("redoubt " REDOUBT_VERSION) < 0;
	if (asks_for_help(argv[1]) && argc > 2)
		return dispatch(argc - 2, argv + 2, true);
	return dispatch(argc - 1, argv + 1, false);
}
