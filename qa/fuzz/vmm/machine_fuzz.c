/*
 * machine_fuzz.c - a machine's saved state, and a guest's accesses to ports and MMIO, on a stand-in
 * for KVM. No state gives a guest nested virtualization or an MSR that is hidden from it, and one
 * that is accepted can be saved and restored again. The state starts as that of a new machine.
 *
 *   E  u16 offset, bytes                           overwrite part of the state
 *   C  u16 offset, u16 length                      cut part of it out
 *   L                                              restore it
 *   I  u16 port, u8 is a write, u8 size, u8 value  access a port
 *   M  u64 address, u8 is a write, u8 length, u64 value
 *   R  u8 pin                                      raise an interrupt
 *
 * Each device's own state is fuzzed with that device, so here all six are the plainest.
 */
#include "lib/test.h"

#include "common/target.h"
#include "x86_64/ioapic.h"

/* machine_open() starts threads that last as long as a vmm, so the parts are put together here. */
#include "machine.c" /* NOLINT(bugprone-suspicious-include) */

#define VCPUS 2

static struct machine machine;
static struct buf state;
static int console;

static void open_machine(void)
{
	machine.vcpus.count = VCPUS;
	machine.platform = platform_new(-1, -1, console, &err);
	assert_non_null(machine.platform);
	for (unsigned i = 0; i < DEVICE_COUNT; i++)
		assert_ok(attach_device(&machine, i, rng_new(), &err));
}

static void close_machine(void)
{
	for (size_t i = 0; i < DEVICE_COUNT; i++) {
		watch_close(&machine.devices[i]->kick_watch);
		free(machine.devices[i]);
	}
	free(machine.platform);
}

static void rewind_file(void)
{
	assert_int_equal(lseek(VMM_FD_STATE, 0, SEEK_SET), 0);
}

static void empty_file(void)
{
	assert_int_equal(ftruncate(VMM_FD_STATE, 0), 0);
	rewind_file();
}

static void save(void)
{
	empty_file();
	assert_ok(machine_save_state(&machine, VMM_FD_STATE, &err));
	rewind_file();
}

static int restore_anew(void)
{
	close_machine();
	open_machine();
	return restore(&machine, &err);
}

static void load(void)
{
	empty_file();
	assert_ok(fd_write_at(VMM_FD_STATE, state.data, state.len, 0));
	if (restore_anew() == 0)
		return;
	close_machine(); /* a vmm would end here */
	open_machine();
}

static void edit(struct reader args, bool cuts)
{
	const size_t offset = reader_u16(&args), at = MIN(offset, state.len);
	const size_t wanted = cuts ? reader_u16(&args) : args.left;
	const size_t len = MIN(wanted, state.len - at);

	if (cuts)
		memmove(state.data + at, state.data + at + len, state.len - at - len);
	else
		memcpy(state.data + at, args.at, len);
	state.len -= cuts ? len : 0;
}

static void access_port(struct reader args)
{
	struct {
		struct kvm_run run;
		uint32_t data;
	} page = { .run = { .exit_reason = KVM_EXIT_IO, .io.count = 1 } };

	page.run.io.port = reader_u16(&args);
	page.run.io.direction = reader_u8(&args) % 2;
	page.run.io.size = (uint8_t)(1 << reader_u8(&args) % 3);
	page.run.io.data_offset = sizeof(page.run);
	page.data = reader_u8(&args);
	route_access(&machine.vcpus, &page.run);
}

static void access_memory(struct reader args)
{
	struct kvm_run run = { .exit_reason = KVM_EXIT_MMIO };

	run.mmio.phys_addr = reader_u64(&args);
	run.mmio.is_write = reader_u8(&args) % 2;
	run.mmio.len = 1 + reader_u8(&args) % 8;
	reader_copy(&args, run.mmio.data, sizeof(run.mmio.data));
	route_access(&machine.vcpus, &run);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'E' || op == 'C') {
		edit(args, op == 'C');
	} else if (op == 'L') {
		load();
	} else if (op == 'I') {
		access_port(args);
	} else if (op == 'M') {
		access_memory(args);
	} else if (op == 'R') {
		const struct irq irq =
			platform_irq(machine.platform, reader_u8(&args) % IOAPIC_PINS);

		irq_raise(&irq);
	}
}

static void setup(void)
{
	AUTO_FD int file = test_file(0);

	assert_int_equal(fcntl(file, F_DUPFD, VMM_FD_STATE), VMM_FD_STATE);
	console = test_file(VMM_CONSOLE_LEN);
	assert_ok(loop_open(&err));
	assert_ok(memory_open(&machine.memory, MIB, &err));
}

static void begin(void)
{
	open_machine();
	save();
	assert_ok(fd_read_all(VMM_FD_STATE, VMM_STATE_LEN_MAX, &state, &err));
}

static void end(void)
{
	save();
	assert_ok(restore_anew());
	assert_int_equal(lseek(console, 0, SEEK_END), VMM_CONSOLE_LEN);
	close_machine();
	buf_free(&state);
}

const struct target target = { setup, begin, step, end };
