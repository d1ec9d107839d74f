/*
 * conn.c - moves bytes between a client's socket and its protocol.
 * Trusts: nothing from the socket, nor that the client ever reads.
 */
#include "conn.h"

#include <errno.h>
#include <openssl/err.h>

#include "bounds.h"
#include "bytes.h"

/* Closing with input unread resets the connection, which can destroy the last reply on its way. */
#define LINGER_MS 5000
/* Connections over a limit are kept just long enough to be told so, and only this many. */
#define REFUSALS_MAX 64

static _Thread_local size_t refusal_count;

static void conn_free(struct conn *conn)
{
	if (conn->protocol)
		conn->protocol->close(conn);
	if (conn->refusal)
		refusal_count--;
	else
		admission_give(conn->peer, RESOURCE_CONNECTIONS, 1);
	task_cancel(&conn->task);
	timer_stop(&conn->timer);
	watch_stop(&conn->watch);
	SSL_free(conn->ssl);
	close(conn->fd);
	buf_free(&conn->in);
	buf_free(&conn->out);
	free(conn->refusal);
	free(conn);
}

static void on_timeout(struct timer *timer)
{
	conn_free(CONTAINER_OF(timer, struct conn, timer));
}

/* Gives whether the call that gave `result` is only waiting for the socket. */
static bool tls_would_block(struct conn *conn, int result)
{
	int cause = SSL_get_error(conn->ssl, result);

	ERR_clear_error();
	if (cause == SSL_ERROR_WANT_WRITE)
		conn->tls_needs_write = true;
	return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE;
}

static void start_protocol(struct conn *conn)
{
	const unsigned char *name = NULL;
	unsigned len = 0;

	if (conn->ssl)
		SSL_get0_alpn_selected(conn->ssl, &name, &len);
	conn->protocol = len == 2 && memcmp(name, "h2", 2) == 0 ? &http2_protocol : &http1_protocol;
	conn->protocol->open(conn);
}

static void refuse_plain_http(struct conn *conn)
{
	static const char body[] =
		"{\"code\":400,\"message\":\"this port speaks HTTPS, not HTTP\"}";

	ERR_clear_error();
	SSL_free(conn->ssl);
	conn->ssl = NULL;
	buf_printf(&conn->out,
		   "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\n"
		   "content-length: %zu\r\nconnection: close\r\n\r\n%s",
		   strlen(body), body);
	conn_finish(conn);
}

static void shake_hands(struct conn *conn)
{
	int result = SSL_accept(conn->ssl);

	conn->readable = result == 1;
	if (result == 1)
		start_protocol(conn);
	else if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
		refuse_plain_http(conn);
	else if (!tls_would_block(conn, result) || conn->hung_up)
		conn_abort(conn);
}

static bool wants_input(const struct conn *conn)
{
	return !conn->ended && conn->in.len < WINDOW;
}

/* Gives the count, 0 at the end, or -1 if there is nothing now. */
static ssize_t read_some(struct conn *conn, void *bytes, size_t size)
{
	ssize_t len =
		conn->ssl ? SSL_read(conn->ssl, bytes, (int)size) : read(conn->fd, bytes, size);

	if (len > 0)
		return len;
	if (conn->ssl ? SSL_get_error(conn->ssl, (int)len) == SSL_ERROR_ZERO_RETURN : len == 0)
		return 0;
	if (conn->ssl ? !tls_would_block(conn, (int)len) : errno != EAGAIN)
		conn_abort(conn);
	return -1;
}

static void fill(struct conn *conn)
{
	static _Thread_local uint8_t bytes[WINDOW];

	while (conn->readable && wants_input(conn)) {
		ssize_t len = read_some(conn, bytes, sizeof(bytes));

		if (len > 0)
			buf_add(&conn->in, bytes, (size_t)len);
		conn->ended = len == 0;
		/* The watch tells of more on the socket, but not of what TLS has read ahead. */
		conn->readable =
			len > 0 && (conn->hung_up || (conn->ssl && SSL_has_pending(conn->ssl)));
	}
}

/* Gives the count, or 0 if none can be written. */
static size_t write_some(struct conn *conn)
{
	const struct buf *out = &conn->out;
	ssize_t len = conn->ssl ? SSL_write(conn->ssl, out->data, (int)out->len)
				: send(conn->fd, out->data, out->len, MSG_NOSIGNAL);

	if (len > 0)
		return (size_t)len;
	if (conn->ssl ? !tls_would_block(conn, (int)len) : errno != EAGAIN)
		conn_abort(conn);
	return 0;
}

static void send_end(struct conn *conn)
{
	int result = conn->ssl ? SSL_shutdown(conn->ssl) : 0;

	if (result < 0 && tls_would_block(conn, result))
		return;
	shutdown(conn->fd, SHUT_WR);
	conn->shut = true;
	if (conn->finishing)
		timer_start(&conn->timer, LINGER_MS, on_timeout);
}

static void flush(struct conn *conn)
{
	bool was_full = !conn_has_room(conn);
	size_t len;

	while (conn->out.len && (len = write_some(conn)))
		buf_consume(&conn->out, len);
	if (was_full && conn_has_room(conn))
		task_wake(&conn->task);
	if (conn->shutting && !conn->shut && !conn->out.len && !conn->aborted)
		send_end(conn);
}

static uint32_t events_wanted(const struct conn *conn)
{
	uint32_t events = conn->out.len || conn->tls_needs_write ? EPOLLOUT : 0;

	if (wants_input(conn))
		return events | EPOLLIN;
	/* A client that leaves while it is held back must still be noticed. */
	return conn->ended || conn->is_tunnel ? events : events | EPOLLRDHUP;
}

static void run(struct task *task)
{
	struct conn *conn = CONTAINER_OF(task, struct conn, task);

	conn->tls_needs_write = false;
	if (!conn->protocol && !conn->finishing && !conn->aborted)
		shake_hands(conn);
	if (!conn->aborted)
		fill(conn);
	if (conn->protocol && !conn->finishing && !conn->aborted)
		conn->protocol->serve(conn);
	if (conn->finishing)
		buf_free(&conn->in);
	if (!conn->aborted)
		flush(conn);
	if (conn->aborted || (conn->finishing && conn->shut && conn->ended)) {
		conn_free(conn);
		return;
	}
	if (conn->readable && wants_input(conn))
		task_wake(task);
	watch_set(&conn->watch, events_wanted(conn));
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct conn *conn = CONTAINER_OF(watch, struct conn, watch);

	if ((events & EPOLLERR) || ((events & EPOLLRDHUP) && !wants_input(conn)))
		conn_abort(conn);
	/* A hang-up cannot be masked. What is left to read is there already, and needs no watch. */
	if (events & EPOLLHUP) {
		conn->hung_up = true;
		watch_stop(watch);
	}
	if ((events & (EPOLLIN | EPOLLHUP)) || conn->tls_needs_write)
		conn->readable = true;
	task_wake(&conn->task);
}

void conn_open(int fd, struct peer peer, SSL_CTX *tls)
{
	struct error err;
	bool admitted = admission_take(peer, RESOURCE_CONNECTIONS, 1, &err) == 0;
	struct conn *conn;

	if (!admitted && refusal_count == REFUSALS_MAX) {
		close(fd);
		return;
	}
	conn = xcalloc(1, sizeof(*conn));
	conn->fd = fd;
	conn->peer = peer;
	conn->refusal = admitted ? NULL : xmemdup(&err, sizeof(err));
	refusal_count += !admitted;
	conn->ssl = tls ? SSL_new(tls) : NULL;
	task_init(&conn->task, run);
	timer_start(&conn->timer, admitted ? RECEIVE_TIMEOUT_MS : LINGER_MS, on_timeout);
	if ((tls && (!conn->ssl || !SSL_set_fd(conn->ssl, fd))) ||
	    watch_start(&conn->watch, fd, EPOLLIN, on_ready, &err) < 0)
		conn_free(conn);
	else if (!tls)
		start_protocol(conn);
}

bool conn_has_room(const struct conn *conn)
{
	return conn->out.len < WINDOW;
}

void conn_set_idle(struct conn *conn, bool idle)
{
	if (conn->refusal || conn->finishing)
		return;
	if (idle)
		timer_start(&conn->timer, IDLE_TIMEOUT_MS, on_timeout);
	else
		timer_stop(&conn->timer);
}

void conn_shutdown(struct conn *conn)
{
	conn->shutting = true;
}

void conn_finish(struct conn *conn)
{
	conn_set_idle(conn, true);
	conn->shutting = conn->finishing = true;
	if (conn->shut)
		timer_start(&conn->timer, LINGER_MS, on_timeout);
}

void conn_abort(struct conn *conn)
{
	conn->aborted = true;
}
