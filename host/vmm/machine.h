/*
 * machine.h - one microVM, put together from the descriptors of vmm_protocol.h.
 * It lasts as long as the program: the kernel frees it, and nothing here does.
 *
 * Its saved state is "RDSTATE\0", u32 version, u32 vCPUs, u64 size of RAM, u64 size of the image,
 * then the platform's state and each device's, in order.
 */
#pragma once

#include "platform.h"
#include "vcpus.h"
#include "virtio/device.h"

#define MACHINE_STATE_VERSION 1

enum {
	DEVICE_PMEM,
	DEVICE_BLOCK,
	DEVICE_NET,
	DEVICE_VSOCK,
	DEVICE_RNG,
	DEVICE_BALLOON,
	DEVICE_COUNT
};

struct machine {
	int vm_fd;
	struct memory memory;
	struct platform *platform;
	struct vcpus vcpus;
	struct device *devices[DEVICE_COUNT];
	bool restored;
};

/*
 * Boots or restores it, leaves it paused, and closes the descriptors that it has no more use for.
 * `end` is called, on any thread, if it stops for good.
 */
int machine_open(struct machine *machine, const struct vmm_request *request,
		 void (*end)(const struct error *cause), struct error *err);
void machine_resume(struct machine *machine);
void machine_pause(struct machine *machine);

/* While paused. */
int machine_save_state(struct machine *machine, int fd, struct error *err);
