/*
 * vm_link.h - what vm.c needs of vm_link.c, beyond vm.h.
 */
#pragma once

#include "vm.h"

int vm_send_request(struct vm *vm, const struct vmm_request *request, const struct buf *tail,
		    int fd, struct error *err);
