#include "saved_testing.h"

#include "checksum.h"

static void a_change_to_any_file_is_named(UNUSED void **state)
{
	static const char *const names[] = { "manifest", "disk", "state", "memory.0", "memory.1" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		put_machine();
		assert_ok(checksum_commit(dir, &err));
		assert_ok(checksum_verify(dir, false, &err));
		put(names[i], "other");
		assert_fails(checksum_verify(dir, false, &err), ERR_INCOMPATIBLE, names[i]);
		unlinkat(dir, names[i], 0);
		assert_fails(checksum_verify(dir, false, &err), ERR_INCOMPATIBLE, "damaged");
	}
}

static void the_disk_is_proved_without_the_memory(UNUSED void **state)
{
	put_machine();
	assert_fails(checksum_verify(dir, true, &err), ERR_INCOMPATIBLE, "damaged");
	assert_ok(checksum_commit(dir, &err));
	put("memory.1", "other");
	assert_ok(checksum_verify(dir, true, &err));
	put("disk", "other");
	assert_fails(checksum_verify(dir, true, &err), ERR_INCOMPATIBLE, "disk");
}

static void an_imported_image_goes_with_the_disk_and_is_proved_with_it(UNUSED void **state)
{
	AUTO_FD int image = saved_create(dir, SAVED_IMAGE, &err);
	AUTO_FD int copy = -1;

	put_machine();
	assert_ok(ftruncate(image, 2 * MIB));
	assert_ok(saved_copy(dir, "copy", true, &err));
	assert_ok(copy = saved_open(AT_FDCWD, "copy", &err));
	assert_int_equal(saved_image_mib(copy), 2);
	assert_ok(checksum_commit(copy, &err));
	assert_ok(checksum_verify(copy, true, &err));
	unlinkat(copy, SAVED_IMAGE, 0);
	assert_fails(checksum_verify(copy, true, &err), ERR_INCOMPATIBLE, "damaged: open image");
	assert_ok(checksum_commit(dir, &err));
	put(SAVED_IMAGE, "other");
	assert_fails(checksum_verify(dir, true, &err), ERR_INCOMPATIBLE, "its file image");
}

static void write_disk(uint64_t offset, bool with_holes)
{
	static const uint8_t zeros[MIB];
	AUTO_FD int fd = unlinkat(dir, "disk", 0) < 0 ? -1 : saved_create(dir, "disk", &err);

	assert_ok(with_holes ? ftruncate(fd, sizeof(zeros)) : fd_write(fd, zeros, sizeof(zeros)));
	assert_ok(fd_write_at(fd, "x", 1, offset));
}

static void a_copy_may_fill_holes_but_not_move_blocks(UNUSED void **state)
{
	put_machine();
	write_disk(64 * KIB, true);
	assert_ok(checksum_commit(dir, &err));
	write_disk(64 * KIB, false);
	assert_ok(checksum_verify(dir, false, &err));
	write_disk(68 * KIB, true);
	assert_fails(checksum_verify(dir, false, &err), ERR_INCOMPATIBLE, "disk");
}

static void version_1_keeps_its_digests(UNUSED void **state)
{
	AUTO_BUF struct buf list = { 0 };

	put_machine();
	assert_ok(checksum_commit(dir, &err));
	assert_ok(file_read(dir, "checksums", KIB, &list, &err));
	assert_non_null(strstr((char *)list.data,
			       "\n45CEDC060725A6F682BC205BD4763DC700D6A722FF16209511694C7CBF072125"
			       " disk\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_change_to_any_file_is_named),
		TEST(the_disk_is_proved_without_the_memory),
		TEST(an_imported_image_goes_with_the_disk_and_is_proved_with_it),
		TEST(a_copy_may_fill_holes_but_not_move_blocks),
		TEST(version_1_keeps_its_digests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
