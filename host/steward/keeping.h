/*
 * keeping.h - what the data disk keeps of the recovery key: a hash of it, which encrypts backups
 * and tells the key when it is typed.
 */
#pragma once

#include "lib/bundle_protocol.h"
#include "lib/recovery.h"

/* `data_fd` is the top of a data disk. With `is_unseen`, keeping_show() will show the key, once. */
int keeping_store(int data_fd, const struct recovery_key *key, bool is_unseen, struct error *err);
/* For each boot. It first makes a key, if the data disk has none. */
int keeping_show(struct error *err);

void keeping_derive(const struct recovery_key *key, uint8_t backup_key[BACKUP_KEY_LEN]);
int keeping_read(uint8_t backup_key[BACKUP_KEY_LEN], struct error *err);
/* ERR_FORBIDDEN unless `typed` is this machine's. A wrong one is noted for the audit log. */
int keeping_check(const char *typed, const char *purpose, struct error *err);
