/*
 * run.c - the commands create, run, exec and shell.
 * Runs in: redoubt.
 */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "command.h"
#include "session.h"

static void set_reserved(const struct arguments *args, const char *key, uint64_t number)
{
	if (number)
		json_object_set_new(args->metadata, key,
				    json_sprintf("%llu", (unsigned long long)number));
}

static int add_lifecycle(const struct arguments *args, json_t *request, struct error *err)
{
	uint64_t standby_s = 0, checkpoints = 0;

	if (arguments_duration(args, OPT_STANDBY, &standby_s, err) < 0 ||
	    arguments_number(args, OPT_CHECKPOINTS, &checkpoints, err) < 0)
		return -1;
	set_reserved(args, "redoubt.standby", standby_s);
	set_reserved(args, "redoubt.checkpoints", checkpoints);
	if (args->option[OPT_AUTO_PAUSE])
		json_object_set_new(request, "autoPause", json_true());
	if (args->option[OPT_AUTO_RESUME])
		json_object_set_new(request, "autoResume", json_pack("{sb}", "enabled", true));
	return 0;
}

/* `timeout_s` of 0 and a NULL `env` leave those to the server. */
static int create(struct client *client, const struct arguments *args, uint64_t timeout_s,
		  json_t *env, struct sandbox *sandbox, struct error *err)
{
	AUTO_JSON json_t *request = json_pack("{sssOsO*}", "templateID", "base", "metadata",
					      args->metadata, "envVars", env);

	if (member_set_text(request, "templateID", args->option[OPT_TEMPLATE], err) < 0 ||
	    add_lifecycle(args, request, err) < 0 || volume_add_mounts(args, request, err) < 0)
		return -1;
	net_add_options(args, request);
	if (secret_add_variables(client, args, request, err) < 0)
		return -1;
	if (timeout_s)
		json_object_set_new(request, "timeout", json_integer((json_int_t)timeout_s));
	return sandbox_create(client, request, sandbox, err);
}

int command_create(struct client *client, const struct arguments *args, struct error *err)
{
	struct sandbox sandbox;
	uint64_t timeout_s = 0;

	if (arguments_duration(args, OPT_TIMEOUT, &timeout_s, err) < 0 ||
	    create(client, args, timeout_s, args->env, &sandbox, err) < 0)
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

/* With no `id`, in a sandbox of its own. */
static int run(struct client *client, const struct arguments *args, const char *id,
	       const char *const *argv, bool terminal, struct error *err)
{
	struct winsize size = session_terminal_size();
	const char *term = getenv("TERM");
	struct sandbox sandbox;
	struct process_spec spec = {
		.argv = argv,
		.env = args->env,
		.cwd = args->option[OPT_CWD],
		.input = !args->option[OPT_NO_STDIN] && (terminal || input_is_redirected()),
		.terminal = terminal ? &size : NULL,
	};

	if (arguments_duration(args, OPT_TIMEOUT, &spec.timeout_s, err) < 0)
		return -1;
	if (terminal) {
		default_variable(spec.env, "TERM", term ? term : "xterm-256color");
		default_variable(spec.env, "LANG", "C.UTF-8");
	}
	/* Connecting comes first, so that Ctrl-C still works while a server does not answer. */
	if (id ? sandbox_open(client, id, &sandbox, err) < 0 : http_connect(&client->api, err) < 0)
		return -1;
	session_hold_signals();
	if (!id && create(client, args, 0, NULL, &sandbox, err) < 0)
		return -1;
	sandbox.user = args->option[OPT_USER];
	return session_run(client, &sandbox, !id, &spec, err);
}

int command_run(struct client *client, const struct arguments *args, struct error *err)
{
	return run(client, args, NULL, args->words, args->option[OPT_TTY], err);
}

int command_exec(struct client *client, const struct arguments *args, struct error *err)
{
	return run(client, args, args->words[0], args->words + 1, args->option[OPT_TTY], err);
}

int command_shell(struct client *client, const struct arguments *args, struct error *err)
{
	static const char *const shell[] = { "/bin/bash", "-i", "-l", NULL };

	if (args->count &&
	    (args->option[OPT_TEMPLATE] || args->option[OPT_METADATA] || args->option[OPT_VOLUME]))
		return fail(err, ERR_INVALID,
			    "--volume, --template and --metadata are for a new sandbox");
	if (args->count &&
	    (args->option[OPT_ALLOW] || args->option[OPT_OFFLINE] || args->option[OPT_SECRET]))
		return fail(err, ERR_INVALID,
			    "--allow, --offline and --secret are for a new sandbox");
	return run(client, args, args->words[0], shell, true, err);
}
