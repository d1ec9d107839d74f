/*
 * settle.c - waiting for `egress` and for guests.
 * Runs in: supervisor. It never reads what a guest answers: that it has answered is enough.
 */
#include "settle.h"

#include <sys/socket.h>

#include "egress.h"
#include "lib/guest_protocol.h"
#include "lib/loop.h"
#include "lib/message.h"

#define GUESTS_MS 5000

struct settling {
	struct call *call;
	struct control_reply reply;
	struct buf tail;
	struct egress_waiter waiter;
	bool egress_done;
	struct link guests;
	struct timer deadline;
};

struct guest_call {
	struct link link;
	struct settling *settling;
	struct watch watch;
};

static void finish_if_done(struct settling *settling)
{
	if (!settling->egress_done || !list_empty(&settling->guests))
		return;
	timer_stop(&settling->deadline);
	if (settling->call)
		call_done(settling->call, &settling->reply, &settling->tail, -1);
	buf_free(&settling->tail);
	free(settling);
}

static void hang_up(struct guest_call *guest)
{
	watch_close(&guest->watch);
	list_remove(&guest->link);
	free(guest);
}

static void on_guest(struct watch *watch, UNUSED uint32_t events)
{
	struct guest_call *guest = CONTAINER_OF(watch, struct guest_call, watch);
	struct settling *settling = guest->settling;

	hang_up(guest);
	finish_if_done(settling);
}

static void on_deadline(struct timer *timer)
{
	struct settling *settling = CONTAINER_OF(timer, struct settling, deadline);

	LIST_EACH(guest, &settling->guests, struct guest_call, link)
		hang_up(guest);
	finish_if_done(settling);
}

static void on_egress(struct egress_waiter *waiter)
{
	struct settling *settling = CONTAINER_OF(waiter, struct settling, waiter);

	settling->egress_done = true;
	finish_if_done(settling);
}

/* A guest that does not take the frame only fails its own handshakes. */
static void call_guest(struct settling *settling, int gate, const struct buf *frame)
{
	AUTO_FD int fd = gate_connect(gate, SOCK_STREAM);
	struct guest_call *guest;
	struct error err;

	if (fd < 0 || send(fd, frame->data, frame->len, MSG_NOSIGNAL) != (ssize_t)frame->len)
		return;
	guest = xcalloc(1, sizeof(*guest));
	guest->settling = settling;
	if (watch_start(&guest->watch, fd, EPOLLIN, on_guest, &err) < 0) {
		free(guest);
		return;
	}
	take_fd(&fd);
	list_append(&settling->guests, &guest->link);
}

static void give_trust(struct settling *settling, struct tenant *tenant)
{
	AUTO_FREE char *certificates = tenant_trust(tenant);
	AUTO_BUF struct buf frame = { 0 };
	const size_t begun = frame_begin(&frame, FRAME_TRUST);

	buf_text(&frame, certificates);
	frame_end(&frame, begun);
	LIST_EACH(attachment, &tenant->attachments, struct attachment, link)
		call_guest(settling, attachment->gate, &frame);
	timer_start(&settling->deadline, GUESTS_MS, on_deadline);
}

void settle(struct call *call, const struct control_reply *reply, const struct buf *tail,
	    struct tenant *tenant, bool trust)
{
	struct settling *settling = xcalloc(1, sizeof(*settling));

	settling->call = call;
	if (reply)
		settling->reply = *reply;
	if (tail)
		buf_add(&settling->tail, tail->data, tail->len);
	list_init(&settling->guests);
	if (trust)
		give_trust(settling, tenant);
	egress_await(tenant->egress, &settling->waiter, on_egress);
}
