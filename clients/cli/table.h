/*
 * table.h - prints JSON objects as aligned columns. Every cell goes through text_printable().
 */
#pragma once

#include <stdio.h>

#include "arguments.h"

struct column {
	const char *heading; /* NULL ends a list of columns */
	const char *key;
	/* Gives the cell, which the caller frees. NULL shows row[key] as it is. */
	char *(*format)(const json_t *row, const char *key);
};

/* An RFC 3339 time in UTC, to the second. */
char *table_time(const json_t *row, const char *key);
/* A member as text: "-" if it is missing or empty, an object as KEY=VALUE pairs, a list as A,B. */
char *table_value(const json_t *row, const char *key);

void table_print(FILE *out, const struct column *columns, const json_t *rows);
/* One object, as a line for each column. */
void table_print_record(FILE *out, const struct column *columns, const json_t *record);
void table_print_json(FILE *out, const json_t *value);

/* Prints one member of an object on standard output, or with --json all of it. */
void table_show_member(const struct arguments *args, const json_t *object, const char *key);
/* Prints text of our own as it is, or with --json as {key: text}. Gives 0. */
int table_show_text(const struct arguments *args, const char *key, const char *text);
/* Prints a list on standard output as --json and --quiet ask. The first column holds the ids. */
void table_show(const struct arguments *args, const struct column *columns, const json_t *rows);
