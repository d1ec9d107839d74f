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

/* The rest block. This one fails unless the shell line exits with 0. `option` is -c or -lc. */
int guest_run(struct vm *vm, const char *user, const char *option, const char *line,
	      uint32_t timeout_ms, struct error *err);
/*
 * Runs a login shell as the SDKs do, and `more` unless it is empty, so that a real command finds
 * each page that it needs already cached, mapped, and copied if it is written.
 */
int guest_rehearse(struct vm *vm, const char *user, const char *more, struct error *err);

/* Gives a built-in template its working directory, and starts a shell line as root. */
int guest_set_defaults(struct vm *vm, const char *workdir, const char *start, struct error *err);

int guest_freeze(struct vm *vm, struct error *err);
int guest_thaw(struct vm *vm, struct error *err);

/* Replaces the certificates that CONFIGURE gave it. */
int guest_trust(struct vm *vm, const char *certificates, struct error *err);
