/*
 * volumes.h - which node has each volume. A volume's content stays on the node where it was made.
 */
#pragma once

#include "call.h"
#include "node/fleet.h"
#include "volume.h"

/* These block, and do nothing on an appliance that is alone. The first fails if the name is taken.
 */
int volumes_announce(const struct volume *volume, struct error *err);
int volumes_withdraw(const struct volume *volume, struct error *err);

/*
 * The rest are for the event loop's thread. This one goes by id or name, or with `team` NULL by id
 * alone; with `name` NULL, any of the team's will do. NULL if there is none.
 */
struct node *volumes_find_node(const char *team, const char *name);
size_t volumes_count_on(const char *node);
/* Even on a node that is lost. */
bool volumes_has_any(const char *team);
/* OP_VOLUME_LIST */
void volumes_list(struct call *call);
/* Proposes entries for this node's, and deletes those of volumes and of nodes that have gone. */
void volumes_reconcile(struct proposal *proposal);
