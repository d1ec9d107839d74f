/*
 * policy.c - the commands about a team's network policy. Each change reads the document, edits it
 * and writes it back, and starts again if somebody else changed it meanwhile.
 * Runs in: redoubt.
 */
#include <string.h>

#include "command.h"
#include "lib/file.h"
#include "policy_settings.h"
#include "table.h"
#include "text.h"

#define EVERY_ADDRESS "0.0.0.0/0"
#define ATTEMPTS_MAX 20
#define DOCUMENT_MAX MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct flag opt_port = { 0, "port", "PORT[-PORT]",
				      "default: 80 and 443 for a name, else all" };
static const struct flag opt_read_only = { 0, "read-only", NULL, "the same as --method GET,HEAD" };
static const struct flag opt_opaque = { 0, "opaque", NULL,
					"relay TLS unread, for pinned or client certificates" };

typedef int edit_fn(json_t *policy, const struct arguments *args, struct error *err);

static char *policy_target(const struct arguments *args)
{
	AUTO_FREE char *team =
		arguments_get(args, &opt_team) ? url_escape(arguments_get(args, &opt_team)) : NULL;

	return team ? xasprintf(OWN_ROUTES "/teams/%s/policy", team)
		    : xstrdup(OWN_ROUTES "/policy");
}

static int change(struct client *client, const struct arguments *args, edit_fn *edit,
		  struct error *err)
{
	AUTO_FREE char *target = policy_target(args);

	for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		AUTO_JSON json_t *policy = NULL;

		if (client_call(client, "GET", target, NULL, &policy, err) < 0 ||
		    edit(policy, args, err) < 0)
			return -1;
		if (client_call(client, "PUT", target, policy, NULL, err) == 0)
			return 0;
		if (err->kind != ERR_CONFLICT)
			break;
	}
	return -1;
}

static void print_table(const char *title, const struct column *columns, const json_t *rows)
{
	AUTO_JSON json_t *numbered = json_deep_copy(rows);

	if (!json_array_size(rows))
		return;
	for (size_t i = 0; i < json_array_size(numbered); i++)
		json_object_set_new(json_array_get(numbered, i), "number",
				    json_sprintf("%s %zu", title, i + 1));
	table_print(stdout, columns, numbered);
	putchar('\n');
}

static void print_policy(const json_t *policy)
{
	static const struct column rules[] = {
		{ "RULE", "number", NULL },
		{ "HOST", "host", NULL },
		{ "ADDRESS", "network", NULL },
		{ "PROTOCOLS", "protocols", NULL },
		{ "PORTS", "ports", NULL },
		{ "METHODS", "methods", NULL },
		{ "PATH", "path", NULL },
		{ "OPAQUE", "opaque", NULL },
		{ NULL },
	};
	static const struct column bindings[] = {
		{ "SECRET", "secret", NULL },
		{ "HOST", "host", NULL },
		{ "HEADER", "header", NULL },
		{ NULL },
	};

	if (!json_array_size(json_object_get(policy, "allow")))
		puts("Nothing is allowed. See redoubt policy allow --help.\n");
	print_table("allow", rules, json_object_get(policy, "allow"));
	print_table("deny", rules, json_object_get(policy, "deny"));
	print_table("binding", bindings, json_object_get(policy, "bindings"));
	policy_settings_print(policy);
}

static int command_policy_show(struct client *client, const struct arguments *args,
			       struct error *err)
{
	AUTO_FREE char *target = policy_target(args);
	AUTO_JSON json_t *policy = NULL;

	if (client_call(client, "GET", target, NULL, &policy, err) < 0)
		return -1;
	json_object_del(policy, "revision"); /* so that the output can be loaded at any time */
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, policy);
	else
		print_policy(policy);
	return 0;
}

static json_t *read_document(const char *path, struct error *err)
{
	AUTO_BUF struct buf file = { 0 };
	json_error_t problem;
	json_t *policy;

	if ((strcmp(path, "-") == 0 ? fd_read_all(STDIN_FILENO, DOCUMENT_MAX, &file, err)
				    : file_read(AT_FDCWD, path, DOCUMENT_MAX, &file, err)) < 0)
		return NULL;
	if (memchr(file.data, '\0', file.len)) {
		error_set(err, ERR_INVALID, "%s is not UTF-8 text: is it UTF-16?", path);
		return NULL;
	}
	if (strncmp((const char *)file.data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		memset(file.data, ' ', strlen(BYTE_ORDER_MARK));
	policy = json_loads((const char *)file.data, JSON_REJECT_DUPLICATES, &problem);
	if (!policy)
		error_set(err, ERR_INVALID, "%s:%d: %s", path, problem.line, problem.text);
	return policy;
}

static int command_policy_load(struct client *client, const struct arguments *args,
			       struct error *err)
{
	AUTO_FREE char *target = policy_target(args);
	AUTO_JSON json_t *policy = read_document(args->words[0], err);

	return policy ? client_call(client, "PUT", target, policy, NULL, err) : -1;
}

static const char *network_of(const char *word)
{
	if (strcmp(word, "all") == 0)
		return EVERY_ADDRESS;
	return word[strspn(word, "0123456789./")] ? NULL : word;
}

/* The server leaves out the length of a single address. */
static bool is_same_network(const char *stored, const char *network)
{
	size_t len = strlen(stored);

	return len && strncmp(stored, network, len) == 0 &&
	       (!network[len] || strcmp(network + len, "/32") == 0);
}

static bool is_rule_for(const json_t *rule, const char *word)
{
	const char *network = network_of(word), *host = member_text(rule, "host");

	return network ? !*host && is_same_network(member_text(rule, "network"), network)
		       : strcasecmp(host, word) == 0;
}

static void add_once(json_t *list, json_t *item)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_equal(json_array_get(list, i), item))
			return;
	json_array_append(list, item);
}

static int add_rule(json_t *list, const struct arguments *args, const char *word, struct error *err)
{
	const char *network = network_of(word);
	AUTO_JSON json_t *rule =
		json_pack("{sO* sO*}", "protocols", arguments_list(args, &opt_protocol), "methods",
			  arguments_list(args, &opt_method));

	if (!network && strpbrk(word, ":/"))
		return fail(err, ERR_INVALID, "%.60s is not a name; a rule has --port and --path",
			    word);
	if (network && arguments_get(args, &opt_at))
		return fail(err, ERR_INVALID, "--at goes with a name, and %.60s is not one", word);
	if (arguments_get(args, &opt_read_only) && arguments_get(args, &opt_method))
		return fail(err, ERR_INVALID, "give --read-only or --method, not both");
	if (arguments_get(args, &opt_read_only))
		json_object_set_new(rule, "methods", json_pack("[ss]", "GET", "HEAD"));
	if (arguments_get(args, &opt_opaque))
		json_object_set_new(rule, "opaque", json_true());
	if (member_set_text(rule, "host", network ? NULL : word, err) < 0 ||
	    member_set_text(rule, "network", network ? network : arguments_get(args, &opt_at),
			    err) < 0 ||
	    member_set_text(rule, "ports", arguments_get(args, &opt_port), err) < 0 ||
	    member_set_text(rule, "path", arguments_get(args, &opt_path), err) < 0)
		return -1;
	add_once(list, rule);
	return 0;
}

static int add_rules(json_t *list, const struct arguments *args, struct error *err)
{
	for (int i = 0; i < args->count; i++)
		if (add_rule(list, args, args->words[i], err) < 0)
			return -1;
	return 0;
}

static int allow(json_t *policy, const struct arguments *args, struct error *err)
{
	return add_rules(json_object_get(policy, "allow"), args, err);
}

static int command_policy_allow(struct client *client, const struct arguments *args,
				struct error *err)
{
	return change(client, args, allow, err);
}

static int deny(json_t *policy, const struct arguments *args, struct error *err)
{
	return add_rules(json_object_get(policy, "deny"), args, err);
}

static int command_policy_deny(struct client *client, const struct arguments *args,
			       struct error *err)
{
	return change(client, args, deny, err);
}

/* Gives how many were removed. */
static size_t remove_each(json_t *list, bool (*matches)(const json_t *, const char *),
			  const char *word)
{
	size_t before = json_array_size(list);

	for (size_t i = before; i-- > 0;)
		if (matches(json_array_get(list, i), word))
			json_array_remove(list, i);
	return before - json_array_size(list);
}

static int remove_rules(json_t *policy, const struct arguments *args, struct error *err)
{
	const char *list = arguments_get(args, &opt_denied) ? "deny" : "allow";

	for (const char **word = args->words; *word; word++)
		if (!remove_each(json_object_get(policy, list), is_rule_for, *word))
			return fail(err, ERR_NOT_FOUND, "the policy has no %s rule for %.100s",
				    list, *word);
	return 0;
}

static int command_policy_rm(struct client *client, const struct arguments *args, struct error *err)
{
	return change(client, args, remove_rules, err);
}

static int add_bindings(json_t *policy, const struct arguments *args, struct error *err)
{
	for (int i = 1; i < args->count; i++) {
		AUTO_JSON json_t *binding = json_pack("{ss}", "header", "Authorization");

		if (member_set_text(binding, "secret", args->words[0], err) < 0 ||
		    member_set_text(binding, "host", args->words[i], err) < 0 ||
		    member_set_text(binding, "header", arguments_get(args, &opt_header), err) < 0)
			return -1;
		add_once(json_object_get(policy, "bindings"), binding);
	}
	return 0;
}

static int command_policy_bind(struct client *client, const struct arguments *args,
			       struct error *err)
{
	return change(client, args, add_bindings, err);
}

static bool is_binding_of(const json_t *binding, const char *secret)
{
	return strcasecmp(member_text(binding, "secret"), secret) == 0;
}

static int remove_bindings(json_t *policy, const struct arguments *args, struct error *err)
{
	for (const char **word = args->words; *word; word++)
		if (!remove_each(json_object_get(policy, "bindings"), is_binding_of, *word))
			return fail(err, ERR_NOT_FOUND, "the policy does not bind %.100s", *word);
	return 0;
}

static int command_policy_unbind(struct client *client, const struct arguments *args,
				 struct error *err)
{
	return change(client, args, remove_bindings, err);
}

static int set(json_t *policy, const struct arguments *args, struct error *err)
{
	return policy_settings_change(policy, args->words[0], args->words[1], err);
}

static int command_policy_set(struct client *client, const struct arguments *args,
			      struct error *err)
{
	return change(client, args, set, err);
}

const struct command policy_commands[] = {
	{ "policy show",
	  "",
	  "print what a team's sandboxes may reach",
	  command_policy_show,
	  { 0, 0, FLAGS(&opt_team), false },
	  "redoubt policy show",
	  0 },
	{ "policy allow",
	  "NAME|ADDRESS[/BITS]|all...",
	  "let a team's sandboxes reach these",
	  command_policy_allow,
	  { 1, INT_MAX,
	    FLAGS(&opt_team, &opt_port, &opt_protocol, &opt_at, &opt_method, &opt_read_only,
		  &opt_path, &opt_opaque),
	    false },
	  "redoubt policy allow --read-only pypi.org files.pythonhosted.org",
	  COMMAND_SILENT },
	{ "policy deny",
	  "ADDRESS[/BITS]|all...",
	  "close addresses, whatever allows them",
	  command_policy_deny,
	  { 1, INT_MAX, FLAGS(&opt_team, &opt_port, &opt_protocol), false },
	  "redoubt policy deny 203.0.113.0/24",
	  COMMAND_SILENT },
	{ "policy rm",
	  "NAME|ADDRESS[/BITS]|all...",
	  "undo policy allow; with --denied, policy deny",
	  command_policy_rm,
	  { 1, INT_MAX, FLAGS(&opt_team, &opt_denied), false },
	  "redoubt policy rm pypi.org",
	  COMMAND_SILENT },
	{ "policy bind",
	  "SECRET|'*' HOST...",
	  "let a team's secret be sent to these hosts",
	  command_policy_bind,
	  { 2, INT_MAX, FLAGS(&opt_team, &opt_header), false },
	  "redoubt policy bind github api.github.com",
	  COMMAND_SILENT },
	{ "policy unbind",
	  "SECRET|'*'...",
	  "undo policy bind",
	  command_policy_unbind,
	  { 1, INT_MAX, FLAGS(&opt_team), false },
	  "redoubt policy unbind github",
	  COMMAND_SILENT },
	{ "policy set",
	  "SETTING VALUE",
	  "set ca, proxy, resolvers, bandwidth, flows or ports",
	  command_policy_set,
	  { 2, 2, FLAGS(&opt_team), false },
	  "redoubt policy set resolvers 10.0.0.53",
	  COMMAND_SILENT },
	{ "policy unset",
	  "SETTING",
	  "undo policy set",
	  command_policy_set,
	  { 1, 1, FLAGS(&opt_team), false },
	  "redoubt policy unset resolvers",
	  COMMAND_SILENT },
	{ "policy load",
	  "FILE",
	  "replace a policy with JSON, as policy show --json prints it",
	  command_policy_load,
	  { 1, 1, FLAGS(&opt_team), false },
	  "redoubt policy load policy.json",
	  COMMAND_SILENT },
	{ NULL },
};
