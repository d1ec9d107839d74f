/*
 * test_scratch.h - for unit tests that each run in an empty working directory of their own.
 */
#pragma once

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>
#undef fail

#include "lib/clock.h"
#include "lib/file.h"

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

/* Repeats `step` until `condition` holds. */
#define REPEAT_UNTIL(condition, step)                                               \
	for (const uint64_t deadline_ms = clock_mono_ms() + 60000; !(condition);) { \
		assert_true(clock_mono_ms() < deadline_ms);                         \
		step;                                                               \
	}

static inline int enter_scratch(void **state)
{
	*state = xstrdup("/tmp/redoubt-test-XXXXXX");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
			       UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	AUTO_FREE char *path = *state;

	return chdir("/") < 0 ? -1 : nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void put_bytes(const char *path, uint64_t offset, const void *bytes, size_t len)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(fd_write_at(fd, bytes, len, offset), 0);
}

static inline void put_text(const char *path, const char *text)
{
	put_bytes(path, 0, text, strlen(text));
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

/* The fields of a version 4 XFS superblock that libblkid checks. */
static inline void put_xfs_superblock(const char *path, const char *label)
{
	uint8_t sector[512] = "XFSB";

	sector[6] = 0x10; /* 4 KiB blocks */
	sector[14] = sector[86] = 0x40; /* 16384 of them, and as many in a group */
	sector[83] = 1; /* blocks in a real-time extent */
	sector[91] = 1; /* one group */
	sector[101] = 4; /* the version */
	sector[102] = 2; /* 512-byte sectors */
	sector[104] = 1; /* 256-byte inodes */
	memcpy(sector + 120, (uint8_t[]){ 12, 9, 8, 4 }, 4); /* the sizes' logarithms */
	memcpy(sector + 108, label, MIN(strlen(label), 12));
	put_bytes(path, 0, sector, sizeof(sector));
}
