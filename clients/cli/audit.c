/*
 * audit.c - the commands about the audit log, and the syslog server that it is sent on to.
 * Runs in: redoubt. Trusts: no text in a record; users and guests choose much of it.
 */
#include <inttypes.h>
#include <string.h>

#include "audit_check.h"
#include "command.h"
#include "download.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "pem.h"
#include "table.h"
#include "text.h"

#define SYSLOG OWN_ROUTES "/syslog"
#define FOLLOW_INTERVAL_S 1
#define LAST_DEFAULT 50
#define PAGE_MAX 1000
#define HEAD_FILE_MAX (4 * KIB)

static const struct flag opt_log = { 0, "log", "NAME",
				     "actions (the default), commands or traffic" },
			 opt_after = { 0, "after", "NUMBER", "what follows this record" },
			 opt_last = { 0, "last", "COUNT", "this many of the newest (default: 50)" },
			 opt_head = { 0, "head", "FILE",
				      "an earlier `audit head`, which the log must reach" },
			 opt_key = { 0, "key", "HEX",
				     "the key that the appliance's console shows" },
			 opt_server_ca = { 0, "ca", "FILE", "also trust this CA, in PEM" },
			 opt_client_chain = { 0, "certificate", "FILE",
					      "show the server this certificate, in PEM" },
			 opt_client_key = { 0, "key", "FILE", "that certificate's key, in PEM" };

static char *target_of(const struct arguments *args, const char *suffix)
{
	const char *given = arguments_get(args, &opt_log);
	AUTO_FREE char *log = url_escape(given ? given : audit_log_name(AUDIT_ACTIONS));

	return xasprintf(OWN_ROUTES "/audit/%s%s", log, suffix);
}

static int read_after(const struct arguments *args, uint64_t *number, struct error *err)
{
	const char *text = arguments_get(args, &opt_after);

	return text && text_number(text, 0, INT64_MAX, number, err) < 0 ? fail_wrap(err, "--after")
									: 0;
}

static const char *or_dash(const json_t *record, const char *key)
{
	return *member_text(record, key) ? member_text(record, key) : "-";
}

static void print_record(const json_t *record, uint64_t number, bool as_json)
{
	AUTO_FREE char *line =
		as_json ? json_dumps(record, JSON_ENSURE_ASCII | JSON_ENCODE_ANY)
			: xasprintf("%" PRIu64 " %s %-19s %-8.8s %s %s", number,
				    member_text(record, "time"), member_text(record, "action"),
				    or_dash(record, "actor"), or_dash(record, "subject"),
				    member_text(record, "detail"));
	AUTO_FREE char *safe = text_printable(line ? line : "", NULL);

	puts(safe);
}

/* Gives 1 if there are more. */
static int print_page(struct client *client, const struct arguments *args, const char *query,
		      uint64_t *last, struct error *err)
{
	AUTO_FREE char *target = target_of(args, query);
	AUTO_JSON json_t *page = NULL;
	const json_t *records;

	if (client_call(client, "GET", target, NULL, &page, err) < 0)
		return -1;
	records = json_object_get(page, "records");
	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		const uint64_t number =
			(uint64_t)json_integer_value(json_object_get(record, "number"));

		if (number <= *last)
			return fail(err, ERR_INVALID, "the server's records are out of order");
		if (*last && number > *last + 1)
			text_report("records %" PRIu64 " to %" PRIu64 " are no longer kept",
				    *last + 1, number - 1);
		*last = number;
		print_record(record, number, arguments_get(args, &opt_json));
	}
	if (fflush(stdout) != 0)
		return fail_errno(err, "write to standard output");
	return json_array_size(records) && json_is_true(json_object_get(page, "more"));
}

static int command_audit_ls(struct client *client, const struct arguments *args, struct error *err)
{
	uint64_t last = 0, count = LAST_DEFAULT;
	bool is_anchored = arguments_get(args, &opt_after);

	if (is_anchored && arguments_get(args, &opt_last))
		return fail(err, ERR_INVALID, "give --after or --last, not both");
	if (read_after(args, &last, err) < 0 || arguments_number(args, &opt_last, &count, err) < 0)
		return -1;
	if (count < 1 || count > PAGE_MAX)
		return fail(err, ERR_INVALID, "--last takes 1 to %d; for all, give --after 0",
			    PAGE_MAX);
	for (;; is_anchored = true) {
		AUTO_FREE char *query =
			is_anchored ? xasprintf("?after=%" PRIu64 "&limit=%d", last, PAGE_MAX)
				    : xasprintf("?limit=%" PRIu64, count);
		const int more = print_page(client, args, query, &last, err);

		if (more < 0 || (!more && !arguments_get(args, &opt_follow)))
			return more;
		if (!more)
			sleep(FOLLOW_INTERVAL_S);
	}
}

static int command_audit_export(struct client *client, const struct arguments *args,
				struct error *err)
{
	AUTO_FREE char *suffix = NULL, *target = NULL;
	uint64_t after = 0;

	if (read_after(args, &after, err) < 0)
		return -1;
	suffix = xasprintf("/export?after=%" PRIu64, after);
	target = target_of(args, suffix);
	return download_to(client, target, args->words[0], err);
}

static int command_audit_head(struct client *client, const struct arguments *args,
			      struct error *err)
{
	AUTO_FREE char *target = target_of(args, "/head"), *text = NULL;
	struct audit_head head;

	client_begin(client, "GET", target);
	if (http_send(&client->api, NULL, 0, err) < 0 ||
	    client_await_success(&client->api, err) < 0 ||
	    http_read_all(&client->api, HEAD_FILE_MAX, err) < 0)
		return -1;
	text = text_of(&client->api.body);
	if (audit_check_kept_head(text, &head, err) < 0)
		return fail_wrap(err, "the appliance's head");
	return table_show_text(args, "head", text);
}

static int read_earlier(const char *path, struct audit_head *head, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read(AT_FDCWD, path, HEAD_FILE_MAX, &text, err) < 0)
		return -1;
	if (strlen((const char *)text.data) != text.len)
		return fail(err, ERR_INVALID, "it holds a NUL: is the file saved as UTF-16?");
	return audit_check_kept_head((const char *)text.data, head, err);
}

static void print_verdict(const struct arguments *args, const struct audit_check *check)
{
	const struct audit_head *last = &check->last;
	const bool is_key_known = check->key || check->earlier;
	AUTO_JSON json_t *verdict =
		json_pack("{ss sI sI ss ss sb sb}", "log", audit_log_name(last->log), "first",
			  (json_int_t)check->first.number + 1, "last", (json_int_t)last->number,
			  "signedAt", last->time, "key", last->key, "keyChecked", is_key_known,
			  "headChecked", check->earlier != NULL);

	if (arguments_get(args, &opt_json))
		table_print_json(stdout, verdict);
	else
		printf("The log of %s is whole: it has %" PRIu64 " records, up to number %" PRIu64
		       ".\nIt was signed at %s by the key %s\n",
		       audit_log_name(last->log), last->number - check->first.number, last->number,
		       last->time, last->key);
	if (check->first.number && !arguments_get(args, &opt_json))
		printf("Records 1 to %" PRIu64 " are not in this file.\n", check->first.number);
	if (!is_key_known)
		text_report("anyone can sign a log: give --key or --head to check who did");
	else if (!check->earlier)
		text_report("a tail that was cut off shows only with --head");
}

static int command_audit_verify(UNUSED struct client *client, const struct arguments *args,
				struct error *err)
{
	const char *path = args->words[0], *head_path = arguments_get(args, &opt_head);
	const char *given_key = arguments_get(args, &opt_key);
	AUTO_FREE char *key = given_key ? xstrdup(given_key) : NULL;
	struct audit_head earlier;
	struct audit_check check = { .key = key ? conf_trim(key) : NULL,
				     .earlier = head_path ? &earlier : NULL };
	FILE *in;
	int result;

	if (head_path && read_earlier(head_path, &earlier, err) < 0)
		return fail_wrap(err, "--head %.60s", head_path);
	in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	if (!in)
		return fail_errno(err, "open %s", path);
	result = audit_check_log(in, &check, err);
	fclose(in);
	if (result < 0)
		return fail_wrap(err, "%.60s", path);
	print_verdict(args, &check);
	return 0;
}

static int command_syslog_set(struct client *client, const struct arguments *args,
			      struct error *err)
{
	AUTO_FREE char *host = xstrdup(args->words[0]);
	AUTO_JSON json_t *request = json_object();
	char *port = host;
	uint64_t number;

	if (member_set_text(request, "host", strsep(&port, ":"), err) < 0 ||
	    pem_add(request, "ca", arguments_get(args, &opt_server_ca), err) < 0 ||
	    pem_add(request, "certificate", arguments_get(args, &opt_client_chain), err) < 0 ||
	    pem_add(request, "key", arguments_get(args, &opt_client_key), err) < 0)
		return -1;
	if (port && text_number(port, 1, UINT16_MAX, &number, err) < 0)
		return fail(err, ERR_INVALID, "a server is HOST or HOST:PORT, not \"%.100s\"",
			    args->words[0]);
	if (port)
		json_object_set_new(request, "port", json_integer((json_int_t)number));
	return client_call(client, "PUT", SYSLOG, request, NULL, err);
}

static int command_syslog_show(struct client *client, const struct arguments *args,
			       struct error *err)
{
	static const struct column columns[] = {
		{ "Host", "host", NULL },
		{ "Port", "port", NULL },
		{ "Unsent records", "unsent", NULL },
		{ "Problem", "problem", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *server = NULL;

	if (client_call(client, "GET", SYSLOG, NULL, &server, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, server);
	else
		table_print_record(stdout, columns, server);
	return 0;
}

static int command_syslog_rm(struct client *client, UNUSED const struct arguments *args,
			     struct error *err)
{
	return client_call(client, "DELETE", SYSLOG, NULL, NULL, err);
}

const struct command audit_commands[] = {
	{ "audit ls",
	  "",
	  "show who did what, on the whole appliance",
	  command_audit_ls,
	  { 0, 0, FLAGS(&opt_log, &opt_last, &opt_after, &opt_follow, &opt_node), false },
	  "redoubt audit ls\nredoubt audit ls --log commands -f",
	  0 },
	{ "audit export",
	  "FILE",
	  "write the signed audit log to a file; - is standard output",
	  command_audit_export,
	  { 1, 1, FLAGS(&opt_log, &opt_after, &opt_node), false },
	  "redoubt audit export actions.log",
	  COMMAND_SILENT },
	{ "audit head",
	  "",
	  "print a signed line that fixes the log as it is now",
	  command_audit_head,
	  { 0, 0, FLAGS(&opt_log, &opt_node), false },
	  "redoubt audit head >january.head",
	  0 },
	{ "audit verify",
	  "FILE",
	  "check an exported log, with no appliance",
	  command_audit_verify,
	  { 1, 1, FLAGS(&opt_head, &opt_key), false },
	  "redoubt audit verify actions.log --head january.head",
	  COMMAND_LOCAL },
	{ "syslog set",
	  "HOST[:PORT]",
	  "send the audit log on to a server, over TLS",
	  command_syslog_set,
	  { 1, 1, FLAGS(&opt_server_ca, &opt_client_chain, &opt_client_key, &opt_node), false },
	  "redoubt syslog set logs.example.com --ca corp.pem",
	  COMMAND_SILENT },
	{ "syslog show",
	  "",
	  "show that server, and whether it has everything",
	  command_syslog_show,
	  { 0, 0, FLAGS(&opt_node), false },
	  "redoubt syslog show",
	  0 },
	{ "syslog rm",
	  "",
	  "stop sending the audit log on",
	  command_syslog_rm,
	  { 0, 0, FLAGS(&opt_node), false },
	  "redoubt syslog rm",
	  COMMAND_SILENT },
	{ NULL },
};
