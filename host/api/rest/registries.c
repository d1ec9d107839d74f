/*
 * registries.c - the registries that the administrator allows. A password only ever goes in.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <ctype.h>
#include <openssl/crypto.h>
#include <string.h>

#include "handlers.h"
#include "lib/registry_entry.h"

static json_t *describe(UNUSED const struct control_reply *item, struct reader tail)
{
	const struct registry_entry entry = registry_entry_read(&tail);
	json_t *out = json_pack("{so so so sb sb so}", "host", json_of_text(entry.host), "mirrors",
				json_of_list(entry.mirrors), "hosts", json_of_list(entry.hosts),
				"fallback", entry.fallback, "plainHTTP", entry.plain_http,
				"timeout", json_of_number(entry.timeout_s));

	json_set_text(out, "username", entry.user);
	json_set_text(out, "ca", entry.ca);
	return out;
}

static int read_host(const struct request *req, char host[AUTHORITY_SIZE], struct error *err)
{
	const char *text = req->params[0];

	if (!reference_clean_registry(text, strlen(text), host))
		return fail(err, ERR_INVALID,
			    "a registry must be HOST or HOST:PORT, not \"%.100s\"", text);
	return 0;
}

/* The list's texts are in `store`, and their hosts are in lower case. */
static struct text_list read_hosts(struct fields *f, json_t *body, const char *name, size_t max,
				   struct buf *store)
{
	const json_t *texts = field_texts(f, body, name, max);

	for (size_t i = 0; i < json_array_size(texts); i++) {
		AUTO_FREE char *text = xstrdup(json_string_value(json_array_get(texts, i)));

		for (char *at = text; *at && *at != '/'; at++)
			*at = (char)tolower((unsigned char)*at);
		buf_text(store, text);
	}
	return (struct text_list){ (uint32_t)json_array_size(texts), buf_reader(store) };
}

static int on_set(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 200, describe(NULL, buf_reader(&answer->tail)));
}

int registries_set(struct request *req, struct error *err)
{
	static const char *const names[] = {
		"username", "password",	 "ca",	    "mirrors", "hosts",
		"fallback", "plainHTTP", "timeout", NULL,
	};
	const struct control_request message = request_message(req, OP_REGISTRY_SET);
	AUTO_BUF struct buf mirrors = { 0 }, hosts = { 0 }, tail = { 0 };
	struct fields f = { err, false };
	char host[AUTHORITY_SIZE];
	json_t *body = req->json;
	const struct registry_entry entry = {
		.host = host,
		.user = field_text(&f, body, "username"),
		.password = field_text(&f, body, "password"),
		.ca = field_text(&f, body, "ca"),
		.mirrors = read_hosts(&f, body, "mirrors", REGISTRY_MIRRORS_MAX, &mirrors),
		.hosts = read_hosts(&f, body, "hosts", REGISTRY_HOSTS_MAX, &hosts),
		.fallback = field_flag(&f, body, "fallback", false),
		.plain_http = field_flag(&f, body, "plainHTTP", false),
		.timeout_s = (uint32_t)field_number(&f, body, "timeout", REGISTRY_TIMEOUT_MAX_S,
						    REGISTRY_TIMEOUT_DEFAULT_S),
	};

	field_only(&f, body, names);
	if (f.bad || read_host(req, host, err) < 0 || registry_entry_check(&entry, err) < 0)
		return -1;
	registry_entry_encode(&entry, &tail);
	request_ask(req, &message, &tail, on_set);
	OPENSSL_cleanse(tail.data, tail.len);
	return 0;
}

static int on_listed(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe);
}

int registries_list(struct request *req, struct error *err)
{
	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return request_ask_plain(req, OP_REGISTRY_LIST, on_listed);
}

int registries_delete(struct request *req, struct error *err)
{
	const struct control_request message = request_message(req, OP_REGISTRY_DELETE);
	AUTO_BUF struct buf tail = { 0 };
	char host[AUTHORITY_SIZE];

	if (read_host(req, host, err) < 0)
		return -1;
	buf_text(&tail, host);
	return request_ask(req, &message, &tail, reply_no_content);
}
