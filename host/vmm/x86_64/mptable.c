/*
 * mptable.c - version 1.4 of the tables.
 * Runs in: vmm.
 */
#include "x86_64/mptable.h"

#include "x86_64/ioapic.h"

#define REVISION 4
#define POINTER_LEN 16
#define POINTER_CHECKSUM_AT 10
#define HEADER_LEN 44
#define HEADER_CHECKSUM_AT 7
#define ISA_INTERRUPTS 16
#define LAPIC_VERSION 0x14

enum { ENTRY_PROCESSOR, ENTRY_BUS, ENTRY_IOAPIC, ENTRY_INTERRUPT };
enum { ENABLED = 1, BOOTS = 2 };

static void add_bytes(struct buf *out, const uint8_t bytes[4])
{
	buf_add(out, bytes, 4);
}

static void seal(uint8_t *bytes, size_t len, size_t checksum_at)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < len; i++)
		sum = (uint8_t)(sum + bytes[i]);
	bytes[checksum_at] = (uint8_t)-sum;
}

static struct buf make_entries(uint8_t vcpus)
{
	static const uint8_t no_signature[16];
	const uint8_t ioapic_id = vcpus;
	struct buf out = { 0 };

	for (uint8_t id = 0; id < vcpus; id++) {
		add_bytes(&out, (uint8_t[]){ ENTRY_PROCESSOR, id, LAPIC_VERSION,
					     id ? ENABLED : ENABLED | BOOTS });
		buf_add(&out, no_signature, sizeof(no_signature));
	}
	buf_u16(&out, ENTRY_BUS); /* number 0 */
	buf_add(&out, "ISA   ", 6);
	add_bytes(&out, (uint8_t[]){ ENTRY_IOAPIC, ioapic_id, IOAPIC_VERSION, ENABLED });
	buf_u32(&out, IOAPIC_GPA);
	for (uint8_t pin = 0; pin < ISA_INTERRUPTS; pin++) {
		buf_u32(&out,
			ENTRY_INTERRUPT); /* vectored; triggered as on its bus: a rising edge */
		add_bytes(&out, (uint8_t[]){ 0, pin, ioapic_id, pin });
	}
	return out;
}

struct buf mptable_make(uint32_t vcpus)
{
	AUTO_BUF struct buf entries = make_entries((uint8_t)vcpus);
	struct buf out = { 0 };

	buf_add(&out, "_MP_", 4);
	buf_u32(&out, MPTABLE_GPA + POINTER_LEN);
	add_bytes(&out, (uint8_t[]){ POINTER_LEN / 16, REVISION, 0, 0 });
	buf_u32(&out, 0);

	buf_add(&out, "PCMP", 4);
	buf_u16(&out, (uint16_t)(HEADER_LEN + entries.len));
	buf_u16(&out, REVISION); /* and the checksum */
	buf_add(&out, "Redoubt microVM     ", 20);
	buf_u32(&out, 0); /* no table of our own */
	buf_u16(&out, 0);
	buf_u16(&out, (uint16_t)(vcpus + 2 + ISA_INTERRUPTS));
	buf_u32(&out, LAPIC_GPA);
	buf_u32(&out, 0); /* no extended table */
	buf_add(&out, entries.data, entries.len);

	seal(out.data, POINTER_LEN, POINTER_CHECKSUM_AT);
	seal(out.data + POINTER_LEN, out.len - POINTER_LEN, HEADER_CHECKSUM_AT);
	return out;
}
