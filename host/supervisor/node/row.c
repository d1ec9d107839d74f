/*
 * row.c - encoding rows, and binding them to statements.
 * Runs in: supervisor. A name goes into SQL only if the table has such a column.
 */
#include "node/row.h"

#include <string.h>

#include "lib/log.h"

#define COLUMNS_MAX 64

struct cell {
	const char *column;
	uint8_t type; /* as SQLite numbers them */
	struct reader value;
};

void row_encode(struct db *db, struct buf *out)
{
	for (int i = 0; i < sqlite3_column_count(db->row); i++) {
		const int type = sqlite3_column_type(db->row, i);
		const uint64_t number = type == SQLITE_INTEGER ? db_number(db, i) : 0;
		const struct reader value = type == SQLITE_INTEGER
						    ? reader_of(&number, sizeof(number))
						    : db_bytes(db, i);

		buf_text(out, sqlite3_column_name(db->row, i));
		buf_u8(out, (uint8_t)type);
		buf_u32(out, (uint32_t)value.left);
		buf_add(out, value.at, value.left);
	}
}

static size_t read_cells(struct reader row, struct cell cells[COLUMNS_MAX])
{
	size_t count = 0;

	while (row.left && !row.bad && count < COLUMNS_MAX) {
		size_t len;

		cells[count].column = reader_text(&row);
		cells[count].type = reader_u8(&row);
		len = reader_u32(&row);
		cells[count].value = reader_part(&row, len);
		count += !row.bad;
	}
	return count;
}

struct reader row_column(struct reader row, const char *column)
{
	struct cell cells[COLUMNS_MAX];
	const size_t count = read_cells(row, cells);
	struct reader value = { 0 };
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		if (strcmp(cells[i].column, column) == 0 && !found++)
			value = cells[i].value;
	return found == 1 ? value : reader_of(NULL, 0);
}

static int bind_cell(sqlite3_stmt *statement, int index, struct cell cell)
{
	const int len = (int)cell.value.left;
	const void *bytes = len ? (const void *)cell.value.at : "";

	if (cell.type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, index, (int64_t)reader_u64(&cell.value));
	if (cell.type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, index, bytes, len, SQLITE_TRANSIENT);
	if (cell.type == SQLITE_BLOB)
		return sqlite3_bind_blob(statement, index, bytes, len, SQLITE_TRANSIENT);
	return sqlite3_bind_null(statement, index);
}

/* Runs `sql`, whose arguments are the cells. It leaves the statement in db->row. */
static void run(struct db *db, const struct buf *sql, const struct cell *cells, size_t count)
{
	int status;

	if (db->failed)
		return;
	sqlite3_finalize(db->row);
	status = sqlite3_prepare_v2(db->sqlite, (const char *)sql->data, (int)sql->len, &db->row,
				    NULL);
	for (size_t i = 0; i < count && status == SQLITE_OK; i++)
		status = bind_cell(db->row, (int)i + 1, cells[i]);
	if (status == SQLITE_OK)
		db_next(db);
	else
		db_refuse(db, ERR_INTERNAL, "the state database: %s", sqlite3_errmsg(db->sqlite));
}

static size_t keep_known(struct db *db, const char *table, struct cell *cells, size_t count,
			 struct buf *columns)
{
	size_t kept = 0;

	for (bool more = db_run(db, "SELECT name FROM pragma_table_info(?)", "t", table); more;
	     more = db_next(db))
		for (size_t i = kept; i < count; i++) {
			const struct cell cell = cells[i];

			if (strcmp(cell.column, db_text(db, 0)) != 0)
				continue;
			buf_printf(columns, "%s\"%s\"", kept ? "," : "", cell.column);
			cells[i] = cells[kept];
			cells[kept++] = cell;
			break;
		}
	buf_u8(columns, 0);
	return kept;
}

static void add_marks(struct buf *sql, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_printf(sql, "%s?", i ? "," : "");
}

/* A row that is changed in place keeps its turn in lists. */
void row_write(struct db *db, const char *table, const char *key, const char *name,
	       struct reader row)
{
	struct cell cells[COLUMNS_MAX + 1];
	AUTO_BUF struct buf columns = { 0 }, update = { 0 }, insert = { 0 };
	const size_t count = keep_known(db, table, cells, read_cells(row, cells), &columns);

	cells[count] = (struct cell){ "", SQLITE_TEXT, reader_of(name, strlen(name)) };
	buf_printf(&update, "UPDATE OR REPLACE %s SET (%s) = (", table, (const char *)columns.data);
	add_marks(&update, count);
	buf_printf(&update, ") WHERE %s = ?", key);
	run(db, &update, cells, count + 1);
	if (db->failed || sqlite3_changes(db->sqlite))
		return;
	buf_printf(&insert, "REPLACE INTO %s (%s) VALUES (", table, (const char *)columns.data);
	add_marks(&insert, count);
	buf_printf(&insert, ")");
	run(db, &insert, cells, count);
}

struct db *row_open(struct reader row)
{
	static struct error err;
	static struct db db = { .err = &err };
	struct cell cells[COLUMNS_MAX];
	const size_t count = read_cells(row, cells);
	AUTO_BUF struct buf sql = { 0 };

	if (!db.sqlite)
		sqlite3_open(":memory:", &db.sqlite);
	buf_printf(&sql, "SELECT ");
	add_marks(&sql, count);
	run(&db, &sql, cells, count);
	if (db.failed)
		log_fatal("%s", err.text);
	return &db;
}
