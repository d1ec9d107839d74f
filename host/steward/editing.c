/*
 * editing.c - the file changes only once all of it is usable on this machine.
 * Runs in: steward.
 */
#include "editing.h"

#include <stdio.h>
#include <string.h>

#include "asking.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "lib/leg.h"
#include "lib/steward_protocol.h"
#include "note.h"
#include "setup.h"

#define DRAFT_NAME "draft.conf"
#define FILE_MAX (64 * KIB)

static char *name_in(const char *line)
{
	AUTO_FREE char *before = xmemdup(line, strcspn(line, "="));

	return xstrdup(conf_trim(before));
}

char *editing_apply(const char *settings, const char *line)
{
	AUTO_FREE char *copy = xstrdup(settings), *name = name_in(line);
	AUTO_BUF struct buf result = { 0 };
	const char *equals = strchr(line, '=');
	char *rest = NULL;

	for (const char *old = strtok_r(copy, "\r\n", &rest); old;
	     old = strtok_r(NULL, "\r\n", &rest)) {
		AUTO_FREE char *old_name = name_in(old);

		if (strcasecmp(old_name, name) != 0)
			buf_printf(&result, "%s\n", old);
	}
	if (!equals || equals[1])
		buf_printf(&result, "%s\n", line);
	return xmemdup(result.data, result.len);
}

static int check(const char *text, struct error *err)
{
	AUTO_FD int run = dir_ensure(AT_FDCWD, "/run", err);
	struct settings before = { 0 }, after;

	if (run < 0 || file_replace(run, DRAFT_NAME, text, strlen(text), err) < 0 ||
	    settings_read("/run/" DRAFT_NAME, &after, err) < 0)
		return -1;
	settings_read(SETTINGS_FILE, &before, err);
	if (*after.rescue_shell && strcmp(after.rescue_shell, before.rescue_shell) != 0)
		return fail(err, ERR_INVALID, "rescue_shell cannot be turned on here");
	return setup_check_hardware(&after, err);
}

static int store(const char *text, const struct buf *typed, struct error *err)
{
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);
	struct machine_facts facts;

	if (data < 0 || facts_read(&facts, err) < 0 ||
	    note_add("settings.changed", err, "%.*s", (int)typed->len - 2,
		     (const char *)typed->data) < 0 ||
	    file_replace(data, SETTINGS_NAME, text, strlen(text), err) < 0)
		return -1;
	printf("Saved, for %s.\n",
	       facts.persistent ? "the next restart" : "the system that you install");
	return 0;
}

int editing_run(struct error *err)
{
	AUTO_BUF struct buf file = { 0 }, typed = { 0 };
	AUTO_FREE char *text = NULL;
	char line[ASKING_LINE_SIZE];

	if (file_read(AT_FDCWD, SETTINGS_FILE, FILE_MAX, &file, err) < 0 &&
	    err->kind != ERR_NOT_FOUND)
		return -1;
	text = editing_apply(file.len ? (const char *)file.data : "", "=");
	legs_show_hardware("/sys/class/net");
	printf("%s\nType lines such as these, and then an empty one. \"name =\" removes a setting.\n"
	       "  management_interface = eth0\n  management_address = 192.0.2.10/24\n"
	       "  management_gateway = 192.0.2.1\n  dns = 192.0.2.53\n  ntp = 192.0.2.123\n",
	       text);
	while (typed.len < FILE_MAX && asking_next_line(">", line)) {
		char *changed;

		if (!*line && !typed.len)
			return 0;
		if (!*line && check(text, err) == 0)
			return store(text, &typed, err);
		if (!*line) {
			error_sanitize(err);
			printf("%sNot saved: %s.\nCorrect it, or press Ctrl-D to give up.\n", text,
			       err->text);
			continue;
		}
		buf_printf(&typed, "%s; ", line);
		changed = editing_apply(text, line);
		free(text);
		text = changed;
	}
	return fail(err, ERR_INVALID, "the settings are as they were");
}
