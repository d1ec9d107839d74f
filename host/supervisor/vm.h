/*
 * vm.h - one vmm process, from the supervisor's side. All but vm_send() and vm_receive() block.
 */
#pragma once

#include "lib/buf.h"
#include "saved.h"

/* A vmm or a guest that takes longer than this over one request is ended. */
#define VM_DEADLINE_MS 120000

struct vm {
	uint32_t slot;
	int pidfd;
	int link; /* requests and reports */
	int gate; /* api gets copies */
};

#define VM_IN_SLOT(number) ((struct vm){ .slot = (number), .pidfd = -1, .link = -1, .gate = -1 })

int vm_setup(struct error *err);

/* After any of these three, even a failed one, call vm_release(). */
int vm_boot(struct vm *vm, const struct manifest *manifest, int disk_fd, int console_fd,
	    struct error *err);
int vm_restore(struct vm *vm, const struct manifest *manifest, int dir_fd, struct error *err);
/* Takes over the vmm in the slot, and gives it a new gate, which it acknowledges with a report. */
int vm_adopt(struct vm *vm, struct error *err);

/* Kills the vmm, waits until all that it held is free, and gives the signal that had ended it. */
int vm_release(struct vm *vm);

/* A file for a guest's console, which cannot grow. */
int vm_open_console(struct error *err);

/* `tail` may be NULL, and `fd` -1. */
int vm_send(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err);
/* Gives 1 for VMM_DONE, 0 if there is no report yet, or -1. */
int vm_receive(struct vm *vm, struct error *err);
/* Both, with a deadline. */
int vm_call(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err);
