/*
 * client.c - configuration from the environment, and JSON requests and replies.
 * Runs in: redoubt. Trusts: the server with the key, but not the size or shape of its replies.
 */
#include "client.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "progress.h"
#include "text.h"

#define UPLOAD_CHUNK (256 * KIB)
#define SLOW_TIMEOUT_S 1860 /* just over the server's own */
#define REPLY_MAX (64 * MIB)

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

int server_load(struct server *server, struct error *err)
{
	const char *api = setting("E2B_API_URL");
	const char *sandboxes = setting("E2B_SANDBOX_URL");

	*server = (struct server){ .key = setting("E2B_API_KEY") };
	if (!api)
		return fail(err, ERR_INVALID, "E2B_API_URL is not set: it names the appliance");
	if (url_parse(api, &server->api, err) < 0)
		return fail_wrap(err, "E2B_API_URL");
	if (url_parse(sandboxes ? sandboxes : api, &server->sandboxes, err) < 0)
		return fail_wrap(err, "E2B_SANDBOX_URL");
	if (!server->key)
		return fail(err, ERR_INVALID, "E2B_API_KEY is not set");
	if (strpbrk(server->key, " \t\r\n"))
		return fail(err, ERR_INVALID, "E2B_API_KEY holds white space");
	server->trust = connection_trust(setting("SSL_CERT_FILE"), err);
	return server->trust ? 0 : fail_wrap(err, "SSL_CERT_FILE");
}

void client_open(struct client *client, const struct server *server)
{
	const struct url *a = &server->api, *b = &server->sandboxes;
	bool same = a->tls == b->tls && strcmp(a->authority, b->authority) == 0 &&
		    strcmp(a->prefix, b->prefix) == 0;

	client->server = server;
	client->node = NULL;
	http_open(&client->api, a, server->trust);
	http_open(&client->separate, b, server->trust);
	client->sandboxes = same ? &client->api : &client->separate;
}

void client_close(struct client *client)
{
	http_close(&client->api);
	http_close(&client->separate);
}

const char *member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

json_t *member_of_bytes(const char *bytes)
{
	json_t *text = json_string(bytes);
	AUTO_FREE char *escaped = text ? NULL : text_printable(bytes, NULL);

	return text ? text : json_string(escaped);
}

int member_set_text(json_t *object, const char *key, const char *text, struct error *err)
{
	if (text && json_object_set_new(object, key, json_string(text)) < 0)
		return fail(err, ERR_INVALID, "%.60s: the text is not UTF-8", key);
	return 0;
}

static json_t *parse_body(const struct http *http)
{
	if (!http->body.len)
		return NULL;
	return json_loadb((const char *)http->body.data, http->body.len, JSON_ALLOW_NUL, NULL);
}

enum error_kind client_error_kind(int status)
{
	switch (status) {
	case HTTP_STATUS_UNAUTHORIZED:
		return ERR_UNAUTHENTICATED;
	case HTTP_STATUS_FORBIDDEN:
		return ERR_FORBIDDEN;
	case HTTP_STATUS_TOO_MANY_REQUESTS:
		return ERR_EXHAUSTED;
	case HTTP_STATUS_NOT_IMPLEMENTED:
		return ERR_UNSUPPORTED;
	case HTTP_STATUS_INSUFFICIENT_STORAGE:
		return ERR_NO_SPACE;
	case HTTP_STATUS_NOT_FOUND:
		return ERR_NOT_FOUND;
	case HTTP_STATUS_CONFLICT:
		return ERR_CONFLICT;
	default:
		return status < HTTP_STATUS_INTERNAL_SERVER_ERROR ? ERR_INVALID : ERR_UNAVAILABLE;
	}
}

int client_await_success(struct http *http, struct error *err)
{
	AUTO_JSON json_t *refusal = NULL;

	if (http_await(http, err) < 0)
		return -1;
	if (http->status < HTTP_STATUS_MULTIPLE_CHOICES)
		return 0;
	if (http_read_all(http, MIB, err) == 0)
		refusal = parse_body(http);
	if (*member_text(refusal, "message"))
		return fail(err, client_error_kind(http->status), "%s",
			    member_text(refusal, "message"));
	return fail(err, client_error_kind(http->status), "%s answered with HTTP status %d",
		    http->url->authority, http->status);
}

int client_send_json(struct http *http, const json_t *request, struct error *err)
{
	AUTO_FREE char *body = request ? json_dumps(request, JSON_COMPACT) : NULL;

	if (!body)
		return http_send(http, NULL, 0, err);
	http_header(http, "Content-Type", "application/json");
	return http_send(http, body, strlen(body), err);
}

int client_read_json(struct http *http, json_t **reply, struct error *err)
{
	if (client_await_success(http, err) < 0 || http_read_all(http, REPLY_MAX, err) < 0)
		return -1;
	if (!reply)
		return 0;
	*reply = parse_body(http);
	return *reply ? 0
		      : fail(err, ERR_INVALID, "%s did not answer in JSON", http->url->authority);
}

int client_send_file(struct http *http, int fd, struct error *err)
{
	AUTO_FREE char *bytes = xcalloc(UPLOAD_CHUNK, 1);
	ssize_t len;
	int stopped;

	http_header(http, "Content-Type", "application/octet-stream");
	do {
		len = read(fd, bytes, UPLOAD_CHUNK);
		if (len < 0)
			return fail_errno(err, "read");
		stopped = http_send_chunk(http, bytes, (size_t)len, err);
		progress_add((uint64_t)len);
	} while (len && !stopped);
	return stopped;
}

int client_upload(struct http *http, int fd, json_t **reply, struct error *err)
{
	struct stat file;
	const bool is_sized = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
	AUTO_PROGRESS bool shown =
		!isatty(fd) &&
		progress_offer("uploading", is_sized ? (uint64_t)file.st_size : 0, PROGRESS_BYTES);
	const int stopped = client_send_file(http, fd, err);

	if (stopped < 0 || client_read_json(http, reply, err) < 0)
		return -1;
	return stopped ? fail(err, ERR_UNAVAILABLE, "the server stopped reading the file") : 0;
}

int client_download(struct http *http, int fd, struct error *err)
{
	AUTO_PROGRESS bool shown = !isatty(fd) && progress_offer("downloading", 0, PROGRESS_BYTES);
	int more;

	if (http_send(http, NULL, 0, err) < 0 || client_await_success(http, err) < 0)
		return -1;
	do {
		if (fd_write(fd, http->body.data, http->body.len) < 0)
			return fail_errno(err, "write");
		progress_add(http->body.len);
		buf_consume(&http->body, http->body.len);
	} while ((more = http_read(http, err)) > 0);
	return more;
}

void client_begin(struct client *client, const char *method, const char *target)
{
	http_begin(&client->api, method, target);
	http_header(&client->api, "X-API-Key", "%s", client->server->key);
	if (client->node)
		http_header(&client->api, "X-Redoubt-Node", "%s", client->node);
}

void client_begin_slow(struct client *client, const char *method, const char *target)
{
	client_begin(client, method, target);
	client->api.timeout_s = SLOW_TIMEOUT_S;
}

int client_call_slow(struct client *client, const char *method, const char *target,
		     const json_t *request, json_t **reply, struct error *err)
{
	AUTO_PROGRESS bool shown = progress_offer("waiting for the appliance", 0, PROGRESS_ITEMS);

	client_begin_slow(client, method, target);
	if (client_send_json(&client->api, request, err) < 0)
		return -1;
	return client_read_json(&client->api, reply, err);
}

int client_call(struct client *client, const char *method, const char *target,
		const json_t *request, json_t **reply, struct error *err)
{
	client_begin(client, method, target);
	if (client_send_json(&client->api, request, err) < 0)
		return -1;
	return client_read_json(&client->api, reply, err);
}

static int add_page(struct client *client, const char *target, json_t *items, struct error *err)
{
	AUTO_JSON json_t *page = NULL;

	if (client_call(client, "GET", target, NULL, &page, err) < 0)
		return -1;
	if (json_array_extend(items, page) < 0)
		return fail(err, ERR_INVALID, "the server did not answer with a list");
	return 0;
}

json_t *client_list(struct client *client, const char *target, struct error *err)
{
	AUTO_JSON json_t *items = json_array();

	if (add_page(client, target, items, err) < 0)
		return NULL;
	while (client->api.next_token[0]) {
		AUTO_FREE char *token = url_escape(client->api.next_token);
		AUTO_FREE char *next = xasprintf("%s%cnextToken=%s", target,
						 strchr(target, '?') ? '&' : '?', token);

		if (add_page(client, next, items, err) < 0)
			return NULL;
	}
	return json_incref(items);
}
