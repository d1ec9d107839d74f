/*
 * client.h - the streams that a volume serves. Each holds at most one request and one reply, and
 * they take turns, a request at a time.
 */
#pragma once

#include "lib/holds.h"
#include "lib/list.h"
#include "lib/loop.h"
#include "lib/volume_protocol.h"

struct client;

/* After a failure the error is sent, and all further input is thrown away. */
typedef int frame_fn(struct client *client, struct frame *frame, struct error *err);

struct client {
	struct link link;
	struct watch watch;
	struct buf in, out;
	struct holds holds;
	frame_fn *on_frame; /* NULL once it has nothing more to ask */
	/* If not NULL, called in its place whenever `out` is empty. */
	int (*produce)(struct client *client, struct error *err);
	void *state;
	void (*release)(struct client *client); /* as it ends, before `holds` is emptied */
};

/* Takes over `fd`, even when there are too many. */
void client_accept(int fd, frame_fn *on_frame);
void client_close_all(void);
size_t client_count(void);
bool client_holds(uint64_t node);
