/*
 * workspace.h - a directory here and its copy in a sandbox. Once opened, a workspace does one push,
 * or one fetch and then at most one apply.
 */
#pragma once

#include "remote.h"

struct workspace {
	struct store store;
	struct manifest manifest;
	struct filter filter;
	int root_fd;
	enum place source; /* of the plan that the manifest holds */
	struct traffic traffic;
	bool is_open, is_applied;
};

struct workspace_options {
	const char *directory; /* NULL for the one that the sandbox has */
	const json_t *includes, *protects; /* added to those that it has; may be NULL */
};

/* Gives the absolute path of a directory that may be a workspace, or NULL. The caller frees it. */
char *workspace_check_directory(const char *directory, struct error *err);

/* Start it zeroed, and close it even after a failure. */
int workspace_open(struct workspace *workspace, const char *id,
		   const struct workspace_options *options, struct error *err);
void workspace_close(struct workspace *workspace);
#define AUTO_WORKSPACE __attribute__((cleanup(workspace_close)))

/* Sends what has changed here. `overwrites` is as in plan.h. */
int workspace_push(struct workspace *workspace, const struct server *server,
		   const struct sandbox *sandbox, const json_t *overwrites, struct error *err);
/*
 * Saves what has changed in the sandbox, outside the directory, and plans to apply it. With a NULL
 * `sandbox`, it plans to apply what was saved last.
 */
int workspace_fetch(struct workspace *workspace, const struct server *server,
		    const struct sandbox *sandbox, const json_t *overwrites, struct error *err);
int workspace_apply(struct workspace *workspace, struct error *err);

/* Whether the user is told of it. A directory is implied by what is in it. */
bool workspace_reports(const struct workspace *workspace, const struct path_entry *entry,
		       enum action action);
size_t workspace_count(const struct workspace *workspace, enum action action);
/* Whether the sandbox has files that look like secrets, and so were not fetched. */
bool workspace_has_stranded(const struct workspace *workspace);
