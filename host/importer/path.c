/*
 * path.c - cleaning paths, by their text alone.
 * Runs in: importer. Trusts: no byte of one.
 */
#include "path.h"

#include <string.h>

int path_clean(const char *text, char clean[PATH_MAX], struct error *err)
{
	size_t len = 0;

	for (size_t name_len; *(text += strspn(text, "/")); text += name_len) {
		name_len = strcspn(text, "/");
		if (name_len == 1 && *text == '.')
			continue;
		if (name_len == 2 && path_starts(text, "..")) {
			if (!len)
				return fail(err, ERR_INVALID, "the path escapes from the root");
			do
				len--;
			while (len && clean[len] != '/');
			continue;
		}
		if (len + 1 + name_len >= PATH_MAX)
			return fail(err, ERR_INVALID, "the path is over the limit of %d bytes",
				    PATH_MAX - 1);
		if (len)
			clean[len++] = '/';
		memcpy(clean + len, text, name_len);
		len += name_len;
	}
	clean[len] = '\0';
	return 0;
}

const char *path_last(const char *clean)
{
	const char *slash = strrchr(clean, '/');

	return slash ? slash + 1 : clean;
}

bool path_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}
