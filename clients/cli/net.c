/*
 * net.c - the commands about one sandbox's network.
 * Runs in: redoubt. Trusts: no text in a reply; guests choose names and paths.
 */
#include <string.h>

#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"

#define FOLLOW_INTERVAL_S 1

const struct flag opt_allow = { 0, "allow", "HOST,...",
				"reach only these, of what the team may reach" };
const struct flag opt_offline = { 0, "offline", NULL, "reach nothing" };
const struct flag opt_at = { 0, "at", "ADDRESS",
			     "where the name leads; needed for a private address" };
const struct flag opt_protocol = { 0, "protocol", "NAME,...", "tcp, udp or icmp" };
const struct flag opt_method = { 0, "method", "METHOD,...", "an HTTP method, such as GET" };
const struct flag opt_denied = { 0, "denied", NULL, "only what is denied" };

static char *own_target(const char *id, const char *suffix)
{
	AUTO_FREE char *path = sandbox_target(id, suffix);

	return xasprintf(OWN_ROUTES "%s", path);
}

static json_int_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static bool is_allowed(const json_t *decision)
{
	return json_is_true(json_object_get(decision, "allowed"));
}

static void add_member(struct buf *line, const char *before, const json_t *flow, const char *key)
{
	if (*member_text(flow, key))
		buf_printf(line, "%s%s", before, member_text(flow, key));
}

static char *flow_line(const json_t *flow)
{
	bool is_named = *member_text(flow, "host");
	AUTO_BUF struct buf line = { 0 };

	buf_printf(&line, "%s %-5s %-7s", member_text(flow, "time"),
		   is_allowed(flow) ? "allow" : "deny", member_text(flow, "kind"));
	if (number(flow, "count"))
		buf_printf(&line, " %lld flows", number(flow, "count"));
	add_member(&line, " ", flow, "type");
	add_member(&line, " ", flow, *member_text(flow, "method") ? "method" : "protocol");
	add_member(&line, " ", flow, is_named ? "host" : "address");
	if (number(flow, "port"))
		buf_printf(&line, ":%lld", number(flow, "port"));
	add_member(&line, "", flow, "path");
	if (is_named)
		add_member(&line, " at ", flow, "address");
	add_member(&line, " with secret ", flow, "secrets");
	buf_printf(&line, " (%s)", member_text(flow, "rule"));
	return text_of(&line);
}

static void print_flow(const json_t *flow, bool as_json)
{
	AUTO_FREE char *line =
		as_json ? json_dumps(flow, JSON_ENSURE_ASCII | JSON_ENCODE_ANY) : flow_line(flow);
	AUTO_FREE char *safe = text_printable(line ? line : "", NULL);

	puts(safe);
}

/* Prints the page of flows after `*last`. Gives 1 if there are more. */
static int print_page(struct client *client, const struct arguments *args, json_int_t *last,
		      struct error *err)
{
	AUTO_FREE char *suffix = xasprintf("/flows?after=%lld", *last);
	AUTO_FREE char *target = own_target(args->words[0], suffix);
	AUTO_JSON json_t *page = NULL;
	const json_t *flows;

	if (client_call(client, "GET", target, NULL, &page, err) < 0)
		return -1;
	flows = json_object_get(page, "flows");
	for (size_t i = 0; i < json_array_size(flows); i++) {
		const json_t *flow = json_array_get(flows, i);

		if (number(flow, "number") <= *last)
			return fail(err, ERR_INVALID, "the server's records are out of order");
		if (number(flow, "number") > *last + 1)
			text_report("records %lld to %lld are no longer kept", *last + 1,
				    number(flow, "number") - 1);
		*last = number(flow, "number");
		if (!arguments_get(args, &opt_denied) || !is_allowed(flow))
			print_flow(flow, arguments_get(args, &opt_json));
	}
	if (fflush(stdout) != 0)
		return fail_errno(err, "write to standard output");
	return json_array_size(flows) && json_is_true(json_object_get(page, "more"));
}

static int command_net_log(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *sandbox = sandbox_target(args->words[0], "");
	bool following = arguments_get(args, &opt_follow);
	json_int_t last = 0;

	for (;;) {
		int more = 1;

		if (following && client_call(client, "GET", sandbox, NULL, NULL, err) < 0) {
			if (err->kind != ERR_NOT_FOUND)
				return -1;
			following = false;
		}
		while (more > 0)
			more = print_page(client, args, &last, err);
		if (more < 0 || !following)
			return more;
		sleep(FOLLOW_INTERVAL_S);
	}
}

/* Takes [http[s]://]HOST[:PORT][/PATH]. */
static char *explain_suffix(const struct arguments *args)
{
	const char *text = args->words[1], *method = arguments_get(args, &opt_method);
	bool is_plain = strncasecmp(text, "http://", 7) == 0;
	bool is_url = is_plain || strncasecmp(text, "https://", 8) == 0;
	const char *start = is_url ? strchr(text, ':') + 3 : text, *path = strchrnul(start, '/');
	AUTO_FREE char *authority = xmemdup(start, (size_t)(path - start));
	char *port = authority;
	AUTO_BUF struct buf suffix = { 0 };

	buf_printf(&suffix, "/explain");
	url_add_parameter(&suffix, "host", strsep(&port, ":"));
	url_add_parameter(&suffix, "port", port ? port : is_plain ? "80" : NULL);
	url_add_parameter(&suffix, "address", arguments_get(args, &opt_at));
	url_add_parameter(&suffix, "protocol", arguments_get(args, &opt_protocol));
	if (is_url || *path || method) {
		url_add_parameter(&suffix, "method", method ? method : "GET");
		url_add_parameter(&suffix, "path", *path ? path : "/");
	}
	return text_of(&suffix);
}

static int command_net_explain(struct client *client, const struct arguments *args,
			       struct error *err)
{
	AUTO_FREE char *suffix = explain_suffix(args), *rule = NULL;
	AUTO_FREE char *target = own_target(args->words[0], suffix);
	AUTO_JSON json_t *decision = NULL;

	if (json_array_size(arguments_list(args, &opt_method)) > 1 ||
	    json_array_size(arguments_list(args, &opt_protocol)) > 1)
		return fail(err, ERR_INVALID, "give one method and one protocol");
	if (client_call(client, "GET", target, NULL, &decision, err) < 0)
		return -1;
	rule = text_printable(member_text(decision, "rule"), NULL);
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, decision);
	else
		printf("%s (%s)\n", is_allowed(decision) ? "allow" : "deny", rule);
	return is_allowed(decision) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int add_mapping(json_t *mappings, const char *text, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *protocol = copy, *inner = strsep(&protocol, "/");
	const char *outer = strsep(&inner, ":");
	uint64_t host_port, sandbox_port;
	json_t *mapping;

	if (text_number(outer, 1, UINT16_MAX, &host_port, err) < 0 ||
	    text_number(inner ? inner : outer, 1, UINT16_MAX, &sandbox_port, err) < 0)
		return fail_wrap(err, "%.60s", text);
	mapping = json_pack("{sisi}", "hostPort", (int)host_port, "sandboxPort", (int)sandbox_port);
	json_array_append_new(mappings, mapping);
	return member_set_text(mapping, "protocol", protocol, err);
}

static int command_net_map(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = own_target(args->words[0], "/mappings");
	AUTO_JSON json_t *request = json_pack("{s[]}", "portMappings");

	for (int i = 1; i < args->count; i++)
		if (add_mapping(json_object_get(request, "portMappings"), args->words[i], err) < 0)
			return -1;
	return client_call(client, "PUT", target, request, NULL, err);
}

void net_add_options(const struct arguments *args, json_t *request)
{
	if (arguments_get(args, &opt_offline))
		json_object_set_new(request, "allow_internet_access", json_false());
	if (arguments_list(args, &opt_allow))
		json_object_set_new(request, "network",
				    json_pack("{sO s[s]}", "allowOut",
					      arguments_list(args, &opt_allow), "denyOut",
					      "0.0.0.0/0"));
}

const struct command net_commands[] = {
	{ "net log",
	  "ID",
	  "print a sandbox's lookups, connections and requests",
	  command_net_log,
	  { 1, 1, FLAGS(&opt_follow, &opt_denied), false },
	  "redoubt net log -f --denied $id",
	  0 },
	{ "net explain",
	  "ID HOST[:PORT]|URL",
	  "name the rule that decides; fail if it denies",
	  command_net_explain,
	  { 2, 2, FLAGS(&opt_at, &opt_protocol, &opt_method), false },
	  "redoubt net explain $id https://pypi.org/simple/",
	  0 },
	{ "net map",
	  "ID [HOST_PORT:PORT[/udp]...]",
	  "set which of the appliance's ports lead to a sandbox",
	  command_net_map,
	  { 1, INT_MAX, NULL, false },
	  "redoubt net map $id 20022:22",
	  COMMAND_SILENT },
	{ NULL },
};
