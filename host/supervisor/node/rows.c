/*
 * rows.c - which rows are shared, and under which names.
 * Runs in: supervisor.
 *
 * A row's name is what must be unique of it, so two nodes that make one name collide in etcd. A row
 * that has no entry is from before the node joined, and is yet to be shared.
 */
#include "node/rows.h"

#include <string.h>

#include "image.h"
#include "job.h"
#include "lib/log.h"
#include "node/depot.h"
#include "node/membership.h"
#include "node/mirror.h"
#include "node/parcel.h"
#include "node/row.h"
#include "node/sweep.h"
#include "node/turnstile.h"
#include "pause.h"
#include "template.h"

/* In these expressions, @ stands before each column. */
static const struct table {
	const char *name;
	const char *only; /* which rows are shared, if not all */
	const char *place; /* of its files, if it has any */
	const char *in_paths; /* a column that becomes part of a path */
} tables[KIND_COUNT] = {
	[KIND_TEAMS] = { "@name", .in_paths = "id" },
	[KIND_KEYS] = { "hex(@sha256)" },
	[KIND_CEILINGS] = { "@team" },
	[KIND_SECRETS] = { "@team || ' ' || @name" },
	[KIND_REGISTRIES] = { "@host" },
	[KIND_APPLIANCE] = { "@name",
			     "@name IN ('api_certificate', 'api_key', 'sign_in_provider')" },
	[KIND_IMAGES] = { "@team || ' ' || @name",
			  .place = "'" IMAGE_STORE_DIR "/' || @root || '.ext4'", "root" },
	[KIND_SNAPSHOTS] = { "@team || ' ' || CASE @name WHEN '' THEN @id ELSE @name END",
			     .place = "'" SAVED_DIR "/' || @saved", "saved" },
	[KIND_BUILDS] = { "@id", .place = "'" TEMPLATES_DIR "/" TEMPLATE_TEAMS_FOLDER "/' || @id",
			  "id" },
	[KIND_TAGS] = { "@template || ' ' || @tag" },
};

static const struct {
	const char *event, *row;
} triggers[] = { { "INSERT", "NEW." }, { "UPDATE", "NEW." }, { "DELETE", "OLD." } };

static struct turnstile turn = TURNSTILE(1);

/* The names of rows from before the node joined whose files are damaged. Those stay its own. */
static struct buf unfit;

static void give_turn(void)
{
	turnstile_leave(&turn);
}

void rows_take_turn(void)
{
	if (job_then(give_turn))
		turnstile_enter(&turn);
}

/* Puts the table for $T, and its expressions for $N, $O and $P, with `row` before each column. */
static char *sql_for(enum kind kind, const char *pattern, const char *row)
{
	const struct table *table = &tables[kind];
	AUTO_BUF struct buf sql = { 0 };

	for (; *pattern; pattern++) {
		const char *part;

		if (*pattern != '$') {
			buf_add(&sql, pattern, 1);
			continue;
		}
		pattern++;
		part = *pattern == 'T'	 ? entry_kind_name(kind)
		       : *pattern == 'N' ? table->name
		       : *pattern == 'O' ? table->only
					 : table->place;
		for (part = part ? part : *pattern == 'O' ? "1" : "''"; *part; part++)
			buf_add(&sql, *part == '@' ? row : part, *part == '@' ? strlen(row) : 1);
	}
	return xmemdup(sql.data, sql.len);
}

/* `pattern` takes `name`, unless that is NULL. */
static bool run_on(struct db *db, enum kind kind, const char *pattern, const char *name)
{
	AUTO_FREE char *sql = sql_for(kind, pattern, "");

	return db_run(db, sql, name ? "t" : "", name);
}

void rows_remove_triggers(struct db *db)
{
	for (enum kind kind = KIND_TEAMS; kind < KIND_COUNT; kind++)
		for (size_t i = 0; i < ARRAY_LEN(triggers); i++) {
			AUTO_FREE char *drop =
				xasprintf("DROP TRIGGER IF EXISTS $T_%s", triggers[i].event);

			run_on(db, kind, drop, NULL);
		}
}

void rows_note(struct db *db, enum kind kind, const char *name)
{
	if (kind >= KIND_TEAMS)
		db_run(db, "INSERT INTO changed VALUES (?, ?)", "tt", entry_kind_name(kind), name);
}

/* Empties the table `changed` into u8 kind, text name..., in the order of the kinds. */
static void take_notes(struct db *db, struct buf *notes)
{
	for (enum kind kind = KIND_TEAMS; kind < KIND_COUNT; kind++)
		for (bool more = db_run(db,
					"SELECT name FROM changed WHERE kind = ?"
					" GROUP BY name ORDER BY min(rowid)",
					"t", entry_kind_name(kind));
		     more; more = db_next(db)) {
			buf_u8(notes, (uint8_t)kind);
			buf_text(notes, db_text(db, 0));
		}
	db_run(db, "DELETE FROM changed", "");
}

static void read_row(struct db *db, enum kind kind, const char *name, struct buf *row)
{
	if (run_on(db, kind, "SELECT * FROM $T WHERE $N = ?", name))
		row_encode(db, row);
}

static void add_note(struct buf *out, enum kind kind, const char *name, const struct buf *row)
{
	buf_u8(out, (uint8_t)kind);
	buf_text(out, name);
	buf_u32(out, (uint32_t)row->len);
	buf_add(out, row->data, row->len);
}

/* A template is told of whole: each of its builds that has a tag, and then all of its tags. */
static void add_template(struct db *db, const char *template, struct buf *out)
{
	AUTO_BUF struct buf tags = { 0 };

	for (bool more = db_run(db,
				"SELECT * FROM builds WHERE id IN"
				" (SELECT build FROM tags WHERE template = ?) ORDER BY rowid",
				"t", template);
	     more; more = db_next(db)) {
		AUTO_BUF struct buf row = { 0 };

		row_encode(db, &row);
		add_note(out, KIND_BUILDS, db_text(db, 0), &row);
	}
	for (bool more = db_run(db, "SELECT build, tag FROM tags WHERE template = ? ORDER BY tag",
				"t", template);
	     more; more = db_next(db)) {
		buf_text(&tags, db_text(db, 0));
		buf_text(&tags, db_text(db, 1));
	}
	add_note(out, KIND_TAGS, template, &tags);
}

void rows_gather_notes(struct db *db, struct buf *out)
{
	AUTO_BUF struct buf templates = { 0 }, notes = { 0 };

	for (bool more = db_run(db,
				"SELECT substr(name, 1, instr(name, ' ') - 1) FROM changed"
				" WHERE kind = 'tags' UNION SELECT template FROM builds"
				" WHERE id IN (SELECT name FROM changed WHERE kind = 'builds')",
				"");
	     more; more = db_next(db))
		buf_text(&templates, db_text(db, 0));
	take_notes(db, &notes);
	for (struct reader r = buf_reader(&notes); r.left;) {
		const enum kind kind = reader_u8(&r);
		const char *name = reader_text(&r);
		AUTO_WIPE struct buf row = { 0 };

		if (kind >= KIND_BUILDS)
			break;
		if (kind > KIND_KEYS)
			read_row(db, kind, name, &row);
		add_note(out, kind, name, &row);
	}
	for (struct reader r = buf_reader(&templates); r.left;)
		add_template(db, reader_text(&r), out);
}

/* Every appliance begins with a team "default". The one that is shared later takes another name. */
static void make_way_for_team(struct db *db, const struct etcd_entry *entry)
{
	const struct reader column = row_column(entry->body, "id");
	AUTO_FREE char *id = xmemdup(column.at, column.left);

	db_run(db,
	       "UPDATE teams SET name = substr(name, 1, 64) || '-' || ?1 WHERE name = ?2 AND id != ?3"
	       " AND NOT EXISTS (SELECT 1 FROM mirror WHERE kind = 'teams' AND name = ?2)",
	       "ttt", membership->node, entry->name, id);
}

bool rows_is_sound(const struct etcd_entry *entry)
{
	const char *column = entry->kind < KIND_COUNT ? tables[entry->kind].in_paths : NULL;

	return !column || (parcel_is_name(row_column(entry->body, column)) &&
			   !tables[entry->kind].place == !entry->parcel.left);
}

void rows_put(struct db *db, const struct etcd_entry *entry)
{
	AUTO_FREE char *key = sql_for(entry->kind, "$N", "");

	if (entry->kind == KIND_TEAMS)
		make_way_for_team(db, entry);
	row_write(db, entry_kind_name(entry->kind), key, entry->name, entry->body);
}

void rows_delete(struct db *db, enum kind kind, const char *name)
{
	run_on(db, kind, "DELETE FROM $T WHERE $N = ?", name);
}

void rows_give_way(struct db *db, bool has_sandboxes)
{
	bool is_used =
		has_sandboxes || db_run(db,
					"SELECT 1 FROM paused UNION SELECT 1 FROM volumes UNION"
					" SELECT 1 WHERE (SELECT count(*) FROM teams) > 1"
					" OR (SELECT count(*) FROM keys) > 1",
					"");

	run_on(db, KIND_APPLIANCE, "DELETE FROM $T WHERE $O", NULL);
	for (enum kind kind = KIND_CEILINGS; kind < KIND_COUNT; kind++)
		is_used |= run_on(db, kind, "SELECT 1 FROM $T WHERE $O", NULL);
	if (is_used)
		return;
	db_run(db, "DELETE FROM keys", "");
	db_run(db, "DELETE FROM teams", "");
}

/* Commits, and brings the mirror level with that at once. */
static void send_changes(struct db *db, struct proposal *proposal)
{
	AUTO_BUF struct buf steps = { 0 };
	uint64_t revision = 0;
	struct step step;

	buf_add(&steps, proposal->steps.data, proposal->steps.len);
	if (!db->failed && proposal->changes) {
		const bool is_in_reach = mirror_check_reach(db->err) == 0;

		db->failed = !is_in_reach || proposal_send(proposal, &revision, db->err) < 0;
		db->may_be_shared |= is_in_reach && (!db->failed || db->err->kind != ERR_CONFLICT);
	}
	proposal_free(proposal);
	mirror_note_rows(revision);
	for (struct reader r = buf_reader(&steps); !db->failed && step_next(&r, &step);) {
		AUTO_ENTRY struct etcd_entry *entry =
			step.type == STEP_PUT ? entry_open(step.key, revision, step.value, db->err)
					      : NULL;

		if (entry || step.type == STEP_DELETE)
			entry_store(db, step.key, revision, entry, step.value);
	}
}

/* Of the files that have just been stored, or else of those that it had. */
static struct reader parcel_for(struct db *db, enum kind kind, const char *name,
				const struct etcd_entry *old)
{
	const struct reader none = reader_of(NULL, 0);
	const struct reader parcel = db->parcel && db->parcel->len ? buf_reader(db->parcel)
				     : old			   ? old->parcel
								   : none;

	if (parcel.left && run_on(db, kind, "SELECT $P FROM $T WHERE $N = ?", name) &&
	    strcmp(db_text(db, 0), parcel_read(parcel).place) != 0)
		db_refuse(db, ERR_CONFLICT, "another node changed it at the same time: try again");
	return parcel;
}

static void propose_row(struct db *db, enum kind kind, const char *name, bool deletes,
			struct proposal *proposal)
{
	AUTO_ENTRY struct etcd_entry *old = entry_load(db, kind, name);
	AUTO_WIPE struct buf row = { 0 };
	struct etcd_entry entry = { kind, name, .revision = old ? old->revision : 0 };

	read_row(db, kind, name, &row);
	if (deletes && !row.len && old)
		proposal_delete(proposal, kind, name, old->revision);
	if (deletes || !row.len)
		return;
	entry.body = buf_reader(&row);
	if (tables[kind].place)
		entry.parcel = parcel_for(db, kind, name, old);
	if (tables[kind].place && !entry.parcel.left)
		return;
	if (!old && kind > KIND_KEYS) /* an administrator must be able to replace a key */
		entry_admit(db);
	proposal_put(proposal, &entry);
	sweep_guard(db, entry.parcel, proposal);
}

static void propose_kind(struct db *db, struct reader notes, enum kind kind, bool deletes,
			 struct proposal *proposal)
{
	while (notes.left && !db->failed) {
		const bool is_of_kind = reader_u8(&notes) == kind;
		const char *name = reader_text(&notes);

		if (is_of_kind && proposal_is_full(proposal))
			send_changes(db, proposal);
		if (is_of_kind)
			propose_row(db, kind, name, deletes, proposal);
	}
}

/* A change too large for one commit goes in an order that leaves no row without its parent. */
static void share_changes(struct db *db)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_BUF struct buf notes = { 0 };

	if (!db_run(db, "SELECT 1 FROM changed", ""))
		return;
	take_notes(db, &notes);
	rows_take_turn();
	for (enum kind kind = KIND_TEAMS; kind < KIND_COUNT; kind++)
		propose_kind(db, buf_reader(&notes), kind, false, &proposal);
	for (enum kind kind = KIND_COUNT - 1; kind >= KIND_TEAMS; kind--)
		propose_kind(db, buf_reader(&notes), kind, true, &proposal);
	send_changes(db, &proposal);
}

/* What a migration has changed, every node changes for itself. */
void rows_prepare(struct db *db)
{
	for (enum kind kind = KIND_TEAMS; kind < KIND_COUNT; kind++) {
		run_on(db, kind, "CREATE INDEX IF NOT EXISTS $T_by_name ON $T ($N)", NULL);
		for (size_t i = 0; i < ARRAY_LEN(triggers); i++) {
			AUTO_FREE char *pattern = xasprintf(
				"CREATE TRIGGER IF NOT EXISTS $T_%s AFTER %s ON $T WHEN $O"
				" BEGIN INSERT INTO changed VALUES ('$T', $N); END",
				triggers[i].event, triggers[i].event);
			AUTO_FREE char *sql = sql_for(kind, pattern, triggers[i].row);

			db_run(db, sql, "");
		}
	}
	db_run(db, "DELETE FROM changed WHERE 1", "");
	db_share_by(share_changes);
}

/* Gives their kind, with text name, text place for each. Rows that have files go one by one. */
static enum kind find_backlog(struct db *db, struct buf *found)
{
	enum kind kind = KIND_TEAMS;

	for (; kind < KIND_COUNT; kind++) {
		AUTO_FREE char *sql = sql_for(
			kind,
			"SELECT $N, $P FROM $T AS own WHERE $O AND NOT EXISTS"
			" (SELECT 1 FROM mirror WHERE mirror.kind = '$T'"
			" AND mirror.name = $N) AND NOT instr(?, CAST($N || char(0) AS BLOB))"
			" ORDER BY own.rowid LIMIT ?",
			"own.");

		for (bool more =
			     db_run(db, sql, "bn", &unfit, (uint64_t)(tables[kind].place ? 1 : 64));
		     more; more = db_next(db)) {
			buf_text(found, db_text(db, 0));
			buf_text(found, db_text(db, 1));
		}
		if (found->len)
			break;
	}
	return kind;
}

static int pass_over(enum kind kind, const char *name, const char *place, struct error *err)
{
	if (depot_has(place) && err->kind != ERR_NOT_FOUND && err->kind != ERR_INCOMPATIBLE)
		return fail_wrap(err, "share one of its %s", entry_kind_name(kind));
	log_line("one of its %s, %s, stays on this node: %s", entry_kind_name(kind), name,
		 err->text);
	buf_add(&unfit, name, strlen(name) + 1);
	return 1;
}

/* As any change is shared, so that a row that is deleted meanwhile cannot come back. */
int rows_share_backlog(struct error *err)
{
	AUTO_BUF struct buf found = { 0 }, parcel = { 0 };
	struct db db = db_begin(err);
	const enum kind kind = find_backlog(&db, &found);
	struct reader r = buf_reader(&found);
	const char *first = reader_text(&r), *place = reader_text(&r);

	if (db_commit(&db) < 0)
		return -1;
	if (*place && depot_put(place, &parcel, err) < 0)
		return pass_over(kind, first, place, err);
	db = db_begin(err);
	db.parcel = &parcel;
	for (r = buf_reader(&found); r.left; reader_text(&r))
		rows_note(&db, kind, reader_text(&r));
	return db_commit(&db) < 0 ? -1 : found.len > 0;
}
