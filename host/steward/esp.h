/*
 * esp.h - the EFI system partition: the loader, each slot's kernel, and the entries that name them.
 * Each function takes the mounted partition, and what it has written survives a power cut.
 *
 * A settled system has one entry. An update adds a second, which the loader prefers, and tries only
 * once. Removing the older entry is the instant at which the update takes hold.
 */
#pragma once

#include "layout.h"
#include "lib/buf.h"

#define ESP_LOADER "EFI/BOOT/BOOTX64.EFI"
#define ESP_FAILURE "redoubt/failure" /* why the system on trial gave up */
#define ESP_BLANK "redoubt/blank" /* the data partition is to be made afresh */

int esp_format(const struct disk *partition, struct error *err);
int esp_mount(const struct layout *layout, struct error *err);

int esp_write(int esp, const char *path, const void *bytes, size_t len, struct error *err);
/* Succeeds if it is not there. */
int esp_remove(int esp, const char *path, struct error *err);

int esp_write_kernel(int esp, unsigned slot, const struct buf *kernel, struct error *err);
/* It is on trial if the other slot has one. */
int esp_add_entry(int esp, unsigned slot, const char *version, struct error *err);
/* With its kernel. */
int esp_remove_entry(int esp, unsigned slot, struct error *err);
bool esp_is_on_trial(int esp, unsigned slot);
/* Leaves it as the only one. */
int esp_settle(int esp, unsigned slot, struct error *err);
