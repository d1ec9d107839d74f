/*
 * row.h - a row of the database as bytes: for each column, its name, a u8 type and its value.
 * With names, nodes whose releases differ by a column still understand each other.
 */
#pragma once

#include "db.h"

/* Appends the row that a query is at. */
void row_encode(struct db *db, struct buf *out);

/* Gives a column's value, or nothing unless the row has that column just once. */
struct reader row_column(struct reader row, const char *column);

/*
 * Writes the columns that `table` has. It changes the row whose `key`, an expression, equals
 * `name`, or else adds one.
 */
void row_write(struct db *db, const char *table, const char *key, const char *name,
	       struct reader row);

/*
 * Gives what reads as a query at that row, for db_text() and its kin. It touches no disk, and is
 * for the event loop's thread. It lasts until the next.
 */
struct db *row_open(struct reader row);
