/*
 * cpu_state.h - saving and restoring one vCPU, after its CPUID has been set.
 */
#pragma once

#include "lib/buf.h"
#include "x86_64/cpuid.h"
#include "x86_64/msr.h"

/* What this host's vCPUs are made of. */
struct cpu_model {
	struct cpuid cpuid;
	struct msrs msrs; /* their names alone */
	size_t xsave_len;
};

int cpu_state_save(const struct cpu_model *model, int vcpu_fd, struct buf *out, struct error *err);
int cpu_state_restore(const struct cpu_model *model, int vcpu_fd, struct reader *r,
		      struct error *err);
