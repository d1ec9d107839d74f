/*
 * name.c - checking names and tags.
 * Runs in: supervisor.
 */
#include "name.h"

#include <string.h>

#define STEM_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static bool take(char to[NAME_SIZE], const char *from, size_t len, const char *allowed)
{
	if (len == 0 || len >= NAME_SIZE)
		return false;
	for (size_t i = 0; i < len; i++)
		to[i] = from[i] >= 'A' && from[i] <= 'Z' ? (char)(from[i] - 'A' + 'a') : from[i];
	to[len] = '\0';
	return strspn(to, allowed) == len;
}

int name_read_tag(const char *asked, char tag[NAME_SIZE], struct error *err)
{
	if (!take(tag, asked, strlen(asked), STEM_CHARACTERS "."))
		return fail(err, ERR_INVALID, "a tag is 1 to %d letters, digits, _, - and .",
			    NAME_SIZE - 1);
	return 0;
}

int name_read(const char *asked, const char *kind, struct name *name, struct error *err)
{
	const char *colon = strchrnul(asked, ':');
	const char *tag = *colon ? colon + 1 : NAME_DEFAULT_TAG;
	const size_t len = (size_t)(colon - asked);

	name->has_tag = *colon;
	if (len + 1 + strlen(tag) >= NAME_SIZE)
		return fail(err, ERR_INVALID, "the %s's name and tag are over %d bytes", kind,
			    NAME_SIZE - 1);
	if (!take(name->stem, asked, len, STEM_CHARACTERS) ||
	    name_read_tag(tag, name->tag, err) < 0)
		return fail(err, ERR_INVALID,
			    "a %s's name is letters, digits, _ and -, with an optional :tag", kind);
	return 0;
}
