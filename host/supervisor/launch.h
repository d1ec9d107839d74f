/*
 * launch.h - giving a sandbox a new vmm from a saved machine: its first, or one in place of the
 * one that it has, which runs on if this fails.
 */
#pragma once

#include "operation.h"

struct launch {
	struct operation operation;

	/* For the caller to fill in. This one runs on the job's thread, and gives a directory. */
	int (*open_source)(struct launch *, struct error *);
	bool from_disk; /* whatever memory was saved */
	bool is_stranger; /* the saved guest was another sandbox, and needs this one's settings */
	bool is_throwaway; /* it gets no network or volumes, and its commands stay frozen */
	/* Called as finish() is. If it worked, the sandbox has the new vmm, not yet on record. */
	void (*finish)(struct launch *, const struct error *failure);

	char *trust;
	struct vm vm;
	struct manifest manifest;
	bool old_is_stopped;
};

/* As operation_new(). */
void *launch_new(size_t size, struct sandbox *sandbox, struct call *call);
void launch_start(struct launch *launch);

/* An open_source() for a sandbox whose history has been begun for it. */
int launch_open_origin(struct launch *launch, struct error *err);
/* For finish(), of a sandbox that is LAUNCHING: it runs, or it ends and `err` says why. */
int launch_conclude(struct launch *launch, const struct error *failure, uint32_t timeout_s,
		    struct error *err);
