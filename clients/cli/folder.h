/*
 * folder.h - where the CLI keeps its own files, by the XDG convention.
 */
#pragma once

#include "lib/error.h"

enum folder { FOLDER_CONFIG, FOLDER_STATE };

/* Gives an absolute path that ends in /redoubt, or NULL. The caller frees it. */
char *folder_path(enum folder folder, struct error *err);
/* Opens a directory, first making it and its parents for the user alone. */
int folder_open(const char *path, struct error *err);
