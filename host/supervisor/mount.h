/*
 * mount.h - a sandbox's mounts of volumes. For the event loop's thread only, but for mount_sync().
 *
 * Each is one stream, from the vmm to the volume's server. We keep a copy of one end, and never
 * read it: when it hangs up, whatever the cause, the two are joined by a new one.
 */
#pragma once

#include "sandbox.h"

/* Checks a create's list of name and path, and gives the sandbox's PART_MOUNTS. */
int mount_prepare(const char *team, struct text_list asked, struct buf *mounts, struct error *err);
/* Whether a guest's failure to start is its refusal of a mount's path. */
bool mount_is_blamed(const struct profile *profile, const struct error *failure);
/* Gives one of the team's that has it mounted, running or not, or NULL. */
const struct sandbox *mount_find_user(const char *team, const char *volume);

/* For one whose guest has been configured, and whose vmm is not a job's. It may be repeated. */
void mount_join(struct sandbox *sandbox);
/* Ends its streams, if it has any. */
void mount_part(struct sandbox *sandbox);
/* For when a volume's server has died. */
void mount_rejoin(const char *volume);

/* Makes all that a stopped guest has written to its volumes survive a power cut. It blocks. */
int mount_sync(const struct profile *profile, struct error *err);
