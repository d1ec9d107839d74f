/*
 * pause.c - the phases of a machine that is not running.
 * Runs in: vmm, on the main thread.
 */
#include "pause.h"

#include "guest_control.h"
#include "lib/clock.h"
#include "virtio/devices.h"

static struct machine *machine;
static enum { RUNNING, PAUSING, PAUSED, STANDBY } phase;
static bool owes_thaw, disturbed;
static uint64_t active_ms;
static void (*on_woke)(void);
static void (*on_paused)(bool agreed);

void pause_wake(void)
{
	if (phase != STANDBY)
		return;
	phase = RUNNING;
	machine_resume(machine);
	on_woke();
}

static void on_traffic(void)
{
	active_ms = clock_mono_ms();
	disturbed = true;
	pause_wake();
}

void pause_setup(struct machine *opened, void (*woke)(void))
{
	machine = opened;
	on_woke = woke;
	active_ms = clock_mono_ms();
	machine->devices[DEVICE_VSOCK]->on_traffic = on_traffic;
	machine->devices[DEVICE_NET]->on_traffic = on_traffic;
}

static void on_answer(const struct error *failure)
{
	machine_pause(machine);
	phase = PAUSED;
	on_paused(!failure);
}

void pause_begin(const struct buf *frame, uint32_t patience_ms, void (*paused)(bool agreed))
{
	pause_wake();
	phase = PAUSING;
	on_paused = paused;
	disturbed = false;
	vsock_hold_calls(machine->devices[DEVICE_VSOCK], true);
	owes_thaw = frame->len && !guest_control_is_stuck();
	if (owes_thaw)
		guest_control_ask(frame, on_answer, patience_ms);
	else
		on_answer(&(struct error){ 0 });
}

void pause_end(void)
{
	if (phase != PAUSING && phase != PAUSED)
		return;
	if (phase == PAUSED)
		machine_resume(machine);
	phase = RUNNING;
	if (owes_thaw)
		guest_control_thaw();
	vsock_hold_calls(machine->devices[DEVICE_VSOCK], false);
}

bool pause_into_standby(void)
{
	if (disturbed || owes_thaw || vsock_has_calls(machine->devices[DEVICE_VSOCK])) {
		pause_end();
		return false;
	}
	vsock_hold_calls(machine->devices[DEVICE_VSOCK], false);
	phase = STANDBY;
	return true;
}

bool pause_is_complete(void)
{
	return phase == PAUSED;
}

uint64_t pause_idle_ms(void)
{
	return vsock_has_calls(machine->devices[DEVICE_VSOCK]) ? 0 : clock_mono_ms() - active_ms;
}
