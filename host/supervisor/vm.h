/*
 * vm.h - one vmm process, from the supervisor's side. Those that wait for it block.
 */
#pragma once

#include "lib/buf.h"
#include "saved.h"

/* A vmm or a guest that takes longer than this over one request is ended. */
#define VM_DEADLINE_MS 120000

/* A layer is RAM, and a table of at most 8 bytes for each page of it. */
#define VM_TABLE_LEN_MAX(memory_mib) (((memory_mib) / 512 + 1) * MIB)
#define VM_LAYER_LEN_MAX(memory_mib) ((memory_mib) * MIB + VM_TABLE_LEN_MAX(memory_mib))

struct vm {
	uint32_t slot;
	pid_t pid;
	int pidfd;
	int link; /* requests and reports */
	int gate; /* api gets copies. Its number stays until vm_release() */
	uint32_t answer; /* the value of the last VMM_DONE */
	bool is_alone; /* for vm_start(): see VMM_START_ALONE */
	char copies_team[UUID_SIZE]; /* for vm_start(): see copies.h. Usually empty */
	enum { VM_UNMETERED, VM_METERED, VM_METER_UNKNOWN } meter; /* see disk_rate.h */
	uint64_t unreclaimed_mib; /* what the last reclaim left it */
	uint64_t earlier_oom_kills; /* in its slot */
	int working_set_fd; /* for vm_start(): borrowed, or 0 */
	_Atomic bool asleep; /* in standby */
	bool is_broken; /* it can take no more requests, because of `fault` */
	struct error fault;
};

#define VM_IN_SLOT(number) ((struct vm){ .slot = (number), .pidfd = -1, .link = -1, .gate = -1 })
#define VM_NONE VM_IN_SLOT(UINT32_MAX)

static inline bool vm_exists(const struct vm *vm)
{
	return vm->slot != UINT32_MAX;
}

int vm_setup(struct error *err);

/*
 * After any of these three, even a failed one, call vm_release().
 * This one restores a saved machine, or boots it if it has no layers. `console_fd` may be -1.
 */
int vm_start(struct vm *vm, const struct manifest *manifest, int dir_fd, int console_fd,
	     struct error *err);
/* Runs a vmm with no guest, which makes one layer of several. */
int vm_merge(struct vm *vm, const struct builtin_template *machine, const int *layer_fds,
	     uint32_t count, int output_fd, struct error *err);
/* Takes over the vmm in the slot, and gives it a new gate, which it acknowledges with a report. */
int vm_adopt(struct vm *vm, struct error *err);
/* Shuts every gate that api may hold, an earlier supervisor's too, and makes a new one. */
void vm_replace_gates(struct vm *vm);

void vm_shut_gate(const struct vm *vm);
/* Kills the vmm and shuts its gate. It does not block. */
void vm_kill(const struct vm *vm);
/* Does that, waits until all that it held is free, and gives the signal that had ended it. */
int vm_release(struct vm *vm);
/* Marks it broken, unless it is already. An end for want of memory replaces `cause`. */
void vm_break(struct vm *vm, const struct error *cause);

/* A file for a guest's console, which cannot grow. */
int vm_open_console(struct error *err);

/* `tail` may be NULL, and `fd` -1. */
int vm_send(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err);
/* Gives 1 for VMM_DONE, 0 if there is no report yet, or -1. */
int vm_receive(struct vm *vm, struct error *err);
/* Waits for that, with a deadline. */
int vm_await(struct vm *vm, struct error *err);
/* These send and wait. */
int vm_call(struct vm *vm, enum vmm_op op, const struct buf *tail, int fd, struct error *err);
int vm_ask(struct vm *vm, const struct vmm_request *request, const struct buf *tail, int fd,
	   struct error *err);
/* A VMM_PAUSE after which memory can be saved. `frame` may be NULL. */
int vm_pause(struct vm *vm, const struct buf *frame, uint32_t patience_ms, struct error *err);
/* For a request that writes to a pipe: moves the bytes to a file, which the vmm never holds. */
int vm_fetch(struct vm *vm, const struct vmm_request *request, int file_fd, uint64_t len_max,
	     struct error *err);
