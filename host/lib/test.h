/*
 * test.h - cmocka and a few assertions, for unit tests.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/file.h"

/* cmocka has a fail() of its own. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#pragma pop_macro("fail")

static struct error err UNUSED;

#define assert_ok(call)                                   \
	do {                                              \
		if ((call) < 0)                           \
			fail_with_error(#call, err.text); \
	} while (0)

/* The call fails, and `err` has this kind and these words. */
#define assert_fails(call, error_kind, words)             \
	do {                                              \
		assert_int_equal(call, -1);               \
		if (!strstr(err.text, words))             \
			fail_with_error(words, err.text); \
		assert_int_equal(err.kind, error_kind);   \
	} while (0)

#define fail_with_error(expected, got)                          \
	do {                                                    \
		print_error("%s: got \"%s\"\n", expected, got); \
		_fail(__FILE__, __LINE__);                      \
	} while (0)

/* An unnamed file of `len` zeros. */
static inline int test_file(uint64_t len)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, (off_t)len), 0);
	return fd;
}
