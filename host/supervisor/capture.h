/*
 * capture.h - saving a guest's memory, processes and disk at one instant. All of these block.
 */
#pragma once

#include "vm.h"

enum {
	CAPTURE_MEMORY = 1,
	CAPTURE_DISK = 2, /* with the devices and a manifest: a whole saved machine */
	CAPTURE_WHOLE = CAPTURE_MEMORY | CAPTURE_DISK,
	CAPTURE_FREEZE = 4, /* so that no command runs in a restore until it has its own identity */
	CAPTURE_SYNC = 8, /* the guest flushes its disk first */
	CAPTURE_SHARE = 16, /* the guest goes on from the saved pages, not from copies of its own */
	CAPTURE_STANDBY = 32, /* only what can be shared is saved, and the guest stays stopped */
};

struct capture {
	unsigned flags;
	int dir_fd; /* an empty directory, for the files */

	/* Results. */
	bool synced;
	uint32_t layers_before;
	bool is_paused, is_taken;
};

/*
 * The slot must have a chain. The guest is left paused, whether or not this works. Nothing is
 * flushed but the disk's blocks, which cannot be cloned otherwise.
 */
int capture_take(struct capture *capture, struct vm *vm, const struct builtin_template *machine,
		 struct error *err);
/* Lets the guest go on. If this cannot be done, the vm is marked broken. */
void capture_end(struct capture *capture, struct vm *vm);
