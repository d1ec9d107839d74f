/*
 * guest.h - what the supervisor tells guest-init. It only writes frames: the vmm reads the answers.
 */
#pragma once

#include "record.h"
#include "vm.h"

/* Gives a restored guest the time, fresh entropy and its name. It blocks. */
int guest_renew(struct vm *vm, const char *sandbox_id, struct error *err);

/* Gives the FRAME_CONFIGURE of a sandbox. The profile's variables go over ours. `trust` is
 * certificates, or empty. */
struct buf guest_configuration(const char *sandbox_id, const char *template_id, const char *user,
			       const struct profile *profile, const char *trust);

/*
 * Runs a login shell as the SDKs do, so that a real command finds each page that it needs already
 * cached, mapped, and copied if it is written. It blocks.
 */
int guest_rehearse(struct vm *vm, const char *user, struct error *err);

/* Replaces the certificates that CONFIGURE gave it. It blocks. */
int guest_trust(struct vm *vm, const char *certificates, struct error *err);
