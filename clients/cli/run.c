/*
 * run.c - the commands create, run, exec and shell.
 * Runs in: redoubt.
 */
#include "run.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "session.h"

const struct flag opt_include = { 0, "include", "PATTERN",
				  "also send these ignored or secret files" };
const struct flag opt_apply = { 0, "apply", NULL, "apply the changes at the end, unreviewed" };
const struct flag opt_template = { 0, "template", "NAME",
				   "start from this template (default: base)" };
const struct flag opt_cwd = { 'w', "cwd", "PATH", "start in this directory" };
static const struct flag opt_tty = { 't', "tty", NULL, "run on a terminal" };
static const struct flag opt_no_stdin = { 'n', "no-stdin", NULL, "leave standard input unread" };
static const struct flag opt_auto_pause = { 0, "auto-pause", NULL,
					    "pause it at its timeout, and do not kill it" };
static const struct flag opt_auto_resume = { 0, "auto-resume", NULL, "let any request resume it" };
static const struct flag opt_standby = { 0, "standby", "DURATION",
					 "stop its vCPUs when idle for this long" };
static const struct flag opt_checkpoints = { 0, "checkpoints", "N",
					     "take one before each command, and keep N" };

static void set_reserved(const struct arguments *args, const char *key, uint64_t number)
{
	if (number)
		json_object_set_new(args->metadata, key,
				    json_sprintf("%llu", (unsigned long long)number));
}

static int add_lifecycle(const struct arguments *args, json_t *request, struct error *err)
{
	uint64_t standby_s = 0, checkpoints = 0;

	if (arguments_duration(args, &opt_standby, &standby_s, err) < 0 ||
	    arguments_number(args, &opt_checkpoints, &checkpoints, err) < 0)
		return -1;
	set_reserved(args, "redoubt.standby", standby_s);
	set_reserved(args, "redoubt.checkpoints", checkpoints);
	if (arguments_get(args, &opt_auto_pause))
		json_object_set_new(request, "autoPause", json_true());
	if (arguments_get(args, &opt_auto_resume))
		json_object_set_new(request, "autoResume", json_pack("{sb}", "enabled", true));
	return 0;
}

/* `timeout_s` of 0 and a NULL `env` leave those to the server. */
static int create(struct client *client, const struct arguments *args, uint64_t timeout_s,
		  json_t *env, const struct run_plan *plan, struct sandbox *sandbox,
		  struct error *err)
{
	AUTO_JSON json_t *request = json_pack("{sssOsO*}", "templateID", "base", "metadata",
					      args->metadata, "envVars", env);

	if (member_set_text(request, "templateID", arguments_get(args, &opt_template), err) < 0 ||
	    add_lifecycle(args, request, err) < 0 || volume_add_mounts(args, request, err) < 0)
		return -1;
	net_add_options(args, request);
	if (secret_add_variables(client, args, request, err) < 0)
		return -1;
	if (timeout_s)
		json_object_set_new(request, "timeout", json_integer((json_int_t)timeout_s));
	if (plan->amend && plan->amend(plan, request, err) < 0)
		return -1;
	return sandbox_create(client, request, sandbox, err);
}

static int command_create(struct client *client, const struct arguments *args, struct error *err)
{
	struct sandbox sandbox;
	uint64_t timeout_s = 0;

	if (arguments_duration(args, &opt_timeout, &timeout_s, err) < 0 ||
	    create(client, args, timeout_s, args->env, &(struct run_plan){ 0 }, &sandbox, err) < 0)
		return -1;
	puts(sandbox.id);
	return 0;
}

/* A pipe or a file is meant for the command. A terminal is left alone unless --tty asks. */
static bool input_is_redirected(void)
{
	struct stat input;

	return fstat(STDIN_FILENO, &input) == 0 && !isatty(STDIN_FILENO) &&
	       !(S_ISCHR(input.st_mode) && input.st_rdev == makedev(1, 3) /* /dev/null */);
}

static void default_variable(json_t *env, const char *name, const char *value)
{
	if (!json_object_get(env, name))
		json_object_set_new(env, name, json_string(value));
}

int run_perform(struct client *client, const struct arguments *args, const struct run_plan *plan,
		struct error *err)
{
	const char *id = plan->id;
	const bool terminal = plan->terminal;
	struct winsize size = session_terminal_size();
	const char *term = getenv("TERM");
	struct sandbox sandbox;
	struct process_spec spec = {
		.argv = plan->argv,
		.env = args->env,
		.cwd = arguments_get(args, &opt_cwd),
		.input = !arguments_get(args, &opt_no_stdin) && (terminal || input_is_redirected()),
		.terminal = terminal ? &size : NULL,
	};

	if (arguments_duration(args, &opt_timeout, &spec.timeout_s, err) < 0)
		return -1;
	if (terminal) {
		default_variable(spec.env, "TERM", term ? term : "xterm-256color");
		default_variable(spec.env, "LANG", "C.UTF-8");
	}
	/* Connecting comes first, so that Ctrl-C still works while a server does not answer. */
	if (id ? sandbox_open(client, id, &sandbox, err) < 0 : http_connect(&client->api, err) < 0)
		return -1;
	session_hold_signals();
	if (!id && create(client, args, 0, NULL, plan, &sandbox, err) < 0)
		return -1;
	sandbox.user = arguments_get(args, &opt_user);
	return session_run(client, &sandbox, !id, &spec, err);
}

static int run(struct client *client, const struct arguments *args, const char *id,
	       const char *const *argv, bool terminal, struct error *err)
{
	const struct run_plan plan = { .id = id, .argv = argv, .terminal = terminal };

	return run_perform(client, args, &plan, err);
}

static int command_run(struct client *client, const struct arguments *args, struct error *err)
{
	return run(client, args, NULL, args->words, arguments_get(args, &opt_tty), err);
}

static int command_exec(struct client *client, const struct arguments *args, struct error *err)
{
	return run(client, args, args->words[0], args->words + 1, arguments_get(args, &opt_tty),
		   err);
}

static int command_shell(struct client *client, const struct arguments *args, struct error *err)
{
	static const char *const shell[] = { "/bin/bash", "-i", "-l", NULL };

	if (args->count && (arguments_get(args, &opt_template) ||
			    arguments_get(args, &opt_metadata) || arguments_get(args, &opt_volume)))
		return fail(err, ERR_INVALID,
			    "--volume, --template and --metadata are for a new sandbox");
	if (args->count && (arguments_get(args, &opt_allow) || arguments_get(args, &opt_offline) ||
			    arguments_get(args, &opt_secret)))
		return fail(err, ERR_INVALID,
			    "--allow, --offline and --secret are for a new sandbox");
	return run(client, args, args->words[0], shell, true, err);
}

const struct command run_commands[] = {
	{ "run",
	  "-- COMMAND [ARGUMENT...]",
	  "run a command in a new sandbox, then kill it",
	  command_run,
	  { 1, INT_MAX,
	    FLAGS(&opt_template, &opt_metadata, &opt_volume, &opt_allow, &opt_offline, &opt_secret,
		  &opt_env, &opt_timeout, &opt_user, &opt_cwd, &opt_tty, &opt_no_stdin),
	    true },
	  "redoubt run -- python3 -c 'print(6 * 7)'\n"
	  "redoubt run --workspace . -- make test\n"
	  "redoubt run --allow pypi.org,files.pythonhosted.org -- pip install requests",
	  COMMAND_GUEST_STATUS },
	{ "create",
	  "",
	  "start a sandbox and print its id",
	  command_create,
	  { 0, 0,
	    FLAGS(&opt_template, &opt_metadata, &opt_volume, &opt_allow, &opt_offline, &opt_secret,
		  &opt_auto_pause, &opt_auto_resume, &opt_standby, &opt_checkpoints, &opt_env,
		  &opt_timeout),
	    false },
	  "redoubt create --timeout 1h\n"
	  "redoubt create --workspace . --template base",
	  0 },
	{ "exec",
	  "ID -- COMMAND [ARGUMENT...]",
	  "run a command in a sandbox",
	  command_exec,
	  { 2, INT_MAX, FLAGS(&opt_env, &opt_timeout, &opt_user, &opt_cwd, &opt_tty, &opt_no_stdin),
	    true },
	  "redoubt exec $id -- ls -l\n"
	  "redoubt exec $id -- sh -c 'ps ax | wc -l'\n"
	  "redoubt exec -i $id -- pylsp",
	  COMMAND_GUEST_STATUS },
	{ "shell",
	  "[ID]",
	  "open a terminal in a sandbox, or in a new one",
	  command_shell,
	  { 0, 1,
	    FLAGS(&opt_template, &opt_metadata, &opt_volume, &opt_allow, &opt_offline, &opt_secret,
		  &opt_env, &opt_timeout, &opt_user, &opt_cwd),
	    false },
	  "redoubt shell --workspace .\n"
	  "redoubt shell $id",
	  COMMAND_GUEST_STATUS },
	{ NULL },
};
