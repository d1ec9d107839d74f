/*
 * main.c - the vmm: one microVM, run at the supervisor's request.
 * Runs in: a jail, on the descriptors of vmm_protocol.h. Trusts: the supervisor alone.
 */
#include <errno.h>
#include <sys/socket.h>

#include "gates.h"
#include "guest_link.h"
#include "layer.h"
#include "lib/guest_protocol.h"
#include "lib/jail.h"
#include "lib/message.h"
#include "machine.h"

#define BOOT_RETRY_MS 20

static struct machine machine;
static struct watch listener, supervisor;
static _Atomic int report_fd = -1; /* the supervisor's, for vCPU threads too */
static struct guest_link control, rehearsal;
static struct timer control_retry;

static struct {
	bool waiting; /* the supervisor that is connected now awaits the guest's answer */
	bool heard_guest;
	struct buf greeting; /* the first request to a booting guest, until it listens */
} progress;

static void report(enum vmm_report_kind kind, const struct error *err)
{
	struct vmm_report message = { .kind = kind, .error = err ? *err : (struct error){ 0 } };

	message_send(report_fd, &message, sizeof(message), NULL, 0, -1);
}

static _Noreturn void end(const struct error *cause)
{
	report(VMM_ENDED, cause);
	_exit(1);
}

static void on_answer(const struct error *failure)
{
	progress.heard_guest = true;
	buf_free(&progress.greeting);
	if (progress.waiting)
		report(failure ? VMM_FAILED : VMM_DONE, failure);
	progress.waiting = false;
}

static void open_control(UNUSED struct timer *timer)
{
	struct error err;

	if (guest_link_open(&control, machine.devices[DEVICE_VSOCK], GUEST_PORT_CONTROL, &err) < 0)
		end(&err);
	if (progress.greeting.len)
		guest_link_ask(&control, progress.greeting.data, progress.greeting.len);
}

static void on_control_closed(void)
{
	if (progress.heard_guest || machine.restored)
		end(&(struct error){ ERR_UNAVAILABLE,
				     "the guest's init closed its control stream" });
	timer_start(&control_retry, BOOT_RETRY_MS, open_control);
}

static void on_rehearsed(const struct error *failure)
{
	guest_link_close(&rehearsal);
	on_answer(failure);
}

static void on_rehearsal_closed(void)
{
	on_answer(&(struct error){ ERR_UNAVAILABLE, "the guest dropped the command" });
}

/* No guest instruction runs until the filter is tight. */
static void start(const struct vmm_request *request, const struct buf *filter)
{
	struct error err;

	if (machine_open(&machine, request, end, &err) < 0 || jail_tighten(filter, &err) < 0)
		end(&err);
	control = (struct guest_link){ .answered = on_answer, .closed = on_control_closed };
	rehearsal = (struct guest_link){ .answered = on_rehearsed, .closed = on_rehearsal_closed };
	machine_resume(&machine);
	open_control(NULL);
}

static int tell_guest(const struct buf *frame)
{
	if (!progress.heard_guest)
		buf_add(&progress.greeting, frame->data, frame->len);
	if (watch_active(&control.watch))
		guest_link_ask(&control, frame->data, frame->len);
	progress.waiting = true;
	return 0;
}

static int rehearse(const struct buf *frame, struct error *err)
{
	guest_link_close(&rehearsal);
	if (guest_link_open(&rehearsal, machine.devices[DEVICE_VSOCK], GUEST_PORT_CALL, err) < 0)
		return -1;
	guest_link_ask(&rehearsal, frame->data, frame->len);
	progress.waiting = true;
	return 0;
}

static bool is_timely(enum vmm_op op)
{
	bool needs_pause = op == VMM_SAVE_STATE || op == VMM_SAVE_MEMORY || op == VMM_RESUME;

	if (!machine.platform || op == VMM_START)
		return !machine.platform && op == VMM_START;
	if (op == VMM_TELL_GUEST && control.awaited)
		return false;
	return !progress.waiting && (op == VMM_ADD_GATE || needs_pause != machine.running);
}

static int carry_out(const struct vmm_request *request, const struct buf *tail, int *fd,
		     struct error *err)
{
	if (!is_timely(request->op))
		return fail(err, ERR_CONFLICT, "the vmm cannot take request %u now", request->op);
	switch (request->op) {
	case VMM_START:
		start(request, tail);
		return gates_add(machine.devices[DEVICE_VSOCK], take_fd(fd), err);
	case VMM_ADD_GATE:
		return gates_add(machine.devices[DEVICE_VSOCK], take_fd(fd), err);
	case VMM_TELL_GUEST:
		return tell_guest(tail);
	case VMM_REHEARSE:
		return rehearse(tail, err);
	case VMM_PAUSE:
		machine_pause(&machine);
		return 0;
	case VMM_SAVE_STATE:
		return machine_save_state(&machine, *fd, err);
	case VMM_SAVE_MEMORY:
		return layer_save(&machine.memory, !machine.restored, *fd, err);
	case VMM_RESUME:
		machine_resume(&machine);
		return 0;
	default:
		return fail(err, ERR_UNSUPPORTED, "the vmm does not know request %u", request->op);
	}
}

static void drop_supervisor(void)
{
	report_fd = -1;
	progress.waiting = false;
	watch_close(&supervisor);
}

static void on_request(struct watch *watch, UNUSED uint32_t events)
{
	/* Pages of this that no request has reached cost nothing. */
	static struct {
		struct vmm_request request;
		uint8_t tail[VMM_TAIL_MAX];
	} in;
	AUTO_FD int fd = -1;
	ssize_t len = message_receive(watch->fd, &in, sizeof(in), &fd);
	struct buf tail = { .data = in.tail, .len = (size_t)len - sizeof(in.request) };
	struct error err;

	if (len < 0 && errno == EAGAIN)
		return;
	if (len < (ssize_t)sizeof(in.request))
		drop_supervisor();
	else if (carry_out(&in.request, &tail, &fd, &err) < 0)
		report(VMM_FAILED, &err);
	else if (!progress.waiting)
		report(VMM_DONE, NULL);
}

static void on_connection(struct watch *watch, UNUSED uint32_t events)
{
	int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK);
	struct error err;

	if (fd < 0)
		return;
	drop_supervisor();
	report_fd = fd;
	if (watch_start(&supervisor, fd, EPOLLIN, on_request, &err) < 0)
		end(&err);
}

int main(void)
{
	struct error err;

	if (loop_open(&err) < 0 ||
	    watch_start(&listener, VMM_FD_LISTENER, EPOLLIN, on_connection, &err) < 0)
		return 1;
	loop_run();
	return 0;
}
