/*
 * vm_link.c - requests to a vmm, and its reports.
 * Runs in: supervisor. Trusts: no report, beyond its kind and its length.
 */
#include "vm_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "lib/message.h"
#include "slot.h"

#define PIPE_LEN MIB

void vm_break(struct vm *vm, const struct error *cause)
{
	if (vm->is_broken)
		return;
	vm->is_broken = true;
	vm->fault = *cause;
	if (vm->pidfd >= 0 && slot_oom_kills(vm->slot) > vm->earlier_oom_kills)
		error_set(&vm->fault, ERR_EXHAUSTED,
			  "memory ran out, and the host's kernel ended it");
}

static int fail_broken(struct vm *vm, struct error *err, const char *why)
{
	error_set(err, ERR_UNAVAILABLE, "%s", why);
	vm_break(vm, err);
	*err = vm->fault;
	return -1;
}

int vm_send_request(struct vm *vm, const struct vmm_request *request, const struct buf *tail,
		    int fd, struct error *err)
{
	if (!vm->is_broken && message_send(vm->link, request, sizeof(*request),
					   tail ? tail->data : NULL, tail ? tail->len : 0, fd) == 0)
		return 0;
	if (!vm->is_broken)
		vm_receive(vm, err); /* its last words, if it left any */
	return fail_broken(vm, err, "its vmm does not answer");
}

int vm_send(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err)
{
	return vm_send_request(vm, &(struct vmm_request){ .op = op }, tail, fd, err);
}

int vm_receive(struct vm *vm, struct error *err)
{
	struct vmm_report report;
	ssize_t len = message_receive(vm->link, &report, sizeof(report), NULL);

	if (len < 0 && errno == EAGAIN)
		return 0;
	if (len == 0)
		return fail_broken(vm, err, "its vmm was killed, or crashed");
	if (len != sizeof(report) || (report.kind == VMM_WOKE && !vm->asleep))
		return fail_broken(vm, err, "its vmm sent a malformed report");
	if (report.kind == VMM_WOKE) {
		vm->asleep = false;
		return 0;
	}
	if (report.kind == VMM_DONE) {
		vm->answer = report.value;
		return 1;
	}
	*err = report.error;
	error_sanitize(err);
	if (report.kind != VMM_FAILED)
		vm_break(vm, err);
	return -1;
}

static bool becomes_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, VM_DEADLINE_MS) > 0;
}

int vm_await(struct vm *vm, struct error *err)
{
	int result = 0;

	while (result == 0 && !vm->is_broken && becomes_readable(vm->link))
		result = vm_receive(vm, err);
	return result ? MIN(result, 0) : fail_broken(vm, err, "its vmm gave no answer in time");
}

int vm_ask(struct vm *vm, const struct vmm_request *request, const struct buf *tail, int fd,
	   struct error *err)
{
	return vm_send_request(vm, request, tail, fd, err) < 0 ? -1 : vm_await(vm, err);
}

int vm_call(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err)
{
	return vm_ask(vm, &(struct vmm_request){ .op = op }, tail, fd, err);
}

/* Its pagemap is not open for reading, which would give physical addresses, but can be scanned. */
int vm_pause(struct vm *vm, const struct buf *frame, uint32_t patience_ms, struct error *err)
{
	const struct vmm_request request = { .op = VMM_PAUSE, .patience_ms = patience_ms };
	AUTO_FD int pagemap = open(path_of("/proc/%d/pagemap", vm->pid).text, O_WRONLY | O_CLOEXEC);

	if (pagemap < 0 && errno != ENOENT && errno != ESRCH) /* its end is told below */
		return fail_errno(err, "open a vmm's pagemap");
	return vm_ask(vm, &request, frame, pagemap, err);
}

/* The kernel moves the bytes, so they are never in this program's memory. */
static int drain(struct vm *vm, int pipe_fd, int file_fd, uint64_t len_max, struct error *err)
{
	for (uint64_t total = 0; total <= len_max;) {
		ssize_t len = splice(pipe_fd, NULL, file_fd, NULL, PIPE_LEN, SPLICE_F_NONBLOCK);

		if (len == 0)
			return 0;
		if (len < 0 && errno != EAGAIN)
			return saved_fail(err, "write saved state");
		if (len < 0 && !becomes_readable(pipe_fd))
			return fail_broken(vm, err, "its vmm gave no answer in time");
		total += (uint64_t)MAX(len, 0);
	}
	return fail_broken(vm, err, "its vmm sent more than its guest can hold");
}

int vm_fetch(struct vm *vm, const struct vmm_request *request, int file_fd, uint64_t len_max,
	     struct error *err)
{
	struct error ignored;
	int ends[2], result;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_LEN); /* a smaller one is only slower */
	result = vm_send_request(vm, request, NULL, ends[1], err);
	close(ends[1]);
	if (result == 0)
		result = drain(vm, ends[0], file_fd, len_max, err);
	close(ends[0]);
	return vm_await(vm, result < 0 ? &ignored : err) < 0 ? -1 : result;
}
