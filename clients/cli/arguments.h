/*
 * arguments.h - the command line. An option is an object that any file may define; a command lists
 * the ones that it takes, and asks for their values by the same objects.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

struct flag {
	char letter; /* 0 for none */
	const char *name;
	/*
	 * What its value is called, or NULL if it takes none. With ",..." in it, a value is split
	 * at commas.
	 */
	const char *value;
	const char *help;
};

#define FLAGS(...) ((const struct flag *const[]){ __VA_ARGS__, NULL })

/* Every command takes these. */
extern const struct flag opt_appliance, opt_json, opt_help;
/* Many take these. The last two fill `env` and `metadata`. */
extern const struct flag opt_quiet, opt_team, opt_user, opt_follow, opt_recursive, opt_disk_only;
extern const struct flag opt_timeout, opt_env, opt_metadata;
/* For a command that is about one node. It needs no handling there. */
extern const struct flag opt_node;

struct syntax {
	int min_words, max_words;
	const struct flag *const *options; /* FLAGS(), or NULL */
	/* The last word that is required starts a command: all after it is the command's. */
	bool ends_in_command;
};

struct arguments {
	struct given {
		const struct flag *option;
		const char *value;
		json_t *list;
		bool is_list_short;
	} *given; /* one for each option of the syntax; ends in a NULL option */
	json_t *env, *metadata; /* objects */
	const char **words; /* ends in NULL */
	int count;
};

/* The options of a syntax, then those of every command. It ends in NULL; the caller frees it. */
const struct flag **syntax_options(const struct syntax *syntax);

/* Skips argv[0]. Free `args` even after a failure. With --help, any number of words is fine. */
int arguments_parse(const struct syntax *syntax, int argc, char *const *argv,
		    struct arguments *args, struct error *err);
void arguments_free(struct arguments *args);

/* The last value given, "" for an option that takes none, or NULL if it was not given. */
const char *arguments_get(const struct arguments *args, const struct flag *option);
/* An array of every value given, or NULL. A value that is not UTF-8 is left out. */
json_t *arguments_list(const struct arguments *args, const struct flag *option);
/* Fails if one was left out of the list of any of these. */
int arguments_check_lists(const struct arguments *args, const struct flag *const *options,
			  struct error *err);

/* These leave `out` alone if the option was not given. */
int arguments_number(const struct arguments *args, const struct flag *option, uint64_t *out,
		     struct error *err);
int arguments_duration(const struct arguments *args, const struct flag *option, uint64_t *out,
		       struct error *err);
