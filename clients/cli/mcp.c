/*
 * mcp.c - the command mcp: MCP's stdio transport, carried to the appliance's /mcp. Each request
 * has a thread and a connection, so a slow tool delays no other, and ending the connection cancels
 * it. Runs in: redoubt. Trusts: the server's messages, but not their size.
 */
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "command.h"
#include "lib/file.h"
#include "text.h"

#define CALLS_MAX 32
#define MESSAGE_MAX (64 * MIB)
#define EVENT_DATA "data:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { RPC_PARSE_ERROR = -32700, RPC_INVALID_REQUEST = -32600, RPC_INTERNAL_ERROR = -32603 };

struct call {
	struct client client; /* kept from one request to the next */
	bool is_answered;
	/* Under `lock`. */
	json_t *request; /* NULL while this is free */
	int fd; /* of the connection, while a cancellation may end it */
	bool is_cancelled;
};

static struct call calls[CALLS_MAX];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, output_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;

/* Once nobody listens the program ends, which cancels every call. */
static void emit(const json_t *message)
{
	AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);

	pthread_mutex_lock(&output_lock);
	if (fd_write(STDOUT_FILENO, text, strlen(text)) < 0 || fd_write(STDOUT_FILENO, "\n", 1) < 0)
		_exit(EXIT_FAILURE);
	pthread_mutex_unlock(&output_lock);
}

static void emit_error(json_t *id, int code, const char *text)
{
	AUTO_FREE char *printable = text_printable(text, NULL);
	AUTO_JSON json_t *message = json_pack("{ss sO* s{si ss}}", "jsonrpc", "2.0", "id", id,
					      "error", "code", code, "message", printable);

	emit(message);
}

static int pass_on(struct call *call, const void *bytes, size_t len, struct error *err)
{
	AUTO_JSON json_t *message = json_loadb(bytes, len, JSON_ALLOW_NUL, NULL);

	if (!json_object_get(message, "jsonrpc") && *member_text(message, "message"))
		return fail(err, ERR_INVALID, "%s", member_text(message, "message"));
	if (!json_object_get(message, "jsonrpc"))
		return fail(err, ERR_INVALID, "the reply, of HTTP status %d, is not MCP's",
			    call->client.api.status);
	/* The refusal of a request that the server could not read has no id. */
	call->is_answered = !json_object_get(message, "method");
	if (call->is_answered)
		json_object_set_new(message, "id",
				    json_deep_copy(json_object_get(call->request, "id")));
	emit(message);
	return 0;
}

/* The server puts each message of a stream on one line. */
static int pass_events_on(struct call *call, struct error *err)
{
	const size_t prefix = strlen(EVENT_DATA);
	struct buf *body = &call->client.api.body;
	const uint8_t *end;

	while (!call->is_answered && body->len && (end = memchr(body->data, '\n', body->len))) {
		const size_t len = (size_t)(end - body->data);

		if (len > prefix && memcmp(body->data, EVENT_DATA, prefix) == 0 &&
		    pass_on(call, body->data + prefix, len - prefix, err) < 0)
			return -1;
		buf_consume(body, len + 1);
	}
	return 0;
}

static int receive(struct call *call, struct error *err)
{
	struct http *http = &call->client.api;
	int more = http_await(http, err) < 0 ? -1 : http->body.len ? 1 : http_read(http, err);

	if (more < 0)
		return -1;
	if (!more || http->status != HTTP_STATUS_OK || http->body.data[0] == '{') {
		if (http_read_all(http, MESSAGE_MAX, err) < 0)
			return -1;
		return pass_on(call, http->body.data, http->body.len, err);
	}
	for (; more > 0 && http->body.len <= MESSAGE_MAX; more = http_read(http, err))
		if (pass_events_on(call, err) < 0)
			return -1;
	return more < 0 ? -1 : 0;
}

/* A header repeats what the body says, in base64 unless it is plain. */
static void mirror(struct http *http, const char *name, const char *text)
{
	static const char plain[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_.-";
	AUTO_FREE char *encoded = text_to_base64(text, strlen(text));

	if (text[strspn(text, plain)])
		http_header(http, name, "=?base64?%s?=", encoded);
	else if (*text)
		http_header(http, name, "%s", text);
}

/* Gives whether the call is cancelled. */
static bool offer_to_cancel(struct call *call, int fd)
{
	bool is_cancelled;

	pthread_mutex_lock(&lock);
	call->fd = fd;
	is_cancelled = call->is_cancelled;
	pthread_mutex_unlock(&lock);
	return is_cancelled;
}

static int exchange(struct call *call, struct error *err)
{
	const json_t *params = json_object_get(call->request, "params");
	struct http *http = &call->client.api;

	client_begin(&call->client, "POST", "/mcp");
	http_header(http, "Accept", "application/json, text/event-stream");
	mirror(http, "MCP-Protocol-Version",
	       member_text(json_object_get(params, "_meta"),
			   "io.modelcontextprotocol/protocolVersion"));
	mirror(http, "Mcp-Method", member_text(call->request, "method"));
	mirror(http, "Mcp-Name", member_text(params, "name"));
	if (http_connect(http, err) < 0 || offer_to_cancel(call, http->conn.fd) ||
	    client_send_json(http, call->request, err) < 0 || receive(call, err) < 0)
		return -1;
	return call->is_answered ? 0 : fail(err, ERR_UNAVAILABLE, "the reply holds no answer");
}

static void release(struct call *call)
{
	pthread_mutex_lock(&lock);
	json_decref(call->request);
	call->request = NULL;
	pthread_cond_signal(&freed);
	pthread_mutex_unlock(&lock);
}

static void *serve(void *argument)
{
	struct call *call = argument;
	struct error err = { 0 };
	const int result = exchange(call, &err);
	const bool is_cancelled = offer_to_cancel(call, -1);

	if (result < 0 && !is_cancelled && !call->is_answered)
		emit_error(json_object_get(call->request, "id"), RPC_INTERNAL_ERROR, err.text);
	if (result < 0 || is_cancelled)
		connection_close(&call->client.api.conn);
	release(call);
	return NULL;
}

/* Gives NULL if none is free. */
static struct call *claim(json_t *request)
{
	struct call *call = NULL;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; !call && i < CALLS_MAX; i++)
		call = calls[i].request ? NULL : &calls[i];
	if (call) {
		call->request = json_incref(request);
		call->fd = -1;
		call->is_answered = call->is_cancelled = false;
	}
	pthread_mutex_unlock(&lock);
	return call;
}

/* To wait for room would keep a cancellation from being read. */
static void start(json_t *request)
{
	struct call *call = claim(request);
	pthread_t thread;

	if (call && pthread_create(&thread, NULL, serve, call) == 0) {
		pthread_detach(thread);
		return;
	}
	emit_error(json_object_get(request, "id"), RPC_INTERNAL_ERROR,
		   "too many requests are under way; wait for one, or cancel it");
	if (call)
		release(call);
}

static void cancel(const json_t *id)
{
	pthread_mutex_lock(&lock);
	for (struct call *call = calls; call < calls + CALLS_MAX; call++) {
		if (!json_equal(json_object_get(call->request, "id"), id))
			continue;
		call->is_cancelled = true;
		if (call->fd >= 0)
			shutdown(call->fd, SHUT_RDWR);
	}
	pthread_mutex_unlock(&lock);
}

/* The server keeps no session, so no other notification means anything to it. */
static void take_line(const char *line, size_t len)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);
	const size_t skipped = strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
	json_error_t fault;
	AUTO_JSON json_t *message =
		json_loadb(line + skipped, len - skipped, JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);

	if (skipped + strspn(line + skipped, " \t\r\n") == len)
		return;
	if (!message)
		emit_error(NULL, RPC_PARSE_ERROR, fault.text);
	else if (!json_is_object(message))
		emit_error(NULL, RPC_INVALID_REQUEST, "a message must be one JSON object");
	else if (json_object_get(message, "id"))
		start(message);
	else if (strcmp(member_text(message, "method"), "notifications/cancelled") == 0)
		cancel(json_object_get(json_object_get(message, "params"), "requestId"));
}

static void finish(void)
{
	pthread_mutex_lock(&lock);
	for (struct call *call = calls; call < calls + CALLS_MAX; call++) {
		while (call->request)
			pthread_cond_wait(&freed, &lock);
		client_close(&call->client);
	}
	pthread_mutex_unlock(&lock);
}

static int command_mcp(struct client *client, UNUSED const struct arguments *args,
		       struct error *err)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	ssize_t len;
	int result;

	if (isatty(STDIN_FILENO))
		text_report("waiting for JSON-RPC; an MCP client should start this command");
	for (size_t i = 0; i < CALLS_MAX; i++)
		client_open(&calls[i].client, client->server);
	while ((len = getline(&line, &size, stdin)) > 0)
		take_line(line, (size_t)len);
	result = feof(stdin) ? 0 : fail_errno(err, "read standard input");
	finish();
	return result;
}

const struct command mcp_commands[] = {
	{ "mcp",
	  "",
	  "serve the Model Context Protocol on standard input and output",
	  command_mcp,
	  { 0, 0, NULL, false },
	  "redoubt mcp\n"
	  "claude mcp add redoubt -- redoubt mcp",
	  0 },
	{ NULL },
};
