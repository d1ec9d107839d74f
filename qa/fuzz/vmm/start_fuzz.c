/*
 * start_fuzz.c - a vmm's whole start, with its real devices, on a stand-in for KVM that may refuse
 * any call: a boot from a kernel's ELF file, or a restore from saved state, a layer and a working
 * set. A machine that starts has let go of those files, and can be saved. What it saves restores.
 *
 *   K  bytes               the kernel
 *   L  bytes               the start of the layer, which has a few pages more
 *   W  bytes               the working set
 *   E  u16 offset, bytes   overwrite part of the state, which is that of the last machine to start
 *   B  u8 vCPUs, u8 MiB, u8 layers, u8 flags, u8 which call of KVM's fails      start one
 */
#include "lib/test.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "common/args.h"
#include "common/target.h"
#include "layer_format.h"
#include "machine.h"
#include "processor.h"

#define FD_END (VMM_FD_LAYERS + 1)
#define LAYER_LEN (8 * PAGE_LEN)

static struct reader kernel, layer, working_set;
static struct buf state;
static struct vmm_request saved_as; /* no vCPUs once the state has been changed */
static bool is_starting;

/* A vmm never stops its threads, so here none is started. */
WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
	return is_starting ? 0 : __real_pthread_create(thread, attributes, run, argument);
}

WRAP(int, vcpus_open, struct vcpus *vcpus, UNUSED int kvm_fd, UNUSED int vm_fd, uint32_t count,
     UNUSED struct error *failure)
{
	assert_in_range(count, 1, VMM_VCPUS_MAX);
	vcpus->count = count;
	return 0;
}

WRAP(void, vcpus_pause, struct vcpus *vcpus)
{
	vcpus->paused = true;
}

WRAP(void, vcpus_resume, struct vcpus *vcpus)
{
	vcpus->paused = false;
}

static void place(int fd, int number)
{
	assert_int_equal(dup2(fd, number), number);
	if (fd != number)
		close(fd);
}

static void place_file(int number, struct reader content, uint64_t len)
{
	const int fd = test_file(len);

	assert_ok(fd_write_at(fd, content.at, content.left, 0));
	place(fd, number);
}

static void hand_over_fds(bool restores)
{
	const struct reader nothing = reader_of("", 0);

	place_file(VMM_FD_LISTENER, nothing, 0);
	place_file(VMM_FD_KVM, nothing, 0);
	place(eventfd(0, 0), VMM_FD_TAP);
	place_file(VMM_FD_IMAGE, nothing, 2 * MIB);
	place_file(VMM_FD_DISK, nothing, MIB);
	place_file(VMM_FD_CONSOLE, nothing, VMM_CONSOLE_LEN);
	place_file(VMM_FD_WORKING_SET, working_set, 0);
	place_file(VMM_FD_STATE, restores ? buf_reader(&state) : kernel, 0); /* or the kernel */
	place_file(VMM_FD_LAYERS, layer, LAYER_LEN); /* or the initrd */
}

static void on_end(const struct error *cause)
{
	fail_with_error("no guest runs, so none ends", cause->text);
}

static void check_spent(const struct vmm_request *request)
{
	const int spent[] = { VMM_FD_KVM, VMM_FD_IMAGE, VMM_FD_STATE, VMM_FD_LAYERS };

	for (size_t i = 0; i < ARRAY_LEN(spent); i++)
		assert_int_equal(fcntl(spent[i], F_GETFD), -1);
	assert_int_equal(fcntl(VMM_FD_WORKING_SET, F_GETFD) < 0,
			 (request->flags & VMM_START_PREFAULT) != 0);
}

static void run_and_save(struct machine *machine, const struct vmm_request *request, bool may_fail)
{
	AUTO_FD int file = test_file(0);

	machine_resume(machine);
	loop_turn(0);
	machine_pause(machine);
	if (machine_save_state(machine, file, &err) < 0) {
		assert_true(may_fail);
		return;
	}
	buf_free(&state);
	assert_int_equal(lseek(file, 0, SEEK_SET), 0);
	assert_ok(fd_read_all(file, VMM_STATE_LEN_MAX, &state, &err));
	saved_as = *request;
}

/* In the appliance the kernel does this, when the vmm exits. */
static void clear_up(struct machine *machine)
{
	loop_close();
	for (size_t i = 0; i < DEVICE_COUNT && machine->devices[i]; i++) {
		close(machine->devices[i]->kick_fd);
		free(machine->devices[i]);
	}
	free(machine->platform);
	if (machine->memory.ram)
		memory_close(&machine->memory);
	for (int fd = VMM_FD_LISTENER; fd < FD_END; fd++)
		close(fd);
}

static int start(const struct vmm_request *request, unsigned refused)
{
	struct machine machine = { 0 };
	int result;

	hand_over_fds(request->layer_count > 0);
	assert_ok(loop_open(&err));
	processor_refuse(refused);
	is_starting = true;
	result = machine_open(&machine, request, on_end, &err);
	is_starting = false;
	if (result == 0) {
		check_spent(request);
		run_and_save(&machine, request, refused != 0);
	}
	clear_up(&machine);
	return result;
}

static void start_as_told(struct reader args)
{
	struct vmm_request request = { VMM_START, .vcpus = reader_u8(&args) };

	request.memory_mib = reader_u8(&args);
	request.layer_count = reader_u8(&args) % 2;
	request.flags = reader_u8(&args);
	start(&request, reader_u8(&args));
}

static void edit(struct reader args)
{
	const size_t at = reader_u16(&args);

	if (at < state.len)
		args_copy(&args, state.data + at, state.len - at);
	saved_as.vcpus = 0;
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'K')
		kernel = args;
	else if (op == 'L')
		layer = args;
	else if (op == 'W')
		working_set = args;
	else if (op == 'E')
		edit(args);
	else if (op == 'B')
		start_as_told(args);
}

static void begin(void)
{
	for (int fd = VMM_FD_LISTENER; fd < FD_END; fd++)
		assert_int_equal(fcntl(fd, F_GETFD), -1); /* libFuzzer holds none of them */
	kernel = layer = working_set = reader_of("", 0);
	saved_as.vcpus = 0;
}

static void end(void)
{
	AUTO_BUF struct buf empty_layer = { 0 };

	buf_add(&empty_layer, LAYER_MAGIC, strlen(LAYER_MAGIC));
	buf_u32(&empty_layer, LAYER_VERSION);
	buf_u32(&empty_layer, 0);
	buf_u64(&empty_layer, saved_as.memory_mib * MIB);
	layer = buf_reader(&empty_layer);
	saved_as.layer_count = 1;
	saved_as.flags = 0;
	if (saved_as.vcpus)
		assert_ok(start(&saved_as, 0));
	buf_free(&state);
}

const struct target target = { .begin = begin, .step = step, .end = end };
