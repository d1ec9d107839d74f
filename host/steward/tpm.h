/*
 * tpm.h - sealing a key to one system on this machine.
 *
 * It is released only while PCR 7 (Secure Boot and its keys) is as it was at the sealing, PCR 11
 * (the kernel, its initrd and its command line) has a given value, and PCR 12 (whatever else the
 * loader passed on) is empty.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define PCR_LEN 32

/* One of version 2.0, with its SHA-256 bank on. */
bool tpm_is_present(void);
/* PCR 11. */
int tpm_measure(uint8_t measurement[PCR_LEN], struct error *err);

/* Both append to `out`. The key crosses the TPM's bus encrypted. */
int tpm_seal(struct reader key, const uint8_t measurement[PCR_LEN], struct buf *out,
	     struct error *err);
int tpm_unseal(struct reader sealed, struct buf *out, struct error *err);

/* Changes PCR 11, so that nothing is released until the next boot. */
int tpm_lock(struct error *err);
