/*
 * identity.h - what must differ between clones of one saved guest: the time, randomness, names
 * and ids.
 */
#pragma once

#include "lib/buf.h"
#include "lib/guest_protocol.h"

/* Provides the files under /etc that Docker would, once at boot. */
int identity_open(struct error *err);

int identity_set_clock(uint64_t unix_ns, struct error *err);
/* From its return, nothing that the kernel generates is shared with another clone. */
int identity_reseed(const uint8_t entropy[GUEST_ENTROPY_LEN], struct error *err);

/*
 * Takes `id` as the host name, with a new machine id and boot id. Gives 0 if that was its id
 * already, and 1 if this guest is now another sandbox.
 */
int identity_adopt(const char *id, struct error *err);

/* Appends `hosts` with the line for `old_name` replaced by one for `name`. */
void identity_edit_hosts(struct buf *out, const char *hosts, const char *old_name,
			 const char *name);
