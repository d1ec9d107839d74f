#include "lib/test.h"

#include "db.h"

#define FIRST_VERSION "host/supervisor/state-1.sql"

static char path[] = "/tmp/redoubt-test-XXXXXX";

static int append_row(void *out, int count, char **values, UNUSED char **names)
{
	for (int i = 0; i < count; i++)
		buf_text(out, values[i]);
	return 0;
}

static struct buf run(const char *sql)
{
	struct buf rows = { 0 };
	sqlite3 *sqlite;

	assert_int_equal(sqlite3_open(path, &sqlite), SQLITE_OK);
	assert_int_equal(sqlite3_exec(sqlite, sql, append_row, &rows, NULL), SQLITE_OK);
	sqlite3_close(sqlite);
	return rows;
}

static void assert_same(struct buf a, struct buf b)
{
	assert_true(a.len > 0);
	assert_int_equal(a.len, b.len);
	assert_memory_equal(a.data, b.data, a.len);
	buf_free(&a);
	buf_free(&b);
}

static void the_first_version_keeps_its_rows_and_gains_the_rest(UNUSED void **state)
{
	static const char rows[] =
		"SELECT * FROM appliance, teams, keys, paused, templates, ceilings, secrets, volumes,"
		" (SELECT id, team, name, sandbox, saved, created_ms, vcpus, memory_mib, disk_mib,"
		" disk_only, disk_synced, stored_mib, env, network FROM snapshots)";
	static const char schema[] =
		"SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c"
		" ORDER BY 1, 2; PRAGMA user_version";
	AUTO_BUF struct buf fixture = { 0 };
	struct buf fresh, before;

	close(mkstemp(path));
	assert_ok(db_setup(path, &err));
	fresh = run(schema);
	assert_int_equal(truncate(path, 0), 0);

	assert_ok(file_read(AT_FDCWD, FIRST_VERSION, MIB, &fixture, &err));
	assert_int_equal(run((const char *)fixture.data).len, 0);
	before = run(rows);
	assert_ok(db_setup(path, &err));
	assert_same(before, run(rows));
	assert_same(fresh, run(schema));
	unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_version_keeps_its_rows_and_gains_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
