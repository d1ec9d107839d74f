/*
 * image_store.c - storing images, and deleting the files that nothing uses.
 * Runs in: supervisor, which reads no byte of a file system.
 */
#include "image_store.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "db.h"
#include "directory.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "node/depot.h"
#include "saved.h"

#define SUFFIX ".ext4"
#define COLLECT_SOON_MS 200
#define COLLECT_AGAIN_MS 60000

static struct link queue = { &queue, &queue };
static struct timer next_turn, collection_due;
static bool must_collect;
static int store_fd = -1;

static struct turn {
	struct job job;
	bool is_taken;
	struct image_change *change; /* or else it is a collection */
	struct buf roots;
	bool has_spared; /* a file that only saved machines use */
} turn;

static struct path file_of(const struct image *image)
{
	return path_of("%s" SUFFIX, image->info.root);
}

static struct path place_of(const struct image *image)
{
	return path_of(IMAGE_STORE_DIR "/%s" SUFFIX, image->info.root);
}

int image_store_scratch(struct error *err)
{
	const int fd = openat(store_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? saved_fail(err, "make a file for an image") : fd;
}

int image_link(const struct image *image, int dir_fd, struct error *err)
{
	if (depot_get(place_of(image).text, err) < 0)
		return -1;
	if (linkat(store_fd, file_of(image).text, dir_fd, SAVED_IMAGE, 0) == 0)
		return 0;
	return saved_fail(err, "link the image");
}

static void load_row(struct db *db)
{
	struct control_image info = { .layers = (uint32_t)db_number(db, 6),
				      .is_pulled = db_number(db, 11) != 0,
				      .files = db_number(db, 7),
				      .size_mib = db_number(db, 8),
				      .created_ms = db_number(db, 9) };
	struct image *image;

	TEXT_COPY(info.name, db_text(db, 1));
	TEXT_COPY(info.id, db_text(db, 2));
	TEXT_COPY(info.digest, db_text(db, 3));
	TEXT_COPY(info.manifest, db_text(db, 4));
	TEXT_COPY(info.root, db_text(db, 5));
	image = image_new(db_text(db, 0), &info, db_bytes(db, 10));
	image_catalogue_add(image);
	image_release(image);
}

void image_store_replace(const char *team, const char *name, struct db *row)
{
	struct image *old = image_catalogue_named(team, name);

	if (old && row && old->info.created_ms == db_number(row, 9) &&
	    strcmp(old->info.id, db_text(row, 2)) == 0)
		return;
	if (row)
		load_row(row);
	else if (old)
		image_catalogue_remove(old);
}

int image_store_setup(struct error *err)
{
	AUTO_FD int parent = -1;
	struct db db;

	store_fd = dir_ensure(AT_FDCWD, IMAGE_STORE_DIR, err);
	parent = store_fd < 0 ? -1 : saved_open(store_fd, "..", err);
	if (parent < 0)
		return -1;
	if (fsync(parent) < 0)
		return saved_fail(err, "sync a directory");
	db = db_begin(err);
	for (bool more = db_run(&db, "SELECT * FROM images ORDER BY rowid", ""); more;
	     more = db_next(&db))
		load_row(&db);
	image_collect();
	return db_commit(&db);
}

static int place_file(const struct image_change *change, struct error *err)
{
	if (linkat(change->fd, "", store_fd, file_of(change->images[0]).text, AT_EMPTY_PATH) < 0 &&
	    errno != EEXIST)
		return saved_fail(err, "store the image");
	return fsync(store_fd) < 0 ? saved_fail(err, "store the image") : 0;
}

static void write_row(struct db *db, const struct image *image, bool is_removal)
{
	const struct control_image *info = &image->info;

	db_run(db, "DELETE FROM images WHERE team = ? AND name = ?", "tt", image->team, info->name);
	if (!is_removal)
		db_run(db, "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       "ttttttnnnnbn", image->team, info->name, info->id, info->digest,
		       info->manifest, info->root, (uint64_t)info->layers, info->files,
		       info->size_mib, info->created_ms, &image->config, (uint64_t)info->is_pulled);
}

static bool is_of_tree(const struct image_change *change)
{
	return !*change->images[0]->info.name;
}

static int store_change(UNUSED struct job *job, struct error *err)
{
	const struct image_change *change = turn.change;
	AUTO_BUF struct buf parcel = { 0 };
	struct db db;

	if (change->fd >= 0 && place_file(change, err) < 0)
		return -1;
	if (is_of_tree(change))
		return 0;
	if (!change->is_removal && depot_put(place_of(change->images[0]).text, &parcel, err) < 0)
		return -1;
	db = db_begin(err);
	db.parcel = &parcel;
	for (size_t i = 0; i < change->count; i++)
		write_row(&db, change->images[i], change->is_removal);
	return db_commit(&db);
}

static int check_change(const struct image_change *change, struct error *err)
{
	const struct image *first = change->images[0];
	size_t count = image_catalogue_count(first->team);

	if (!directory_team(first->team, err))
		return -1;
	if (change->is_removal && !first->is_listed)
		return fail(err, ERR_NOT_FOUND, "image \"%.200s\" was not found", first->info.name);
	for (size_t i = 0; i < change->count && !is_of_tree(change); i++)
		count += !image_catalogue_named(first->team, change->images[i]->info.name);
	if (count > IMAGES_MAX)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %d images",
			    IMAGES_MAX);
	return 0;
}

static void take_turn(struct timer *timer);

static void end_turn(void)
{
	buf_free(&turn.roots);
	turn = (struct turn){ 0 };
	timer_start(&next_turn, 0, take_turn);
}

static void on_changed(UNUSED struct job *job, const struct error *failure)
{
	struct image_change *change = turn.change;
	struct error err;

	if (!failure && !directory_team(change->images[0]->team, &err))
		failure = &err;
	for (size_t i = 0; !failure && i < change->count && !is_of_tree(change); i++)
		(change->is_removal ? image_catalogue_remove
				    : image_catalogue_add)(change->images[i]);
	change->done(change, failure);
	end_turn();
}

static int compare_roots(const void *a, const void *b)
{
	return strncmp(a, b, ROOT_SIZE - 1);
}

/* A file can gain a link only through a held image or through a link that it has. */
static int collect(UNUSED struct job *job, UNUSED struct error *err)
{
	const size_t count = turn.roots.len / ROOT_SIZE;
	DIR *dir = opendir(IMAGE_STORE_DIR);
	struct stat file;

	if (count)
		qsort(turn.roots.data, count, ROOT_SIZE, compare_roots);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		const char *name = entry->d_name;

		if (*name == '.' ||
		    (count && bsearch(name, turn.roots.data, count, ROOT_SIZE, compare_roots)))
			continue;
		if (fstatat(store_fd, name, &file, 0) < 0 || file.st_nlink > 1 ||
		    unlinkat(store_fd, name, 0) < 0)
			turn.has_spared = true;
	}
	return dir ? closedir(dir) : -1;
}

static void on_collection_due(UNUSED struct timer *timer)
{
	must_collect = true;
	take_turn(NULL);
}

static void collect_within(uint64_t delay_ms)
{
	if (!timer_active(&collection_due) || collection_due.due_ms > clock_mono_ms() + delay_ms)
		timer_start(&collection_due, delay_ms, on_collection_due);
}

static void on_collected(UNUSED struct job *job, const struct error *failure)
{
	if (failure || turn.has_spared)
		collect_within(COLLECT_AGAIN_MS);
	end_turn();
}

static void take_turn(UNUSED struct timer *timer)
{
	struct error err;

	if (turn.is_taken || (!must_collect && list_empty(&queue)))
		return;
	turn.is_taken = true;
	if (must_collect) {
		must_collect = false;
		image_catalogue_roots(&turn.roots);
		job_start(&turn.job, collect, on_collected);
		return;
	}
	turn.change = LIST_FIRST(&queue, struct image_change, link);
	list_remove(&turn.change->link);
	if (check_change(turn.change, &err) < 0)
		on_changed(&turn.job, &err);
	else
		job_start(&turn.job, store_change, on_changed);
}

void image_store_change(struct image_change *change)
{
	list_append(&queue, &change->link);
	timer_start(&next_turn, 0, take_turn);
}

void image_collect(void)
{
	if (store_fd >= 0)
		collect_within(COLLECT_SOON_MS);
}
