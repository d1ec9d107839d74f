/*
 * files.h - a sandbox's files, over E2B's file service. Paths are the guest's.
 */
#pragma once

#include "sandbox.h"

/* These stream, so memory does not grow with the file. An upload makes missing parents. */
int files_upload(struct client *client, const struct sandbox *sandbox, const char *path, int fd,
		 struct error *err);
int files_download(struct client *client, const struct sandbox *sandbox, const char *path, int fd,
		   struct error *err);

/* Gives an entry, or NULL. A missing path is ERR_NOT_FOUND. */
json_t *files_stat(struct client *client, const struct sandbox *sandbox, const char *path,
		   struct error *err);
/* Gives the array of a directory's entries, or NULL. */
json_t *files_list(struct client *client, const struct sandbox *sandbox, const char *path,
		   struct error *err);
/* Succeeds if it is there already. */
int files_make_directory(struct client *client, const struct sandbox *sandbox, const char *path,
			 struct error *err);
/* The service has no call for this, so it runs the guest's chmod. */
int files_make_executable(struct client *client, const struct sandbox *sandbox, const char *path,
			  struct error *err);

/* Of an entry. A link counts as what it leads to. */
bool files_is_directory(const json_t *entry);
bool files_is_link(const json_t *entry);
