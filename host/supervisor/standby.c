/*
 * standby.c - entering standby.
 * Runs in: supervisor.
 *
 * Long runs of the guest's private pages are saved as a layer, which then takes their place. So
 * they are file cache, which the host writes out and drops if it needs the room, and not before.
 */
#include "standby.h"

#include "lib/file.h"
#include "operation.h"
#include "usage.h"

struct check {
	struct operation operation;
	bool has_room;
	uint64_t left_ms;
};

static uint64_t wanted_ms(const struct sandbox *sandbox)
{
	return sandbox->record.info.lifecycle.standby_s * 1000UL;
}

static int check_idle(struct operation *operation, struct error *err)
{
	struct check *check = CONTAINER_OF(operation, struct check, operation);
	struct sandbox *sandbox = operation->sandbox;
	const struct path scratch = history_scratch(sandbox->record.info.id, "standby");
	struct capture capture = { CAPTURE_MEMORY | CAPTURE_SHARE | CAPTURE_STANDBY, .dir_fd = -1 };

	if (vm_call(&sandbox->vm, VMM_IDLE_TIME, NULL, -1, err) < 0)
		return -1;
	check->left_ms = wanted_ms(sandbox) - MIN(sandbox->vm.answer, wanted_ms(sandbox));
	if (check->left_ms)
		return 0;
	if (check->has_room)
		operation_capture(operation, &capture, scratch.text, err);
	/* If its memory cannot be saved, its vCPUs can still stop. */
	if (!capture.is_paused)
		capture.is_paused = vm_call(&sandbox->vm, VMM_PAUSE, NULL, -1, err) == 0;
	operation_release(operation, &capture);
	drop_fd(&capture.dir_fd);
	dir_delete(scratch.text);
	return 0;
}

static void on_due(struct timer *timer);

static void on_checked(struct operation *operation, UNUSED const struct error *failure)
{
	const struct check *check = CONTAINER_OF(operation, struct check, operation);
	struct sandbox *sandbox = operation->sandbox;

	if (sandbox->vm.asleep)
		event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, false), "sandbox.standby",
			   "it was idle for %u s", sandbox->record.info.lifecycle.standby_s);
	else if (check->left_ms) /* its vmm's word, so no less than a second */
		timer_start(&sandbox->idle, MAX(check->left_ms, 1000), on_due);
}

static void on_due(struct timer *timer)
{
	static const struct operation_type type = { check_idle, on_checked,
						    .leaves_guest_alone = true };
	struct sandbox *sandbox = CONTAINER_OF(timer, struct sandbox, idle);
	struct check *check = operation_new(sizeof(*check), &type, sandbox, NULL);
	struct error ignored;

	check->has_room = usage_admit_capture(NULL, &ignored) == 0;
	operation_start(&check->operation);
}

void standby_arm(struct sandbox *sandbox)
{
	if (sandbox->state == SB_RUNNING && wanted_ms(sandbox) && !sandbox->vm.asleep &&
	    !sandbox->operation && !timer_active(&sandbox->idle))
		timer_start(&sandbox->idle, wanted_ms(sandbox), on_due);
}
