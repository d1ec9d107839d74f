/*
 * ioapic.h - an I/O APIC for edge interrupts, which it turns into MSIs.
 *
 * KVM's own comes with a pair of PICs, and making them waits for four SRCU grace periods; this one
 * is a table, so a restore is a copy.
 */
#pragma once

#include "lib/base.h"

#define IOAPIC_GPA 0xfec00000UL
#define IOAPIC_LEN 0x20
#define IOAPIC_PINS 24
#define IOAPIC_VERSION 0x11
#define LAPIC_GPA 0xfee00000UL

/* The caller serialises all calls. */
struct ioapic {
	void (*send)(struct ioapic *, uint32_t address, uint32_t data);
	struct {
		uint32_t selected, id;
		uint32_t pending; /* a bit for each pin that was raised while masked */
		uint32_t routes[IOAPIC_PINS][2]; /* low word, high word */
	} state;
};

void ioapic_reset(struct ioapic *ioapic);
void ioapic_raise(struct ioapic *ioapic, unsigned pin);
uint32_t ioapic_read(const struct ioapic *ioapic, uint64_t offset);
void ioapic_write(struct ioapic *ioapic, uint64_t offset, uint32_t value);
