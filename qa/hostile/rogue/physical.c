/*
 * physical.c - reading and writing the guest's physical addresses, as its kernel can.
 *
 * The guest kernel has no /dev/mem, modules or kexec, so root alone cannot reach a device's
 * registers. The test stands in for a flaw in that kernel: from outside, it points the first entry
 * of one of our page tables at the table itself. We fill in the other entries.
 *
 *   set GPA VALUE     writes 32 bits
 *   get GPA           prints 32 bits
 *   await GPA VALUE   waits until they are that
 *   flood GPA STEP    writes to six addresses until more input comes, and prints how many rounds
 *   vsock FORGERY     has forger.c send packets: the five numbers are those of a struct forgery
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kernel-page-flags.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base.h"
#include "rogue.h"

#define PAGE 4096UL
#define ENTRIES 512UL
#define TABLE_SPAN (ENTRIES * PAGE)
#define ENTRY_FLAGS 0x67 /* present, writable, for user mode, accessed, dirty */
#define FRAMES_MAX (GIB / PAGE)
#define DEVICES 6
#define ROUNDS_MIN 1000U
#define ROUNDS_MAX 10000000U
#define AWAIT_MS 60000

static uint8_t *window; /* what the table maps: itself, then the pages that were asked for */
static uint64_t mapped[ENTRIES];
static size_t mapped_count = 1;

static uint64_t gpa_of(volatile uint8_t *page)
{
	AUTO_FD int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	*page = 0;
	if (pread(fd, &entry, sizeof(entry), (off_t)((uintptr_t)page / PAGE * sizeof(entry))) <= 0)
		rogue_fail("read the page map");
	return (entry & ((1UL << 55) - 1)) * PAGE;
}

static void read_frame_flags(uint64_t *flags)
{
	AUTO_FD int fd = open("/proc/kpageflags", O_RDONLY);

	if (read(fd, flags, FRAMES_MAX * sizeof(*flags)) <= 0)
		rogue_fail("read the frames' flags");
}

/* Gives the one frame that becomes a page table when `page` is first touched, or else 0. */
static uint64_t find_table(volatile uint8_t *page)
{
	static uint64_t before[FRAMES_MAX], after[FRAMES_MAX];
	uint64_t table_gpa = 0;
	unsigned found = 0;

	/* So that reading the flags makes no table of its own. */
	for (size_t i = 0; i < FRAMES_MAX; i += TABLE_SPAN / sizeof(*after) / 2)
		((volatile uint64_t *)after)[i] = 0;
	((volatile uint64_t *)after)[FRAMES_MAX - 1] = 0;
	read_frame_flags(before);
	*page = 0;
	read_frame_flags(after);
	for (size_t i = 0; i < FRAMES_MAX; i++) {
		if (after[i] & ~before[i] & 1UL << KPF_PGTABLE) {
			table_gpa = i * PAGE;
			found++;
		}
	}
	return found == 1 ? table_gpa : 0;
}

static void announce(void)
{
	const size_t tries = 8;
	uint8_t *area = mmap(NULL, (tries + 2) * TABLE_SPAN, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t ring_gpa, data_gpa, table_gpa = 0;

	if (area == MAP_FAILED || mlock(area, 2 * PAGE) < 0)
		rogue_fail("map a window");
	ring_gpa = gpa_of(area);
	data_gpa = gpa_of(area + PAGE);
	window = area + TABLE_SPAN - (uintptr_t)area % TABLE_SPAN;
	for (size_t i = 0; i < tries && !table_gpa; i++) {
		window += TABLE_SPAN;
		table_gpa = find_table(window + TABLE_SPAN - PAGE);
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", table_gpa,
	       gpa_of(window + TABLE_SPAN - PAGE), ring_gpa, data_gpa);
}

/* An entry is written only once, so no TLB holds an earlier one. */
volatile uint32_t *physical_word(uint64_t gpa)
{
	const uint64_t entry = (gpa - gpa % PAGE) | ENTRY_FLAGS;
	size_t index = 1;

	while (index < mapped_count && mapped[index] != entry)
		index++;
	if (index == ENTRIES - 1)
		rogue_fail("map one more page");
	if (index == mapped_count) {
		mapped[mapped_count++] = entry;
		((volatile uint64_t *)(void *)window)[index] = entry;
	}
	return (volatile uint32_t *)(void *)(window + index * PAGE + gpa % PAGE);
}

static void await(uint64_t gpa, uint64_t value)
{
	for (int waited_ms = 0; *physical_word(gpa) != value; waited_ms++) {
		if (waited_ms == AWAIT_MS)
			rogue_fail("await the device");
		usleep(1000);
	}
}

static void flood(uint64_t gpa, uint64_t step)
{
	unsigned rounds = 0;

	puts("flooding");
	for (; rounds < ROUNDS_MIN || (rounds < ROUNDS_MAX && !rogue_is_interrupted()); rounds++)
		for (uint64_t i = 0; i < DEVICES; i++)
			*physical_word(gpa + i * step) = rounds;
	printf("%u\n", rounds);
}

static uint64_t take_number(char **text)
{
	return strtoull(*text, text, 0);
}

static void forge(uint64_t receive_gpa, uint64_t transmit_gpa, char *rest)
{
	struct forgery forgery = { .receive_gpa = receive_gpa, .transmit_gpa = transmit_gpa };

	forgery.notify_gpa = take_number(&rest);
	forgery.packet_gpa = take_number(&rest);
	forgery.len = take_number(&rest);
	forger_send(&forgery);
}

static void obey(char *line)
{
	char *rest = line + strcspn(line, " ");
	const uint64_t gpa = take_number(&rest), value = take_number(&rest);

	if (line[0] == 's')
		*physical_word(gpa) = (uint32_t)value;
	else if (line[0] == 'g')
		printf("%" PRIu32 "\n", *physical_word(gpa));
	else if (line[0] == 'a')
		await(gpa, value);
	else if (line[0] == 'f')
		flood(gpa, value);
	else if (line[0] == 'v')
		forge(gpa, value, rest);
}

int physical_serve(void)
{
	char line[80];

	announce();
	while (fgets(line, sizeof(line), stdin))
		obey(line);
	/* The kernel would take the entries for pages of ours, and free them. */
	while (mapped_count--)
		((volatile uint64_t *)(void *)window)[mapped_count] = 0;
	return 0;
}
