/*
 * image.h - a team's images. Each call gives the image's description, or NULL.
 */
#pragma once

#include "client.h"

/* One that the team lacks is ERR_NOT_FOUND. */
json_t *image_inspect(struct client *client, const char *name, struct error *err);
json_t *image_pull(struct client *client, const char *reference, struct error *err);

/* Whether a word that the user gave stands for an archive on this machine, or "-" for the input. */
bool image_is_archive(const char *word);
/* `name` may be NULL, for the names in the archive. */
json_t *image_upload(struct client *client, const char *path, const char *name, struct error *err);
