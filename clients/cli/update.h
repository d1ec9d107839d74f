/*
 * update.h - the steps of an update, of the appliance or of the node that the client names.
 */
#pragma once

#include "arguments.h"
#include "client.h"

extern const struct flag opt_media, opt_downgrade, opt_memory_loss;

/* Gives the report of what is staged, or NULL. */
json_t *update_stage(struct client *client, const struct arguments *args, struct error *err);
/* Makes one node's report that of its cluster. `nodes` are as its status has them. */
void update_cover_cluster(json_t *staged, const json_t *nodes);
/* Shows it, and fails for a downgrade that was not allowed. */
int update_review(const struct arguments *args, json_t *staged, struct error *err);
/* Gives the last update once it has ended, either way; or NULL. */
json_t *update_apply(struct client *client, const struct arguments *args, const json_t *staged,
		     struct error *err);
