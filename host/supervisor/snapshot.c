/*
 * snapshot.c - snapshots in memory, and their rows.
 * Runs in: supervisor.
 */
#include "snapshot.h"

#include <fcntl.h>
#include <string.h>

#include "build.h"
#include "builtin.h"
#include "catalogue.h"
#include "checksum.h"
#include "db.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "node/depot.h"
#include "pause.h"
#include "secret.h"

#define SNAPSHOTS_MAX 10000 /* of one team */
#define DEFAULT_TAG ":" NAME_DEFAULT_TAG

struct deletion {
	struct job job;
	struct snapshot *snapshot;
	void (*done)(void *context, const struct error *);
	void *context;
};

/* The catalogue holds each of its snapshots once. */
static struct link catalogue = { &catalogue, &catalogue }, drafts = { &drafts, &drafts };

struct link *snapshot_list(void)
{
	return &catalogue;
}

struct path snapshot_path(const struct snapshot *snapshot)
{
	return path_of(SAVED_DIR "/%s", snapshot->saved);
}

static bool is_named(const struct snapshot *snapshot, const char *team, const char *asked)
{
	const char *tag = strchrnul(asked, ':'), *own_tag = strchrnul(snapshot->info.name, ':');
	const size_t len = (size_t)(tag - asked), own_len = (size_t)(own_tag - snapshot->info.name);

	if (strcmp(snapshot->team, team) != 0 || len == 0)
		return false;
	if (len == strlen(snapshot->info.id) && memcmp(asked, snapshot->info.id, len) == 0)
		return !*tag || strcmp(tag, *own_tag ? own_tag : DEFAULT_TAG) == 0;
	return len == own_len && strncasecmp(asked, snapshot->info.name, len) == 0 &&
	       strcasecmp(*tag ? tag : DEFAULT_TAG, own_tag) == 0;
}

static struct snapshot *search(struct link *list, const char *team, const char *name)
{
	LIST_EACH(snapshot, list, struct snapshot, link)
		if (is_named(snapshot, team, name))
			return snapshot;
	return NULL;
}

struct snapshot *snapshot_find(const char *team, const char *name)
{
	return search(&catalogue, team, name);
}

bool snapshot_uses(const char *saved)
{
	LIST_EACH(snapshot, &catalogue, struct snapshot, link)
		if (strcmp(snapshot->saved, saved) == 0)
			return true;
	return false;
}

uint64_t snapshot_stored_mib(const char *team)
{
	uint64_t total = 0;

	LIST_EACH(snapshot, &catalogue, struct snapshot, link)
		total += strcmp(snapshot->team, team) == 0 ? snapshot->info.stored_mib : 0;
	return total;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
	snapshot->holders++;
	return snapshot;
}

static int delete_files(struct job *job, UNUSED struct error *err)
{
	dir_delete(snapshot_path(CONTAINER_OF(job, struct snapshot, job)).text);
	return 0;
}

static void on_files_deleted(struct job *job, UNUSED const struct error *failure)
{
	struct snapshot *snapshot = CONTAINER_OF(job, struct snapshot, job);

	buf_free(&snapshot->env);
	buf_free(&snapshot->network);
	free(snapshot);
}

void snapshot_release(struct snapshot *snapshot)
{
	if (--snapshot->holders)
		return;
	list_remove(&snapshot->link);
	job_start(&snapshot->job, delete_files, on_files_deleted);
}

static void unlist(struct snapshot *snapshot)
{
	list_remove(&snapshot->link);
	snapshot_release(snapshot);
}

int snapshot_open(const struct snapshot *snapshot, struct error *err)
{
	const struct path path = snapshot_path(snapshot);
	AUTO_FD int dir = depot_get(path.text, err) < 0 ? -1 : saved_open(AT_FDCWD, path.text, err);

	if (dir < 0 || checksum_verify(dir, false, err) < 0)
		return fail_wrap(err, "snapshot %s",
				 *snapshot->info.name ? snapshot->info.name : snapshot->info.id);
	return take_fd(&dir);
}

bool snapshot_has_stem(const char *team, const char *stem)
{
	struct link *const lists[] = { &catalogue, &drafts };
	const size_t len = strlen(stem);

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		LIST_EACH(snapshot, lists[i], struct snapshot, link)
			if (strcmp(snapshot->team, team) == 0 &&
			    (strcmp(snapshot->info.id, stem) == 0 ||
			     (strncmp(snapshot->info.name, stem, len) == 0 &&
			      snapshot->info.name[len] == ':')))
				return true;
	return false;
}

/* A snapshot that is older than a built-in template keeps its name. */
static int read_name(const char *team, const char *asked, char out[NAME_SIZE], struct error *err)
{
	AUTO_FREE char *whole = NULL;
	struct name name;

	if (name_read(asked, "snapshot", &name, err) < 0)
		return -1;
	if (builtin_has(name.stem) && !snapshot_has_stem(team, name.stem))
		return fail(err, ERR_CONFLICT, "\"%s\" is the name of a built-in template", asked);
	if (catalogue_find_stem(team, name.stem) || build_is_pending(team, name.stem))
		return fail(err, ERR_CONFLICT, "\"%s\" is the name of a template", name.stem);
	whole = xasprintf("%s:%s", name.stem, name.tag);
	text_copy(out, NAME_SIZE, whole);
	return 0;
}

static int check_settled(const char *team, const char *name, struct error *err)
{
	const struct snapshot *listed = snapshot_find(team, name);

	if (search(&drafts, team, name) || (listed && listed->is_being_deleted))
		return fail(err, ERR_CONFLICT, "snapshot %s is being taken or deleted", name);
	return 0;
}

static size_t count_of(struct link *list, const char *team)
{
	size_t count = 0;

	LIST_EACH(snapshot, list, struct snapshot, link)
		count += strcmp(snapshot->team, team) == 0;
	return count;
}

struct snapshot *snapshot_draft(const char *team, const char *asked, struct error *err)
{
	struct control_snapshot info = { .created_ms = clock_wall_ms() };
	const struct snapshot *earlier;
	struct snapshot *draft;

	if (*asked &&
	    (read_name(team, asked, info.name, err) < 0 || check_settled(team, info.name, err) < 0))
		return NULL;
	earlier = snapshot_find(team, info.name);
	if (earlier && strcmp(earlier->info.name, info.name) != 0) {
		error_set(err, ERR_CONFLICT, "\"%s\" is the id of another snapshot", asked);
		return NULL;
	}
	if (!earlier && count_of(&catalogue, team) + count_of(&drafts, team) >= SNAPSHOTS_MAX) {
		error_set(err, ERR_EXHAUSTED, "the team is at its limit of %d snapshots",
			  SNAPSHOTS_MAX);
		return NULL;
	}
	if (earlier)
		TEXT_COPY(info.id, earlier->info.id);
	else
		secret_name(info.id, TEMPLATE_ID_SIZE);
	draft = xcalloc(1, sizeof(*draft));
	draft->info = info;
	TEXT_COPY(draft->team, team);
	secret_uuid(draft->saved);
	list_append(&drafts, &draft->link);
	return snapshot_hold(draft);
}

int snapshot_store(struct snapshot *draft, struct error *err)
{
	AUTO_FD int dir = saved_open(AT_FDCWD, snapshot_path(draft).text, err);
	struct control_snapshot *info = &draft->info;
	AUTO_BUF struct buf parcel = { 0 };
	struct manifest manifest;
	struct db db;

	if (dir < 0 || saved_read_manifest(dir, &manifest, err) < 0 ||
	    checksum_commit(dir, err) < 0 || depot_put(snapshot_path(draft).text, &parcel, err) < 0)
		return -1;
	info->vcpus = manifest.machine.vcpus;
	info->memory_mib = manifest.machine.memory_mib;
	info->disk_mib = manifest.machine.disk_mib;
	info->disk_only = manifest.layers == 0;
	info->stored_mib = saved_measure_mib(dir, 0) + saved_image_mib(dir);
	info->stored_mib += !info->stored_mib; /* even an empty import keeps its team in being */
	db = db_begin(err);
	db.parcel = &parcel;
	if (*info->name && /* another node may have made one of that name meanwhile */
	    db_run(&db, "SELECT id FROM snapshots WHERE team = ? AND name = ? AND id != ?", "ttt",
		   draft->team, info->name, info->id))
		TEXT_COPY(info->id, db_text(&db, 0));
	db_run(&db,
	       "REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       "tttttnnnnnnnbbnt", info->id, draft->team, info->name, info->sandbox, draft->saved,
	       info->created_ms, (uint64_t)info->vcpus, (uint64_t)info->memory_mib,
	       (uint64_t)info->disk_mib, (uint64_t)info->disk_only, (uint64_t)info->disk_synced,
	       info->stored_mib, &draft->env, &draft->network, (uint64_t)draft->private_ports,
	       draft->mask_host);
	return db_commit(&db);
}

void snapshot_publish(struct snapshot *draft)
{
	struct snapshot *earlier = snapshot_find(draft->team, draft->info.id);

	if (earlier)
		unlist(earlier);
	list_remove(&draft->link);
	list_append(&catalogue, &snapshot_hold(draft)->link);
}

static int delete_row(struct job *job, struct error *err)
{
	struct db db = db_begin(err);

	db_run(&db, "DELETE FROM snapshots WHERE id = ?", "t",
	       CONTAINER_OF(job, struct deletion, job)->snapshot->info.id);
	return db_commit(&db);
}

static void on_row_deleted(struct job *job, const struct error *failure)
{
	AUTO_FREE struct deletion *deletion = CONTAINER_OF(job, struct deletion, job);

	deletion->snapshot->is_being_deleted = false;
	deletion->done(deletion->context, failure);
	if (!failure && !list_empty(&deletion->snapshot->link)) /* or another node was first */
		unlist(deletion->snapshot);
	snapshot_release(deletion->snapshot);
}

int snapshot_delete(struct snapshot *snapshot, void (*done)(void *context, const struct error *),
		    void *context, struct error *err)
{
	struct deletion *deletion;

	if (check_settled(snapshot->team, snapshot->info.id, err) < 0)
		return -1;
	snapshot->is_being_deleted = true;
	deletion = xcalloc(1, sizeof(*deletion));
	*deletion = (struct deletion){ .snapshot = snapshot_hold(snapshot),
				       .done = done,
				       .context = context };
	job_start(&deletion->job, delete_row, on_row_deleted);
	return 0;
}

static void load_row(struct db *db)
{
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
	struct control_snapshot *info = &snapshot->info;
	const struct reader env = db_bytes(db, 12), network = db_bytes(db, 13);

	TEXT_COPY(info->id, db_text(db, 0));
	TEXT_COPY(snapshot->team, db_text(db, 1));
	TEXT_COPY(info->name, db_text(db, 2));
	TEXT_COPY(info->sandbox, db_text(db, 3));
	TEXT_COPY(snapshot->saved, db_text(db, 4));
	info->created_ms = db_number(db, 5);
	info->vcpus = (uint32_t)db_number(db, 6);
	info->memory_mib = (uint32_t)db_number(db, 7);
	info->disk_mib = (uint32_t)db_number(db, 8);
	info->disk_only = db_number(db, 9) != 0;
	info->disk_synced = db_number(db, 10) != 0;
	info->stored_mib = db_number(db, 11);
	buf_add(&snapshot->env, env.at, env.left);
	buf_add(&snapshot->network, network.at, network.left);
	snapshot->private_ports = db_number(db, 14) != 0;
	TEXT_COPY(snapshot->mask_host, db_text(db, 15));
	list_append(&catalogue, &snapshot_hold(snapshot)->link);
}

void snapshot_replace(const char *team, const char *name, struct db *row)
{
	struct snapshot *old = snapshot_find(team, name);

	if (old && row && strcmp(old->saved, db_text(row, 4)) == 0)
		return;
	if (old)
		unlist(old);
	if (row)
		load_row(row);
}

int snapshot_setup(struct error *err)
{
	struct db db = db_begin(err);

	for (bool more = db_run(&db, "SELECT * FROM snapshots ORDER BY rowid", ""); more;
	     more = db_next(&db))
		load_row(&db);
	return db_commit(&db);
}
