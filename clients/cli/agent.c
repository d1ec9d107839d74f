/*
 * agent.c - the commands `run pi` and `run opencode`. Before a sandbox is made, all that the team
 * lacks is listed at once, as commands to type. A policy is never widened here.
 * Runs in: redoubt.
 */
#include <string.h>
#include <sys/stat.h>

#include "agent_kind.h"
#include "lib/policy.h"
#include "lib/policy_ranges.h"
#include "run.h"
#include "secret.h"
#include "template_build.h"
#include "text.h"

static const struct flag opt_provider = { 0, "provider", "NAME",
					  "anthropic, openai, or your own server's host or URL" };
static const struct flag opt_model = { 0, "model", "NAME",
				       "the model (default: the agent's choice)" };

/* What the recipes download from. */
static const char *const mirrors[] = { "deb.debian.org", "registry.npmjs.org" };

struct launch {
	struct client *client;
	const struct agent_kind *kind;
	const char *template;
	struct provider provider;
	json_t *policy, *secrets, *hosts;
	json_t *to_type; /* the commands that would supply what is missing */
	bool needs_build;
};

static void drop_launch(struct launch *launch)
{
	json_decref(launch->policy);
	json_decref(launch->secrets);
	json_decref(launch->hosts);
	json_decref(launch->to_type);
}

static const json_t *find_secret(const json_t *secrets, const char *name)
{
	for (size_t i = 0; i < json_array_size(secrets); i++)
		if (strcmp(member_text(json_array_get(secrets, i), "name"), name) == 0)
			return json_array_get(secrets, i);
	return NULL;
}

/* The host of a secret that `secret set HOST` stored, or NULL. */
static const char *site_of(const json_t *secret)
{
	const char *host = json_string_value(json_array_get(json_object_get(secret, "hosts"), 0));
	AUTO_FREE char *name = provider_secret_name(host ? host : "");

	return strcmp(name, member_text(secret, "name")) == 0 ? host : NULL;
}

/* With no --provider, it is the one whose key the team has. A choice of keys is the user's. */
static int choose_provider(struct launch *launch, const char *given, struct error *err)
{
	const char *first = NULL;

	for (size_t i = 0; !given && i < json_array_size(launch->secrets); i++) {
		const json_t *secret = json_array_get(launch->secrets, i);
		const char *name = member_text(secret, "name");
		const char *found = provider_is_known(name) ? name : site_of(secret);

		if (found && first)
			return fail(err, ERR_INVALID,
				    "the team has keys for %.60s and %.60s; choose with --provider",
				    first, found);
		first = found ? found : first;
	}
	return provider_parse(given ? given : first ? first : "anthropic", &launch->provider, err);
}

static void check_secret(struct launch *launch)
{
	struct provider *provider = &launch->provider;
	const json_t *secret = find_secret(launch->secrets, provider->secret);
	const char *name = provider_is_site(provider) ? provider->url.host : provider->id;

	if (!secret)
		json_array_append_new(launch->to_type, json_sprintf("redoubt secret set %s", name));
	else if (!provider_is_bound(provider, secret, launch->policy))
		json_array_append_new(launch->to_type,
				      json_sprintf("redoubt secret set %s --host %s --header %s",
						   name, provider->url.host, provider->header));
}

static void check_host(struct launch *launch, const char *host, uint16_t port, const char *method,
		       const char *options)
{
	if (!provider_host_is_allowed(launch->policy, host, port, method))
		json_array_append_new(launch->to_type,
				      json_sprintf("redoubt policy allow %s%s", host, options));
}

static int check_team(struct client *client, const struct arguments *args, struct launch *launch,
		      struct error *err)
{
	const struct url *url = &launch->provider.url;
	const json_t *others = arguments_list(args, &opt_allow);
	AUTO_FREE char *port = NULL;
	int exists = 1;

	if (client_call(client, "GET", OWN_ROUTES "/policy", NULL, &launch->policy, err) < 0)
		return -1;
	launch->secrets = client_list(client, "/secrets", err);
	if (!launch->secrets ||
	    choose_provider(launch, arguments_get(args, &opt_provider), err) < 0)
		return -1;
	if (!arguments_get(args, &opt_template))
		exists = template_exists(client, launch->template, err);
	if (exists < 0)
		return -1;
	launch->needs_build = !exists;
	port = xasprintf(" --port %u", url->port);
	check_secret(launch);
	check_host(launch, url->host, url->port, "POST", url->port == HTTPS_PORT ? "" : port);
	for (size_t i = 0; launch->needs_build && i < ARRAY_LEN(mirrors); i++)
		check_host(launch, mirrors[i], 0, "GET", " --read-only");
	for (size_t i = 0; i < json_array_size(others); i++) {
		const char *host = json_string_value(json_array_get(others, i));

		if (policy_is_name(host))
			check_host(launch, host, 0, NULL, "");
	}
	return 0;
}

static int report_missing(const struct arguments *args, const struct launch *launch,
			  struct error *err)
{
	AUTO_BUF struct buf line = { 0 };

	for (size_t i = 0; i < json_array_size(launch->to_type); i++)
		buf_printf(&line, "\n    %s",
			   json_string_value(json_array_get(launch->to_type, i)));
	if (!line.len)
		return 0;
	fprintf(stderr,
		"Type these first. A change of policy needs an administrator's key.\n%.*s\n\n",
		(int)line.len, (const char *)line.data);
	if (!arguments_get(args, &opt_provider))
		fputs("For another provider, add --provider openai, or your own server's host.\n",
		      stderr);
	if (launch->needs_build)
		fputs("The template is built once, from Debian and npm; docs/agents.md has other ways.\n",
		      stderr);
	return fail(err, ERR_INVALID, "the team is not set up for %s; type the commands above",
		    launch->kind->name);
}

static int build_template(struct client *client, const struct agent_kind *kind, struct error *err)
{
	const struct template_build build = { .name = kind->name,
					      .dockerfile = kind->recipe,
					      .memory_mib = kind->memory_mib };
	AUTO_JSON json_t *built = NULL;

	text_report("building the template %s, which later runs will use", kind->name);
	built = template_build(client, &build, err);
	return built ? 0 : -1;
}

static json_t *describe_sandbox(const json_t *hosts)
{
	AUTO_FREE char *list = json_dumps(hosts, 0);

	return json_sprintf(
		"You run in a Redoubt sandbox, a Linux microVM, on a copy of the project "
		"without its git history, ignored files or keys. The user reviews your "
		"changes at the end. The only network hosts in reach are %s.",
		list);
}

/* The secret is the sandbox's only if its placeholder is in a variable at create. */
static int amend(const struct run_plan *plan, json_t *request, struct error *err)
{
	const struct launch *launch = plan->context;
	AUTO_FREE char *pair =
		xasprintf("%s=%s", launch->provider.variable, launch->provider.secret);

	json_object_set_new(
		request, "network",
		json_pack("{sO s[s]}", "allowOut", launch->hosts, "denyOut", "0.0.0.0/0"));
	if (member_set_text(request, "templateID", launch->template, err) < 0)
		return -1;
	return secret_add_variable(launch->client, pair, request, err);
}

static int start(struct client *client, const struct arguments *args, struct launch *launch,
		 struct error *err)
{
	const char *const shell[] = { "/bin/sh", "-c", launch->kind->launcher, launch->kind->name };
	AUTO_FREE const char **argv =
		xcalloc(ARRAY_LEN(shell) + (size_t)args->count, sizeof(*argv));
	AUTO_JSON json_t *env = json_object();
	/* An agent on the user's machine would run these. The last is what OpenCode's launcher
	 * makes. */
	AUTO_JSON json_t *protects =
		json_pack("[sssssss]", ".pi", ".agents", ".opencode", "opencode.json",
			  "opencode.jsonc", "tui.json*", "/.git");
	const struct run_plan plan = { .argv = argv,
				       .terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO),
				       .workspace = args->words[0],
				       .protects = protects,
				       .amend = amend,
				       .context = launch };

	memcpy(argv, shell, sizeof(shell));
	memcpy(argv + ARRAY_LEN(shell), args->words + 1, (size_t)(args->count - 1) * sizeof(*argv));
	launch->hosts = json_pack("[s]", launch->provider.url.host);
	json_array_extend(launch->hosts, arguments_list(args, &opt_allow));
	json_object_set_new(env, AGENT_NOTE_VARIABLE, describe_sandbox(launch->hosts));
	launch->kind->configure(&launch->provider, arguments_get(args, &opt_model), env);
	json_object_update_missing(args->env, env); /* -e has the last word */
	return run_perform(client, args, &plan, err);
}

static int check_arguments(const struct arguments *args, struct error *err)
{
	const char *model = arguments_get(args, &opt_model);
	AUTO_JSON json_t *scratch = json_object();
	struct stat project;

	if (arguments_get(args, &opt_offline))
		return fail(err, ERR_INVALID, "an agent must reach its model; leave --offline out");
	if (stat(args->words[0], &project) < 0 || !S_ISDIR(project.st_mode))
		return fail(err, ERR_INVALID,
			    "%.100s is not a directory; name the project's, such as .",
			    args->words[0]);
	return member_set_text(scratch, "--model", model, err); /* it must be UTF-8 */
}

static int run_agent(struct client *client, const struct arguments *args,
		     const struct agent_kind *kind, struct error *err)
{
	const char *template = arguments_get(args, &opt_template);
	__attribute__((cleanup(drop_launch))) struct launch launch = {
		.client = client,
		.kind = kind,
		.template = template ? template : kind->name,
		.to_type = json_array()
	};

	if (check_arguments(args, err) < 0 || check_team(client, args, &launch, err) < 0 ||
	    report_missing(args, &launch, err) < 0)
		return -1;
	if (provider_is_site(&launch.provider) && !arguments_get(args, &opt_model))
		return fail(err, ERR_INVALID, "%.100s has no default model; name one with --model",
			    launch.provider.url.host);
	if (launch.needs_build && build_template(client, kind, err) < 0)
		return -1;
	return start(client, args, &launch, err);
}

static int command_run_pi(struct client *client, const struct arguments *args, struct error *err)
{
	return run_agent(client, args, &agent_kind_pi, err);
}

static int command_run_opencode(struct client *client, const struct arguments *args,
				struct error *err)
{
	return run_agent(client, args, &agent_kind_opencode, err);
}

const struct command agent_commands[] = {
	{ "run pi",
	  "DIR [-- ARGUMENT...]",
	  "run the coding agent Pi in a sandbox, on a copy of DIR",
	  command_run_pi,
	  { 1, INT_MAX, FLAGS(&opt_provider, &opt_model, RUN_FLAGS), false },
	  "redoubt run pi .\n"
	  "redoubt run pi . --provider llm.example.com --model qwen3-coder\n"
	  "redoubt run pi . --apply -- -p 'Fix the failing test'",
	  COMMAND_GUEST_STATUS },
	{ "run opencode",
	  "DIR [-- ARGUMENT...]",
	  "run the coding agent OpenCode in a sandbox, on a copy of DIR",
	  command_run_opencode,
	  { 1, INT_MAX, FLAGS(&opt_provider, &opt_model, RUN_FLAGS), false },
	  "redoubt run opencode .\n"
	  "redoubt run opencode . --provider openai --allow pypi.org,files.pythonhosted.org\n"
	  "redoubt run opencode . --apply -- run 'Fix the failing test'",
	  COMMAND_GUEST_STATUS },
	{ NULL },
};
