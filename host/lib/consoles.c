/*
 * consoles.c - /dev/console reaches only the last of them, and an operator may be at any.
 */
#include "lib/consoles.h"

#include <string.h>

#include "lib/file.h"

void consoles_each(void (*visit)(const char *path))
{
	AUTO_BUF struct buf names = { 0 };
	struct error err;
	char *rest;

	if (file_read(AT_FDCWD, "/sys/class/tty/console/active", KIB, &names, &err) < 0)
		return;
	rest = (char *)names.data;
	for (const char *name; (name = strsep(&rest, " \n"));) {
		/* tty0 is whichever screen is shown, and cannot be a controlling terminal. */
		AUTO_FREE char *path = xasprintf("/dev/%s", strcmp(name, "tty0") ? name : "tty1");

		if (*name)
			visit(path);
	}
}
