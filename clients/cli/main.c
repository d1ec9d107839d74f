/*
 * main.c - redoubt, the command-line client: finds the command, and reports how it went.
 * Runs on: a user's machine.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "command.h"
#include "text.h"

/* Where the status is a guest command's, ours is one that commands rarely use, as with env(1). */
enum { EXIT_USAGE = 2, EXIT_NOT_RUN = 125 };

#define NETWORK (OPTION(ALLOW) | OPTION(OFFLINE) | OPTION(SECRET))
#define NEW_SANDBOX (OPTION(TEMPLATE) | OPTION(METADATA) | OPTION(VOLUME) | NETWORK)
#define PROCESS (OPTION(ENV) | OPTION(TIMEOUT) | OPTION(USER) | OPTION(CWD))
#define STDIO (OPTION(TTY) | OPTION(NO_STDIN))
#define LIST (OPTION(QUIET) | OPTION(JSON))
#define QUOTA (OPTION(SANDBOXES) | OPTION(CPUS) | OPTION(MEMORY) | OPTION(DISK) | OPTION(LIFETIME))
#define SAVING (OPTION(AUTO_PAUSE) | OPTION(AUTO_RESUME) | OPTION(STANDBY) | OPTION(CHECKPOINTS))
#define NEW_KEY (OPTION(TEAM) | OPTION(ROLE) | OPTION(EXPIRES) | OPTION(JSON))
#define RULE (OPTION(TEAM) | OPTION(PORT) | OPTION(PROTOCOL))
#define BY_NAME (OPTION(AT) | OPTION(METHOD) | OPTION(READ_ONLY) | OPTION(PATH) | OPTION(OPAQUE))

/* clang-format off */
static const struct command {
	const char *name, *words, *summary;
	command_fn *handle;
	struct syntax syntax;
} commands[] = {
	{ "run", "-- COMMAND [ARGUMENT...]", "run a command in a new sandbox, then kill it",
	  command_run, { NEW_SANDBOX | PROCESS | STDIO, 1, INT_MAX, true } },
	{ "create", "", "start a sandbox and print its id",
	  command_create, { NEW_SANDBOX | SAVING | OPTION(ENV) | OPTION(TIMEOUT), 0, 0, false } },
	{ "exec", "ID -- COMMAND [ARGUMENT...]", "run a command in a sandbox",
	  command_exec, { PROCESS | STDIO, 2, INT_MAX, true } },
	{ "shell", "[ID]", "open a terminal in a sandbox, or in a new one",
	  command_shell, { NEW_SANDBOX | PROCESS, 0, 1, false } },
	{ "cp", "FROM TO", "copy to or from ID:PATH; - is standard input or output",
	  command_cp, { OPTION(USER) | OPTION(RECURSIVE), 2, 2, false } },
	{ "port-forward", "ID [LOCAL:]PORT...", "carry local TCP connections to a sandbox's ports",
	  command_port_forward, { OPTION(LISTEN), 2, 65, false } },
	{ "ls", "", "list your team's sandboxes",
	  command_ls, { OPTION(METADATA) | LIST, 0, 0, false } },
	{ "logs", "ID", "print what has happened to a sandbox",
	  command_logs, { OPTION(FOLLOW) | OPTION(JSON), 1, 1, false } },
	{ "kill", "ID...", "end sandboxes",
	  command_kill, { 0, 1, INT_MAX, false } },
	{ "pause", "ID", "save a sandbox to disk and stop it",
	  command_pause, { OPTION(DISK_ONLY), 1, 1, false } },
	{ "resume", "ID", "start a paused sandbox again",
	  command_resume, { OPTION(DISK_ONLY) | OPTION(TIMEOUT), 1, 1, false } },
	{ "fork", "ID", "start copies of a sandbox and print their ids",
	  command_fork, { OPTION(COPIES) | OPTION(FROM) | OPTION(TIMEOUT), 1, 1, false } },
	{ "snapshot ls", "", "list your team's snapshots",
	  command_snapshot_ls, { LIST, 0, 0, false } },
	{ "snapshot rm", "NAME", "delete a snapshot",
	  command_snapshot_rm, { 0, 1, 1, false } },
	{ "snapshot", "ID [NAME]", "save a sandbox as a template, and print its name",
	  command_snapshot, { OPTION(DISK_ONLY), 1, 2, false } },
	{ "checkpoint rm", "ID CHECKPOINT", "delete a checkpoint",
	  command_checkpoint_rm, { 0, 2, 2, false } },
	{ "checkpoint", "ID [LABEL]", "mark a state to come back to, and print its number",
	  command_checkpoint, { 0, 1, 2, false } },
	{ "history", "ID", "show a sandbox's checkpoints as a tree",
	  command_history, { LIST, 1, 1, false } },
	{ "rollback", "ID [CHECKPOINT]", "go back to a checkpoint, by default the last",
	  command_rollback, { 0, 1, 2, false } },
	{ "diff", "ID [FROM|image [TO]]", "list files that differ between checkpoints; by default, start and now",
	  command_diff, { OPTION(PATH) | OPTION(JSON), 1, 3, false } },
	{ "export", "SNAPSHOT FILE", "write a snapshot to one file; - is standard output",
	  command_export, { OPTION(DISK_ONLY) | OPTION(WITH_IMAGE), 2, 2, false } },
	{ "import", "FILE", "make a snapshot of an exported file, and print its name",
	  command_import, { OPTION(NAME), 1, 1, false } },
	{ "volume create", "NAME", "make a volume and print its id",
	  command_volume_create, { OPTION(SIZE), 1, 1, false } },
	{ "volume ls", "[NAME[:PATH]]", "list your team's volumes, or the files in one",
	  command_volume_ls, { OPTION(RECURSIVE) | LIST, 0, 1, false } },
	{ "volume put", "FILE NAME:PATH", "copy a file to a volume; - is standard input",
	  command_volume_put, { 0, 2, 2, false } },
	{ "volume get", "NAME:PATH FILE", "copy a file from a volume; - is standard output",
	  command_volume_get, { 0, 2, 2, false } },
	{ "volume rm", "NAME[:PATH]", "delete a volume, or a file or a directory in one",
	  command_volume_rm, { 0, 1, 1, false } },
	{ "status", "", "show the appliance's state; fail unless it is ready",
	  command_status, { OPTION(JSON), 0, 0, false } },
	{ "net log", "ID", "print a sandbox's lookups, connections and requests",
	  command_net_log, { OPTION(FOLLOW) | OPTION(DENIED) | OPTION(JSON), 1, 1, false } },
	{ "net explain", "ID HOST[:PORT]|URL", "name the rule that decides; fail if it denies",
	  command_net_explain,
	  { OPTION(AT) | OPTION(PROTOCOL) | OPTION(METHOD) | OPTION(JSON), 2, 2, false } },
	{ "net map", "ID [HOST_PORT:PORT[/udp]...]", "set which of the appliance's ports lead to a sandbox",
	  command_net_map, { 0, 1, INT_MAX, false } },
	{ "policy show", "", "print what a team's sandboxes may reach",
	  command_policy_show, { OPTION(TEAM) | OPTION(JSON), 0, 0, false } },
	{ "policy allow", "NAME|ADDRESS[/BITS]|all...", "let a team's sandboxes reach these",
	  command_policy_allow, { RULE | BY_NAME, 1, INT_MAX, false } },
	{ "policy deny", "ADDRESS[/BITS]|all...", "close addresses, whatever allows them",
	  command_policy_deny, { RULE, 1, INT_MAX, false } },
	{ "policy rm", "NAME|ADDRESS[/BITS]|all...", "undo policy allow; with --denied, policy deny",
	  command_policy_rm, { OPTION(TEAM) | OPTION(DENIED), 1, INT_MAX, false } },
	{ "policy bind", "SECRET|'*' HOST...", "let a team's secret be sent to these hosts",
	  command_policy_bind, { OPTION(TEAM) | OPTION(HEADER), 2, INT_MAX, false } },
	{ "policy unbind", "SECRET|'*'...", "undo policy bind",
	  command_policy_unbind, { OPTION(TEAM), 1, INT_MAX, false } },
	{ "policy set", "SETTING VALUE", "set ca, proxy, resolvers, bandwidth, flows or ports",
	  command_policy_set, { OPTION(TEAM), 2, 2, false } },
	{ "policy unset", "SETTING", "undo policy set",
	  command_policy_set, { OPTION(TEAM), 1, 1, false } },
	{ "policy load", "FILE", "replace a policy with JSON, as policy show --json prints it",
	  command_policy_load, { OPTION(TEAM), 1, 1, false } },
	{ "secret set", "NAME", "store a secret from standard input, and print its placeholder",
	  command_secret_set, { OPTION(HOST) | OPTION(HEADER) | OPTION(RANDOM), 1, 1, false } },
	{ "secret ls", "", "list your team's secrets",
	  command_secret_ls, { LIST, 0, 0, false } },
	{ "secret rm", "NAME", "destroy a secret",
	  command_secret_rm, { 0, 1, 1, false } },
	{ "team ls", "", "list teams, with use and quotas",
	  command_team_ls, { LIST, 0, 0, false } },
	{ "team create", "NAME", "add a team",
	  command_team_create, { QUOTA | OPTION(ON_SHUTDOWN) | OPTION(JSON), 1, 1, false } },
	{ "team set", "NAME", "change a team's quotas",
	  command_team_set, { QUOTA | OPTION(ON_SHUTDOWN) | OPTION(JSON), 1, 1, false } },
	{ "team rm", "NAME", "delete a team that has no sandboxes, and its keys",
	  command_team_rm, { 0, 1, 1, false } },
	{ "key ls", "", "list keys",
	  command_key_ls, { LIST, 0, 0, false } },
	{ "key create", "NAME", "make a key and print it, this once",
	  command_key_create, { NEW_KEY, 1, 1, false } },
	{ "key revoke", "ID", "stop a key from working",
	  command_key_revoke, { 0, 1, 1, false } },
	{ "certificate set", "CHAIN.pem KEY.pem", "serve your own TLS certificate",
	  command_certificate_set, { 0, 2, 2, false } },
	{ "certificate reset", "", "go back to the appliance's certificate",
	  command_certificate_reset, { 0, 0, 0, false } },
};
/* clang-format on */

static bool in_group(const struct command *command, const char *group)
{
	size_t len = strcspn(command->name, " ");

	return strlen(group) == len && strncmp(command->name, group, len) == 0;
}

/* Lists the commands that start with `group`, or all if it is NULL. */
static void print_overview(FILE *out, const char *group)
{
	fprintf(out, "usage: redoubt COMMAND [OPTION...] [ARGUMENT...]\n\n");
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (!group || in_group(&commands[i], group))
			fprintf(out, "  %-19s%s\n", commands[i].name, commands[i].summary);
	fprintf(out, "\nE2B_API_URL names the appliance, E2B_API_KEY holds your key, and\n"
		     "SSL_CERT_FILE names the CA to trust. Each command takes --help.\n");
}

static void print_usage(FILE *out, const struct command *command)
{
	fprintf(out, "usage: redoubt %s%s%s%s\n", command->name,
		command->syntax.options ? " [OPTION...]" : "", *command->words ? " " : "",
		command->words);
}

static int print_help(const struct command *command)
{
	print_usage(stdout, command);
	printf("%s\n\n", command->summary);
	arguments_print_options(stdout, command->syntax.options | OPTION(HELP));
	return 0;
}

static int call(const struct command *command, const struct arguments *args, struct error *err)
{
	static struct server server; /* threads use it until the program ends */
	struct client client;
	int status;

	if (server_load(&server, err) < 0)
		return -1;
	client_open(&client, &server);
	status = command->handle(&client, args, err);
	client_close(&client);
	if (status >= 0 && fflush(stdout) != 0)
		return fail_errno(err, "write to standard output");
	return status;
}

static int perform(const struct command *command, int argc, char **argv)
{
	bool runs_command = command->syntax.options & OPTION(CWD);
	struct arguments args;
	struct error err;
	int status;

	if (arguments_parse(&command->syntax, argc, argv, &args, &err) < 0) {
		text_report("%s", err.text);
		print_usage(stderr, command);
		status = runs_command ? EXIT_NOT_RUN : EXIT_USAGE;
	} else {
		status = args.option[OPT_HELP] ? print_help(command) : call(command, &args, &err);
	}
	if (status < 0) {
		text_report("%s", err.text);
		status = runs_command ? EXIT_NOT_RUN : EXIT_FAILURE;
	}
	arguments_free(&args);
	return status;
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

static int dispatch(int argc, char **argv, bool help)
{
	const char *group = NULL;

	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		const char *verb = strchr(commands[i].name, ' ');

		if (!in_group(&commands[i], argv[0]))
			continue;
		if (!verb)
			return help ? print_help(&commands[i]) : perform(&commands[i], argc, argv);
		if (argv[1] && strcmp(verb + 1, argv[1]) == 0)
			return help ? print_help(&commands[i])
				    : perform(&commands[i], argc - 1, argv + 1);
		group = argv[0];
	}
	if (asks_for_help(argv[group ? 1 : 0]) || (help && group)) {
		print_overview(stdout, group);
		return 0;
	}
	if (!group || argv[1])
		text_report("unknown command \"%s\"", argv[group ? 1 : 0]);
	print_overview(stderr, group);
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
		print_overview(stderr, NULL);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0)
		return puts("redoubt " REDOUBT_VERSION) < 0;
	if (asks_for_help(argv[1]) && argc > 2)
		return dispatch(argc - 2, argv + 2, true);
	return dispatch(argc - 1, argv + 1, false);
}
