/*
 * channel.c - an upgraded connection of its own.
 * Runs in: redoubt. Trusts: no byte; what is held unread is bounded.
 */
#include "channel.h"

#define READ_SIZE (16 * KIB)
#define OUT_ENOUGH (256 * KIB)
#define IN_MAX (32 * MIB)
#define TIMEOUT_S 300

int channel_open(struct channel *channel, const struct server *server,
		 const struct sandbox *sandbox, struct error *err)
{
	struct client client = { .server = server, .sandboxes = &channel->http };
	struct http *http = &channel->http;
	AUTO_BUF struct buf target = { 0 };

	*channel = (struct channel){ .is_open = true };
	http_open(http, &server->sandboxes, server->trust);
	buf_printf(&target, WORKSPACE_ROUTE);
	url_add_parameter(&target, "username", sandbox->user);
	sandbox_begin(&client, sandbox, "GET", (const char *)target.data);
	http_header(http, "Connection", "Upgrade");
	http_header(http, "Upgrade", WORKSPACE_UPGRADE);
	if (http_send(http, NULL, 0, err) < 0 || client_await_success(http, err) < 0)
		return -1;
	if (http->status != HTTP_STATUS_SWITCHING_PROTOCOLS)
		return fail(err, ERR_UNSUPPORTED, "the server did not open a workspace");
	return 0;
}

void channel_close(struct channel *channel)
{
	if (channel->is_open)
		http_close(&channel->http);
	buf_free(&channel->out);
	channel->is_open = false;
}

void channel_ask(struct channel *channel, enum workspace_frame type, const char *first,
		 const char *second)
{
	const size_t begun = workspace_frame_begin(&channel->out, type);

	buf_text(&channel->out, first);
	if (second)
		buf_text(&channel->out, second);
	frame_end(&channel->out, begun);
}

/* Moves some bytes either way, or waits until it can. */
static int turn(struct channel *channel, struct error *err)
{
	struct connection *conn = &channel->http.conn;
	struct buf *in = &channel->http.body, *out = &channel->out;
	ssize_t got, sent = CONNECTION_AGAIN;
	short wants;

	if (in->len > IN_MAX)
		return fail(err, ERR_INVALID, "the sandbox sends what it was not asked for");
	got = connection_read(conn, buf_reserve(in, READ_SIZE), READ_SIZE, err);
	wants = conn->wants;
	if (got == 0)
		return fail(err, ERR_UNAVAILABLE, "the workspace's stream was cut");
	if (got > 0) {
		in->len += (size_t)got;
		return 0;
	}
	if (got == CONNECTION_AGAIN && out->len)
		sent = connection_write(conn, out->data, out->len, err);
	if (got == -1 || sent == -1)
		return fail_wrap(err, "the workspace's stream was cut");
	if (sent > 0) {
		buf_consume(out, (size_t)sent);
		return 0;
	}
	conn->wants = (short)(conn->wants | wants);
	return connection_wait(conn, TIMEOUT_S, err);
}

static int peek(struct channel *channel, struct frame *frame, struct error *err)
{
	if (channel->delivered)
		buf_consume(&channel->http.body, channel->delivered);
	channel->delivered = 0;
	return frame_parse(&channel->http.body, frame, err);
}

int channel_drain(struct channel *channel, struct error *err)
{
	struct frame frame;

	while (channel->out.len > OUT_ENOUGH) {
		if (peek(channel, &frame, err) > 0 && frame.type == FRAME_ERROR)
			return channel_receive(channel, &frame, err);
		if (turn(channel, err) < 0)
			return -1;
	}
	return 0;
}

bool channel_has_frame(struct channel *channel)
{
	struct frame frame;
	struct error ignored; /* channel_receive() meets it again */

	return peek(channel, &frame, &ignored) != 0;
}

int channel_receive(struct channel *channel, struct frame *frame, struct error *err)
{
	int found;

	while ((found = peek(channel, frame, err)) == 0)
		if (turn(channel, err) < 0)
			return -1;
	if (found < 0)
		return -1;
	channel->delivered = frame->len;
	if (frame->type != FRAME_ERROR)
		return 0;
	frame_fail(frame, err);
	err->kind =
		err->kind == ERR_NO_SPACE ? ERR_NO_SPACE : ERR_CONFLICT; /* no other is believed */
	return fail_wrap(err, "in the sandbox");
}

int channel_reject(const struct frame *frame, struct error *err)
{
	return fail(err, ERR_INVALID, "the sandbox sent a malformed frame, of type %u",
		    frame->type);
}
