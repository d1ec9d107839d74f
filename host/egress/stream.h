/*
 * stream.h - a TCP connection with a queue each way, under any number of layers of TLS.
 *
 * Nothing moves by itself. When the socket changes, `wake` is called, and the owner calls
 * stream_pump() until that gives false. A zeroed stream is closed.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/buf.h"
#include "lib/loop.h"

struct stream {
	struct watch watch;
	void (*wake)(struct stream *);
	SSL *ssl; /* the innermost layer */
	struct buf in, out;
	uint64_t received; /* bytes, within TLS */
	bool connected, shaking_hands;
	bool readable, writable; /* the last try did not block */
	bool ended; /* nothing will be added to `in` */
	bool truncated; /* it ended by a reset or a TLS error */
	bool deaf; /* the peer takes no more, so `out` is discarded */
	bool ending, shut; /* our own end has been asked for; it has been sent */
	char fault[120]; /* why it is truncated or deaf */
};

/* No more is read while this much waits in `in`, and owners add no more to an `out` this full. */
size_t stream_window(void);

/* Takes `fd`, a non-blocking socket that may still be connecting. */
int stream_open(struct stream *stream, int fd, void (*wake)(struct stream *), struct error *err);
/* Starts to connect. The outcome is `connected`, or else `ended` with a fault. */
int stream_dial(struct stream *stream, uint32_t address, uint16_t port,
		void (*wake)(struct stream *), struct error *err);
/* Takes `ssl`, on which the role is set. What is in `in` is read again as part of the handshake. */
int stream_start_tls(struct stream *stream, SSL *ssl, struct error *err);
/* Gives whether anything changed. */
bool stream_pump(struct stream *stream);
/* Drops bytes from the front of `in`. */
void stream_consume(struct stream *stream, size_t len);
/* Passes on what `from` has received, if `to` has room, and then its end. True if it did either. */
bool stream_relay(struct stream *from, struct stream *to);
/* Gives back the memory of empty queues. */
void stream_trim(struct stream *stream);
void stream_close(struct stream *stream);
/* Closes with a reset, so that the peer cannot take what it has for the whole. */
void stream_abort(struct stream *stream);

static inline bool stream_is_open(const struct stream *stream)
{
	return watch_active(&stream->watch);
}

static inline bool stream_has_room(const struct stream *stream)
{
	return stream->out.len < stream_window();
}

/* All that was queued has gone, or never will. */
static inline bool stream_is_flushed(const struct stream *stream)
{
	return stream->deaf || (!stream->out.len && stream->ending == stream->shut);
}
