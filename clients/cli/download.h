/*
 * download.h - a reply's body, to a path that the user has named.
 */
#pragma once

#include "client.h"

/* `path` may be "-" or a device. A file gets its name only once it is whole. */
int download_to(struct client *client, const char *target, const char *path, struct error *err);
