/*
 * subject.h - what is measured: Redoubt through its API, or a peer through its command line.
 * A sandbox is known by a number below SANDBOXES_MAX. A command that does not print "ok" and
 * succeed is an error, so a fast failure is never taken for a sample.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"
#include "lib/error.h"

#define SANDBOXES_MAX 1024

struct subject {
	/* Keeps the job. */
	int (*open)(const json_t *job, struct error *err);
	/* Makes a sandbox and runs the command in it. May add its own figures to `sample`. */
	int (*start)(size_t number, json_t *sample, struct error *err);
	/* Runs the command again. */
	int (*exec)(size_t number, struct error *err);
	int (*stop)(size_t number, struct error *err);
	/* Gives 1 when nothing that a start would use is still being prepared, else 0. */
	int (*is_ready)(struct error *err);
};

extern const struct subject subject_redoubt, subject_peer;

/* Gives a JSON array of strings as a list that ends in NULL. The caller frees the list alone. */
const char **subject_words(const json_t *array);
int subject_expect(const struct buf *output, const char *wanted, struct error *err);
