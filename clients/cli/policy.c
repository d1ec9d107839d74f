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

typedef int edit_fn(json_t *policy, const struct arguments *args, struct error *err);

static char *policy_target(const struct arguments *args)
{
	AUTO_FREE char *team = args->option[OPT_TEAM] ? url_escape(args->option[OPT_TEAM]) : NULL;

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

int command_policy_show(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = policy_target(args);
	AUTO_JSON json_t *policy = NULL;

	if (client_call(client, "GET", target, NULL, &policy, err) < 0)
		return -1;
	json_object_del(policy, "revision"); /* so that the output can be loaded at any time */
	if (args->option[OPT_JSON])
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

int command_policy_load(struct client *client, const struct arguments *args, struct error *err)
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
	AUTO_JSON json_t *rule = json_pack("{sO* sO*}", "protocols", args->lists[OPT_PROTOCOL],
					   "methods", args->lists[OPT_METHOD]);

	if (!network && strpbrk(word, ":/"))
		return fail(err, ERR_INVALID, "%.60s is not a name; a rule has --port and --path",
			    word);
	if (network && args->option[OPT_AT])
		return fail(err, ERR_INVALID, "--at goes with a name, and %.60s is not one", word);
	if (args->option[OPT_READ_ONLY] && args->option[OPT_METHOD])
		return fail(err, ERR_INVALID, "give --read-only or --method, not both");
	if (args->option[OPT_READ_ONLY])
		json_object_set_new(rule, "methods", json_pack("[ss]", "GET", "HEAD"));
	if (args->option[OPT_OPAQUE])
		json_object_set_new(rule, "opaque", json_true());
	if (member_set_text(rule, "host", network ? NULL : word, err) < 0 ||
	    member_set_text(rule, "network", network ? network : args->option[OPT_AT], err) < 0 ||
	    member_set_text(rule, "ports", args->option[OPT_PORT], err) < 0 ||
	    member_set_text(rule, "path", args->option[OPT_PATH], err) < 0)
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

int command_policy_allow(struct client *client, const struct arguments *args, struct error *err)
{
	return change(client, args, allow, err);
}

static int deny(json_t *policy, const struct arguments *args, struct error *err)
{
	return add_rules(json_object_get(policy, "deny"), args, err);
}

int command_policy_deny(struct client *client, const struct arguments *args, struct error *err)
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
	const char *list = args->option[OPT_DENIED] ? "deny" : "allow";

	for (const char **word = args->words; *word; word++)
		if (!remove_each(json_object_get(policy, list), is_rule_for, *word))
			return fail(err, ERR_NOT_FOUND, "the policy has no %s rule for %.100s",
				    list, *word);
	return 0;
}

int command_policy_rm(struct client *client, const struct arguments *args, struct error *err)
{
	return change(client, args, remove_rules, err);
}

static int add_bindings(json_t *policy, const struct arguments *args, struct error *err)
{
	for (int i = 1; i < args->count; i++) {
		AUTO_JSON json_t *binding = json_pack("{ss}", "header", "Authorization");

		if (member_set_text(binding, "secret", args->words[0], err) < 0 ||
		    member_set_text(binding, "host", args->words[i], err) < 0 ||
		    member_set_text(binding, "header", args->option[OPT_HEADER], err) < 0)
			return -1;
		add_once(json_object_get(policy, "bindings"), binding);
	}
	return 0;
}

int command_policy_bind(struct client *client, const struct arguments *args, struct error *err)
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

int command_policy_unbind(struct client *client, const struct arguments *args, struct error *err)
{
	return change(client, args, remove_bindings, err);
}

static int set(json_t *policy, const struct arguments *args, struct error *err)
{
	return policy_settings_change(policy, args->words[0], args->words[1], err);
}

int command_policy_set(struct client *client, const struct arguments *args, struct error *err)
{
	return change(client, args, set, err);
}
