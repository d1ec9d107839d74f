/*
 * depot.h - saved machines and images in S3. All of these block, and none may be called in a
 * transaction unless it takes one. On an appliance that is alone the first two do nothing.
 *
 * A file is stored once, however many machines have it, and is fetched once to each node.
 */
#pragma once

#include "db.h"

#define DEPOT_CACHE_DIR CLUSTER_DIR "/files" /* a link to each file, as <digest>.<kin> */

/* Stores the saved machine or the file at `place`, and gives its parcel (parcel.h). */
int depot_put(const char *place, struct buf *parcel, struct error *err);
/* Sees to it that what the cluster has at `place` is here. It succeeds if the cluster has none. */
int depot_get(const char *place, struct error *err);

int depot_get_parcel(struct reader parcel, struct error *err);
/* Whether the machine or the file at `place` is here. */
bool depot_has(const char *place);
/* Makes the directory of a template's build, with only its manifest, which the catalogue reads. */
void depot_lay_manifest(struct db *db, struct reader parcel);

/* Drops from the cache what the cluster no longer has, and what nothing here has used of late. */
int depot_prune(struct error *err);
