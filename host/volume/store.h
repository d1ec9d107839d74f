/*
 * store.h - the SQLite database that is the whole of a volume.
 *
 * All else happens between store_begin() and store_commit(), and failure sticks: after the first,
 * statements do nothing and find nothing, and the commit undoes the rest. Failures are errnos.
 */
#pragma once

#include "lib/error.h"
#include "lib/reader.h"

#define STORE_VERSION 1
#define STORE_PAGE_LEN 8192
#define STORE_ROOT 1 /* the root's node, in FUSE as well */

/*
 * If this fails, so does every transaction, with EIO. Close it either way. A full disk is no
 * failure: changes are ENOSPC until there is room.
 */
int store_open(int store_fd, int log_fd, uint32_t size_mib, struct error *err);
void store_close(void);
/* Why it could not be opened, or NULL. */
const struct error *store_fault(void);

void store_begin(void);
/* With `bounded`, a transaction that grows the volume beyond its size is ENOSPC. */
int store_commit(bool bounded);
void store_refuse(int number);
bool store_failed(void);

/*
 * Runs a statement, and gives whether it has a first row. It ends any query in progress. `sql` is a
 * literal, in which each ? takes an argument whose type is a letter of `types`: n for a uint64_t,
 * t for a name, which is any bytes, and b for a struct reader.
 */
bool store_run(const char *sql, const char *types, ...);
bool store_next(void);
uint64_t store_number(int column);
/* These are good until the next row. */
const char *store_text(int column);
struct reader store_bytes(int column);

/* In bytes. What is used includes names and bookkeeping. */
uint64_t store_size(void);
uint64_t store_used(void);
/* Gives some free pages back to the host. False if there were too few to be worth it. */
bool store_shrink(void);

/* Whether a commit has been made that store_sync() has not followed. */
bool store_is_dirty(void);
/* Makes every commit so far survive a power cut. */
int store_sync(void);
