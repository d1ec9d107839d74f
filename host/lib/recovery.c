/*
 * recovery.c - making, reading and showing a recovery key.
 */
#include "lib/recovery.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

#include "lib/conf.h"

int recovery_make(struct recovery_key *key, struct error *err)
{
	*key = (struct recovery_key){ 0 };
	for (size_t count = 0; count < RECOVERY_DIGITS;) {
		uint8_t byte;

		if (getrandom(&byte, 1, 0) != 1)
			return fail_errno(err, "make a recovery key");
		if (byte < 250)
			key->digits[count++] = (char)('0' + byte % 10);
	}
	return 0;
}

/* Its length, if `at` is a space or a dash, as typed or as a word processor improves it. */
static size_t separator_at(const char *at)
{
	static const char *const fancy[] = { "\u00a0", "\u2010", "\u2011", "\u2013", "\u2014" };

	for (size_t i = 0; i < ARRAY_LEN(fancy); i++)
		if (strncmp(at, fancy[i], strlen(fancy[i])) == 0)
			return strlen(fancy[i]);
	return *at == '-' || isspace((unsigned char)*at);
}

int recovery_parse(const char *text, struct recovery_key *key, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	size_t count = 0;

	*key = (struct recovery_key){ 0 };
	for (const char *at = conf_trim(copy); *at; at += MAX(separator_at(at), 1)) {
		if (separator_at(at))
			continue;
		if (!isdigit((unsigned char)*at))
			return fail(err, ERR_INVALID,
				    "a recovery key has only digits, dashes and spaces");
		if (count++ < RECOVERY_DIGITS)
			key->digits[count - 1] = *at;
	}
	if (count != RECOVERY_DIGITS)
		return fail(err, ERR_INVALID, "a recovery key has %d digits, and that has %zu",
			    RECOVERY_DIGITS, count);
	return 0;
}

struct recovery_text recovery_format(const struct recovery_key *key)
{
	struct recovery_text shown;

	memset(shown.text, '-', sizeof(shown.text));
	for (size_t i = 0; i < RECOVERY_DIGITS; i++)
		shown.text[i + i / 6] = key->digits[i];
	TEXT_SEAL(shown.text);
	return shown;
}
