/*
 * volume.c - volumes in memory, their rows and their files.
 * Runs in: supervisor.
 */
#include "volume.h"

#include <string.h>

#include "db.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/volume_protocol.h"
#include "node/volumes.h"
#include "saved.h"
#include "secret.h"
#include "volume_server.h"

#define VOLUMES_DIR DATA_DIR "/volumes"
#define VOLUMES_MAX 1000 /* of one team */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
/* No sandbox's id has a _, so api can keep the gates of both in one table. */
#define ID_PREFIX "vol_"

static struct link catalogue = { &catalogue, &catalogue };

struct link *volume_list(void)
{
	return &catalogue;
}

static struct volume *search(const char *team, const char *name)
{
	struct volume *named = NULL;

	VOLUME_EACH(volume)
	{
		if (team && strcmp(volume->team, team) != 0)
			continue;
		if (strcmp(volume->info.id, name) == 0)
			return volume;
		if (team && strcmp(volume->info.name, name) == 0)
			named = volume;
	}
	return named;
}

struct volume *volume_find(const char *team, const char *name, struct error *err)
{
	struct volume *volume = search(team, name);

	if (volume && volume->state == VOLUME_READY)
		return volume;
	error_set(err, ERR_NOT_FOUND, "volume \"%.128s\" was not found", name);
	return NULL;
}

uint64_t volume_reserved_mib(const char *team)
{
	uint64_t total = 0;

	VOLUME_EACH(volume)
	total += strcmp(volume->team, team) == 0 ? volume->info.size_mib : 0;
	return total;
}

static int check_draft(const char *team, const char *name, struct error *err)
{
	size_t count = 0;

	if (!*name || name[strspn(name, NAME_CHARACTERS)])
		return fail(err, ERR_INVALID, "a volume's name is letters, digits, _ and -");
	if (search(team, name))
		return fail(err, ERR_CONFLICT, "volume \"%s\" already exists", name);
	VOLUME_EACH(volume)
	count += strcmp(volume->team, team) == 0;
	if (count >= VOLUMES_MAX)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %d volumes",
			    VOLUMES_MAX);
	return 0;
}

struct volume *volume_draft(const char *team, const char *name, uint32_t size_mib,
			    struct error *err)
{
	struct volume *volume;

	if (check_draft(team, name, err) < 0)
		return NULL;
	volume = xcalloc(1, sizeof(*volume));
	volume->info = (struct control_volume){ .id = ID_PREFIX,
						.size_mib = size_mib,
						.created_ms = clock_wall_ms() };
	secret_name(volume->info.id + strlen(ID_PREFIX), VOLUME_ID_SIZE - strlen(ID_PREFIX));
	secret_hex(volume->info.token, TOKEN_SIZE);
	TEXT_COPY(volume->info.name, name);
	TEXT_COPY(volume->team, team);
	list_append(&catalogue, &volume->link);
	return volume;
}

void volume_free(struct volume *volume)
{
	if (volume->server)
		volume_server_free(volume->server);
	list_remove(&volume->link);
	free(volume);
}

static struct path directory_of(const char *id)
{
	return path_of(VOLUMES_DIR "/%s", id);
}

static const char *file_name(int file)
{
	return file == VOLUME_FD_STORE ? "store" : "log";
}

int volume_open_file(const char *id, int file, struct error *err)
{
	const int fd =
		open(path_of(VOLUMES_DIR "/%s/%s", id, file_name(file)).text, O_RDWR | O_CLOEXEC);

	return fd < 0 ? fail_errno(err, "open the %s of volume %s", file_name(file), id) : fd;
}

/* Its server formats the files. XFS commits in order, so syncing them syncs their directory. */
static int make_files(const char *id, struct error *err)
{
	AUTO_FD int dir = saved_make_dir(directory_of(id).text, err);

	if (dir < 0 || file_replace(dir, file_name(VOLUME_FD_STORE), "", 0, err) < 0)
		return -1;
	return file_replace(dir, file_name(VOLUME_FD_LOG), "", 0, err);
}

int volume_store(const struct volume *volume, struct error *err)
{
	const struct control_volume *info = &volume->info;

	if (volumes_announce(volume, err) == 0 && make_files(info->id, err) == 0) {
		struct db db = db_begin(err);

		db_run(&db, "INSERT INTO volumes VALUES (?, ?, ?, ?, ?, ?)", "ttttnn", info->id,
		       volume->team, info->name, info->token, (uint64_t)info->size_mib,
		       info->created_ms);
		if (db_commit(&db) == 0)
			return 0;
	}
	dir_delete(directory_of(info->id).text);
	return -1;
}

int volume_erase(const struct volume *volume, struct error *err)
{
	struct db db;

	if (volumes_withdraw(volume, err) < 0)
		return -1;
	db = db_begin(err);
	db_run(&db, "DELETE FROM volumes WHERE id = ?", "t", volume->info.id);
	if (db_commit(&db) < 0)
		return -1;
	dir_delete(directory_of(volume->info.id).text);
	return 0;
}

static void load_row(struct db *db)
{
	struct volume *volume = xcalloc(1, sizeof(*volume));

	TEXT_COPY(volume->info.id, db_text(db, 0));
	TEXT_COPY(volume->team, db_text(db, 1));
	TEXT_COPY(volume->info.name, db_text(db, 2));
	TEXT_COPY(volume->info.token, db_text(db, 3));
	volume->info.size_mib = (uint32_t)db_number(db, 4);
	volume->info.created_ms = db_number(db, 5);
	volume->state = VOLUME_READY;
	list_append(&catalogue, &volume->link);
}

static bool is_listed(const char *id)
{
	return search(NULL, id) != NULL;
}

int volume_setup(struct error *err)
{
	AUTO_FD int dir = dir_ensure(AT_FDCWD, VOLUMES_DIR, err);
	struct db db;

	if (dir < 0 || volume_server_setup(err) < 0)
		return -1;
	db = db_begin(err);
	for (bool more = db_run(&db, "SELECT * FROM volumes ORDER BY rowid", ""); more;
	     more = db_next(&db))
		load_row(&db);
	if (db_commit(&db) < 0)
		return -1;
	saved_prune(VOLUMES_DIR, is_listed);
	return 0;
}
