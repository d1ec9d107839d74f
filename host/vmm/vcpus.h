/*
 * vcpus.h - a machine's processors: a thread each, for life, since KVM is slow to change one.
 */
#pragma once

#include <pthread.h>

#include "kvm.h"
#include "lib/vmm_protocol.h"

struct vcpu {
	struct vcpus *all;
	struct kvm_run *run;
	pthread_t thread;
};

struct vcpus {
	/* Both run on vCPU threads. access() completes a port or MMIO exit; end() does not return.
	 */
	void (*access)(struct vcpus *, struct kvm_run *);
	void (*end)(const struct error *cause);

	uint32_t count;
	int fds[VMM_VCPUS_MAX];
	struct vcpu each[VMM_VCPUS_MAX];
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool paused;
	uint32_t parked;
};

/* Makes them, paused. `vcpus` has its two functions set. */
int vcpus_open(struct vcpus *vcpus, int kvm_fd, int vm_fd, uint32_t count, struct error *err);
/* Returns when each has completed its last access and is out of KVM. */
void vcpus_pause(struct vcpus *vcpus);
void vcpus_resume(struct vcpus *vcpus);
