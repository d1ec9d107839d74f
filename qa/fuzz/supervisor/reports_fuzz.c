/*
 * reports_fuzz.c - what the supervisor hears from a subverted vmm, or a subverted `bundle import`.
 * Any error is fit to show. An import writes only within the sizes that it was admitted with, and
 * its description makes a manifest that reads back.
 *
 *   V  u8 flags, bytes    a vmm's report: padded to its length (1), while in standby (2), as
 *                         the answer to a request for saved state (4)
 *   S  u16 offset, bytes  change the description, which starts as a sound one
 *   P  u32 kind, u32 file, u32 length, u64 offset, bytes   a report of bundle's, and what follows
 */
#include "lib/test.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "capacity.h"
#include "common/scratch.h"
#include "common/target.h"
#include "common/wire.h"
#include "intake.h"
#include "lib/file.h"
#include "vm.h"

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define ROOM_MIB 64
#define PIPE_LEN MIB

static struct bundle_snapshot told, heard;
static struct buf reports;
static char *folder;

int capacity_measure(struct capacity *capacity, UNUSED struct error *failure)
{
	*capacity = (struct capacity){ .disk_available_mib = ROOM_MIB / 2 };
	return 0;
}

int capacity_check_disk(const struct capacity *capacity, struct error *failure)
{
	return capacity->disk_available_mib ? 0 : fail(failure, ERR_EXHAUSTED, "short of disk");
}

static void check_error(void)
{
	assert_in_range(err.kind, 0, ERR_KIND_COUNT - 1);
	for (const char *at = err.text; *at; at++)
		assert_in_range(*at, ' ', '~');
}

static void hear_vmm(struct reader args)
{
	const uint8_t flags = reader_u8(&args);
	struct vm vm = VM_IN_SLOT(0);
	AUTO_FD int vmm = wire_open(SOCK_SEQPACKET, &vm.link), file = test_file(0);
	struct vmm_report report = { 0 };

	vm.asleep = flags & 2;
	memcpy(&report, args.at, MIN(args.left, sizeof(report)));
	if (flags & 1)
		args = reader_of(&report, sizeof(report));
	wire_send(vmm, args.at, args.left);
	shutdown(vmm, SHUT_RDWR);
	if ((flags & 4
		     ? vm_fetch(&vm, &(struct vmm_request){ .op = VMM_SAVE_STATE }, file, MIB, &err)
		     : vm_await(&vm, &err)) < 0)
		check_error();
	else
		assert_true(args.left == sizeof(report) && report.kind == VMM_DONE);
	close(vm.link);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'V') {
		hear_vmm(args);
	} else if (op == 'S') {
		const size_t at = reader_u16(&args) % sizeof(told);

		memcpy((uint8_t *)&told + at, args.at, MIN(args.left, sizeof(told) - at));
	} else if (op == 'P') {
		struct bundle_report report = { .kind = reader_u32(&args) };

		reader_copy(&args, &report.piece, sizeof(report.piece));
		memcpy(&report.error, args.at, MIN(args.left, sizeof(report.error)));
		buf_add(&reports, &report, sizeof(report));
		buf_add(&reports, args.at, args.left);
	}
}

static void check_files(int dir_fd)
{
	struct manifest manifest = { MANIFEST_VERSION, heard.machine, heard.layers };
	struct stat file;

	for (uint32_t i = 0; i < BUNDLE_FILES_MAX; i++) {
		const bool exists = fstatat(dir_fd, bundle_file_name(i).text, &file, 0) == 0;

		assert_int_equal(exists ? file.st_size : 0, heard.lens[i]);
	}
	assert_ok(saved_write_manifest(dir_fd, &manifest, &err));
	assert_ok(saved_read_manifest(dir_fd, &manifest, &err));
	assert_string_equal(manifest.machine.user, heard.machine.user);
	assert_int_equal(manifest.layers, heard.layers);
}

static void hear_bundle(void)
{
	struct bundle bundle = { .pidfd = -1, .due_ms = UINT64_MAX };
	AUTO_FD int dir = saved_make_dir(folder, &err);
	int ends[2];

	assert_ok(pipe2(ends, O_NONBLOCK));
	assert_ok(fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_LEN));
	bundle.reports = ends[0];
	assert_ok(fd_write(ends[1], &(struct bundle_report){ .kind = BUNDLE_SNAPSHOT },
			   sizeof(struct bundle_report)));
	assert_ok(fd_write(ends[1], &told, sizeof(told)));
	assert_ok(fd_write(ends[1], reports.data, reports.len));
	close(ends[1]);
	if (intake_describe(&bundle, &heard, &err) < 0 ||
	    intake_receive(&bundle, &heard, dir, ROOM_MIB, &err) < 0)
		check_error();
	else
		check_files(dir);
	bundle_stop(&bundle);
}

static void setup(void)
{
	folder = xasprintf("%s/machine", scratch_open());
}

static void begin(void)
{
	told = (struct bundle_snapshot){
		.machine = { DIGEST, DIGEST, "user", 2, 64, 8 },
		.layers = 1,
		.lens = { [BUNDLE_DISK] = 8 * MIB, [BUNDLE_STATE] = 100, [BUNDLE_LAYERS] = MIB },
	};
}

static void end(void)
{
	if (reports.len)
		hear_bundle();
	buf_free(&reports);
}

const struct target target = { setup, begin, step, end };
