/*
 * resolver.c - carries queries and their replies. A connection is served one query at a time.
 */
#include "resolver.h"

#include <string.h>
#include <sys/socket.h>

#include "link.h"
#include "query.h"

#define IDLE_MS 30000

struct datagram {
	struct activity activity;
	struct query query;
	int fd;
	struct sockaddr_in from;
};

struct connection {
	struct activity activity;
	struct query query;
	struct stream stream;
	struct timer idle, resume;
	bool waiting; /* for `query` */
};

static void datagram_end(struct activity *activity)
{
	struct datagram *datagram = CONTAINER_OF(activity, struct datagram, activity);

	activity_stop(activity);
	query_stop(&datagram->query);
	free(datagram);
}

static void datagram_review(struct activity *activity)
{
	if (!query_is_allowed(&CONTAINER_OF(activity, struct datagram, activity)->query))
		datagram_end(activity);
}

static void datagram_reply(struct query *query)
{
	struct datagram *datagram = CONTAINER_OF(query, struct datagram, query);

	if (query->reply.len)
		sendto(datagram->fd, query->reply.data, query->reply.len, MSG_DONTWAIT,
		       (const struct sockaddr *)&datagram->from, sizeof(datagram->from));
	datagram_end(&datagram->activity);
}

void resolver_take_datagram(struct guest *guest, int fd, const struct sockaddr_in *from,
			    struct reader message)
{
	static const struct activity_ops ops = { ACTIVITY_QUERY, datagram_review, datagram_end };
	struct datagram *datagram = xcalloc(1, sizeof(*datagram));
	struct error err;

	datagram->fd = fd;
	datagram->from = *from;
	if (activity_start(&datagram->activity, guest, &ops, &err) < 0) {
		struct control_flow flow = { .kind = FLOW_LOOKUP };

		LINK_NOTE(flow.rule, err.text);
		link_record(guest, &flow);
		free(datagram);
	} else if (query_start(&datagram->query, guest, message, NS_PACKETSZ, datagram_reply)) {
		datagram_reply(&datagram->query);
	}
}

static void connection_end(struct activity *activity)
{
	struct connection *connection = CONTAINER_OF(activity, struct connection, activity);

	activity_stop(activity);
	query_stop(&connection->query);
	stream_close(&connection->stream);
	timer_stop(&connection->idle);
	timer_stop(&connection->resume);
	free(connection);
}

static void connection_review(struct activity *activity)
{
	const struct connection *connection = CONTAINER_OF(activity, struct connection, activity);

	if (connection->waiting && !query_is_allowed(&connection->query))
		connection_end(activity);
}

static void on_idle(struct timer *timer)
{
	connection_end(&CONTAINER_OF(timer, struct connection, idle)->activity);
}

static void on_resume(struct timer *timer)
{
	struct stream *stream = &CONTAINER_OF(timer, struct connection, resume)->stream;

	stream->wake(stream);
}

static void connection_reply(struct query *query)
{
	struct connection *connection = CONTAINER_OF(query, struct connection, query);

	if (query->reply.len)
		dns_frame(&connection->stream.out, &query->reply);
	connection->waiting = false;
	timer_start(&connection->idle, IDLE_MS, on_idle);
	timer_start(&connection->resume, 0, on_resume);
}

static void on_stream(struct stream *stream)
{
	struct connection *connection = CONTAINER_OF(stream, struct connection, stream);
	struct reader message;

	while (stream_pump(stream))
		continue;
	if (connection->waiting || !stream_has_room(stream))
		return;
	if (!dns_unframe(&stream->in, &message)) {
		if (stream->ended && stream_is_flushed(stream))
			connection_end(&connection->activity);
		return;
	}
	connection->waiting = true;
	if (query_start(&connection->query, connection->activity.guest, message, NS_MAXMSG,
			connection_reply))
		connection_reply(&connection->query);
	stream_consume(stream, NS_INT16SZ + message.left);
}

int resolver_take_connection(struct guest *guest, int fd, struct error *err)
{
	static const struct activity_ops ops = { ACTIVITY_QUERY, connection_review,
						 connection_end };
	struct connection *connection = xcalloc(1, sizeof(*connection));

	if (activity_start(&connection->activity, guest, &ops, err) < 0) {
		free(connection);
		return -1;
	}
	timer_start(&connection->idle, IDLE_MS, on_idle);
	if (stream_open(&connection->stream, fd, on_stream, err) < 0)
		connection_end(&connection->activity);
	return 0;
}
