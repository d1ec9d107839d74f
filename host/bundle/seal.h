/*
 * seal.h - the outside of a backup. docs/recovery.md has the format.
 */
#pragma once

#include "lib/error.h"

/* `key_fd` gives BACKUP_KEY_LEN bytes. */
int seal(int in_fd, int out_fd, int key_fd, struct error *err);
int unseal(int in_fd, int out_fd, int key_fd, struct error *err);
