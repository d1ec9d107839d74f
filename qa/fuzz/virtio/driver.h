/*
 * driver.h - a hostile guest's side of one virtio device, for the targets of this folder.
 *
 *   S                                            bring the device up as Linux does
 *   M  u16 offset, u8 length, u64 value          write a register
 *   m  u16 offset, u8 length                     read one
 *   W  u32 address, bytes                        write to memory
 *   O  u8 queue, (u64 address, u32 length, u16 flags)...   offer a chain
 *   K                                            kick
 *   X  (u8 reads to let pass, new bytes)...      race: change memory just as the device reads it
 *   N                                            take a snapshot of memory, and go on
 *   P                                            save the device, and go on with a restored one
 *   L  bytes                                     go on with one that is restored from these
 */
#pragma once

#include "common/target.h"
#include "virtio/devices.h"

/* A target of this folder defines this in place of `target`. Only `open` is required. */
extern const struct fuzzed_device {
	struct device *(*open)(const struct memory *memory);
	void (*step)(struct device *device, uint8_t op, struct reader args); /* any other step */
	void (*check)(void); /* after each step */
	void (*close)(struct device *device); /* it has been reset, and is about to be freed */
} fuzzed_device;
