/*
 * kvm.h - calling KVM, with the request's name in the error.
 */
#pragma once

#include <linux/kvm.h>
#include <sys/syscall.h>

#include "lib/error.h"

/* libc's ioctl() takes an int in musl and an unsigned long in glibc. */
#define kvm_ioctl(fd, request, arg) \
	((int)syscall(SYS_ioctl, fd, (unsigned long)(request), (uintptr_t)(arg)))

/* Gives the call's result, or -1. */
#define kvm_call(fd, request, arg, err) kvm_check(kvm_ioctl(fd, request, arg), #request, err)

static inline int kvm_check(int result, const char *request, struct error *err)
{
	return result < 0 ? fail_errno(err, "%s", request) : result;
}
