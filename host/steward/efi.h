/*
 * efi.h - what the firmware and the loader say, and the firmware's list of what to boot.
 */
#pragma once

#include "disk.h"

bool efi_is_present(void);
bool efi_has_secure_boot(void);
/* One of systemd-boot's variables, in lower case. */
int efi_read_loader_text(const char *name, char *to, size_t size, struct error *err);
/* Has the firmware try the loader on this partition first. */
int efi_boot_first(const struct disk *esp, struct error *err);
