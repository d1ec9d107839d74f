#include "lib/test_scratch.h"

#include "format.h"

static struct disk blank_disk(void)
{
	unlink("disk");
	put_bytes("disk", FORMAT_SIZE_MIN - 1, "", 1);
	return (struct disk){ .path = "disk", .size = FORMAT_SIZE_MIN };
}

static const char *verdict(const struct disk *disk)
{
	static struct error err;

	return format_check_unused(disk, &err) < 0 ? err.text : "unused";
}

static void put_partition_table(void)
{
	static const uint8_t entry[16] = { [4] = 0x83, [9] = 8, [14] = 1 };

	put_bytes("disk", 446, entry, sizeof(entry));
	put_bytes("disk", 510, "\x55\xaa", 2);
}

static void one_byte_near_either_end_makes_a_disk_not_blank(UNUSED void **state)
{
	static const uint64_t offsets[] = { 0, 513, 16 * MIB - 1, FORMAT_SIZE_MIN - 16 * MIB,
					    FORMAT_SIZE_MIN - 1 };

	for (size_t i = 0; i < ARRAY_LEN(offsets); i++) {
		struct disk disk = blank_disk();

		assert_string_equal(verdict(&disk), "unused");
		put_bytes("disk", offsets[i], "x", 1);
		assert_string_equal(verdict(&disk), "it holds data of an unknown kind");
	}
}

static void a_file_system_or_partition_table_is_named(UNUSED void **state)
{
	struct disk disk = blank_disk();

	put_xfs_superblock("disk", "PHOTOS");
	assert_string_equal(verdict(&disk), "it holds xfs");
	disk = blank_disk();
	put_partition_table();
	assert_string_equal(verdict(&disk), "it holds a partition table (dos)");
}

static void a_format_that_was_cut_short_can_start_again(UNUSED void **state)
{
	struct disk disk = blank_disk();
	struct error err;

	assert_int_equal(format_claim(&disk, &err), 0);
	put_bytes("disk", 64 * KIB, "inodes that landed before the superblock", 40);
	assert_string_equal(verdict(&disk), "unused");

	put_xfs_superblock("disk", LABEL_UNFINISHED);
	TEXT_COPY(disk.type, "xfs");
	TEXT_COPY(disk.label, LABEL_UNFINISHED);
	assert_string_equal(verdict(&disk), "unused");
}

static void an_old_claim_does_not_outweigh_a_newer_file_system(UNUSED void **state)
{
	struct disk disk = blank_disk();
	struct error err;

	assert_int_equal(format_claim(&disk, &err), 0);
	put_xfs_superblock("disk", "PHOTOS");
	assert_string_equal(verdict(&disk), "it holds xfs");
}

static void a_claim_erases_every_signature(UNUSED void **state)
{
	static const uint32_t md_superblock[] = { 0xa92b4efc, 0, 90 };
	struct disk disk = blank_disk();
	struct error err;

	put_xfs_superblock("disk", "PHOTOS");
	put_partition_table();
	put_bytes("disk", FORMAT_SIZE_MIN - 64 * KIB, md_superblock, sizeof(md_superblock));
	assert_string_equal(verdict(&disk), "it holds linux_raid_member");
	assert_int_equal(format_claim(&disk, &err), 0);
	assert_string_equal(verdict(&disk), "unused");
}

static void a_disk_that_cannot_be_read_is_not_blank(UNUSED void **state)
{
	struct disk disk = blank_disk();

	disk.size *= 2;
	assert_contains(verdict(&disk), "read it");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(one_byte_near_either_end_makes_a_disk_not_blank),
		SCRATCH_TEST(a_file_system_or_partition_table_is_named),
		SCRATCH_TEST(a_format_that_was_cut_short_can_start_again),
		SCRATCH_TEST(an_old_claim_does_not_outweigh_a_newer_file_system),
		SCRATCH_TEST(a_claim_erases_every_signature),
		SCRATCH_TEST(a_disk_that_cannot_be_read_is_not_blank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
