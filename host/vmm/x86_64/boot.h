/*
 * boot.h - starting Linux by its 64-bit boot protocol, with no firmware.
 */
#pragma once

#include "memory.h"

/* Loads an ELF kernel, its initrd and all tables into fresh RAM, and gives the entry point. */
int boot_load(const struct memory *memory, int kernel_fd, int initrd_fd, const char *command_line,
	      uint32_t vcpus, uint64_t *entry, struct error *err);
/* Puts the first vCPU there, in long mode. */
int boot_enter(int vcpu_fd, uint64_t entry, struct error *err);
