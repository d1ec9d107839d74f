/*
 * envd_filesystem.h - the methods of filesystem.Filesystem. See rpc.h for how they are called.
 */
#pragma once

#include "request.h"

step_fn envd_filesystem_stat, envd_filesystem_make_dir, envd_filesystem_move;
step_fn envd_filesystem_remove, envd_filesystem_list_dir;
step_fn envd_filesystem_watch_dir, envd_filesystem_create_watcher;
step_fn envd_filesystem_get_watcher_events, envd_filesystem_remove_watcher;

/* Begins the payload of a call on a file: the user, then `path`, which must be within the limit. */
int envd_filesystem_add_path(const struct request *req, const char *path, struct buf *payload,
			     struct error *err);
