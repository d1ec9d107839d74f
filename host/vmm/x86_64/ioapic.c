/*
 * ioapic.c - the registers of an 82093AA.
 * Runs in: vmm. Trusts: no register index, whether from the guest or from saved state.
 */
#include "x86_64/ioapic.h"

enum { OFFSET_SELECT = 0, OFFSET_WINDOW = 0x10 };
enum { INDEX_ID, INDEX_VERSION, INDEX_ARBITRATION, INDEX_ROUTES = 0x10 };

#define ROUTE_VECTOR_AND_MODE 0x7ffU
#define ROUTE_LOGICAL (1U << 11)
#define ROUTE_READ_ONLY (1U << 12 | 1U << 14) /* delivery status, remote IRR */
#define ROUTE_MASKED (1U << 16)
#define MSI_LOGICAL (1U << 2)

void ioapic_reset(struct ioapic *ioapic)
{
	for (unsigned pin = 0; pin < IOAPIC_PINS; pin++)
		ioapic->state.routes[pin][0] = ROUTE_MASKED;
}

void ioapic_raise(struct ioapic *ioapic, unsigned pin)
{
	uint32_t low = ioapic->state.routes[pin][0];
	uint32_t destination = ioapic->state.routes[pin][1] >> 24;

	if (low & ROUTE_MASKED) {
		ioapic->state.pending |= 1U << pin;
		return;
	}
	ioapic->state.pending &= ~(1U << pin);
	ioapic->send(ioapic,
		     LAPIC_GPA | destination << 12 | (low & ROUTE_LOGICAL ? MSI_LOGICAL : 0),
		     low & ROUTE_VECTOR_AND_MODE);
}

uint32_t ioapic_read(const struct ioapic *ioapic, uint64_t offset)
{
	uint32_t index = ioapic->state.selected;
	uint32_t word = index - INDEX_ROUTES;

	if (offset != OFFSET_WINDOW)
		return offset == OFFSET_SELECT ? index : 0;
	if (index == INDEX_ID || index == INDEX_ARBITRATION)
		return ioapic->state.id;
	if (index == INDEX_VERSION)
		return (IOAPIC_PINS - 1) << 16 | IOAPIC_VERSION;
	return word < 2 * IOAPIC_PINS ? ioapic->state.routes[word / 2][word % 2] : 0;
}

void ioapic_write(struct ioapic *ioapic, uint64_t offset, uint32_t value)
{
	uint32_t word = ioapic->state.selected - INDEX_ROUTES;

	if (offset == OFFSET_SELECT)
		ioapic->state.selected = value & 0xff;
	if (offset != OFFSET_WINDOW)
		return;
	if (ioapic->state.selected == INDEX_ID)
		ioapic->state.id = value & 0xff000000;
	if (word >= 2 * IOAPIC_PINS)
		return;
	ioapic->state.routes[word / 2][word % 2] = word % 2 ? value : value & ~ROUTE_READ_ONLY;
	if (ioapic->state.pending & 1U << word / 2)
		ioapic_raise(ioapic, word / 2);
}
