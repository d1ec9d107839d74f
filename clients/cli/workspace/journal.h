/*
 * journal.h - what the two sides of a workspace have agreed on, over time.
 *
 * A sandbox can be rolled back or forked, so the agreement is not one state. Each push has a token,
 * which is left in the sandbox as a mark, and follows the push whose mark it found. The base for a
 * mark is made of that line of pushes. So what a rollback took away is sent again, while an applied
 * change that it undid comes back as a change of the sandbox's.
 */
#pragma once

#include "manifest.h"

/* A token is never 0, which stands for no push. */
void journal_begin_push(struct buf *journal, uint64_t token, uint64_t follows);
/* These make `version` the entry's base. The first is part of the push that was begun last. */
void journal_add_sent(struct buf *journal, struct path_entry *entry, struct version version);
void journal_add_taken(struct buf *journal, struct path_entry *entry, struct version version);

/* Sets the base of every entry. An unknown token has nothing sent. */
int journal_replay(const struct buf *journal, uint64_t token, struct manifest *manifest,
		   struct error *err);
/* Drops all that came after this push: for a fork, whose history then goes its own way. */
void journal_cut(struct buf *journal, uint64_t token);
