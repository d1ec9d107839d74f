/*
 * error.h - an error is a kind and a sentence. It holds no pointers, so it can travel in a message.
 * Set it where the cause is known, add context on the way up, and log it once.
 */
#pragma once

#include "lib/base.h"

/* These numbers are part of the guest protocol: add to the end only. */
enum error_kind {
	ERR_INTERNAL = 0,
	ERR_INVALID = 1, /* the request is wrong */
	ERR_NOT_FOUND = 2,
	ERR_CONFLICT = 3, /* it exists already, or is in the wrong state */
	ERR_UNAUTHENTICATED = 4, /* unknown key, token or guest user */
	ERR_FORBIDDEN = 5, /* known, but not allowed */
	ERR_EXHAUSTED = 6, /* a quota, a limit, or the host's capacity */
	ERR_NO_SPACE = 7, /* a guest's disk is full */
	ERR_DEADLINE = 8,
	ERR_UNAVAILABLE = 9, /* nothing answers; a later try may work */
	ERR_UNSUPPORTED = 10,
	ERR_INCOMPATIBLE = 11, /* saved state that this machine cannot run */
	ERR_KIND_COUNT
};

struct error {
	enum error_kind kind;
	char text[240];
};

PRINTF(3) void error_set(struct error *err, enum error_kind kind, const char *fmt, ...);
PRINTF(2) void error_set_errno(struct error *err, const char *fmt, ...);
PRINTF(2) void error_wrap(struct error *err, const char *fmt, ...);

/*
 * All give -1. fail_errno() appends strerror and leaves errno alone; fail_wrap() prefixes.
 * They are macros so that compilers and analysers see the -1.
 */
#define fail(...) (error_set(__VA_ARGS__), error_result())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_result())
#define fail_wrap(...) (error_wrap(__VA_ARGS__), error_result())

static inline int error_result(void)
{
	return -1;
}

/* Makes an error that another process sent safe to use: a known kind and printable ASCII. */
void error_sanitize(struct error *err);
