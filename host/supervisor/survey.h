/*
 * survey.h - what all the stored machines need of this host. Each of these blocks.
 */
#pragma once

#include "saved.h"

/* Has a vmm load its memory, with no network and only for an instant. One with none is fit. */
int survey_try(const struct manifest *manifest, int dir_fd, struct error *err);
/* Before an update: records the paused sandboxes and snapshots whose memory cannot run even now. */
int survey_record_unfit(struct error *err);
/* After it: fails, with their number and a cause, if there are others. */
int survey_check_fit(struct error *err);

/* Calls `visit` with the path of each built-in image that one of them, or a template, stands on. */
void survey_each_image(void (*visit)(const char *path, void *context), void *context);
/* Deletes the images of other releases that none does. No sandbox may be running. */
void survey_prune_images(void);
