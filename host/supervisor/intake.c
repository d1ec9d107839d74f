/*
 * intake.c - checking an import's description, and writing its pieces.
 * Runs in: supervisor. Trusts: nothing that `bundle` reports, and reads none of the pieces.
 */
#include "intake.h"

#include <inttypes.h>
#include <string.h>

#include "capacity.h"
#include "vm.h"

#define MEMORY_MIB_MIN 64
#define MEMORY_MIB_MAX (1024 * 1024)
#define DISK_MIB_MAX (1024 * 1024)
#define IMAGE_LEN_MAX (64 * GIB)
#define IMAGE_ALIGN (2 * MIB)
#define ADMITTED_AT_ONCE (16 * MIB) /* between looks at the data disk */

struct intake {
	int fds[BUNDLE_FILES_MAX];
	uint64_t room_mib;
	uint64_t charged; /* as the snapshot will count against the quota */
	uint64_t admitted; /* what may yet be written before the next look */
};

static bool is_digest(const char *text, size_t size)
{
	return strspn(text, "0123456789abcdef") == size - 1;
}

static bool memory_fits(const struct bundle_snapshot *snapshot)
{
	const uint64_t layer_max = VM_LAYER_LEN_MAX((uint64_t)snapshot->machine.memory_mib);
	const uint64_t state_len = snapshot->lens[BUNDLE_STATE];

	for (uint32_t i = 0; i < VMM_LAYERS_MAX; i++) {
		const uint64_t len = snapshot->lens[BUNDLE_LAYERS + i];

		if (len > layer_max || (len > 0) != (i < snapshot->layers))
			return false;
	}
	return snapshot->layers <= VMM_LAYERS_MAX && state_len <= VMM_STATE_LEN_MAX &&
	       (state_len > 0) == (snapshot->layers > 0);
}

/* The texts go into a manifest, and the image's into a path. */
static const char *find_fault(const struct bundle_snapshot *snapshot)
{
	const struct builtin_template *machine = &snapshot->machine;
	const uint64_t image_len = snapshot->lens[BUNDLE_IMAGE];

	if (!is_digest(machine->image, sizeof(machine->image)) ||
	    !is_digest(machine->system, sizeof(machine->system)))
		return "digest";
	if (!saved_is_user(machine->user))
		return "user";
	if (machine->vcpus < 1 || machine->vcpus > VMM_VCPUS_MAX)
		return "number of vCPUs";
	if (machine->memory_mib < MEMORY_MIB_MIN || machine->memory_mib > MEMORY_MIB_MAX ||
	    !memory_fits(snapshot))
		return "size of memory";
	if (machine->disk_mib < 1 || machine->disk_mib > DISK_MIB_MAX ||
	    snapshot->lens[BUNDLE_DISK] != machine->disk_mib * MIB)
		return "size of disk";
	if (image_len > IMAGE_LEN_MAX || image_len % IMAGE_ALIGN)
		return "size of root image";
	if (snapshot->env_len > sizeof(snapshot->env) ||
	    snapshot->network_len > sizeof(snapshot->network))
		return "size of settings";
	return NULL;
}

int intake_describe(struct bundle *bundle, struct bundle_snapshot *snapshot, struct error *err)
{
	struct bundle_piece none;
	const int came = bundle_await(bundle, BUNDLE_SNAPSHOT, &none, err);
	const char *fault;

	if (came == 0)
		return bundle_reject(err);
	if (came < 0 || bundle_read(bundle, snapshot, sizeof(*snapshot), err) < 0)
		return -1;
	TEXT_SEAL(snapshot->name);
	TEXT_SEAL(snapshot->machine.image);
	TEXT_SEAL(snapshot->machine.system);
	TEXT_SEAL(snapshot->machine.user);
	fault = find_fault(snapshot);
	if (fault)
		return fail(err, ERR_INVALID, "the file is damaged: it has an impossible %s",
			    fault);
	return 0;
}

int intake_check_room(uint64_t size_mib, uint64_t room_mib, struct error *err)
{
	if (size_mib > room_mib)
		return fail(err, ERR_EXHAUSTED,
			    "the snapshot is larger than the %" PRIu64
			    " MiB that are left of the team's quota of disk",
			    room_mib);
	return 0;
}

static int charge(struct intake *intake, uint64_t len, struct error *err)
{
	intake->charged += len;
	return intake_check_room(intake->charged / MIB + 1, intake->room_mib, err);
}

static int admit(uint64_t len, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0)
		return -1;
	capacity.disk_available_mib -= MIN(capacity.disk_available_mib, len / MIB);
	return capacity_check_disk(&capacity, err) < 0 ? fail_wrap(err, "it would not fit") : 0;
}

/* Each has its size from the start: XFS would fill the holes behind writes that extend a file. */
static int create_files(struct intake *intake, const struct bundle_snapshot *snapshot, int dir_fd,
			struct error *err)
{
	for (uint32_t i = 0; i < BUNDLE_FILES_MAX; i++) {
		const uint64_t len = snapshot->lens[i];

		if (!len)
			continue;
		if (i != BUNDLE_DISK && charge(intake, len, err) < 0)
			return -1;
		intake->fds[i] = saved_create(dir_fd, bundle_file_name(i).text, err);
		if (intake->fds[i] < 0)
			return -1;
		if (ftruncate(intake->fds[i], (off_t)len) < 0)
			return saved_fail(err, "size a file");
	}
	return admit(intake->charged, err);
}

static int make_room(struct intake *intake, const struct bundle_piece *piece, struct error *err)
{
	const uint64_t len = ROUND_UP(piece->len, BUNDLE_BLOCK_LEN);

	if (piece->file == BUNDLE_DISK && charge(intake, len, err) < 0)
		return -1;
	if (intake->admitted < len) {
		if (admit(ADMITTED_AT_ONCE, err) < 0)
			return -1;
		intake->admitted = ADMITTED_AT_ONCE;
	}
	intake->admitted -= len;
	return 0;
}

static void intake_close(struct intake *intake)
{
	for (size_t i = 0; i < BUNDLE_FILES_MAX; i++)
		drop_fd(&intake->fds[i]);
}

int intake_receive(struct bundle *bundle, const struct bundle_snapshot *snapshot, int dir_fd,
		   uint64_t room_mib, struct error *err)
{
	__attribute__((cleanup(intake_close))) struct intake intake = { .room_mib = room_mib };
	struct bundle_piece last = { 0 }, piece;
	int more;

	memset(intake.fds, -1, sizeof(intake.fds));
	if (create_files(&intake, snapshot, dir_fd, err) < 0)
		return -1;
	while ((more = bundle_await(bundle, BUNDLE_PIECE, &piece, err)) > 0) {
		if (!bundle_piece_fits(snapshot, &last, &piece))
			return bundle_reject(err);
		if (make_room(&intake, &piece, err) < 0 ||
		    bundle_splice(bundle, &piece, intake.fds[piece.file], err) < 0)
			return -1;
		last = piece;
	}
	return more;
}
