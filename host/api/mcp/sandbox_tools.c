/*
 * sandbox_tools.c - the tools that make, list, save and end sandboxes.
 * Trusts: the control plane's replies.
 *
 * A result has only the fields that are named here, so no token of a sandbox reaches a model.
 */
#include "bytes.h"
#include "tool.h"

#define CHECKPOINTS "/redoubt/v1/sandboxes/%s/checkpoints"
#define PAGE_LEN "25"
#define CHECKPOINTS_SHOWN 50
#define METADATA_SHOWN_MAX KIB

#define LIFETIME_PARAMETER                                                                  \
	{ "timeout_seconds",                                                                \
	  PARAMETER_NUMBER,                                                                 \
	  "When it is destroyed, counted from now. Each later call that runs something or " \
	  "touches a file puts that off until at least 5 minutes after the call.",          \
	  .min = 1,                                                                         \
	  .max = 86400,                                                                     \
	  .usual = "900" }

/* `names` has a name of the reply's and then ours, in turn, and ends with NULL. */
static json_t *pick(json_t *from, const char *const *names)
{
	json_t *out = json_object();

	for (; *names; names += 2)
		if (json_object_get(from, names[0]))
			json_object_set(out, names[1], json_object_get(from, names[0]));
	return out;
}

static json_t *describe_sandbox(json_t *sandbox)
{
	static const char *const names[] = {
		"sandboxID", "sandbox_id", "templateID", "template",  "alias",
		"template",  "state",	   "state",	 "startedAt", "started_at",
		"endAt",     "ends_at",	   "metadata",	 "metadata",  NULL,
	};
	json_t *out = pick(sandbox, names), *metadata = json_object_get(out, "metadata");

	if (metadata && json_dumpb(metadata, NULL, 0, JSON_COMPACT) > METADATA_SHOWN_MAX)
		json_object_set_new(out, "metadata",
				    json_string("[Output cut: it is over 1 KiB.]"));
	return out;
}

static json_t *describe_each(json_t *items, size_t first, json_t *(*describe)(json_t *item))
{
	json_t *out = json_array();

	for (size_t i = first; i < json_array_size(items); i++)
		json_array_append_new(out, describe(json_array_get(items, i)));
	return out;
}

static int on_created(struct tool_call *call, json_t *sandbox, UNUSED struct error *err)
{
	return tool_end_with(call, describe_sandbox(sandbox));
}

static int create(struct tool_call *call, UNUSED struct error *err)
{
	static const char *const names[] = {
		"template", "templateID", "timeout_seconds", "timeout", "env",
		"envVars",  "metadata",	  "metadata",	     NULL,
	};

	return tool_ask(call, "POST", "/v2/sandboxes", pick(call->arguments, names), on_created);
}

const struct tool tool_create_sandbox = {
	"create_sandbox",
	"Create a sandbox",
	"Start a new Linux virtual machine, isolated from the user's computer and from other "
	"sandboxes, and return its sandbox_id. Files and processes last from call to call until it "
	"is killed or times out, so reuse one for a whole task. It reaches only the network that "
	"the team's policy allows, which may be none.",
	ROLE_MEMBER,
	0,
	(const struct parameter[]){
		{ "template", PARAMETER_TEXT,
		  "What it starts from: \"base\" is Debian with a shell and Python; "
		  "\"code-interpreter-v1\" adds a notebook kernel, with numpy, pandas and matplotlib. "
		  "list_templates names others.",
		  .usual = "\"base\"" },
		LIFETIME_PARAMETER,
		{ "env", PARAMETER_MAP,
		  .description = "Environment variables for all that runs in it." },
		{ "metadata", PARAMETER_MAP, .description = "Labels, which list_sandboxes shows." },
		{ 0 },
	},
	create,
};

/* Ends with a page of a list, and what to say to get the next. */
static int end_with_page(struct tool_call *call, const char *name, json_t *items)
{
	const char *next = pairs_get(&call->inner->req.reply.headers, "x-next-token");

	return tool_end_with(call, json_pack("{so ss*}", name, items, "next_cursor", next));
}

static int ask_page(struct tool_call *call, const char *path, tool_reply_fn *on_page)
{
	AUTO_BUF struct buf target = { 0 };

	buf_printf(&target, "%s?limit=" PAGE_LEN "&nextToken=", path);
	url_encode(&target, tool_text(call, "cursor"));
	return tool_ask(call, "GET", bytes_as_text(&target), NULL, on_page);
}

static const struct parameter page_parameters[] = {
	{ "cursor", PARAMETER_TEXT, .description = "The next_cursor of the page before." },
	{ 0 },
};

static int on_sandboxes(struct tool_call *call, json_t *sandboxes, UNUSED struct error *err)
{
	return end_with_page(call, "sandboxes", describe_each(sandboxes, 0, describe_sandbox));
}

static int list_sandboxes(struct tool_call *call, UNUSED struct error *err)
{
	return ask_page(call, "/v2/sandboxes", on_sandboxes);
}

const struct tool tool_list_sandboxes = {
	"list_sandboxes",
	"List sandboxes",
	"List the team's running and paused sandboxes, newest first, " PAGE_LEN " at a time. Some "
	"may belong to other people or agents. If there are more, the result has a next_cursor.",
	ROLE_READ_ONLY,
	TOOL_READS | TOOL_IDEMPOTENT,
	page_parameters,
	list_sandboxes,
};

static json_t *describe_template(json_t *template)
{
	static const char *const names[] = {
		"tags", "tags",	    "buildStatus", "status", "cpuCount",
		"cpus", "memoryMB", "memory_mib",  NULL,
	};
	json_t *out =
		json_pack("{sO*}", "name", json_array_get(json_object_get(template, "names"), 0));

	json_object_update_new(out, pick(template, names));
	return out;
}

static int on_templates(struct tool_call *call, json_t *templates, UNUSED struct error *err)
{
	return end_with_page(call, "templates", describe_each(templates, 0, describe_template));
}

static int list_templates(struct tool_call *call, UNUSED struct error *err)
{
	return ask_page(call, "/v2/templates", on_templates);
}

const struct tool tool_list_templates = {
	"list_templates",
	"List templates",
	"List what create_sandbox can start from. Give it a name, or name:tag for a tag other than "
	"\"default\". If there are more, the result has a next_cursor.",
	ROLE_READ_ONLY,
	TOOL_READS | TOOL_IDEMPOTENT,
	page_parameters,
	list_templates,
};

static int on_killed(struct tool_call *call, UNUSED json_t *reply, UNUSED struct error *err)
{
	tool_say(call, "Sandbox %s is destroyed.", call->req->sandbox);
	return tool_end(call);
}

static int kill_sandbox(struct tool_call *call, UNUSED struct error *err)
{
	AUTO_FREE char *target = xasprintf("/sandboxes/%s", call->req->sandbox);

	return tool_ask(call, "DELETE", target, NULL, on_killed);
}

static const struct parameter only_sandbox[] = { SANDBOX_PARAMETER, { 0 } };

const struct tool tool_kill_sandbox = {
	"kill_sandbox",
	"Destroy a sandbox",
	"Destroy a sandbox, with its files, processes and checkpoints. This cannot be undone, so "
	"first read what is worth keeping. Its forks live on. Do this when a task is finished.",
	ROLE_MEMBER,
	TOOL_DESTROYS | TOOL_IDEMPOTENT,
	only_sandbox,
	kill_sandbox,
};

static json_t *describe_checkpoint(json_t *checkpoint)
{
	static const char *const names[] = {
		"number", "checkpoint", "parent",     "parent", "label",
		"label",  "createdAt",	"created_at", NULL,
	};

	return pick(checkpoint, names);
}

static int on_checkpoint(struct tool_call *call, json_t *checkpoint, UNUSED struct error *err)
{
	return tool_end_with(call, describe_checkpoint(checkpoint));
}

static int take_checkpoint(struct tool_call *call, UNUSED struct error *err)
{
	AUTO_FREE char *target = xasprintf(CHECKPOINTS, call->req->sandbox);

	return tool_ask(call, "POST", target, json_pack("{ss}", "label", tool_text(call, "label")),
			on_checkpoint);
}

const struct tool tool_checkpoint = {
	"checkpoint",
	"Take a checkpoint",
	"Save a sandbox's whole state (files, memory and running processes) and return the "
	"checkpoint's number, for rollback or fork. It is quick, and the sandbox runs on. Take one "
	"before a step that may go wrong. Checkpoints end with their sandbox.",
	ROLE_MEMBER,
	0,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "label", PARAMETER_TEXT,
		  .description = "A note to know it by, of up to 200 bytes." },
		{ 0 },
	},
	take_checkpoint,
};

static int on_checkpoints(struct tool_call *call, json_t *all, UNUSED struct error *err)
{
	const size_t hidden = json_array_size(all) - MIN(json_array_size(all), CHECKPOINTS_SHOWN);
	json_t *out =
		json_pack("{so}", "checkpoints", describe_each(all, hidden, describe_checkpoint));

	if (hidden)
		json_object_set_new(
			out, "note",
			json_sprintf("[Output cut: the oldest %zu are left out.]", hidden));
	return tool_end_with(call, out);
}

static int list_checkpoints(struct tool_call *call, UNUSED struct error *err)
{
	AUTO_FREE char *target = xasprintf(CHECKPOINTS, call->req->sandbox);

	return tool_ask(call, "GET", target, NULL, on_checkpoints);
}

const struct tool tool_list_checkpoints = {
	"list_checkpoints",
	"List checkpoints",
	"List a sandbox's checkpoints, oldest first. Number 0 is the state that it started in.",
	ROLE_READ_ONLY,
	TOOL_READS | TOOL_IDEMPOTENT,
	only_sandbox,
	list_checkpoints,
};

static int on_rolled_back(struct tool_call *call, UNUSED json_t *reply, UNUSED struct error *err)
{
	tool_say(call, "Sandbox %s is back at checkpoint %lu.", call->req->sandbox,
		 tool_number(call, "checkpoint"));
	return tool_end(call);
}

static int roll_back(struct tool_call *call, UNUSED struct error *err)
{
	AUTO_FREE char *target = xasprintf(CHECKPOINTS "/%lu/rollback", call->req->sandbox,
					   tool_number(call, "checkpoint"));

	return tool_ask(call, "POST", target, NULL, on_rolled_back);
}

const struct tool tool_rollback = {
	"rollback",
	"Roll back to a checkpoint",
	"Put a sandbox back as it was at a checkpoint: files, memory and running processes. What "
	"has changed since its latest checkpoint is lost. It keeps its sandbox_id and all its "
	"checkpoints. Effects outside the sandbox, such as requests that it sent, are not undone.",
	ROLE_MEMBER,
	TOOL_DESTROYS | TOOL_IDEMPOTENT,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "checkpoint", PARAMETER_NUMBER,
		  "The number that checkpoint gave, or 0 for the state that the sandbox started in.",
		  .required = true },
		{ 0 },
	},
	roll_back,
};

static json_t *describe_fork(json_t *result)
{
	json_t *error = json_object_get(result, "error");

	if (error)
		return pick(error, (const char *const[]){ "message", "error", NULL });
	return describe_sandbox(json_object_get(result, "sandbox"));
}

/* Those that started come first. */
static int on_forked(struct tool_call *call, json_t *results, UNUSED struct error *err)
{
	call->failed = !json_object_get(json_array_get(results, 0), "sandbox");
	return tool_end_with(call,
			     json_pack("{so}", "forks", describe_each(results, 0, describe_fork)));
}

static int fork_sandbox(struct tool_call *call, UNUSED struct error *err)
{
	static const char *const names[] = { "count", "count", "timeout_seconds", "timeout", NULL };
	const char *id = call->req->sandbox;
	AUTO_FREE char *target =
		tool_value(call, "checkpoint")
			? xasprintf(CHECKPOINTS "/%lu/fork", id, tool_number(call, "checkpoint"))
			: xasprintf("/sandboxes/%s/fork", id);

	return tool_ask(call, "POST", target, pick(call->arguments, names), on_forked);
}

const struct tool tool_fork = {
	"fork",
	"Fork a sandbox",
	"Make independent copies of a sandbox, with its files, memory and running processes, and "
	"return a sandbox_id for each. The original runs on unchanged. Use it to try several "
	"approaches from one prepared state, and kill the copies that are not needed.",
	ROLE_MEMBER,
	0,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "count", PARAMETER_NUMBER, "How many copies.", .min = 1, .max = CONTROL_FORKS_MAX,
		  .usual = "1" },
		{ "checkpoint", PARAMETER_NUMBER,
		  .description = "Copy this checkpoint, in place of the present state." },
		LIFETIME_PARAMETER,
		{ 0 },
	},
	fork_sandbox,
};
