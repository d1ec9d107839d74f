/*
 * challenge.c - reads a list of challenges. libcurl has no call for their parameters.
 * Runs in: fetcher. Trusts: no byte of one.
 */
#include "challenge.h"

#include <string.h>
#include <strings.h>

#include "lib/buf.h"

#define BLANKS " \t"

static bool is_word(const char *at, size_t len, const char *word)
{
	return len == strlen(word) && strncasecmp(at, word, len) == 0;
}

/* Gives a bare or quoted value, with a NUL after it. */
static struct buf take_value(const char **at)
{
	const bool is_quoted = **at == '"';
	struct buf value = { 0 };

	for (*at += is_quoted; **at && !strchr(is_quoted ? "\"" : "," BLANKS, **at); ++*at) {
		*at += is_quoted && **at == '\\' && (*at)[1];
		buf_add(&value, *at, 1);
	}
	*at += is_quoted && **at;
	buf_u8(&value, '\0');
	return value;
}

static void take_parameter(const char **at, const char *name, size_t len, struct challenge *to)
{
	AUTO_BUF struct buf value = take_value(at);

	if (to && is_word(name, len, "realm"))
		TEXT_COPY(to->realm, (const char *)value.data);
	else if (to && is_word(name, len, "service"))
		TEXT_COPY(to->service, (const char *)value.data);
}

struct challenge challenge_choose(const char *at)
{
	struct challenge best = { CHALLENGE_NONE };
	bool is_in_best = false;

	while (*(at += strspn(at, "," BLANKS))) {
		const char *word = at;
		const size_t len = strcspn(word, ",=" BLANKS);

		at += len + strspn(at + len, BLANKS);
		if (*at == '=') {
			at += 1 + strspn(at + 1, BLANKS);
			take_parameter(&at, word, len, is_in_best ? &best : NULL);
			continue;
		}
		is_in_best = best.scheme != CHALLENGE_BEARER && is_word(word, len, "Bearer");
		if (is_in_best)
			best.scheme = CHALLENGE_BEARER;
		else if (best.scheme == CHALLENGE_NONE && is_word(word, len, "Basic"))
			best.scheme = CHALLENGE_BASIC;
	}
	return best;
}
