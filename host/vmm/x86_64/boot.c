/*
 * boot.c - what a boot loader and firmware would leave in memory and in the registers.
 * Runs in: vmm. Trusts: the kernel is the system's own, but its addresses are checked all the same.
 */
#include "x86_64/boot.h"

#include <asm/bootparam.h>
#include <asm/e820.h>
#include <asm/processor-flags.h>
#include <elf.h>
#include <string.h>

#include "kvm.h"
#include "lib/file.h"
#include "x86_64/mptable.h"

#define GDT_GPA 0x1000UL
#define PAGE_TABLES_GPA 0x2000UL /* three pages */
#define PARAMS_GPA 0x7000UL
#define COMMAND_LINE_GPA 0x8000UL
#define COMMAND_LINE_MAX 2048
#define EXTENDED_MEMORY_GPA MIB

#define CODE_SELECTOR 0x10
#define DATA_SELECTOR 0x18
#define EFER_LONG_MODE (1U << 8 | 1U << 10) /* enabled, active */
#define PAGE_WRITABLE 0x3UL /* and present */
#define PAGE_HUGE 0x80UL

static int load_kernel(const struct memory *memory, int fd, uint64_t *entry, uint64_t *end,
		       struct error *err)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (fd_read_at(fd, &header, sizeof(header), 0) < 0 ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
	    header.e_phentsize != sizeof(segment))
		return fail(err, ERR_INVALID, "the guest's kernel is not an x86-64 ELF file");
	for (uint64_t i = 0; i < header.e_phnum; i++) {
		void *at;

		if (fd_read_at(fd, &segment, sizeof(segment),
			       header.e_phoff + i * sizeof(segment)) < 0)
			return fail_errno(err, "read the guest's kernel");
		if (segment.p_type != PT_LOAD)
			continue;
		at = memory_find(memory, segment.p_paddr, segment.p_memsz, true);
		if (!at || segment.p_filesz > segment.p_memsz ||
		    segment.p_paddr < EXTENDED_MEMORY_GPA)
			return fail(err, ERR_INVALID,
				    "the guest's kernel does not fit in its memory");
		if (fd_read_at(fd, at, segment.p_filesz, segment.p_offset) < 0)
			return fail_errno(err, "read the guest's kernel");
		*end = MAX(*end, segment.p_paddr + segment.p_memsz);
	}
	*entry = header.e_entry;
	return 0;
}

/* It goes at the top of low memory. */
static int load_initrd(const struct memory *memory, int fd, uint64_t floor,
		       struct setup_header *setup, struct error *err)
{
	uint64_t top = memory->regions[REGION_LOW_RAM].len;
	off_t len = lseek(fd, 0, SEEK_END);
	uint64_t room = ROUND_UP((uint64_t)len, PAGE_LEN);

	if (len < 0 || floor > top || room > top - floor)
		return fail(err, ERR_INVALID, "the guest's initrd does not fit in its memory");
	setup->ramdisk_image = (uint32_t)(top - room);
	setup->ramdisk_size = (uint32_t)len;
	if (fd_read_at(fd, memory_find(memory, top - room, room, true), (size_t)len, 0) < 0)
		return fail_errno(err, "read the guest's initrd");
	return 0;
}

static void add_range(struct boot_params *params, uint64_t gpa, uint64_t len, uint32_t type)
{
	if (len)
		params->e820_table[params->e820_entries++] =
			(struct boot_e820_entry){ gpa, len, type };
}

static void describe_memory(const struct memory *memory, struct boot_params *params)
{
	const struct region *low = &memory->regions[REGION_LOW_RAM];
	const struct region *high = &memory->regions[REGION_HIGH_RAM];

	add_range(params, 0, MPTABLE_GPA, E820_RAM);
	add_range(params, MPTABLE_GPA, EXTENDED_MEMORY_GPA - MPTABLE_GPA, E820_RESERVED);
	add_range(params, EXTENDED_MEMORY_GPA, low->len - EXTENDED_MEMORY_GPA, E820_RAM);
	add_range(params, high->gpa, high->len, E820_RAM);
}

/* Flat segments, and the first GiB mapped to itself. */
static void write_cpu_tables(uint8_t *ram)
{
	const size_t per_page = PAGE_LEN / sizeof(uint64_t);
	uint64_t *gdt = (uint64_t *)(void *)(ram + GDT_GPA);
	uint64_t *tables = (uint64_t *)(void *)(ram + PAGE_TABLES_GPA);

	gdt[CODE_SELECTOR / sizeof(*gdt)] = 0x00af9b000000ffff;
	gdt[DATA_SELECTOR / sizeof(*gdt)] = 0x00cf93000000ffff;
	tables[0] = (PAGE_TABLES_GPA + PAGE_LEN) | PAGE_WRITABLE;
	tables[per_page] = (PAGE_TABLES_GPA + 2 * PAGE_LEN) | PAGE_WRITABLE;
	for (size_t i = 0; i < per_page; i++)
		tables[2 * per_page + i] = i * 2 * MIB | PAGE_WRITABLE | PAGE_HUGE;
}

int boot_load(const struct memory *memory, int kernel_fd, int initrd_fd, const char *command_line,
	      uint32_t vcpus, uint64_t *entry, struct error *err)
{
	uint8_t *low = memory_find(memory, 0, EXTENDED_MEMORY_GPA, true);
	struct boot_params *params = (struct boot_params *)(void *)(low + PARAMS_GPA);
	AUTO_BUF struct buf mptable = mptable_make(vcpus);
	uint64_t kernel_end = EXTENDED_MEMORY_GPA;

	if (load_kernel(memory, kernel_fd, entry, &kernel_end, err) < 0 ||
	    load_initrd(memory, initrd_fd, kernel_end, &params->hdr, err) < 0)
		return -1;
	if (mptable.len > MPTABLE_LEN_MAX ||
	    !text_copy((char *)low + COMMAND_LINE_GPA, COMMAND_LINE_MAX, command_line))
		return fail(err, ERR_INTERNAL, "the guest's boot tables are too long");
	memcpy(low + MPTABLE_GPA, mptable.data, mptable.len);
	write_cpu_tables(low);
	describe_memory(memory, params);
	params->hdr.boot_flag = 0xaa55;
	params->hdr.header = 0x53726448; /* "HdrS" */
	params->hdr.type_of_loader = 0xff; /* one with no assigned number */
	params->hdr.cmd_line_ptr = COMMAND_LINE_GPA;
	return 0;
}

int boot_enter(int vcpu_fd, uint64_t entry, struct error *err)
{
	const struct kvm_segment flat = { .limit = UINT32_MAX, .present = 1, .s = 1, .g = 1 };
	struct kvm_regs regs = { .rip = entry, .rsi = PARAMS_GPA, .rflags = X86_EFLAGS_FIXED };
	struct kvm_sregs sregs;

	if (kvm_call(vcpu_fd, KVM_GET_SREGS, &sregs, err) < 0)
		return -1;
	sregs.cs = sregs.ds = flat;
	sregs.cs.selector = CODE_SELECTOR;
	sregs.cs.type = 0xb;
	sregs.cs.l = 1;
	sregs.ds.selector = DATA_SELECTOR;
	sregs.ds.type = 0x3;
	sregs.ds.db = 1;
	sregs.es = sregs.fs = sregs.gs = sregs.ss = sregs.ds;
	sregs.gdt = (struct kvm_dtable){ .base = GDT_GPA, .limit = DATA_SELECTOR + 7 };
	sregs.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_NE | X86_CR0_PG;
	sregs.cr3 = PAGE_TABLES_GPA;
	sregs.cr4 = X86_CR4_PAE;
	sregs.efer = EFER_LONG_MODE;
	if (kvm_call(vcpu_fd, KVM_SET_SREGS, &sregs, err) < 0)
		return -1;
	return kvm_call(vcpu_fd, KVM_SET_REGS, &regs, err);
}
