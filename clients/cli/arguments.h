/*
 * arguments.h - the command line: every option, and the syntax that a command picks from them.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "lib/error.h"

enum option_id {
	OPT_TEMPLATE,
	OPT_TIMEOUT,
	OPT_ENV,
	OPT_METADATA,
	OPT_USER,
	OPT_CWD,
	OPT_TTY,
	OPT_NO_STDIN,
	OPT_RECURSIVE,
	OPT_FOLLOW,
	OPT_LISTEN,
	OPT_AUTO_PAUSE,
	OPT_AUTO_RESUME,
	OPT_STANDBY,
	OPT_CHECKPOINTS,
	OPT_DISK_ONLY,
	OPT_WITH_IMAGE,
	OPT_NAME,
	OPT_COPIES,
	OPT_FROM,
	OPT_ON_SHUTDOWN,
	OPT_SANDBOXES,
	OPT_CPUS,
	OPT_MEMORY,
	OPT_DISK,
	OPT_LIFETIME,
	OPT_TEAM,
	OPT_ROLE,
	OPT_EXPIRES,
	OPT_ALLOW,
	OPT_OFFLINE,
	OPT_SECRET,
	OPT_VOLUME,
	OPT_SIZE,
	OPT_AT,
	OPT_PORT,
	OPT_PROTOCOL,
	OPT_METHOD,
	OPT_READ_ONLY,
	OPT_PATH,
	OPT_OPAQUE,
	OPT_HOST,
	OPT_HEADER,
	OPT_RANDOM,
	OPT_DENIED,
	OPT_QUIET,
	OPT_JSON,
	OPT_HELP,
	OPT_COUNT
};

#define OPTION(id) (UINT64_C(1) << OPT_##id)

struct syntax {
	uint64_t options; /* of OPTION() */
	int min_words, max_words;
	/* The last word that is required starts a command: all after it is the command's. */
	bool ends_in_command;
};

struct arguments {
	const char *option[OPT_COUNT]; /* NULL if not given; "" for a flag */
	json_t *env, *metadata; /* objects, from the options that repeat */
	json_t *lists[OPT_COUNT]; /* of those that take A,B,...: arrays, or NULL */
	const char **words; /* ends in NULL */
	int count;
};

/* Skips argv[0]. Free `args` even after a failure. With --help, any number of words is fine. */
int arguments_parse(const struct syntax *syntax, int argc, char *const *argv,
		    struct arguments *args, struct error *err);
void arguments_free(struct arguments *args);

/* These leave `out` alone if the option was not given. */
int arguments_number(const struct arguments *args, enum option_id id, uint64_t *out,
		     struct error *err);
int arguments_duration(const struct arguments *args, enum option_id id, uint64_t *out,
		       struct error *err);

void arguments_print_options(FILE *out, uint64_t options);
