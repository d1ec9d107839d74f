/*
 * backup.h - the appliance's state as one encrypted stream.
 */
#pragma once

#include "lib/error.h"

/* Of BACKUP_DIR, which the supervisor has filled. */
int backup_send(int out_fd, struct error *err);
/* Fills RESTORE_DRAFT_DIR. `typed` is the recovery key of the machine that made the backup. */
int backup_receive(int in_fd, const char *typed, struct error *err);
/* At boot: puts RESTORE_DIR, if there is one, in place of the state. */
int backup_take_place(struct error *err);
