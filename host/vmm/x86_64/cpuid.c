/*
 * cpuid.c - filtering, numbering and comparing CPUID tables, for Intel and AMD alike.
 * Runs in: vmm.
 */
#include "x86_64/cpuid.h"

#include <asm/kvm_para.h>

#define BIT(n) (1U << (n))
#define ALL UINT32_MAX

enum reg { EAX, EBX, ECX, EDX };

#define LEAF_FEATURES 1
#define LEAF_INTEL_CACHES 4
#define LEAF_TOPOLOGY 0xb
#define LEAF_XSAVE 0xd
#define LEAF_AMD_SIZES 0x80000008
#define LEAF_AMD_CACHES 0x8000001d
#define LEAF_AMD_TOPOLOGY 0x8000001e

#define XSAVE BIT(26) /* of leaf 1, ECX */
#define OSXSAVE BIT(27)
#define MULTICORE BIT(28) /* of leaf 1, EDX */

/* Asynchronous page faults are left out: they make private copies of pages that are only read. */
#define PARAVIRT_FEATURES                                                                     \
	(BIT(KVM_FEATURE_NOP_IO_DELAY) | BIT(KVM_FEATURE_CLOCKSOURCE2) |                      \
	 BIT(KVM_FEATURE_STEAL_TIME) | BIT(KVM_FEATURE_PV_EOI) | BIT(KVM_FEATURE_PV_UNHALT) | \
	 BIT(KVM_FEATURE_PV_TLB_FLUSH) | BIT(KVM_FEATURE_PV_SEND_IPI) |                       \
	 BIT(KVM_FEATURE_PV_SCHED_YIELD) | BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT))

/* Each applies to the leaf's first entry. */
static const struct edit {
	uint32_t leaf;
	enum reg reg;
	uint32_t clear, set;
} edits[] = {
	{ 1, ECX, .clear = BIT(5) | BIT(6) }, /* VMX, SMX */
	{ 1, ECX, .clear = BIT(2) | BIT(4) | BIT(15) }, /* debug store, performance capabilities */
	{ 1, EDX, .clear = BIT(21) }, /* debug store */
	{ 1, ECX, .clear = BIT(3) }, /* MWAIT */
	{ 1, ECX, .set = BIT(21) | BIT(24) | BIT(31) }, /* x2APIC, TSC deadline, a hypervisor */
	{ 6, EAX, .clear = ALL,
	  .set = BIT(2) }, /* the APIC timer always runs, so no PIT is needed */
	{ 7, EBX, .clear = BIT(2) | BIT(25) }, /* SGX, processor trace */
	{ 7, ECX, .clear = BIT(5) | BIT(30) }, /* UMWAIT, SGX launch control */
	{ 7, EDX, .clear = BIT(19) }, /* last branch records */
	{ 7, EDX, .clear = BIT(22) | BIT(24) | BIT(25) }, /* AMX, whose state we do not ask for */
	{ KVM_CPUID_FEATURES, EAX, .clear = ~PARAVIRT_FEATURES },
	{ 0x80000001, ECX, .clear = BIT(2) | BIT(12) }, /* SVM, SKINIT */
	{ 0x80000001, ECX, .clear = BIT(23) | BIT(29) }, /* core counters, MWAITX */
};

/* Counters; SGX; trace; topology, which we give anew; SVM; memory encryption; AMD's counters. */
static const uint32_t hidden_leaves[] = {
	0xa, 0x12, 0x14, LEAF_TOPOLOGY, 0x1f, 0x8000000a, 0x8000001f, 0x80000022,
};

/* The words in which each bit is a feature that a running guest may have come to rely on. */
static const struct feature_word {
	uint32_t leaf, index;
	enum reg reg;
	uint32_t ignored;
} feature_words[] = {
	{ 1, 0, ECX, OSXSAVE },	   { 1, 0, EDX, MULTICORE },  { 7, 0, EBX, 0 },
	{ 7, 0, ECX, 0 },	   { 7, 0, EDX, 0 },	      { 7, 1, EAX, 0 },
	{ 7, 1, EDX, 0 },	   { 7, 2, EDX, 0 },	      { LEAF_XSAVE, 0, EAX, 0 },
	{ LEAF_XSAVE, 0, EDX, 0 }, { LEAF_XSAVE, 1, EAX, 0 }, { LEAF_XSAVE, 1, ECX, 0 },
	{ 0x80000001, 0, ECX, 0 }, { 0x80000001, 0, EDX, 0 }, { LEAF_AMD_SIZES, 0, EBX, 0 },
	{ 0x80000007, 0, EDX, 0 }, { 0x80000021, 0, EAX, 0 }, { KVM_CPUID_FEATURES, 0, EAX, 0 },
};

static uint32_t word_of(const struct kvm_cpuid_entry2 *entry, enum reg reg)
{
	return (uint32_t[]){ entry->eax, entry->ebx, entry->ecx, entry->edx }[reg];
}

const struct kvm_cpuid_entry2 *cpuid_find(const struct cpuid *cpuid, uint32_t leaf, uint32_t index)
{
	static const struct kvm_cpuid_entry2 absent;

	for (uint32_t i = 0; i < cpuid->count; i++)
		if (cpuid->entries[i].function == leaf && cpuid->entries[i].index == index)
			return &cpuid->entries[i];
	return &absent;
}

static bool is_hidden(uint32_t leaf)
{
	for (size_t i = 0; i < ARRAY_LEN(hidden_leaves); i++)
		if (hidden_leaves[i] == leaf)
			return true;
	return false;
}

void cpuid_filter(struct cpuid *cpuid)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < cpuid->count; i++) {
		struct kvm_cpuid_entry2 entry = cpuid->entries[i];
		uint32_t *words[] = { &entry.eax, &entry.ebx, &entry.ecx, &entry.edx };

		for (const struct edit *edit = edits; edit < edits + ARRAY_LEN(edits); edit++)
			if (edit->leaf == entry.function && entry.index == 0)
				*words[edit->reg] = (*words[edit->reg] & ~edit->clear) | edit->set;
		if (!is_hidden(entry.function))
			cpuid->entries[kept++] = entry;
	}
	for (uint32_t level = 0; level < 2 && kept < CPUID_ENTRIES_MAX; level++)
		cpuid->entries[kept++] = (struct kvm_cpuid_entry2){
			.function = LEAF_TOPOLOGY,
			.index = level,
			.flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
		};
	cpuid->count = kept;
}

/* The first two levels are each core's own; the third is shared by all. */
static void set_cache_sharing(struct kvm_cpuid_entry2 *entry, uint32_t core_bits)
{
	uint32_t last_core = BIT(core_bits) - 1;
	uint32_t level = entry->eax >> 5 & 7;

	entry->eax &= BIT(14) - 1;
	if (level >= 3)
		entry->eax |= last_core << 14;
	if (level && entry->function == LEAF_INTEL_CACHES)
		entry->eax |= last_core << 26;
}

static bool is_intel(const struct cpuid *cpuid)
{
	return cpuid_find(cpuid, 0, 0)->ebx == 0x756e6547; /* "Genu" */
}

void cpuid_set_topology(struct cpuid *cpuid, uint32_t vcpu, uint32_t vcpus)
{
	uint32_t core_bits = vcpus > 1 ? 32 - (uint32_t)__builtin_clz(vcpus - 1) : 0;

	for (struct kvm_cpuid_entry2 *e = cpuid->entries; e < cpuid->entries + cpuid->count; e++) {
		switch (e->function) {
		case LEAF_FEATURES:
			e->ebx = vcpu << 24 | BIT(core_bits) << 16 | (e->ebx & 0xffff);
			e->edx = vcpus > 1 ? e->edx | MULTICORE : e->edx & ~MULTICORE;
			break;
		case LEAF_INTEL_CACHES:
		case LEAF_AMD_CACHES:
			set_cache_sharing(e, core_bits);
			break;
		case LEAF_TOPOLOGY: /* threads of a core, then cores of a package */
			e->eax = e->index ? core_bits : 0;
			e->ebx = e->index ? vcpus : 1;
			e->ecx = (e->index + 1) << 8 | e->index;
			e->edx = vcpu;
			break;
		case LEAF_AMD_SIZES:
			e->ecx = is_intel(cpuid) ? 0 : core_bits << 12 | (vcpus - 1);
			break;
		case LEAF_AMD_TOPOLOGY:
			e->eax = vcpu;
			e->ebx = vcpu;
			e->ecx = 0;
			break;
		default:
			break;
		}
	}
}

static int check_features(const struct cpuid *saved, const struct cpuid *host, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(feature_words); i++) {
		const struct feature_word *word = &feature_words[i];
		uint32_t missing = word_of(cpuid_find(saved, word->leaf, word->index), word->reg) &
				   ~word_of(cpuid_find(host, word->leaf, word->index), word->reg) &
				   ~word->ignored;

		if (missing)
			return fail(err, ERR_INCOMPATIBLE,
				    "this processor lacks CPUID leaf %#x.%u, E%cX bit %d",
				    word->leaf, word->index, 'A' + word->reg,
				    __builtin_ctz(missing));
	}
	return 0;
}

/* The guest's kernel has learnt each component's size and place, and keeps tasks' state so. */
static int check_xsave_layout(const struct cpuid *saved, const struct cpuid *host,
			      struct error *err)
{
	for (uint32_t component = 2; component < 64; component++) {
		const struct kvm_cpuid_entry2 *was = cpuid_find(saved, LEAF_XSAVE, component);
		const struct kvm_cpuid_entry2 *now = cpuid_find(host, LEAF_XSAVE, component);

		if (was->eax && (was->eax != now->eax || was->ebx != now->ebx))
			return fail(err, ERR_INCOMPATIBLE,
				    "this processor lays out XSAVE component %u otherwise",
				    component);
	}
	return 0;
}

static bool is_compared(uint32_t leaf)
{
	for (size_t i = 0; i < ARRAY_LEN(feature_words); i++)
		if (feature_words[i].leaf == leaf)
			return true;
	return false;
}

/*
 * KVM lets an entry that is not marked as indexed answer for any index, and finds hypervisors'
 * leaves by their signatures. Either would give a guest features that were never compared.
 */
static bool could_be_ours(const struct kvm_cpuid_entry2 *entry)
{
	const uint32_t leaf = entry->function;
	const bool is_indexed = entry->flags & KVM_CPUID_FLAG_SIGNIFCANT_INDEX;

	if (is_compared(leaf))
		return leaf == 7 || leaf == LEAF_XSAVE ? is_indexed : entry->index == 0;
	return leaf == LEAF_TOPOLOGY ||
	       !(is_hidden(leaf) || (leaf > KVM_CPUID_FEATURES && leaf < 0x80000000));
}

int cpuid_check(const struct cpuid *saved, const struct cpuid *host, struct error *err)
{
	uint32_t saved_bits = cpuid_find(saved, LEAF_AMD_SIZES, 0)->eax & 0xff;
	uint32_t host_bits = cpuid_find(host, LEAF_AMD_SIZES, 0)->eax & 0xff;

	for (uint32_t i = 0; i < saved->count; i++)
		if (!could_be_ours(&saved->entries[i]))
			return fail(err, ERR_INVALID,
				    "no guest is given the saved CPUID leaf %#x.%u",
				    saved->entries[i].function, saved->entries[i].index);
	if (cpuid_find(saved, 0, 0)->ebx != cpuid_find(host, 0, 0)->ebx)
		return fail(err, ERR_INCOMPATIBLE, "this processor is from another vendor");
	if (saved_bits > host_bits)
		return fail(err, ERR_INCOMPATIBLE, "this processor has %u address bits, not %u",
			    host_bits, saved_bits);
	return check_features(saved, host, err) < 0 ? -1 : check_xsave_layout(saved, host, err);
}

bool cpuid_has_xsave(const struct cpuid *cpuid)
{
	return cpuid_find(cpuid, LEAF_FEATURES, 0)->ecx & XSAVE;
}

size_t cpuid_xsave_len(int capability)
{
	return MAX((size_t)MAX(capability, 0), sizeof(struct kvm_xsave));
}
