/*
 * template_upload.h - sends the tar of a COPY to the appliance, unless it has that one.
 */
#pragma once

#include <signal.h>

#include "client.h"

/* Opens a file with no name under TMPDIR, for a tar. */
int template_upload_scratch(struct error *err);

/* `template_id` is escaped. It fails soon after `stop` is set. */
int template_upload(struct client *client, const char *template_id, const char *hash, int fd,
		    const volatile sig_atomic_t *stop, struct error *err);
