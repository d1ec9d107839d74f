/*
 * conf.h - files of `name = value` lines, as people really save them: any line ending, a byte-order
 * mark, stray or no-break spaces, quotes around a value, names in any case and # comments are all
 * fine. Anything else that is wrong is named with its line.
 */
#pragma once

#include "lib/error.h"

enum conf_type { CONF_TEXT, CONF_NUMBER /* uint32_t */, CONF_FLAG /* bool */ };

struct conf_field {
	const char *name;
	enum conf_type type;
	size_t offset, size;
	uint32_t min, max; /* of a number */
	int (*check)(const char *text, struct error *err); /* of a text; may be NULL */
};

/* The start of a field that is named after the struct member that it fills. */
#define CONF_FIELD(owner, member, kind)                                     \
	.name = #member, .type = (kind), .offset = offsetof(owner, member), \
	.size = sizeof(((owner *)0)->member)

/* Fills `out`, leaving alone the fields that are not given. At most 64 fields. */
int conf_parse(const char *text, size_t len, const struct conf_field *fields, size_t count,
	       void *out, struct error *err);
/* As conf_parse(). A missing file is ERR_NOT_FOUND. */
int conf_read(int dir_fd, const char *path, const struct conf_field *fields, size_t count,
	      void *out, struct error *err);
/* Replaces the file, as file_replace() does. A character that no value can hold becomes '?'. */
int conf_write(const char *dir, const char *name, const struct conf_field *fields, size_t count,
	       const void *in, struct error *err);

/* Reads a CONF_FLAG's value, such as yes or no. */
int conf_flag(const char *value, bool *to, struct error *err);

/* Gives `text` without a byte-order mark or the white space around it; cuts it in place. */
char *conf_trim(char *text);
