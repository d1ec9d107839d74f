/*
 * drivers.h - a driver for each device, at boot and as more appear.
 */
#pragma once

#include "lib/error.h"

/* Calls `settled` each time that every device known so far has been offered its driver. */
int drivers_open(int log_fd, void (*settled)(void), struct error *err);
/* Once the drivers have settled: 0 if VMs can run, or why they cannot. */
int drivers_check_kvm(struct error *err);
