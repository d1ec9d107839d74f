/*
 * rows.h - the tables that every node has whole: teams, keys, policies, secrets and catalogues.
 *
 * Whatever changes them does so as on an appliance that is alone. Triggers note which rows it
 * touched, and db_commit() puts those in etcd before it commits here, or else fails. All of these
 * block.
 */
#pragma once

#include "node/entry.h"

/* Adds the triggers, and has each later db_commit() share what they note. */
void rows_prepare(struct db *db);
void rows_remove_triggers(struct db *db);

/*
 * For a job that is about to commit a change to them: waits until the last such job's done() has
 * returned. So memory takes the changes in the order that the database did.
 */
void rows_take_turn(void);

/* Whether an entry of any kind is fit to be taken, as far as these tables go. */
bool rows_is_sound(const struct etcd_entry *entry);
/* These make a row what etcd says, in a db_begin_unshared(). */
void rows_put(struct db *db, const struct etcd_entry *entry);
void rows_delete(struct db *db, enum kind kind, const char *name);
/* Has the next rows_gather_notes() tell of it. It does nothing for a kind that is no table. */
void rows_note(struct db *db, enum kind kind, const char *name);
/* Appends u8 kind, text name, u32 length, the row (row.h) for each that has changed here. */
void rows_gather_notes(struct db *db, struct buf *out);

/* Deletes what a node that joins must not bring: its own sign-in, and its keys if it is unused. */
void rows_give_way(struct db *db, bool has_sandboxes);
/* Shares some rows from before the node joined, in a job of its own. 0 once none is left. */
int rows_share_backlog(struct error *err);
