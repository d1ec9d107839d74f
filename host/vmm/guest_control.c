/*
 * guest_control.c - the control stream, and calls of our own.
 * Runs in: vmm. Trusts: no guest to answer. Answers come in order, so the one that is waited for
 * is the last that is owed.
 */
#include "guest_control.h"

#include "guest_link.h"
#include "lib/guest_protocol.h"

#define BOOT_RETRY_MS 20
#define UNANSWERED_MAX 16

static struct device *device;
static struct guest_link control, call;
static struct timer retry, patience;
static void (*on_lost)(const struct error *cause);
static answer_fn *waiter;
static bool booting;
static struct buf greeting; /* the first request to a booting guest, until it listens */

void guest_control_abandon(void)
{
	waiter = NULL;
	timer_stop(&patience);
	guest_link_close(&call);
}

static void answer(const struct error *failure)
{
	answer_fn *answered = waiter;

	guest_control_abandon();
	if (answered)
		answered(failure);
}

static void on_control_answer(const struct error *failure)
{
	booting = false;
	buf_free(&greeting);
	if (control.awaited == 0 && !watch_active(&call.watch))
		answer(failure);
}

static void dial(UNUSED struct timer *timer)
{
	struct error err;

	if (guest_link_open(&control, device, GUEST_PORT_CONTROL, &err) < 0)
		on_lost(&err);
	else if (greeting.len)
		guest_link_ask(&control, greeting.data, greeting.len);
}

static void on_control_closed(bool misspoke)
{
	if (booting)
		timer_start(&retry, BOOT_RETRY_MS, dial);
	else if (misspoke)
		on_lost(&(struct error){ ERR_INVALID,
					 "the guest broke the protocol on its control stream" });
	else
		on_lost(&(struct error){ ERR_UNAVAILABLE,
					 "the guest's init closed its control stream" });
}

static void on_call_closed(bool misspoke)
{
	struct error err;

	error_set(&err, ERR_UNAVAILABLE, "the guest %s the call",
		  misspoke ? "broke the protocol of" : "dropped");
	answer(&err);
}

void guest_control_open(struct device *vsock, bool is_booting,
			void (*lost)(const struct error *cause))
{
	device = vsock;
	booting = is_booting;
	on_lost = lost;
	control = (struct guest_link){ .answered = on_control_answer, .closed = on_control_closed };
	call = (struct guest_link){ .answered = answer, .closed = on_call_closed };
	dial(NULL);
}

static void on_impatient(UNUSED struct timer *timer)
{
	answer(&(struct error){ ERR_DEADLINE, "the guest did not answer in time" });
}

void guest_control_ask(const struct buf *frame, answer_fn *answered, uint32_t patience_ms)
{
	waiter = answered;
	if (patience_ms)
		timer_start(&patience, patience_ms, on_impatient);
	if (booting)
		buf_add(&greeting, frame->data, frame->len);
	if (watch_active(&control.watch))
		guest_link_ask(&control, frame->data, frame->len);
}

void guest_control_thaw(void)
{
	AUTO_BUF struct buf frame = { 0 };

	frame_add(&frame, FRAME_THAW, NULL, 0);
	guest_control_ask(&frame, NULL, 0);
}

bool guest_control_is_stuck(void)
{
	return control.awaited >= UNANSWERED_MAX;
}

int guest_control_call(const struct buf *frame, answer_fn *answered, struct error *err)
{
	if (guest_link_open(&call, device, GUEST_PORT_CALL, err) < 0)
		return -1;
	waiter = answered;
	guest_link_ask(&call, frame->data, frame->len);
	return 0;
}
