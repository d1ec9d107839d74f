/*
 * folder.c - finds and makes the CLI's folders.
 * Runs in: redoubt.
 */
#include "folder.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/file.h"

char *folder_path(enum folder folder, struct error *err)
{
	const char *name = folder == FOLDER_CONFIG ? "XDG_CONFIG_HOME" : "XDG_STATE_HOME";
	const char *top = getenv(name), *home = getenv("HOME");

	if (top && *top == '/')
		return xasprintf("%s/redoubt", top);
	if (home && *home == '/')
		return xasprintf("%s/%s/redoubt", home,
				 folder == FOLDER_CONFIG ? ".config" : ".local/state");
	error_set(err, ERR_INVALID, "there is nowhere to keep files; set HOME or %s", name);
	return NULL;
}

int folder_open(const char *path, struct error *err)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *parent = xmemdup(path, (size_t)(slash - path));

		mkdir(parent, 0700); /* if it matters, the last step fails too */
	}
	return dir_ensure(AT_FDCWD, path, err);
}
