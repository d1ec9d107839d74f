/*
 * run.c - the commands create, run, exec and shell.
 * Runs in: redoubt.
 */
#include "run.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "session.h"
#include "table.h"
#include "text.h"
#include "workspace/workspace.h"

#define LEFT_WITH_WORK \
	"the sandbox keeps its work, and pauses: redoubt renew %s; redoubt workspace pull %s"

const struct flag opt_template = { 0, "template", "NAME",
				   "start from this template (default: base)" };
const struct flag opt_cwd = { 'w', "cwd", "PATH", "start in this directory" };
static const struct flag opt_tty = { 't', "tty", NULL, "run on a terminal" };
static const struct flag opt_stdin = { 'i', "stdin", NULL,
				       "pass on standard input, even from a terminal" };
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
	if (plan->workspace) /* if we are lost, the work is not */
		json_object_set_new(request, "autoPause", json_true());
	if (plan->amend && plan->amend(plan, request, err) < 0)
		return -1;
	return sandbox_create(client, request, sandbox, err);
}

static int command_create(struct client *client, const struct arguments *args, struct error *err)
{
	const char *directory = arguments_get(args, &opt_workspace);
	AUTO_JSON json_t *made = NULL;
	struct sandbox sandbox;
	uint64_t timeout_s = 0;

	if (arguments_duration(args, &opt_timeout, &timeout_s, err) < 0 ||
	    workspace_check_options(args, directory, err) < 0 ||
	    create(client, args, timeout_s, args->env, &(struct run_plan){ .workspace = directory },
		   &sandbox, err) < 0)
		return -1;
	if (directory) {
		bool is_filled;

		session_hold_signals();
		is_filled = session_begin(client, &sandbox, true, err) == 0 &&
			    workspace_fill(client, args, &sandbox, directory, NULL, err) == 0;
		session_end(client, is_filled);
		if (!is_filled)
			return -1;
	}
	made = json_pack("{ss}", "sandboxID", sandbox.id);
	table_show_member(args, made, "sandboxID");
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

static char *start_directory(const struct arguments *args, const struct run_plan *plan)
{
	const char *cwd = arguments_get(args, &opt_cwd);

	if (!plan->workspace || (cwd && (*cwd == '/' || *cwd == '~')))
		return cwd ? xstrdup(cwd) : NULL;
	return xasprintf(WORKSPACE_PATH "%s%s", cwd ? "/" : "", cwd ? cwd : "");
}

static int check_options(const struct arguments *args, const struct run_plan *plan,
			 struct error *err)
{
	if (arguments_get(args, &opt_stdin) && arguments_get(args, &opt_no_stdin))
		return fail(err, ERR_INVALID, "-i and -n contradict each other; give one");
	if (plan->terminal && arguments_get(args, &opt_json))
		return fail(err, ERR_INVALID, "a terminal's output is not JSON; leave --json out");
	return workspace_check_options(args, plan->workspace, err);
}

/* Fetches the work, and only then ends the sandbox. Gives `status`, unless it fails. */
static int bring_back(struct client *client, const struct arguments *args,
		      const struct sandbox *sandbox, int status, json_t *result, struct error *err)
{
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	const char *id = sandbox->id;
	struct error own;
	bool is_whole;

	if (workspace_collect(&workspace, client, sandbox, &own) < 0) {
		session_end(client, true);
		if (own.kind != ERR_NOT_FOUND)
			text_report(LEFT_WITH_WORK, id, id);
		if (status >= 0)
			*err = own;
		return -1;
	}
	session_end(client, workspace_has_stranded(&workspace));
	is_whole = status >= 0 && status != 128 + SIGPIPE && !session_is_ending();
	session_set_parting("the work is kept: redoubt workspace pull --saved %s", id);
	if (workspace_conclude(&workspace, args, is_whole, result, &own) == 0)
		return status;
	*err = own;
	return -1;
}

static void add_output(json_t *result, const char *name, const struct buf *bytes)
{
	AUTO_FREE char *other = xasprintf("%sBase64", name), *encoded = NULL;
	json_t *text = json_stringn(bytes->len ? (const char *)bytes->data : "", bytes->len);

	if (!text)
		encoded = text_to_base64(bytes->data, bytes->len);
	json_object_set_new(result, text ? name : other, text ? text : json_string(encoded));
}

static int attend(struct client *client, const struct arguments *args, const struct run_plan *plan,
		  const struct sandbox *sandbox, const struct process_spec *spec, struct error *err)
{
	AUTO_JSON json_t *result = arguments_get(args, &opt_json) ? json_object() : NULL;
	struct buf outputs[2] = { { 0 }, { 0 } };
	const struct session_plan session = { *spec, result ? outputs : NULL, plan->workspace };
	int status;

	if (session_begin(client, sandbox, !plan->id, err) < 0 ||
	    (plan->workspace &&
	     workspace_fill(client, args, sandbox, plan->workspace, plan->protects, err) < 0))
		return -1;
	if (plan->workspace)
		session_set_parting(LEFT_WITH_WORK, sandbox->id, sandbox->id);
	status = session_run(client, &session, err);
	if (result) {
		json_object_set_new(result, "sandboxID", json_string(sandbox->id));
		json_object_set_new(result, "exitCode", json_integer(status));
		add_output(result, "stdout", &outputs[0]);
		add_output(result, "stderr", &outputs[1]);
	}
	buf_free(&outputs[0]);
	buf_free(&outputs[1]);
	if (plan->workspace)
		status = bring_back(client, args, sandbox, status, result, err);
	if (result && status >= 0)
		table_print_json(stdout, result);
	return status;
}

int run_perform(struct client *client, const struct arguments *args, const struct run_plan *plan,
		struct error *err)
{
	const char *id = plan->id, *term = getenv("TERM");
	const bool terminal = plan->terminal;
	const bool has_input = terminal || arguments_get(args, &opt_stdin) || input_is_redirected();
	AUTO_FREE char *cwd = start_directory(args, plan);
	struct winsize size = session_terminal_size();
	struct sandbox sandbox;
	struct process_spec spec = {
		.argv = plan->argv,
		.env = args->env,
		.cwd = cwd,
		.input = has_input && !arguments_get(args, &opt_no_stdin),
		.terminal = terminal ? &size : NULL,
	};
	int status;

	if (arguments_duration(args, &opt_timeout, &spec.timeout_s, err) < 0 ||
	    check_options(args, plan, err) < 0)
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
	status = attend(client, args, plan, &sandbox, &spec, err);
	session_end(client, false);
	session_obey_signal();
	return status;
}

static int run(struct client *client, const struct arguments *args, const char *id,
	       const char *const *argv, bool terminal, struct error *err)
{
	const struct run_plan plan = { .id = id,
				       .argv = argv,
				       .terminal = terminal,
				       .workspace = arguments_get(args, &opt_workspace) };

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
	if (args->count && arguments_get(args, &opt_workspace))
		return fail(err, ERR_INVALID,
			    "--workspace is for a new sandbox; use redoubt workspace push");
	return run(client, args, args->words[0], shell, true, err);
}

const struct command run_commands[] = {
	{ "run",
	  "-- COMMAND [ARGUMENT...]",
	  "run a command in a new sandbox, then kill it",
	  command_run,
	  { 1, INT_MAX, FLAGS(&opt_workspace, RUN_FLAGS, &opt_tty, &opt_stdin, &opt_no_stdin),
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
		  &opt_timeout, &opt_workspace, &opt_include, &opt_protect),
	    false },
	  "redoubt create --timeout 1h\n"
	  "redoubt create --workspace . --template base",
	  0 },
	{ "exec",
	  "ID -- COMMAND [ARGUMENT...]",
	  "run a command in a sandbox",
	  command_exec,
	  { 2, INT_MAX,
	    FLAGS(&opt_env, &opt_timeout, &opt_user, &opt_cwd, &opt_tty, &opt_stdin, &opt_no_stdin),
	    true },
	  "redoubt exec $id -- ls -l\n"
	  "redoubt exec $id -- sh -c 'ps ax | wc -l'\n"
	  "redoubt exec -i $id -- pylsp",
	  COMMAND_GUEST_STATUS },
	{ "shell",
	  "[ID]",
	  "open a terminal in a sandbox, or in a new one",
	  command_shell,
	  { 0, 1, FLAGS(&opt_workspace, RUN_FLAGS), false },
	  "redoubt shell --workspace .\n"
	  "redoubt shell $id",
	  COMMAND_GUEST_STATUS },
	{ NULL },
};
