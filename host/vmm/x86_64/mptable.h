/*
 * mptable.h - the MultiProcessor Specification's tables, which tell a guest with no ACPI of its
 * processors and its I/O APIC.
 */
#pragma once

#include "lib/buf.h"

#define MPTABLE_GPA 0x9fc00UL /* the last KiB of base memory, where Linux looks */
#define MPTABLE_LEN_MAX KIB

/* Gives the bytes to put at MPTABLE_GPA. ISA interrupt n is wired to pin n. */
struct buf mptable_make(uint32_t vcpus);
