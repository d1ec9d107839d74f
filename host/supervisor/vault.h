/*
 * vault.h - secrets at rest: AES-256-GCM, under a key in a file of its own, so that a copy of the
 * database or of a saved sandbox gives none away.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define VAULT_KEY_LEN 32

/* Reads the key from `dir`, or makes it. It blocks. */
int vault_setup(const char *dir, struct error *err);

/* Both append to `out`. What is sealed for one `context` opens for no other. Thread-safe. */
void vault_seal(const char *context, struct reader plain, struct buf *out);
int vault_open(const char *context, struct reader sealed, struct buf *out, struct error *err);

/*
 * In a cluster, the cluster's key seals, and the keys that its nodes had before still open. These
 * two add keys, each once, and for one thread at a time. The second gives whether any was new.
 */
void vault_seal_with(const uint8_t key[VAULT_KEY_LEN]);
bool vault_add_keys(struct reader keys);
/* Appends them all, the appliance's own first. */
void vault_list_keys(struct buf *out);
/* As vault_seal(), but always with the key in the file. */
void vault_seal_as_own(const char *context, struct reader plain, struct buf *out);

/* As buf_free(), for what must not linger. */
void vault_wipe(struct buf *b);
#define AUTO_WIPE __attribute__((cleanup(vault_wipe)))
