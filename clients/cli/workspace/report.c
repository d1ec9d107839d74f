/*
 * report.c - lists of paths, as JSON and as text.
 * Runs in: redoubt. Trusts: no path.
 */
#include "report.h"

#include <ctype.h>

#include "patch.h"
#include "prompt.h"
#include "text.h"

#define PROBLEMS_SHOWN 20 /* of each kind */

static const char *change_of(const struct workspace *workspace, const struct path_entry *entry)
{
	if (!entry->sides[workspace->source].listed)
		return "deleted";
	return entry->old_mode ? "modified" : "added";
}

static uint32_t mode_of(const struct workspace *workspace, const struct path_entry *entry)
{
	const uint32_t mode = side_version(&entry->sides[workspace->source]).mode;

	return mode ? mode : entry->old_mode;
}

static json_t *list(const struct workspace *workspace, enum action action)
{
	json_t *rows = json_array();

	for (size_t i = 1; i < workspace->manifest.count; i++) {
		const struct path_entry *entry = workspace->manifest.entries[i];
		const uint32_t mode = mode_of(workspace, entry);
		const char *type = S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "file";

		if (workspace_reports(workspace, entry, action))
			json_array_append_new(
				rows, json_pack("{so ss ss ss*}", "path",
						member_of_bytes(entry->path), "change",
						change_of(workspace, entry), "type", type, "reason",
						action == ACTION_REFUSE ? entry->refusal : NULL));
	}
	return rows;
}

json_t *report_json(const struct workspace *workspace)
{
	const bool is_push = workspace->source == HERE;

	return json_pack("{ss so so so so s{sI sI}}", "sandboxID", workspace->store.id, "directory",
			 member_of_bytes(workspace->store.state.directory), "changes",
			 list(workspace, ACTION_COPY), "conflicts",
			 list(workspace, ACTION_CONFLICT), is_push ? "withheld" : "refused",
			 list(workspace, ACTION_REFUSE), is_push ? "sent" : "fetched", "files",
			 (json_int_t)workspace->traffic.files, "bytes",
			 (json_int_t)workspace->traffic.bytes);
}

void report_changes(FILE *out, const struct workspace *workspace)
{
	for (size_t i = 1; i < workspace->manifest.count; i++) {
		const struct path_entry *entry = workspace->manifest.entries[i];
		AUTO_FREE char *path = NULL;

		if (!workspace_reports(workspace, entry, ACTION_COPY))
			continue;
		path = text_printable(entry->path, NULL);
		fprintf(out, "%c %s%s\n", toupper(*change_of(workspace, entry)), path,
			S_ISDIR(mode_of(workspace, entry)) ? "/" : "");
	}
}

static size_t report_some(const struct workspace *workspace, enum action action, const char *what)
{
	size_t count = 0;

	for (size_t i = 1; i < workspace->manifest.count; i++) {
		const struct path_entry *entry = workspace->manifest.entries[i];

		if (workspace_reports(workspace, entry, action) && count++ < PROBLEMS_SHOWN)
			text_report("%s: %s: %s", what, entry->path,
				    action == ACTION_REFUSE
					    ? entry->refusal
					    : "it changed on both sides, and is left as it is");
	}
	if (count > PROBLEMS_SHOWN)
		text_report("%s: %zu more; --json lists them all", what, count - PROBLEMS_SHOWN);
	return count;
}

void report_problems(const struct workspace *workspace)
{
	const bool is_push = workspace->source == HERE;

	fflush(stdout);
	report_some(workspace, ACTION_REFUSE, is_push ? "not sent" : "refused");
	if (report_some(workspace, ACTION_CONFLICT, "conflict"))
		text_report("to take %s version: redoubt workspace %s --overwrite PATH %s",
			    is_push ? "your" : "the sandbox's", is_push ? "push" : "pull --saved",
			    workspace->store.id);
}

int report_review(const struct workspace *workspace, struct error *err)
{
	const size_t count = workspace_count(workspace, ACTION_COPY);
	AUTO_FREE char *directory = text_printable(workspace->store.state.directory, NULL);
	AUTO_FREE char *question =
		xasprintf("Apply %zu change%s to %s?", count, count == 1 ? "" : "s", directory);

	fputs("\033[m\017", stderr); /* a command may have left text invisible, or in another set */
	if (patch_print(stderr, workspace, false, err) < 0)
		return -1;
	fputc('\n', stderr);
	report_changes(stderr, workspace);
	report_problems(workspace);
	return prompt_confirm(question);
}
