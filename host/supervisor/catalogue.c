/*
 * catalogue.c - the rows of builds and tags. The database decides each change, and memory is then
 * brought into line with what it says.
 * Runs in: supervisor.
 */
#include "catalogue.h"

#include <string.h>

#include "builtin.h"
#include "copies.h"
#include "db.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "node/depot.h"
#include "pool.h"
#include "sandbox.h"

#define TEAMS_DIR TEMPLATES_DIR "/" TEMPLATE_TEAMS_FOLDER

struct change {
	struct link link;
	struct job job;
	enum catalogue_edit edit;
	struct template *build;
	bool is_in_doubt; /* it has failed, and the cluster may have the build all the same */
	struct buf tags;
	struct buf outcome; /* text build, text tag, for each tag that the template then has */
	void (*done)(void *context, struct template *build, const struct error *failure);
	void *context;
};

/* The catalogue holds each of its builds once. The first change is in progress. */
static struct link catalogue = { &catalogue, &catalogue }, changes = { &changes, &changes };
/* Builds that were deleted while sandboxes from them ran, which alone hold them. */
static struct link orphans = { &orphans, &orphans };
/* Those in doubt. Their files stay, for catalogue_adopt(), until the next start. */
static struct link doubted = { &doubted, &doubted };

struct link *catalogue_list(void)
{
	return &catalogue;
}

uint64_t catalogue_stored_mib(const char *team)
{
	uint64_t total = 0;

	CATALOGUE_EACH(build)
		total += strcmp(build->team, team) == 0 ? build->info.stored_mib : 0;
	return total;
}

static bool is_of(const struct template *build, const char *team, const char *stem)
{
	return strcmp(build->team, team) == 0 && template_has_stem(&build->info, stem);
}

struct template *catalogue_find_stem(const char *team, const char *stem)
{
	CATALOGUE_EACH(build)
		if (is_of(build, team, stem))
			return build;
	return NULL;
}

struct template *catalogue_find(const char *team, const char *asked, struct error *err)
{
	struct name name;
	const bool is_name = name_read(asked, "template", &name, err) == 0;

	if (is_name && builtin_has(name.stem) && strcmp(name.tag, NAME_DEFAULT_TAG) == 0 &&
	    !catalogue_find_stem(team, name.stem))
		return builtin_find(name.stem, err);
	CATALOGUE_EACH(build)
		if (is_name && is_of(build, team, name.stem) &&
		    (template_has_tag(build, name.tag) ||
		     strcmp(name.tag, build->info.build_id) == 0))
			return build;
	if (is_name && catalogue_find_stem(team, name.stem))
		error_set(err, ERR_NOT_FOUND, "template \"%s\" has no tag \"%s\"", name.stem,
			  name.tag);
	else
		error_set(err, ERR_NOT_FOUND, "template \"%s\" does not exist", asked);
	return NULL;
}

static void add_row(struct db *db, const struct template *build)
{
	const struct control_template *info = &build->info;

	db_run(db, "INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "ttttnnnnnb",
	       info->build_id, build->team, info->id, info->name, info->created_ms,
	       (uint64_t)info->vcpus, (uint64_t)info->memory_mib, (uint64_t)info->disk_mib,
	       info->stored_mib, &build->description);
}

/* Once the builds that lost their last tag are gone, so that one can be replaced at the limit. */
static void check_count(struct db *db, const char *team)
{
	if (db_run(db, "SELECT count(*) FROM builds WHERE team = ?", "t", team) &&
	    db_number(db, 0) > CATALOGUE_BUILDS_MAX)
		db_refuse(db, ERR_EXHAUSTED, "the team is at its limit of %d builds with a tag",
			  CATALOGUE_BUILDS_MAX);
}

static void put_tags(struct db *db, const struct control_template *info, struct reader tags)
{
	if (!db_run(db, "SELECT 1 FROM builds WHERE id = ?", "t", info->build_id))
		db_refuse(db, ERR_NOT_FOUND, "that build of \"%s\" has been deleted", info->name);
	for (uint32_t left = reader_u32(&tags); left; left--)
		db_run(db, "REPLACE INTO tags VALUES (?, ?, ?, ?)", "tttn", info->id,
		       reader_text(&tags), info->build_id, clock_wall_ms());
	if (db_run(db, "SELECT count(*) FROM tags WHERE build = ?", "t", info->build_id) &&
	    db_number(db, 0) > TEMPLATE_TAGS_MAX)
		db_refuse(db, ERR_INVALID, "a build can have at most %d tags", TEMPLATE_TAGS_MAX);
}

static void remove_tags(struct db *db, const struct control_template *info, struct reader tags)
{
	for (uint32_t left = reader_u32(&tags); left; left--)
		db_run(db, "DELETE FROM tags WHERE template = ? AND tag = ?", "tt", info->id,
		       reader_text(&tags));
}

static void read_tags(struct db *db, const char *template, struct buf *out)
{
	for (bool more = db_run(db, "SELECT build, tag FROM tags WHERE template = ? ORDER BY tag",
				"t", template);
	     more; more = db_next(db)) {
		buf_text(out, db_text(db, 0));
		buf_text(out, db_text(db, 1));
	}
}

static int store(struct job *job, struct error *err)
{
	struct change *change = CONTAINER_OF(job, struct change, job);
	const struct control_template *info = &change->build->info;
	AUTO_BUF struct buf parcel = { 0 };
	struct db db;

	if (change->edit == CATALOGUE_ADD &&
	    depot_put(template_path(change->build->place).text, &parcel, err) < 0)
		return -1;
	db = db_begin(err);
	db.parcel = &parcel;
	if (change->edit == CATALOGUE_ADD)
		add_row(&db, change->build);
	if (change->edit == CATALOGUE_DELETE)
		db_run(&db, "DELETE FROM tags WHERE template = ?", "t", info->id);
	else if (change->edit == CATALOGUE_UNTAG)
		remove_tags(&db, info, buf_reader(&change->tags));
	else if (change->edit == CATALOGUE_ADD && *change->build->renews)
		db_run(&db, "UPDATE tags SET build = ? WHERE build = ?", "tt", info->build_id,
		       change->build->renews);
	else
		put_tags(&db, info, buf_reader(&change->tags));
	db_run(&db,
	       "DELETE FROM builds WHERE template = ?1"
	       " AND id NOT IN (SELECT build FROM tags WHERE template = ?1)",
	       "t", info->id);
	if (change->edit == CATALOGUE_ADD)
		check_count(&db, change->build->team);
	read_tags(&db, info->id, &change->outcome);
	if (db_commit(&db) == 0)
		return 0;
	change->is_in_doubt = change->edit == CATALOGUE_ADD && db.may_be_shared;
	return -1;
}

/* Gives how many it has. */
static uint32_t take_tags(struct template *build, struct reader outcome)
{
	uint32_t count = 0;

	buf_free(&build->tags);
	buf_u32(&build->tags, 0);
	while (outcome.left) {
		const bool is_own = strcmp(reader_text(&outcome), build->info.build_id) == 0;
		const char *tag = reader_text(&outcome);

		if (is_own)
			buf_text(&build->tags, tag);
		count += is_own;
	}
	memcpy(build->tags.data, &count, sizeof(count));
	return count;
}

void catalogue_retag(const char *template_id, struct reader outcome)
{
	CATALOGUE_EACH(build) {
		if (strcmp(build->info.id, template_id) != 0 || take_tags(build, outcome))
			continue;
		list_remove(&build->link);
		pool_drop(build);
		template_release(build);
	}
	copies_tidy();
}

static void on_stored(struct job *job, const struct error *failure)
{
	AUTO_FREE struct change *change = CONTAINER_OF(job, struct change, job);

	if (!failure && change->edit == CATALOGUE_ADD)
		list_append(&catalogue, &template_hold(change->build)->link);
	if (change->is_in_doubt)
		list_append(&doubted, &template_hold(change->build)->link);
	if (!failure)
		catalogue_retag(change->build->info.id, buf_reader(&change->outcome));
	list_remove(&change->link);
	if (!list_empty(&changes))
		job_start(&LIST_FIRST(&changes, struct change, link)->job, store, on_stored);
	change->done(change->context, change->build, failure);
	template_release(change->build);
	buf_free(&change->tags);
	buf_free(&change->outcome);
}

void catalogue_change(enum catalogue_edit edit, struct template *build, const struct buf *tags,
		      void (*done)(void *context, struct template *build,
				   const struct error *failure),
		      void *context)
{
	struct change *change = xcalloc(1, sizeof(*change));
	const bool is_first = list_empty(&changes);

	*change = (struct change){
		.edit = edit, .build = template_hold(build), .done = done, .context = context
	};
	buf_add(&change->tags, tags->data, tags->len);
	list_append(&changes, &change->link);
	if (is_first)
		job_start(&change->job, store, on_stored);
}

/* One whose manifest is damaged is still listed, and refused by name when it is used. */
static void load_row(struct db *db)
{
	struct template *build = template_new(db_text(db, 1), db_text(db, 0));
	struct control_template *info = &build->info;
	const struct reader description = db_bytes(db, 9);
	struct error ignored;
	AUTO_FD int dir = saved_open(AT_FDCWD, template_path(build->place).text, &ignored);

	TEXT_COPY(info->id, db_text(db, 2));
	TEXT_COPY(info->name, db_text(db, 3));
	info->created_ms = db_number(db, 4);
	info->vcpus = (uint32_t)db_number(db, 5);
	info->memory_mib = (uint32_t)db_number(db, 6);
	info->disk_mib = (uint32_t)db_number(db, 7);
	info->stored_mib = db_number(db, 8);
	info->status = BUILD_READY;
	buf_add(&build->description, description.at, description.left);
	if (dir >= 0)
		saved_read_manifest(dir, &build->manifest, &ignored);
	list_append(&catalogue, &build->link);
}

static struct template *find_place(struct link *list, const char *place)
{
	LIST_EACH(build, list, struct template, link)
		if (strcmp(build->place, place) == 0)
			return build;
	return NULL;
}

void catalogue_adopt(struct db *row)
{
	if (!find_place(&catalogue, path_of(TEMPLATE_TEAMS_FOLDER "/%s", db_text(row, 0)).text))
		load_row(row);
}

static void join_sandbox(struct sandbox *sandbox)
{
	static const char prefix[] = TEMPLATE_TEAMS_FOLDER "/";
	const char *place = sandbox->record.template_place;
	struct template *build = find_place(&catalogue, place);

	if (strncmp(place, prefix, strlen(prefix)) != 0)
		return;
	build = build ? build : find_place(&orphans, place);
	sandbox->template = build ? template_hold(build)
				  : template_new(sandbox->record.team, place + strlen(prefix));
	if (!build)
		list_append(&orphans, &sandbox->template->link);
}

static bool is_in_use(const char *build_id)
{
	const struct path place = path_of(TEMPLATE_TEAMS_FOLDER "/%s", build_id);

	return find_place(&catalogue, place.text) || find_place(&orphans, place.text);
}

int catalogue_setup(struct error *err)
{
	AUTO_FD int templates = dir_ensure(AT_FDCWD, TEMPLATES_DIR, err);
	AUTO_FD int teams = templates < 0 ? -1 : dir_ensure(templates, TEMPLATE_TEAMS_FOLDER, err);
	struct db db;

	if (teams < 0)
		return -1;
	db = db_begin(err);
	for (bool more = db_run(&db, "SELECT * FROM builds ORDER BY rowid", ""); more;
	     more = db_next(&db))
		load_row(&db);
	CATALOGUE_EACH(build) {
		AUTO_BUF struct buf tags = { 0 };

		read_tags(&db, build->info.id, &tags);
		take_tags(build, buf_reader(&tags));
	}
	if (db_commit(&db) < 0)
		return -1;
	SANDBOX_EACH(sandbox, SB_RUNNING)
		join_sandbox(sandbox);
	saved_prune(TEAMS_DIR, is_in_use);
	return 0;
}
