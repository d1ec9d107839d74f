/*
 * launch.c - restoring or booting a guest that has a past.
 * Runs in: supervisor. No command of that past runs until the guest has the time, fresh entropy and
 * its own name.
 */
#include "launch.h"

#include <fcntl.h>

#include "chain.h"
#include "guest.h"
#include "slot.h"

static int introduce(struct launch *launch, struct error *err)
{
	const struct sandbox *sandbox = launch->operation.sandbox;
	const struct control_sandbox *info = &sandbox->record.info;
	AUTO_BUF struct buf configuration = { 0 };

	if (guest_renew(&launch->vm, info->id, err) < 0)
		return -1;
	if (launch->is_stranger || launch->manifest.layers == 0) {
		configuration = guest_configuration(info->id, info->template_id,
						    launch->manifest.machine.user,
						    profile_list(&sandbox->profile, PART_ENV));
		if (vm_call(&launch->vm, VMM_TELL_GUEST, &configuration, -1, err) < 0)
			return -1;
	}
	return launch->is_throwaway ? 0 : guest_thaw(&launch->vm, err);
}

static int start_guest(struct launch *launch, int source, struct error *err)
{
	if (saved_read_manifest(source, &launch->manifest, err) < 0)
		return -1;
	if (launch->from_disk)
		launch->manifest.layers = 0;
	if (vm_start(&launch->vm, &launch->manifest, source, -1, err) < 0 ||
	    chain_start(launch->vm.slot, source, launch->manifest.layers, err) < 0 ||
	    introduce(launch, err) < 0) {
		/* Whatever a vmm or a guest called it, the caller's request was not at fault. */
		if (err->kind != ERR_INCOMPATIBLE && err->kind != ERR_EXHAUSTED)
			err->kind = ERR_INTERNAL;
		return -1;
	}
	return 0;
}

static int work(struct operation *operation, struct error *err)
{
	struct launch *launch = CONTAINER_OF(operation, struct launch, operation);
	struct vm *old = &operation->sandbox->vm;
	AUTO_FD int source = vm_exists(&launch->vm) ? launch->open_source(launch, err) : -1;
	struct capture stop = { 0 };
	struct error ignored; /* a guest that is beyond help is the likeliest to be rolled back */

	if (!vm_exists(&launch->vm))
		*err = launch->vm.fault;
	if (source < 0)
		return -1;
	stop.is_paused = vm_exists(old) && vm_call(old, VMM_PAUSE, NULL, -1, &ignored) == 0;
	if (start_guest(launch, source, err) == 0)
		return 0;
	capture_end(&stop, old);
	return -1;
}

static void finish(struct operation *operation, const struct error *failure)
{
	struct launch *launch = CONTAINER_OF(operation, struct launch, operation);
	struct sandbox *sandbox = operation->sandbox;
	struct error ignored; /* it is written again in any case */

	if (failure && vm_exists(&launch->vm))
		sandbox_retire(sandbox, &launch->vm);
	if (!failure && vm_exists(&sandbox->vm)) {
		record_move(sandbox->vm.slot, launch->vm.slot, &ignored);
		sandbox_retire(sandbox, &sandbox->vm);
	}
	if (!failure) {
		sandbox->vm = launch->vm;
		sandbox->record.machine = launch->manifest.machine;
	}
	launch->finish(launch, failure);
}

void *launch_new(size_t size, struct sandbox *sandbox, struct call *call)
{
	static const struct operation_type type = { work, finish, .leaves_guest_alone = false };

	return operation_new(size, &type, sandbox, call);
}

void launch_start(struct launch *launch)
{
	launch->vm = VM_NONE;
	slot_take(&launch->vm.slot, &launch->vm.fault);
	operation_start(&launch->operation);
}

int launch_open_origin(struct launch *launch, struct error *err)
{
	if (operation_open_history(&launch->operation, err) < 0)
		return -1;
	return saved_open(AT_FDCWD, history_path(launch->operation.sandbox->record.info.id, 0).text,
			  err);
}

int launch_conclude(struct launch *launch, const struct error *failure, uint32_t timeout_s,
		    struct error *err)
{
	struct sandbox *sandbox = launch->operation.sandbox;

	if (failure)
		*err = *failure;
	if (failure || sandbox_begin_run(sandbox, timeout_s, err) < 0) {
		sandbox_fail(sandbox, err);
		return -1;
	}
	sandbox_step(sandbox, EV_READY);
	return 0;
}
