#include "lib/test_scratch.h"

#include "disk.h"

static struct disks disks;

/* Lays out one device as sysfs and devtmpfs do. `folder` is "sda" or "sda/sda1". */
static void add_device(const char *folder, const char *label)
{
	const char *slash = strchr(folder, '/'), *name = slash ? slash + 1 : folder;
	AUTO_FREE char *target = xasprintf("../%s", folder);
	AUTO_FREE char *entry = xasprintf("class/%s", name);
	AUTO_FREE char *node = xasprintf("dev/%s", name);
	AUTO_FREE char *size = xasprintf("%s/size", folder);
	AUTO_FREE char *extra = xasprintf("%s/%s", folder, slash ? "partition" : "device");

	mkdir("class", 0700);
	mkdir("dev", 0700);
	assert_int_equal(mkdir(folder, 0700) || mkdir(extra, 0700) || symlink(target, entry), 0);
	put_text(size, "131072\n");
	put_bytes(node, 64 * MIB - 1, "", 1);
	if (label)
		put_xfs_superblock(node, label);
}

static const char *path_named(const char *name)
{
	static struct error err;
	const struct disk *disk;

	disks_scan(&disks, "class", "dev");
	return disks_find_named(&disks, name, &disk, &err) < 0 ? err.text : disk->path;
}

static const char *path_labelled(const char *label)
{
	static struct error err;
	const struct disk *disk;

	disks_scan(&disks, "class", "dev");
	if (disks_find_labelled(&disks, label, &disk, &err) < 0)
		return err.text;
	return disk ? disk->path : "none";
}

static void a_disk_is_found_by_the_serial_number_of_any_bus_or_by_path(UNUSED void **state)
{
	static const char vpd_page[] = "\0\x80\0\x0e    WD-123    ";

	add_device("vda", NULL);
	put_text("vda/serial", "virtual");
	add_device("nvme0n1", NULL);
	put_text("nvme0n1/device/serial", "S4EV       \n");
	add_device("sda", NULL);
	put_bytes("sda/device/vpd_pg80", 0, vpd_page, sizeof(vpd_page) - 1);
	add_device("sda/sda1", NULL);

	assert_string_equal(path_named("virtual"), "dev/vda");
	assert_string_equal(path_named("S4EV"), "dev/nvme0n1");
	assert_string_equal(path_named("WD-123"), "dev/sda");
	assert_string_equal(path_named("dev/sda1"), "dev/sda1");
	assert_int_equal(disks.all[0].size, 64 * MIB);
}

static void a_name_must_match_one_disk_exactly(UNUSED void **state)
{
	add_device("vda", NULL);
	add_device("vdb", NULL);
	add_device("vdc", NULL);
	put_text("vda/serial", "twin");
	put_text("vdb/serial", "twin");

	assert_contains(path_named("twin"), "both dev/vda and dev/vdb");
	assert_contains(path_named("twi"), "no disk has");
	assert_contains(path_named(""), "no disk has");
}

static void an_empty_drive_is_not_a_disk(UNUSED void **state)
{
	add_device("sr0", NULL);
	put_text("sr0/size", "0     \n");
	assert_contains(path_named("dev/sr0"), "no disk has");
}

static void two_disks_with_one_label_are_refused_unless_they_are_one(UNUSED void **state)
{
	add_device("sda", "DATA");
	add_device("sda/sda1", "DATA");
	assert_string_equal(path_labelled("data"), "dev/sda");
	assert_string_equal(path_labelled("DAT"), "none");
	add_device("sdb", "DATA");
	assert_contains(path_labelled("DATA"), "both dev/sda and dev/sdb");
}

static void file_content_that_looks_like_raid_does_not_hide_the_label(UNUSED void **state)
{
	static const uint32_t md_superblock[] = { 0xa92b4efc, 0, 90 };

	add_device("sda", "DATA");
	put_bytes("dev/sda", 64 * MIB - 64 * KIB, md_superblock, sizeof(md_superblock));
	assert_string_equal(path_labelled("DATA"), "dev/sda");
}

static void a_partition_overlaps_its_disk_but_not_its_sibling(UNUSED void **state)
{
	add_device("sda", NULL);
	add_device("sda/sda1", NULL);
	add_device("sda/sda2", NULL);
	disks_scan(&disks, "class", "dev");
	assert_true(disk_overlaps(&disks.all[0], &disks.all[1]));
	assert_true(disk_overlaps(&disks.all[2], &disks.all[0]));
	assert_false(disk_overlaps(&disks.all[1], &disks.all[2]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_disk_is_found_by_the_serial_number_of_any_bus_or_by_path),
		SCRATCH_TEST(a_name_must_match_one_disk_exactly),
		SCRATCH_TEST(an_empty_drive_is_not_a_disk),
		SCRATCH_TEST(two_disks_with_one_label_are_refused_unless_they_are_one),
		SCRATCH_TEST(file_content_that_looks_like_raid_does_not_hide_the_label),
		SCRATCH_TEST(a_partition_overlaps_its_disk_but_not_its_sibling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
