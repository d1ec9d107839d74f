/*
 * store.c - workspaces/ID/{state,content/DIGEST} in the user's state folder.
 * Runs in: redoubt. Trusts: its own files' text, but not their lengths.
 */
#include "store.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/file.h>

#include "client.h"
#include "filter.h"
#include "folder.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "sandbox.h"
#include "text.h"

#define FORMAT "redoubt workspace 1"
#define STATE_FILE "state"
#define DRAFT "draft"
#define STATE_MAX (2 * GIB)
#define UNUSED_S (30L * 86400)

static char *folder_of(const char *id, struct error *err)
{
	AUTO_FREE char *top = folder_path(FOLDER_STATE, err);

	if (top && *id && !sandbox_is_id(id)) {
		error_set(err, ERR_INVALID, "\"%.60s\" is not a sandbox's id", id);
		return NULL;
	}
	return top ? xasprintf("%s/workspaces/%s", top, id) : NULL;
}

static void write_texts(struct buf *out, const json_t *texts)
{
	buf_u32(out, (uint32_t)json_array_size(texts));
	for (size_t i = 0; i < json_array_size(texts); i++)
		buf_text(out, json_string_value(json_array_get(texts, i)));
}

static void read_texts(struct reader *r, json_t *texts)
{
	struct text_list list = reader_list(r);

	while (list.count-- > 0)
		json_array_append_new(texts, json_string(reader_text(&list.items)));
}

static void write_side(struct buf *out, const struct side *side, bool listed)
{
	stamp_write(out, &side->stamp);
	buf_add(out, side->digest, DIGEST_LEN);
	buf_text(out, side->link ? side->link : "");
	buf_u8(out, listed);
	buf_u8(out, side->hashed);
}

static void read_side(struct reader *r, struct side *side)
{
	const char *link;

	side->stamp = stamp_read(r);
	reader_copy(r, side->digest, DIGEST_LEN);
	link = reader_text(r);
	free(side->link);
	side->link = S_ISLNK(side->stamp.mode) ? xstrdup(link) : NULL;
	side->listed = reader_u8(r);
	side->hashed = reader_u8(r);
}

static void encode(const struct state *state, const struct manifest *manifest, struct buf *out)
{
	buf_text(out, FORMAT);
	buf_text(out, state->directory);
	write_texts(out, state->includes);
	write_texts(out, state->protects);
	buf_u64(out, state->token);
	buf_u8(out, state->is_fetched);
	buf_u32(out, state->pending);
	buf_u64(out, state->journal.len);
	buf_add(out, state->journal.data, state->journal.len);
	for (size_t i = 1; i < manifest->count; i++) {
		const struct path_entry *entry = manifest->entries[i];
		const struct side *here = &entry->sides[HERE], *there = &entry->sides[THERE];

		if (!here->listed && !there->listed)
			continue;
		buf_text(out, entry->path);
		write_side(out, here, false);
		write_side(out, there, there->listed && state->is_fetched);
		buf_u8(out, entry->holds_key);
		/* What was not fetched must not pass for deleted, if the rules then change. */
		buf_u8(out, entry->hidden || ((entry->ignored || entry->holds_key) &&
					      filter_leaves_out(entry)));
	}
}

static int decode(struct reader r, struct state *state, struct manifest *manifest,
		  struct error *err)
{
	const void *journal;
	uint64_t len;

	if (strcmp(reader_text(&r), FORMAT) != 0)
		return fail(err, ERR_INVALID, "it is damaged, or from a newer redoubt");
	state->directory = xstrdup(reader_text(&r));
	read_texts(&r, state->includes);
	read_texts(&r, state->protects);
	state->token = reader_u64(&r);
	state->is_fetched = reader_u8(&r);
	state->pending = reader_u32(&r);
	len = reader_u64(&r);
	journal = reader_take(&r, len);
	if (journal)
		buf_add(&state->journal, journal, len);
	while (manifest && r.left && !r.bad) {
		struct path_entry *entry = manifest_get(manifest, reader_text(&r));

		read_side(&r, &entry->sides[HERE]);
		read_side(&r, &entry->sides[THERE]);
		entry->holds_key = reader_u8(&r);
		entry->hidden = reader_u8(&r);
	}
	return r.bad ? fail(err, ERR_INVALID, "it is damaged") : 0;
}

int state_read(const char *id, struct state *state, struct manifest *manifest, struct error *err)
{
	AUTO_FREE char *folder = folder_of(id, err);
	AUTO_FREE char *path = folder ? xasprintf("%s/" STATE_FILE, folder) : NULL;
	AUTO_BUF struct buf bytes = { 0 };

	*state = (struct state){ .includes = json_array(), .protects = json_array() };
	if (!path || file_read(AT_FDCWD, path, STATE_MAX, &bytes, err) < 0)
		return -1;
	if (decode(buf_reader(&bytes), state, manifest, err) < 0)
		return fail_wrap(err, "%.160s", path);
	return 0;
}

void state_free(struct state *state)
{
	free(state->directory);
	json_decref(state->includes);
	json_decref(state->protects);
	buf_free(&state->journal);
	*state = (struct state){ 0 };
}

int store_open(struct store *store, const char *id, struct manifest *manifest, struct error *err)
{
	AUTO_FREE char *folder = folder_of(id, err);

	*store = (struct store){ .id = xstrdup(id), .folder_fd = -1, .content_fd = -1 };
	if (!folder || (store->folder_fd = folder_open(folder, err)) < 0)
		return -1;
	if (flock(store->folder_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		text_report("waiting for another redoubt that is using this workspace");
		flock(store->folder_fd, LOCK_EX);
	}
	store->content_fd = dir_ensure(store->folder_fd, "content", err);
	if (store->content_fd < 0)
		return -1;
	if (state_read(id, &store->state, manifest, err) < 0 && err->kind != ERR_NOT_FOUND)
		return -1;
	return 0;
}

static void drop_directory(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#define AUTO_DIR __attribute__((cleanup(drop_directory)))

static void sweep(const struct store *store, const struct manifest *manifest)
{
	const int fd = openat(store->content_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_DIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	AUTO_JSON json_t *needed = json_object();

	for (size_t i = 0; i < manifest->count; i++) {
		const struct path_entry *entry = manifest->entries[i];
		AUTO_FREE char *name = NULL;

		if (version_equal(side_version(&entry->sides[THERE]), entry->base))
			continue;
		name = digest_text(entry->sides[THERE].digest);
		json_object_set_new(needed, name, json_true());
	}
	for (const struct dirent *item; dir && (item = readdir(dir));)
		if (*item->d_name != '.' && !json_object_get(needed, item->d_name))
			unlinkat(store->content_fd, item->d_name, 0);
}

int store_save(struct store *store, const struct manifest *manifest, struct error *err)
{
	AUTO_BUF struct buf bytes = { 0 };

	encode(&store->state, manifest, &bytes);
	if (file_replace(store->folder_fd, STATE_FILE, bytes.data, bytes.len, err) < 0)
		return fail_wrap(err, "save the workspace of %s", store->id);
	if (store->state.is_fetched)
		sweep(store, manifest);
	return 0;
}

void store_close(struct store *store)
{
	struct error ignored;

	if (store->folder_fd >= 0 && faccessat(store->folder_fd, STATE_FILE, F_OK, 0) < 0 &&
	    errno == ENOENT)
		store_remove(store->id, &ignored);
	state_free(&store->state);
	drop_fd(&store->content_fd);
	drop_fd(&store->folder_fd);
	free(store->id);
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *walk)
{
	return remove(path);
}

int store_remove(const char *id, struct error *err)
{
	AUTO_FREE char *folder = folder_of(*id ? id : "?", err);

	if (!folder)
		return -1;
	if (nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS) == 0)
		return 0;
	if (errno == ENOENT)
		return fail(err, ERR_NOT_FOUND, "this machine keeps no workspace of %s", id);
	return fail_errno(err, "remove %.160s", folder);
}

static int names_a_sandbox(const struct dirent *item)
{
	return sandbox_is_id(item->d_name);
}

static json_t *describe(const char *id, struct error *err)
{
	AUTO_STATE struct state state = { 0 };

	if (state_read(id, &state, NULL, err) < 0)
		return NULL;
	return json_pack("{ss so sI}", "sandboxID", id, "directory",
			 member_of_bytes(state.directory), "pending", (json_int_t)state.pending);
}

json_t *store_list(struct error *err)
{
	AUTO_FREE char *top = folder_of("", err);
	json_t *rows = top ? json_array() : NULL;
	struct dirent **items = NULL;
	const int count = top ? scandir(top, &items, names_a_sandbox, alphasort) : 0;

	for (int i = 0; i < count; i++) {
		json_t *row = describe(items[i]->d_name, err);

		if (row)
			json_array_append_new(rows, row);
		else if (err->kind != ERR_NOT_FOUND)
			text_report("%s", err->text);
		free(items[i]);
	}
	free(items);
	return rows;
}

void store_prune(void)
{
	const time_t now = (time_t)(clock_wall_ms() / 1000);
	struct error ignored;
	AUTO_FREE char *top = folder_of("", &ignored);
	AUTO_DIR DIR *dir = top ? opendir(top) : NULL;

	for (const struct dirent *item; dir && (item = readdir(dir));) {
		AUTO_STATE struct state state = { 0 };
		struct stat status;

		if (names_a_sandbox(item) && fstatat(dirfd(dir), item->d_name, &status, 0) == 0 &&
		    now - status.st_mtime > UNUSED_S &&
		    (state_read(item->d_name, &state, NULL, &ignored) == 0
			     ? !state.pending
			     : ignored.kind == ERR_NOT_FOUND))
			store_remove(item->d_name, &ignored);
	}
}

int store_begin_content(const struct store *store, struct error *err)
{
	const int fd =
		openat(store->content_fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? fail_errno(err, "save a fetched file") : fd;
}

int store_keep_content(const struct store *store, const uint8_t digest[DIGEST_LEN],
		       struct error *err)
{
	AUTO_FREE char *name = digest_text(digest);

	if (renameat(store->content_fd, DRAFT, store->content_fd, name) < 0)
		return fail_errno(err, "save a fetched file");
	return 0;
}

int store_open_content(const struct store *store, const uint8_t digest[DIGEST_LEN])
{
	AUTO_FREE char *name = digest_text(digest);

	return openat(store->content_fd, name, O_RDONLY | O_CLOEXEC);
}
