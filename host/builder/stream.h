/*
 * stream.h - one call to the guest, which blocks. Only the guest's own word is ever given as
 * ERR_UNAVAILABLE: a stream that breaks is ERR_INTERNAL.
 */
#pragma once

#include "lib/guest_protocol.h"

#define STREAM_PATIENCE_MS 300000 /* for a guest that has no command to wait for */

struct stream {
	int fd;
	struct buf out; /* frames that are yet to be sent */
	struct buf in;
	size_t taken; /* of `in`, by the last frame */
};

void stream_close(struct stream *stream);
#define AUTO_STREAM __attribute__((cleanup(stream_close)))
#define STREAM_CLOSED { .fd = -1 }

/* Connects, and sends what is in `out`. */
int stream_open(struct stream *stream, int gate, struct error *err);
/* If the guest has given up, fails with its reason. */
int stream_flush(struct stream *stream, struct error *err);

/* 1 for a frame, which is good until the next; 0 if none came in time; -1, also for FRAME_ERROR. */
int stream_poll(struct stream *stream, struct frame *frame, int wait_ms, struct error *err);
/* These wait for STREAM_PATIENCE_MS. */
int stream_next(struct stream *stream, struct frame *frame, struct error *err);
int stream_expect(struct stream *stream, enum frame_type type, struct frame *frame,
		  struct error *err);
/* For what is not in frames: drops the last one, adds to `in`, and gives 0 if nothing came. */
int stream_fill(struct stream *stream, int wait_ms, struct error *err);

/* A whole call that is answered with FRAME_OK. */
int stream_call(int gate, enum frame_type type, const struct buf *payload, struct error *err);
