/*
 * stream.c - edge-triggered sockets and their TLS.
 * Trusts: nothing from the peer, nor that it ever reads.
 */
#include "stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "address.h"

#define READ_FIRST (4 * KIB) /* most connections are small, and get small queues */
#define STREAMS_MANY 512

static size_t open_count;

size_t stream_window(void)
{
	return open_count > STREAMS_MANY ? 16 * KIB : 64 * KIB;
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct stream *stream = CONTAINER_OF(watch, struct stream, watch);

	/* TLS may have to write in order to read, and the other way round. */
	if (stream->ssl || (events & (EPOLLIN | EPOLLHUP | EPOLLERR)))
		stream->readable = true;
	if (stream->ssl || (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)))
		stream->writable = true;
	if ((events & EPOLLOUT) && !(events & EPOLLERR))
		stream->connected = true;
	stream->wake(stream);
}

/* Keep-alive finds guests that were killed, and servers that vanished, without a word. */
static void tune(int fd)
{
	static const struct {
		int level, name, value;
	} options[] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 120 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 30 },
	};

	for (size_t i = 0; i < ARRAY_LEN(options); i++)
		setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

int stream_open(struct stream *stream, int fd, void (*wake)(struct stream *), struct error *err)
{
	*stream = (struct stream){ .wake = wake };
	tune(fd);
	if (watch_start(&stream->watch, fd, EPOLLIN | EPOLLOUT | EPOLLET, on_ready, err) < 0) {
		close(fd);
		return -1;
	}
	open_count++;
	return 0;
}

int stream_dial(struct stream *stream, uint32_t address, uint16_t port,
		void (*wake)(struct stream *), struct error *err)
{
	int fd = address_connect(SOCK_STREAM, address, port, err);

	return fd < 0 ? -1 : stream_open(stream, fd, wake, err);
}

/* Gives what the next layer of TLS runs over, which takes the present layer with it. */
static BIO *take_transport(struct stream *stream)
{
	BIO *transport;

	if (!stream->ssl)
		return BIO_new_socket(stream->watch.fd, BIO_NOCLOSE);
	transport = BIO_new(BIO_f_ssl());
	if (transport) {
		BIO_set_ssl(transport, stream->ssl, BIO_CLOSE);
		stream->ssl = NULL;
	}
	return transport;
}

static BIO *replay_before(BIO *transport, const struct buf *bytes)
{
	BIO *replay = BIO_new(BIO_f_buffer());

	if (!replay || BIO_set_buffer_read_data(replay, bytes->data, (long)bytes->len) <= 0 ||
	    !BIO_up_ref(transport)) {
		BIO_free(replay);
		return NULL;
	}
	return BIO_push(replay, transport);
}

int stream_start_tls(struct stream *stream, SSL *ssl, struct error *err)
{
	BIO *transport = take_transport(stream);
	BIO *input =
		transport && stream->in.len ? replay_before(transport, &stream->in) : transport;

	if (!input) {
		BIO_free(transport);
		SSL_free(ssl);
		return fail(err, ERR_INTERNAL, "OpenSSL cannot start a connection");
	}
	SSL_set_bio(ssl, input, transport);
	stream->ssl = ssl;
	stream->in.len = 0;
	stream->received = 0;
	stream->shaking_hands = stream->readable = stream->writable = true;
	return 0;
}

static void note_fault(struct stream *stream, const char *cause)
{
	if (!*stream->fault)
		snprintf(stream->fault, sizeof(stream->fault), "%s", cause);
}

static void break_input(struct stream *stream, const char *cause)
{
	note_fault(stream, cause);
	stream->ended = stream->truncated = true;
}

static const char *tls_fault(const struct stream *stream)
{
	long verdict = SSL_get_verify_result(stream->ssl);
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	if (verdict != X509_V_OK)
		return X509_verify_cert_error_string(verdict);
	if (reason)
		return reason;
	return errno ? strerror(errno) : "the connection was closed";
}

/* Of a call that gave `result` and moved nothing: NULL if it only has to wait, or else why not. */
static const char *fault_of(const struct stream *stream, ssize_t result)
{
	const char *fault;
	int cause;

	if (!stream->ssl)
		return errno == EAGAIN ? NULL : strerror(errno);
	cause = SSL_get_error(stream->ssl, (int)result);
	fault = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? NULL
									      : tls_fault(stream);
	ERR_clear_error();
	return fault;
}

static bool shake_hands(struct stream *stream)
{
	const char *fault;
	int result;

	if (!stream->readable)
		return false;
	errno = 0;
	result = SSL_do_handshake(stream->ssl);
	fault = result == 1 ? NULL : fault_of(stream, result);
	if (fault) {
		break_input(stream, fault);
		stream->deaf = true;
	}
	stream->shaking_hands = result != 1 && !fault;
	stream->readable = stream->writable = !stream->shaking_hands;
	return !stream->shaking_hands;
}

static bool is_clean_end(const struct stream *stream, ssize_t result)
{
	if (!stream->ssl)
		return result == 0;
	return SSL_get_error(stream->ssl, (int)result) == SSL_ERROR_ZERO_RETURN;
}

static bool receive(struct stream *stream)
{
	size_t size = stream->received < READ_FIRST ? READ_FIRST : stream_window() - stream->in.len;
	void *to = buf_reserve(&stream->in, size);
	const char *fault;
	ssize_t len;

	errno = 0;
	len = stream->ssl ? SSL_read(stream->ssl, to, (int)size) : read(stream->watch.fd, to, size);
	if (len > 0) {
		stream->in.len += (size_t)len;
		stream->received += (size_t)len;
	} else if (is_clean_end(stream, len)) {
		stream->ended = true;
	} else if ((fault = fault_of(stream, len))) {
		break_input(stream, fault);
		stream->deaf = true;
	} else {
		stream->readable = false;
	}
	return stream->readable;
}

/* Unlike buf_consume(), this keeps the memory: a busy queue empties all the time. */
static void drop_front(struct buf *queue, size_t len)
{
	if (len < queue->len)
		buf_consume(queue, len);
	else
		queue->len = 0;
}

/* After a failure the input stays open: a server may answer and close before it has read all. */
static bool send_some(struct stream *stream)
{
	struct buf *out = &stream->out;
	const char *fault;
	ssize_t len;

	errno = 0;
	len = stream->ssl ? SSL_write(stream->ssl, out->data, (int)out->len)
			  : send(stream->watch.fd, out->data, out->len, MSG_NOSIGNAL);
	if (len > 0) {
		drop_front(out, (size_t)len);
	} else if ((fault = fault_of(stream, len))) {
		note_fault(stream, fault);
		stream->deaf = stream->readable = true;
	} else {
		stream->writable = false;
	}
	return stream->writable;
}

static bool send_end(struct stream *stream)
{
	int result = stream->ssl ? SSL_shutdown(stream->ssl) : 0;

	if (result < 0 && !fault_of(stream, result)) {
		stream->writable = false;
		return false;
	}
	shutdown(stream->watch.fd, SHUT_WR);
	stream->shut = true;
	return true;
}

bool stream_pump(struct stream *stream)
{
	bool changed = false;

	if (!stream_is_open(stream))
		return false;
	if (stream->shaking_hands)
		return shake_hands(stream);
	while (stream->readable && !stream->ended && stream->in.len < stream_window())
		changed |= receive(stream);
	while (stream->writable && !stream->deaf && stream->out.len)
		changed |= send_some(stream);
	if (stream->deaf)
		stream->out.len = 0;
	else if (stream->writable && stream->ending && !stream->shut && !stream->out.len)
		changed |= send_end(stream);
	return changed;
}

void stream_consume(struct stream *stream, size_t len)
{
	drop_front(&stream->in, len);
}

bool stream_relay(struct stream *from, struct stream *to)
{
	struct buf spare = to->out;

	if (!from->in.len) {
		if (!from->ended || from->truncated || to->ending)
			return false;
		to->ending = true;
	} else if (!to->out.len) {
		to->out = from->in;
		from->in = spare;
	} else if (stream_has_room(to)) {
		buf_add(&to->out, from->in.data, from->in.len);
		from->in.len = 0;
	} else {
		return false;
	}
	return true;
}

void stream_trim(struct stream *stream)
{
	if (!stream->in.len)
		buf_free(&stream->in);
	if (!stream->out.len)
		buf_free(&stream->out);
}

void stream_close(struct stream *stream)
{
	open_count -= stream_is_open(stream);
	SSL_free(stream->ssl);
	ERR_clear_error();
	watch_close(&stream->watch);
	buf_free(&stream->in);
	buf_free(&stream->out);
	*stream = (struct stream){ 0 };
}

void stream_abort(struct stream *stream)
{
	static const struct linger at_once = { .l_onoff = 1 };

	if (stream_is_open(stream))
		setsockopt(stream->watch.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	stream_close(stream);
}
