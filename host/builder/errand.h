/*
 * errand.h - asking the supervisor, as in builder_protocol.h. The program ends if that has gone.
 */
#pragma once

#include "lib/buf.h"
#include "lib/builder_protocol.h"

struct errand_result {
	char root[BUILDER_HASH_SIZE];
	struct buf tail;
	int fd; /* or -1 */
};

void errand_result_free(struct errand_result *result);
#define AUTO_RESULT __attribute__((cleanup(errand_result_free)))
#define ERRAND_NO_RESULT { .fd = -1 }

/* `tail` may be NULL. */
int errand_ask(const struct builder_request *request, const struct buf *tail,
	       struct errand_result *result, struct error *err);
/* For a request that has no reply. */
void errand_tell(const struct builder_request *request, const struct buf *tail);
/* Adds a line to the build's log, cut to BUILD_LOG_LINE_MAX. */
PRINTF(2) void errand_log(enum build_level level, const char *fmt, ...);
