/*
 * proposal.h - one transaction of etcd. Each change names the revision that it was decided on, so a
 * proposal that is late, or is made twice, changes nothing. A zeroed one is empty.
 */
#pragma once

#include "node/entry.h"

struct proposal {
	struct buf steps;
	size_t guards, changes;
	/* It is not held to this node's being a live member, as it is what makes it one. */
	bool is_of_stranger;
};

void proposal_free(struct proposal *proposal);
#define AUTO_PROPOSAL __attribute__((cleanup(proposal_free)))

/* `revision` is that of the entry as it is now, or 0 if there is none. So is entry->revision. */
void proposal_guard(struct proposal *proposal, enum kind kind, const char *name, uint64_t revision);
void proposal_put(struct proposal *proposal, const struct etcd_entry *entry);
void proposal_delete(struct proposal *proposal, enum kind kind, const char *name,
		     uint64_t revision);
/* Whether one more change might not fit. */
bool proposal_is_full(const struct proposal *proposal);

/* The revision of this node's KIND_LIVE, or 0. A node that others have given up changes nothing. */
void proposal_set_fence(uint64_t revision);

/*
 * These two block, and empty the proposal. ERR_CONFLICT says that nothing was changed; after any
 * other failure it may be yet. While etcd is known to be out of reach, they fail at once.
 */
int proposal_send(struct proposal *proposal, uint64_t *revision, struct error *err);
/* This one returns once the mirror has the change, or the one that conflicted with it. */
int proposal_commit(struct proposal *proposal, struct error *err);

/* Commits it in a job, for the event loop's thread. `done` may be NULL. */
typedef void proposal_done_fn(void *context, const struct error *failure);
void proposal_start(struct proposal *proposal, proposal_done_fn *done, void *context);
/* The same, unless it is empty. `*is_busy` is true meanwhile, and a failure is left to a retry. */
void proposal_try(struct proposal *proposal, bool *is_busy);
