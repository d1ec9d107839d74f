/*
 * luks.h - the data partition's encryption.
 *
 * Its one key slot takes the recovery key. Each system slot has a token, in which the TPM has
 * sealed the volume key to that slot's system. With no TPM, a token holds the volume key openly.
 */
#pragma once

#include "layout.h"
#include "lib/recovery.h"
#include "tpm.h"

#define LUKS_DEVICE "/dev/mapper/data"
#define VOLUME_KEY_LEN 64

struct luks {
	struct crypt_device *device;
	uint8_t key[VOLUME_KEY_LEN];
};

void luks_close(struct luks *luks);
#define AUTO_LUKS __attribute__((cleanup(luks_close)))

/* This one knows the key. It has no token yet. */
int luks_format(struct luks *luks, const struct layout *layout, const struct recovery_key *recovery,
		struct error *err);
int luks_load(struct luks *luks, const struct layout *layout, struct error *err);
/* Destroys the header, and with it every copy of the key. */
int luks_destroy(const struct layout *layout, struct error *err);

/* Each finds the key. */
int luks_unlock(struct luks *luks, unsigned slot, struct error *err);
int luks_recover(struct luks *luks, const struct recovery_key *recovery, struct error *err);
/* From the running system, which has kept it. */
int luks_recall(struct luks *luks, struct error *err);

/* Makes LUKS_DEVICE, and keeps the key for luks_recall(). */
int luks_activate(struct luks *luks, struct error *err);
void luks_deactivate(struct luks *luks);

bool luks_has_open_key(struct luks *luks);
int luks_leave_key_open(struct luks *luks, struct error *err);
/* It also removes an open key. */
int luks_seal(struct luks *luks, unsigned slot, const uint8_t measurement[PCR_LEN],
	      struct error *err);
int luks_forget_slot(struct luks *luks, unsigned slot, struct error *err);
