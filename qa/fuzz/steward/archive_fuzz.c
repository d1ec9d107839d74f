/*
 * archive_fuzz.c - the inside of a backup, as `bundle` passes it to root. Nothing is made, linked
 * or changed outside its folder, and only folders and plain files within. A tree that is accepted
 * makes a backup that is accepted too.
 *
 *   R  u8 kind, u64 number, bytes    a record
 *   b  bytes                         any bytes
 */
#include "lib/test.h"

#include <ftw.h>
#include <sys/stat.h>

#include "archive.h"
#include "common/cell.h"
#include "common/target.h"

#define TOP "/top"
#define BYSTANDER "/bystander"

static struct buf stream;
static size_t outside_count, inside_count;
static uint64_t inside_len;

static void step(uint8_t op, struct reader args)
{
	if (op == 'R') {
		const uint8_t kind = reader_u8(&args);
		const uint64_t number = reader_u64(&args);

		buf_u32(&stream, kind);
		buf_u32(&stream, (uint32_t)args.left);
		buf_u64(&stream, number);
	}
	if (op == 'R' || op == 'b')
		buf_add(&stream, args.at, args.left);
}

static int count(const char *path, const struct stat *status, UNUSED int kind,
		 UNUSED struct FTW *place)
{
	const bool is_inside = strncmp(path, TOP "/", strlen(TOP "/")) == 0;

	assert_true(S_ISDIR(status->st_mode) || S_ISREG(status->st_mode));
	assert_int_equal(status->st_mode & 07077, 0);
	if (strcmp(path, BYSTANDER) == 0)
		assert_true(status->st_nlink == 1 && status->st_size == 0);
	outside_count += !is_inside;
	inside_count += is_inside;
	inside_len += is_inside && S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
	return 0;
}

/* Leaves what it made in TOP, and counted. */
static int unpack(int fd)
{
	AUTO_FD int top = -1;
	int result;

	dir_delete(TOP);
	assert_ok(top = dir_ensure(AT_FDCWD, TOP, &err));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	result = archive_read(fd, top, &err);
	outside_count = inside_count = inside_len = 0;
	assert_ok(nftw("/", count, 8, FTW_PHYS));
	assert_int_equal(outside_count, 3); /* the root, TOP and BYSTANDER */
	return result;
}

static void check_written_again(void)
{
	const size_t count_before = inside_count;
	const uint64_t len_before = inside_len;
	AUTO_FD int again = test_file(0);

	assert_ok(archive_write(TOP, again, &err));
	assert_ok(unpack(again));
	assert_int_equal(inside_count, count_before);
	assert_int_equal(inside_len, len_before);
}

static void setup(void)
{
	cell_setup();
	cell_enter();
	assert_ok(close(creat(BYSTANDER, 0600)));
	cell_leave();
}

static void end(void)
{
	AUTO_FD int given = test_file(0);

	assert_ok(fd_write(given, stream.data, stream.len));
	buf_free(&stream);
	cell_enter();
	if (unpack(given) == 0)
		check_written_again();
	cell_leave();
}

const struct target target = { setup, .step = step, .end = end };
