#include "intake.h"

#include <sys/stat.h>

#include "capacity.h"
#include "lib/clock.h"
#include "saved_testing.h"

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct bundle_snapshot sound = {
	.machine = { DIGEST, DIGEST, "user", 2, 512, 8192 },
	.layers = 1,
	.lens = { [BUNDLE_DISK] = 8 * GIB, [BUNDLE_STATE] = 100, [BUNDLE_LAYERS] = 2 * MIB },
};
static struct bundle_snapshot told, heard;
static struct bundle bundle;
static int mouth = -1; /* the jail's end of the pipe */
static uint64_t spare_mib;

/* These two stand in for the data disk. */
int capacity_measure(struct capacity *capacity, UNUSED struct error *failure)
{
	*capacity = (struct capacity){ .disk_available_mib = spare_mib };
	return 0;
}

int capacity_check_disk(const struct capacity *capacity, struct error *failure)
{
	return capacity->disk_available_mib ? 0 : fail(failure, ERR_EXHAUSTED, "short of disk");
}

static void say(const struct bundle_report *report, const void *bytes, size_t len)
{
	assert_ok(fd_write(mouth, report, sizeof(*report)));
	assert_ok(fd_write(mouth, bytes, len));
}

static void say_piece(uint32_t file, uint64_t offset, const char *text)
{
	say(&(struct bundle_report){ BUNDLE_PIECE,
				     .piece = { file, (uint32_t)strlen(text), offset } },
	    text, strlen(text));
}

static int describe(void)
{
	int ends[2];

	if (bundle.due_ms)
		bundle_stop(&bundle);
	drop_fd(&mouth);
	assert_ok(pipe(ends));
	assert_ok(fcntl(ends[0], F_SETPIPE_SZ, (int)MIB));
	bundle = (struct bundle){ .pidfd = -1, .reports = ends[0], .due_ms = UINT64_MAX };
	mouth = ends[1];
	spare_mib = 1000;
	say(&(struct bundle_report){ .kind = BUNDLE_SNAPSHOT }, &told, sizeof(told));
	return intake_describe(&bundle, &heard, &err);
}

static void begin(void)
{
	told = sound;
	assert_ok(describe());
}

static int receive(uint64_t room_mib)
{
	AUTO_FD int empty = saved_make_dir("machine", &err);

	drop_fd(&mouth);
	return intake_receive(&bundle, &heard, empty, room_mib, &err);
}

static void pieces_go_to_their_places_in_sparse_files(UNUSED void **state)
{
	AUTO_FD int disk = -1;
	struct stat file;
	char text[5] = "";

	begin();
	say_piece(BUNDLE_DISK, 5 * GIB, "data");
	say_piece(BUNDLE_LAYERS, 0, "page");
	say(&(struct bundle_report){ .kind = BUNDLE_DONE }, NULL, 0);
	assert_ok(receive(3));
	assert_ok(disk = saved_open(AT_FDCWD, "machine/disk", &err));
	assert_ok(fd_read_at(disk, text, 4, 5 * GIB));
	assert_string_equal(text, "data");
	assert_ok(fstat(disk, &file));
	assert_int_equal(file.st_size, 8 * GIB);
	assert_in_range(file.st_blocks, 1, 64);
	assert_ok(stat("machine/memory.0", &file));
	assert_int_equal(file.st_size, 2 * MIB);
	assert_int_equal(access("machine/" SAVED_IMAGE, F_OK), -1);
}

#define REFUSED(change, words)                                \
	do {                                                  \
		told = sound;                                 \
		change;                                       \
		assert_fails(describe(), ERR_INVALID, words); \
	} while (0)

static void an_impossible_description_is_refused(UNUSED void **state)
{
	REFUSED(memcpy(told.machine.image, "../", 3), "digest");
	REFUSED(told.machine.system[10] = '\0', "digest");
	REFUSED(TEXT_COPY(told.machine.user, "root\nlayers = 9"), "user");
	REFUSED(told.machine.vcpus = 0, "vCPUs");
	REFUSED(told.machine.vcpus = VMM_VCPUS_MAX + 1, "vCPUs");
	REFUSED(told.machine.memory_mib = UINT32_MAX, "memory");
	REFUSED(told.layers = UINT32_MAX, "memory");
	REFUSED(told.layers = 0, "memory");
	REFUSED(told.lens[BUNDLE_LAYERS] = GIB, "memory");
	REFUSED(told.lens[BUNDLE_LAYERS + 1] = 1, "memory");
	REFUSED(told.lens[BUNDLE_STATE] = VMM_STATE_LEN_MAX + 1, "memory");
	REFUSED(told.machine.disk_mib = 1, "disk");
	REFUSED(told.lens[BUNDLE_IMAGE] = MIB, "root image");
	REFUSED(told.lens[BUNDLE_IMAGE] = 1024 * GIB, "root image");
	REFUSED(told.env_len = UINT32_MAX, "settings");
}

static void a_jail_that_misbehaves_is_not_followed(UNUSED void **state)
{
	begin();
	say_piece(BUNDLE_IMAGE, 0, "it has none");
	assert_fails(receive(UINT64_MAX), ERR_INTERNAL, "malformed report");
	begin();
	say_piece(BUNDLE_DISK, 8 * GIB, "beyond");
	assert_fails(receive(UINT64_MAX), ERR_INTERNAL, "malformed report");
	begin();
	say(&(struct bundle_report){ .kind = BUNDLE_SNAPSHOT }, NULL, 0);
	assert_fails(receive(UINT64_MAX), ERR_INTERNAL, "malformed report");
	begin();
	say(&(struct bundle_report){ BUNDLE_PIECE, .piece = { BUNDLE_DISK, 100, 0 } }, "half", 4);
	assert_fails(receive(UINT64_MAX), ERR_INTERNAL, "killed, or crashed");
	begin();
	say(&(struct bundle_report){ BUNDLE_FAILED, .error = { 999, "\033[2J" } }, NULL, 0);
	assert_fails(receive(UINT64_MAX), ERR_INTERNAL, "[2J");
	assert_null(strchr(err.text, '\033'));
	begin();
	bundle.due_ms = clock_mono_ms() - 1;
	assert_fails(receive(UINT64_MAX), ERR_DEADLINE, "12 hours");
}

static void it_stops_at_the_quota_and_at_the_disks_reserve(UNUSED void **state)
{
	begin();
	assert_fails(receive(2), ERR_EXHAUSTED, "the 2 MiB that are left of the team's quota");
	begin();
	for (uint64_t i = 0; i < MIB / BUNDLE_BLOCK_LEN; i++)
		say_piece(BUNDLE_DISK, i * MIB, "one byte takes a block");
	assert_fails(receive(3), ERR_EXHAUSTED, "quota");
	begin();
	spare_mib = 2;
	assert_fails(receive(UINT64_MAX), ERR_EXHAUSTED, "it would not fit");
	begin();
	spare_mib = 10;
	say_piece(BUNDLE_DISK, 0, "data");
	assert_fails(receive(UINT64_MAX), ERR_EXHAUSTED, "it would not fit");
}

static void small_pieces_buy_no_time_but_a_mib_does(UNUSED void **state)
{
	struct bundle_piece piece;

	begin();
	bundle.mib_due_ms = clock_mono_ms() + 20;
	for (uint64_t i = 0; i < 10; i++)
		say_piece(BUNDLE_DISK, i * MIB, "x");
	assert_fails(intake_receive(&bundle, &heard, dir, UINT64_MAX, &err), ERR_DEADLINE,
		     "less than 1 MiB");
	say(&(struct bundle_report){ BUNDLE_PROGRESS, .piece.len = MIB - 10 }, NULL, 0);
	assert_int_equal(bundle_await(&bundle, BUNDLE_PROGRESS, &piece, &err), 1);
	assert_true(bundle.mib_due_ms > clock_mono_ms() + 1000);
}

static void a_team_has_one_of_each_job_and_the_appliance_four(UNUSED void **state)
{
	static struct bundle held[BUNDLES_MAX];

	assert_ok(bundle_take(&held[0], BUNDLE_IMPORT, "a", &err));
	assert_ok(bundle_take(&held[1], BUNDLE_EXPORT, "a", &err));
	assert_fails(bundle_take(&held[2], BUNDLE_IMPORT, "a", &err), ERR_EXHAUSTED,
		     "one at a time");
	assert_ok(bundle_take(&held[2], BUNDLE_IMPORT, "b", &err));
	assert_fails(bundle_take(&held[3], BUNDLE_EXPORT, "b", &err), ERR_EXHAUSTED,
		     "kept for another team");
	assert_ok(bundle_take(&held[3], BUNDLE_IMPORT, "c", &err));
	held[2].reserved_mib = 7;
	assert_int_equal(bundle_reserved_mib("a"), 0);
	assert_int_equal(bundle_reserved_mib("b"), 7);
	assert_fails(bundle_take(&bundle, BUNDLE_IMPORT, "d", &err), ERR_EXHAUSTED, "limit of 4");
	bundle_give_back(&held[1]);
	assert_ok(bundle_take(&held[1], BUNDLE_IMPORT, "d", &err));
	assert_int_equal(held[1].number, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(pieces_go_to_their_places_in_sparse_files),
		TEST(an_impossible_description_is_refused),
		TEST(a_jail_that_misbehaves_is_not_followed),
		TEST(it_stops_at_the_quota_and_at_the_disks_reserve),
		TEST(small_pieces_buy_no_time_but_a_mib_does),
		TEST(a_team_has_one_of_each_job_and_the_appliance_four),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
