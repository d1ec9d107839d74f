/*
 * sweep.h - deleting from S3 what no entry names, with no clock and no lock.
 *
 * Two entries stand for the last two eras, each known by its revision. An upload is in use in the
 * era that it began in, and in each in which an entry names it. A commit can name it only while one
 * of those lasts. So one that was last in use before both will never be named again, however late
 * its deletion arrives. The table `released` has the revision at which each was last named.
 */
#pragma once

#include "node/proposal.h"

/* Holds a proposal that names these files to their not having been swept away. */
void sweep_guard(struct db *db, struct reader parcel, struct proposal *proposal);
/* For news: an era has begun. */
void sweep_note_era(struct db *db);
/* For news: the mirror has jumped to `revision`, and what was named on the way is unknown. */
void sweep_note_gap(struct db *db, uint64_t revision);

/* Ends the older era, begins a new one, and deletes what that has freed. It blocks. */
int sweep_run(struct error *err);
