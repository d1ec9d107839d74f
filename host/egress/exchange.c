/*
 * exchange.c - the relay for inspected connections.
 * Trusts: nothing from either side. A server must never see a request where this saw none, so
 * whatever two parsers could read differently is refused, or written in one plain form.
 */
#include "exchange.h"

#include <string.h>
#include <strings.h>

#include "link.h"

/* Frameworks let these stand in for the method or the path. */
static const char *const method_overrides[] = { "x-http-method-override", "x-http-method",
						"x-method-override" };
static const char *const path_overrides[] = { "x-original-url", "x-rewrite-url" };

void exchange_open(struct exchange *exchange, const struct destination *to, struct stream *guest,
		   struct stream *server)
{
	exchange_close(exchange);
	*exchange = (struct exchange){ .to = to, .guest = guest, .server = server };
	http_begin(&exchange->request, HTTP_REQUEST);
	http_begin(&exchange->reply, HTTP_RESPONSE);
}

void exchange_close(struct exchange *exchange)
{
	http_free(&exchange->request);
	http_free(&exchange->reply);
	credentials_free(&exchange->credentials);
}

static void record(const struct exchange *exchange, bool allowed, const char *rule)
{
	const struct http *request = &exchange->request;
	const struct destination *to = exchange->to;
	struct control_flow flow = { .kind = FLOW_REQUEST,
				     .allowed = allowed,
				     .protocol = POLICY_TCP,
				     .port = to->port,
				     .address = to->address };

	LINK_NOTE(flow.name, to->name);
	LINK_NOTE(flow.rule, rule);
	if (request->has_head) {
		LINK_NOTE(flow.method, http_method(request));
		link_note(flow.path, sizeof(flow.path), http_line(request),
			  strcspn(http_line(request), "?"));
	}
	if (allowed)
		LINK_NOTE(flow.secrets, exchange->credentials.names);
	link_record(to->guest, &flow);
}

static enum exchange_outcome refuse(struct exchange *exchange, llhttp_status_t status,
				    const char *cause)
{
	record(exchange, false, cause);
	if (exchange->has_replied)
		return EXCHANGE_BROKEN;
	http_write_refusal(&exchange->guest->out, status, cause,
			   exchange->request.parser.method == HTTP_HEAD);
	return EXCHANGE_OVER;
}

static bool has_body(const struct http *request)
{
	return http_is_chunked(request) || request->parser.content_length;
}

static bool is_among(const char *header, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (http_is_alike(header, names[i]))
			return true;
	return false;
}

/* A request must be allowed as each thing that its server could take it for. */
static struct policy_answer decide(const struct exchange *exchange)
{
	const struct http *request = &exchange->request;
	const char *method = http_method(request), *path = http_line(request);
	struct policy_answer answer = destination_decide(exchange->to, method, path),
			     other = answer;
	bool only_reads = request->parser.method == HTTP_GET ||
			  request->parser.method == HTTP_HEAD ||
			  request->parser.method == HTTP_OPTIONS;

	if (other.allowed && only_reads && (exchange->asked_upgrade || has_body(request)))
		other = destination_decide(exchange->to, "POST", path);
	PAIRS_EACH(header, &request->headers) {
		if (!other.allowed)
			break;
		if (is_among(header.name, method_overrides, ARRAY_LEN(method_overrides)))
			other = destination_decide(exchange->to, header.value, path);
		if (is_among(header.name, path_overrides, ARRAY_LEN(path_overrides)))
			other = destination_decide(exchange->to, method, header.value);
	}
	return other.allowed ? answer : other;
}

struct policy_answer exchange_review(const struct exchange *exchange)
{
	return exchange->request.has_head ? decide(exchange)
					  : destination_decide(exchange->to, NULL, NULL);
}

/* Gives what is wrong with the request's form, or NULL. */
static const char *find_fault(const struct http *request)
{
	const char *coding = http_single(request, "transfer-encoding");

	if (request->parser.http_major != 1)
		return "only HTTP/1 can be inspected";
	if (request->parser.method == HTTP_CONNECT || *http_line(request) != '/')
		return "the request's target is not a path";
	/* llhttp overlooks one that is empty. */
	if (pairs_get(&request->headers, "transfer-encoding") &&
	    (!coding || strcasecmp(coding, "chunked") != 0 || !http_is_chunked(request) ||
	     request->parser.http_minor == 0))
		return "the only supported Transfer-Encoding is chunked, in HTTP/1.1";
	return NULL;
}

static bool names_destination(const struct exchange *exchange)
{
	const char *host = http_single(&exchange->request, "host");
	char name[ADDRESS_NAME_SIZE];
	uint16_t port;

	return host && address_clean_authority(host, name, &port) &&
	       strcmp(name, exchange->to->name) == 0 && (!port || port == exchange->to->port);
}

/* Connection could name other headers for the next hop to drop, and h2c would escape the rules. */
static void copy_headers(const struct exchange *exchange, struct pairs *out)
{
	static const char *const dropped[] = { "connection", "upgrade", "http2-settings" };
	const struct http *request = &exchange->request;

	PAIRS_EACH(header, &request->headers)
		if (!is_among(header.name, dropped, ARRAY_LEN(dropped)))
			pairs_add(out, header.name, header.value);
	if (exchange->asked_upgrade) {
		pairs_add(out, "Connection", "Upgrade");
		pairs_add(out, "Upgrade", "websocket");
	} else if (pairs_get(&request->headers, "connection")) {
		pairs_add(out, "Connection", request->keeps_alive ? "keep-alive" : "close");
	}
}

static int write_request(struct exchange *exchange, struct buf *out, struct error *err)
{
	const struct http *request = &exchange->request;
	const struct destination *to = exchange->to;
	struct pairs plain = { 0 }, enriched = { 0 };
	bool is_secure = exchange->guest->ssl;
	int result = 0;

	copy_headers(exchange, &plain);
	if (is_secure)
		result = credential_add(to->guest, to->name, &plain, &enriched,
					&exchange->credentials, err);
	if (result == 0 && request->parser.method == HTTP_TRACE &&
	    credential_applies(to->guest, to->name))
		result = fail(err, ERR_FORBIDDEN, "TRACE would send a credential back");
	buf_printf(out, "%s %s HTTP/1.%u\r\n", http_method(request), http_line(request),
		   request->parser.http_minor);
	http_write_headers(out, is_secure ? &enriched : &plain);
	pairs_free(&plain);
	pairs_free(&enriched);
	return result;
}

static enum exchange_outcome pass_request_head(struct exchange *exchange)
{
	struct http *request = &exchange->request;
	const char *fault = find_fault(request);
	AUTO_BUF struct buf head = { 0 };
	struct policy_answer answer;
	struct error err;

	if (fault)
		return refuse(exchange, HTTP_STATUS_BAD_REQUEST, fault);
	if (!names_destination(exchange))
		return refuse(exchange, HTTP_STATUS_MISDIRECTED_REQUEST,
			      "the Host header differs from the connection's host");
	exchange->asked_upgrade = request->parser.method == HTTP_GET && !has_body(request) &&
				  pairs_has_word(&request->headers, "upgrade", "websocket");
	answer = decide(exchange);
	if (!answer.allowed)
		return refuse(exchange, HTTP_STATUS_FORBIDDEN, answer.rule);
	if (write_request(exchange, &head, &err) < 0)
		return refuse(exchange, HTTP_STATUS_FORBIDDEN, err.text);
	if (!link_can_record())
		return refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "the flow log is behind");
	record(exchange, true, answer.rule);
	buf_add(&exchange->server->out, head.data, head.len);
	request->body = &exchange->server->out;
	exchange->reply.bodiless = request->parser.method == HTTP_HEAD;
	return EXCHANGE_MOVED;
}

static enum exchange_outcome pass_request(struct exchange *exchange)
{
	struct stream *guest = exchange->guest, *server = exchange->server;
	struct http *request = &exchange->request;
	bool had_head = request->has_head;
	struct error err;
	ssize_t len;

	if (request->is_whole) {
		/* The guest has given up, or has half-closed. The server will know which to assume.
		 */
		return !guest->in.len && stream_relay(guest, server) ? EXCHANGE_MOVED
								     : EXCHANGE_WAITING;
	}
	if (!stream_has_room(server) || (!had_head && !stream_has_room(guest)))
		return EXCHANGE_WAITING;
	len = http_read(request, &guest->in, &err);
	if (len < 0)
		return refuse(exchange, HTTP_STATUS_BAD_REQUEST, err.text);
	stream_consume(guest, (size_t)len);
	if (request->has_head && !had_head)
		return pass_request_head(exchange);
	if (len || request->is_whole)
		return EXCHANGE_MOVED;
	if (guest->ended)
		return had_head ? EXCHANGE_BROKEN : EXCHANGE_OVER;
	return EXCHANGE_WAITING;
}

static void write_reply_head(const struct exchange *exchange)
{
	const struct http *reply = &exchange->reply;
	struct buf *out = &exchange->guest->out;
	AUTO_FREE char *reason = xstrdup(http_line(reply));

	credential_mask(&exchange->credentials, reason);
	buf_printf(out, "HTTP/1.%u %03u %s\r\n", reply->parser.http_minor,
		   reply->parser.status_code, reason);
	PAIRS_EACH(header, &reply->headers) {
		AUTO_FREE char *line = xasprintf("%s: %s", header.name, header.value);

		if (!http_is_framing(header.name))
			credential_mask(&exchange->credentials, line);
		buf_printf(out, "%s\r\n", line);
	}
	/* A client that is not told may race its next request against the close. */
	if (!exchange->request.keeps_alive && reply->keeps_alive &&
	    reply->parser.status_code >= HTTP_STATUS_OK)
		buf_printf(out, "Connection: close\r\n");
	buf_printf(out, "\r\n");
}

static enum exchange_outcome pass_reply_head(struct exchange *exchange)
{
	struct http *reply = &exchange->reply;
	unsigned status = reply->parser.status_code;
	bool bodiless = reply->bodiless;

	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS && !exchange->asked_upgrade)
		return refuse(exchange, HTTP_STATUS_BAD_GATEWAY,
			      "the server switched protocols unasked");
	write_reply_head(exchange);
	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		return EXCHANGE_UPGRADED;
	exchange->has_replied = status >= HTTP_STATUS_OK;
	if (!exchange->has_replied) {
		http_begin(reply, HTTP_RESPONSE);
		reply->bodiless = bodiless;
	}
	return EXCHANGE_MOVED;
}

static enum exchange_outcome pass_reply(struct exchange *exchange)
{
	struct stream *guest = exchange->guest, *server = exchange->server;
	struct http *reply = &exchange->reply;
	bool had_head = reply->has_head;
	struct error err;
	ssize_t len;

	if (!stream_has_room(guest))
		return EXCHANGE_WAITING;
	len = http_read(reply, &server->in, &err);
	if (len < 0)
		return refuse(exchange, HTTP_STATUS_BAD_GATEWAY, err.text);
	if (had_head)
		buf_add(&guest->out, server->in.data, (size_t)len);
	stream_consume(server, (size_t)len);
	if (reply->has_head && !had_head)
		return pass_reply_head(exchange);
	if (len || reply->is_whole)
		return EXCHANGE_MOVED;
	if (!server->ended)
		return EXCHANGE_WAITING;
	/* With no reply at all, clients try again, as they must when a server drops an idle line.
	 */
	if (!had_head || (!server->truncated && http_finish(reply)))
		return EXCHANGE_OVER;
	return stream_is_flushed(guest) ? EXCHANGE_BROKEN : EXCHANGE_WAITING;
}

/* No reply is due, so a server that speaks or closes has done with this connection. */
static enum exchange_outcome await_next(struct exchange *exchange)
{
	const struct http *request = &exchange->request, *reply = &exchange->reply;

	if (exchange->server->in.len || exchange->server->ended)
		return EXCHANGE_OVER;
	if (!reply->is_whole || !request->is_whole)
		return EXCHANGE_WAITING;
	if (!request->keeps_alive || !reply->keeps_alive)
		return EXCHANGE_OVER;
	exchange_open(exchange, exchange->to, exchange->guest, exchange->server);
	return EXCHANGE_MOVED;
}

enum exchange_outcome exchange_step(struct exchange *exchange)
{
	enum exchange_outcome inward, outward;

	if (exchange->guest->deaf)
		return EXCHANGE_BROKEN;
	if (exchange->request.has_head && !exchange->reply.is_whole)
		inward = pass_reply(exchange);
	else
		inward = await_next(exchange);
	if (inward > EXCHANGE_MOVED)
		return inward;
	outward = pass_request(exchange);
	return MAX(inward, outward);
}
