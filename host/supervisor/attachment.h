/*
 * attachment.h - a sandbox that is bound to a TAP, and keeping the kernel and `egress` in step with
 * its policy. For the event loop's thread only.
 */
#pragma once

#include "bpf/layout.h"
#include "flow_log.h"
#include "network.h"
#include "tenant.h"

struct attachment {
	struct link link; /* among its tenant's */
	struct tenant *tenant;
	uint32_t slot, ifindex;
	uint32_t peer; /* in the host's byte order */
	char id[SANDBOX_ID_SIZE];
	int gate;
	struct buf sealed;
	struct policy *own; /* NULL if `sealed` is empty */
	struct flow_log log;
	uint32_t unrecorded; /* as many as the log tells of */
};

struct attachment *attachment_of_slot(uint32_t slot);
struct attachment *attachment_of_peer(uint32_t peer);
const struct policy *attachment_request(const struct attachment *attachment);

/* With `resumes`, it keeps the peer address, and so the flows, that the TAP has for this id. */
struct attachment *attachment_new(const struct network_user *user, const struct buf *sealed,
				  bool resumes, struct error *err);
void attachment_free(struct attachment *attachment);
/* If this fails, it has either its old request or no network. */
int attachment_change(struct attachment *attachment, const struct buf *sealed, struct error *err);
/* Removes from the kernel all that belongs to no attachment. */
void attachment_prune(void);

/* Puts the tenant's ceiling in force. If this fails, the team has no network. */
int attachment_apply_ceiling(struct tenant *tenant, struct error *err);
void attachment_tell_secret(struct tenant *tenant, const struct team_secret *secret, bool gone);
/* Tells a new `egress` everything. */
void attachment_brief(void *tenant);
