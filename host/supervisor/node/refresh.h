/*
 * refresh.h - bringing memory into line with rows that have changed. For the event loop's thread.
 */
#pragma once

#include "db.h"

/* Takes what rows_gather_notes() gave. Memory may have some of those rows already. */
void refresh_rows(struct reader notes);

/* The teams and keys for the next refresh_rows(). In the job that stores them, before it commits.
 */
void refresh_load_directory(struct db *db, struct reader notes);
