/*
 * table.c - lays out tables.
 * Runs in: redoubt. Trusts: no cell. Names and labels come from other users.
 */
#include "table.h"

#include <string.h>

#include "client.h"
#include "text.h"

#define GAP 2

char *table_time(const json_t *row, const char *key)
{
	const char *time = member_text(row, key);

	return *time ? xasprintf("%.*sZ", (int)strcspn(time, ".Z"), time) : xstrdup("-");
}

char *table_value(const json_t *row, const char *key)
{
	json_t *value = json_object_get(row, key), *item;
	AUTO_BUF struct buf out = { 0 };
	const char *name;

	if (json_is_integer(value))
		buf_printf(&out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_boolean(value))
		buf_printf(&out, "%s", json_is_true(value) ? "yes" : "no");
	else
		buf_printf(&out, "%s", member_text(row, key));
	json_object_foreach(value, name, item)
		buf_printf(&out, "%s%s=%s", out.len ? " " : "", name, member_text(value, name));
	for (size_t i = 0; i < json_array_size(value); i++)
		if (json_is_string(item = json_array_get(value, i)))
			buf_printf(&out, "%s%s", i ? "," : "", json_string_value(item));
	return out.len ? text_of(&out) : xstrdup("-");
}

/* A NULL row is the headings. */
static char *cell(const struct column *column, const json_t *row, size_t *width)
{
	AUTO_FREE char *text = !row		? xstrdup(column->heading)
			       : column->format ? column->format(row, column->key)
						: table_value(row, column->key);

	return text_printable(text, width);
}

static size_t column_width(const struct column *column, const json_t *rows)
{
	size_t widest = strlen(column->heading), width;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		free(cell(column, json_array_get(rows, i), &width));
		widest = MAX(widest, width);
	}
	return widest;
}

static void print_row(FILE *out, const struct column *columns, const size_t *widths,
		      const json_t *row)
{
	for (size_t i = 0, width; columns[i].heading; i++) {
		AUTO_FREE char *text = cell(&columns[i], row, &width);

		fprintf(out, "%s%*s", text,
			columns[i + 1].heading ? (int)(widths[i] - width + GAP) : 0, "");
	}
	fputc('\n', out);
}

void table_print(FILE *out, const struct column *columns, const json_t *rows)
{
	AUTO_FREE size_t *widths = NULL;
	size_t count = 0;

	while (columns[count].heading)
		count++;
	widths = xcalloc(count, sizeof(*widths));
	for (size_t i = 0; i < count; i++)
		widths[i] = column_width(&columns[i], rows);
	print_row(out, columns, widths, NULL);
	for (size_t i = 0; i < json_array_size(rows); i++)
		print_row(out, columns, widths, json_array_get(rows, i));
}

void table_print_record(FILE *out, const struct column *columns, const json_t *record)
{
	size_t widest = 0;

	for (const struct column *column = columns; column->heading; column++)
		widest = MAX(widest, strlen(column->heading));
	for (const struct column *column = columns; column->heading; column++) {
		AUTO_FREE char *text = cell(column, record, NULL);

		fprintf(out, "%-*s%s\n", (int)(widest + GAP), column->heading, text);
	}
}

void table_print_json(FILE *out, const json_t *value)
{
	json_dumpf(value, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	fputc('\n', out);
}

void table_show_member(const struct arguments *args, const json_t *object, const char *key)
{
	AUTO_FREE char *text = cell(&(struct column){ "", key, NULL }, object, NULL);

	if (arguments_get(args, &opt_json))
		table_print_json(stdout, object);
	else
		puts(text);
}

int table_show_text(const struct arguments *args, const char *key, const char *text)
{
	AUTO_JSON json_t *object = json_pack("{ss}", key, text);

	if (arguments_get(args, &opt_json))
		table_print_json(stdout, object);
	else
		fputs(text, stdout);
	return 0;
}

void table_show(const struct arguments *args, const struct column *columns, const json_t *rows)
{
	if (arguments_get(args, &opt_json)) {
		table_print_json(stdout, rows);
	} else if (arguments_get(args, &opt_quiet)) {
		for (size_t i = 0; i < json_array_size(rows); i++) {
			AUTO_FREE char *id = cell(columns, json_array_get(rows, i), NULL);

			puts(id);
		}
	} else {
		table_print(stdout, columns, rows);
	}
}
