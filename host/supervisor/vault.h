/*
 * vault.h - secrets at rest: AES-256-GCM, under a key in a file of its own, so that a copy of the
 * database or of a saved sandbox gives none away.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* Reads the key from `dir`, or makes it. It blocks. */
int vault_setup(const char *dir, struct error *err);

/* Both append to `out`. What is sealed for one `context` opens for no other. Thread-safe. */
void vault_seal(const char *context, struct reader plain, struct buf *out);
int vault_open(const char *context, struct reader sealed, struct buf *out, struct error *err);

/* As buf_free(), for what must not linger. */
void vault_wipe(struct buf *b);
#define AUTO_WIPE __attribute__((cleanup(vault_wipe)))
