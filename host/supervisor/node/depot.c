/*
 * depot.c - which files must go or come. upload.c moves them.
 * Runs in: supervisor.
 */
#include "node/depot.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "checksum.h"
#include "job.h"
#include "lib/file.h"
#include "lib/steward_protocol.h"
#include "node/entry.h"
#include "node/membership.h"
#include "node/upload.h"
#include "saved.h"

#define LIST_NAME "checksums"
#define KIN_NAME "user.redoubt.kin"
#define KIN_SIZE 17
#define PRUNED_AT_ONCE 256 /* in one transaction */
#define SPARED_S 600 /* for a sandbox that comes back, a file that it left is kept so long */

/* Whoever works on a file or a place has its name to itself. Places are taken before files. */
struct claim_of_name {
	struct link link;
	const char *name;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t released;
	struct link claims;
} names = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, { &names.claims, &names.claims } };

static bool is_claimed(const char *name)
{
	LIST_EACH(other, &names.claims, struct claim_of_name, link)
		if (strcmp(other->name, name) == 0)
			return true;
	return false;
}

static struct claim_of_name *claim_name(const char *name)
{
	struct claim_of_name *claim = xcalloc(1, sizeof(*claim));

	claim->name = name;
	pthread_mutex_lock(&names.lock);
	while (is_claimed(name))
		pthread_cond_wait(&names.released, &names.lock);
	list_append(&names.claims, &claim->link);
	pthread_mutex_unlock(&names.lock);
	return claim;
}

static void release_name(struct claim_of_name **claim)
{
	pthread_mutex_lock(&names.lock);
	list_remove(&(*claim)->link);
	pthread_cond_broadcast(&names.released);
	pthread_mutex_unlock(&names.lock);
	free(*claim);
}

#define AUTO_NAME __attribute__((cleanup(release_name), unused))

/*
 * Guests share the pages of an inode, which is a side channel. So files that are alike but no kin,
 * such as two teams' imports of one export, are kept apart here as on the node that made them.
 */
static struct path cached_path(const struct parcel_file *file)
{
	return path_of(DEPOT_CACHE_DIR "/%s.%s", file->digest, file->kin);
}

static void find_kin(int fd, char kin[KIN_SIZE])
{
	secret_hex(kin, KIN_SIZE);
	if (fsetxattr(fd, KIN_NAME, kin, KIN_SIZE - 1, XATTR_CREATE) < 0)
		fgetxattr(fd, KIN_NAME, kin, KIN_SIZE - 1);
}

static int store_file(int fd, struct parcel_file file, struct buf *parcel, struct error *err)
{
	AUTO_NAME struct claim_of_name *claim = claim_name(file.digest);
	struct upload upload = { 0 };
	struct db db = db_begin(err);
	uint64_t era = 0;

	if (db_run(&db, "SELECT upload, pieces FROM parcels WHERE digest = ?", "t", file.digest)) {
		TEXT_COPY(upload.name, db_text(&db, 0));
		upload.pieces = (uint32_t)db_number(&db, 1);
	} else if (db_run(&db, "SELECT max(revision) FROM mirror WHERE kind = 'era'", "")) {
		era = db_number(&db, 0);
	}
	if (db_commit(&db) < 0 ||
	    (!*upload.name && upload_send(fd, file.digest, era, &upload, err) < 0))
		return -1;
	linkat(fd, "", AT_FDCWD, cached_path(&file).text, AT_EMPTY_PATH); /* it saves a fetch */
	file.upload = upload.name;
	file.pieces = upload.pieces;
	parcel_add(parcel, &file);
	return 0;
}

static int put_file(int dir_fd, const char *path, struct buf *parcel, struct error *err)
{
	AUTO_FD int fd = saved_open(dir_fd, path, err);
	char digest[CHECKSUM_SIZE], kin[KIN_SIZE];

	if (fd < 0 || checksum_of_file(fd, digest, err) < 0)
		return -1;
	find_kin(fd, kin);
	return store_file(
		fd,
		(struct parcel_file){ .name = dir_fd == AT_FDCWD ? "" : path,
				      .digest = digest,
				      .kin = kin,
				      .len = (uint64_t)lseek(fd, 0, SEEK_END),
				      .is_builtin = fgetxattr(fd, BUILTIN_MARK, NULL, 0) >= 0 },
		parcel, err);
}

static int put_machine(int dir, struct parcel head, struct buf *parcel, struct error *err)
{
	AUTO_BUF struct buf text = { 0 }, list = { 0 };
	struct manifest manifest;
	char *rest;

	if (checksum_verify(dir, false, err) < 0 || saved_read_manifest(dir, &manifest, err) < 0 ||
	    file_read(dir, "manifest", 16 * KIB, &text, err) < 0 ||
	    file_read(dir, LIST_NAME, 16 * KIB, &list, err) < 0)
		return -1;
	head.manifest = (const char *)text.data;
	head.image = saved_image_mib(dir) ? "" : manifest.machine.image;
	if (manifest.layers)
		head.processor = processor_own();
	parcel_begin(parcel, &head);
	rest = (char *)list.data;
	for (char *name; strsep(&rest, " ") && (name = strsep(&rest, "\n"));)
		if (strcmp(name, "manifest") != 0 && put_file(dir, name, parcel, err) < 0)
			return -1;
	return 0;
}

static bool is_single(const char *place)
{
	return strstr(place, ".ext4") != NULL;
}

int depot_put(const char *place, struct buf *parcel, struct error *err)
{
	const struct parcel head = { place, "", "", .origin = membership_node() };
	AUTO_FD int dir = -1;
	JOB_WAITS;

	if (!membership)
		return 0;
	if (is_single(place)) {
		parcel_begin(parcel, &head);
		return depot_get(place, err) < 0 ? -1 : put_file(AT_FDCWD, place, parcel, err);
	}
	dir = saved_open(AT_FDCWD, place, err);
	return dir < 0 ? -1 : put_machine(dir, head, parcel, err);
}

/* The file has no name until it is whole and proved. */
static int fetch_file(const struct parcel_file *file, struct error *err)
{
	AUTO_FD int fd = open(DEPOT_CACHE_DIR, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	char digest[CHECKSUM_SIZE];

	if (fd < 0)
		return saved_fail(err, "make a file");
	if (upload_fetch(file, fd, err) < 0 || checksum_of_file(fd, digest, err) < 0)
		return -1;
	if (strcmp(digest, file->digest) != 0)
		return fail(err, ERR_INCOMPATIBLE, "what S3 gave does not match its checksum");
	if ((file->is_builtin && fsetxattr(fd, BUILTIN_MARK, "", 0, 0) < 0) ||
	    fsetxattr(fd, KIN_NAME, file->kin, strlen(file->kin), 0) < 0 || fsync(fd) < 0 ||
	    linkat(fd, "", AT_FDCWD, cached_path(file).text, AT_EMPTY_PATH) < 0)
		return saved_fail(err, "keep a file");
	return 0;
}

static int get_file(const struct parcel_file *file, const char *path, struct error *err)
{
	AUTO_NAME struct claim_of_name *claim = claim_name(file->digest);
	const struct path cached = cached_path(file);

	if (access(cached.text, F_OK) < 0 && fetch_file(file, err) < 0)
		return -1;
	if (link(cached.text, path) < 0 && errno != EEXIST)
		return saved_fail(err, "link a file");
	return 0;
}

bool depot_has(const char *place)
{
	return access(is_single(place) ? place : path_of("%s/" LIST_NAME, place).text, F_OK) == 0;
}

static int write_manifest(int dir, const char *text, struct error *err)
{
	return faccessat(dir, "manifest", F_OK, 0) == 0
		       ? 0
		       : file_replace(dir, "manifest", text, strlen(text), err);
}

void depot_lay_manifest(struct db *db, struct reader encoded)
{
	const struct parcel parcel = parcel_read(encoded);
	AUTO_FD int dir = db->failed ? -1 : dir_ensure(AT_FDCWD, parcel.place, db->err);

	db->failed = dir < 0 || write_manifest(dir, parcel.manifest, db->err) < 0;
}

/* Its checksums come last, and show that it is whole. */
static int get_files(struct parcel parcel, struct error *err)
{
	AUTO_NAME struct claim_of_name *claim = claim_name(parcel.place);
	AUTO_FD int dir = -1;
	struct parcel_file file;

	if (depot_has(parcel.place))
		return 0;
	if (is_single(parcel.place))
		return parcel_next(&parcel, &file) ? get_file(&file, parcel.place, err) : 0;
	dir = dir_ensure(AT_FDCWD, parcel.place, err);
	while (dir >= 0 && parcel_next(&parcel, &file))
		if (get_file(&file, path_of("%s/%s", parcel.place, file.name).text, err) < 0)
			return -1;
	return dir < 0 || write_manifest(dir, parcel.manifest, err) < 0 ? -1
									: checksum_commit(dir, err);
}

static int load_by_place(const char *place, struct etcd_entry **entry, struct error *err)
{
	struct db db = db_begin(err);

	if (db_run(&db,
		   "SELECT key, revision, value FROM mirror"
		   " WHERE key = (SELECT key FROM parcels WHERE place = ?)",
		   "t", place))
		*entry = entry_of_row(&db);
	return db_commit(&db);
}

static int get_image(const char *digest, struct error *err)
{
	const struct path place = path_of(IMAGES_DIR "/%s.ext4", digest);
	AUTO_ENTRY struct etcd_entry *entry = NULL;

	if (!*digest || depot_has(place.text))
		return 0;
	if (load_by_place(place.text, &entry, err) < 0)
		return -1;
	if (!entry)
		return fail(
			err, ERR_UNAVAILABLE,
			"it stands on the root image %.12s of another release, which no node has "
			"put in S3 yet",
			digest);
	return get_files(parcel_read(entry->parcel), err);
}

int depot_get_parcel(struct reader encoded, struct error *err)
{
	const struct parcel parcel = parcel_read(encoded);
	JOB_WAITS;

	if (get_image(parcel.image, err) < 0 || get_files(parcel, err) < 0)
		return fail_wrap(err, "fetch it to this node");
	return 0;
}

int depot_get(const char *place, struct error *err)
{
	AUTO_ENTRY struct etcd_entry *entry = NULL;

	if (!membership || depot_has(place))
		return 0;
	if (load_by_place(place, &entry, err) < 0)
		return -1;
	return entry ? depot_get_parcel(entry->parcel, err) : 0;
}

static bool is_spare(struct db *db, const char *path, const char *digest)
{
	struct stat file;

	if (stat(path, &file) < 0)
		return false;
	if (file.st_nlink == 1 && labs(time(NULL) - file.st_ctime) > SPARED_S)
		return true;
	return !db_run(db, "SELECT 1 FROM parcels WHERE digest = ?", "t", digest) && !db->failed;
}

/* Gives 1 if more is left. The files go after the transaction, as a large one takes long. */
static int prune_some(DIR *dir, struct error *err)
{
	AUTO_BUF struct buf spare = { 0 };
	const struct dirent *each = NULL;
	struct db db = db_begin(err);

	for (int left = PRUNED_AT_ONCE; left && (each = readdir(dir)); left--) {
		const struct path path = path_of(DEPOT_CACHE_DIR "/%s", each->d_name);
		AUTO_FREE char *digest = xmemdup(each->d_name, strcspn(each->d_name, "."));

		if (*digest && is_spare(&db, path.text, digest)) {
			buf_text(&spare, digest);
			buf_text(&spare, path.text);
		}
	}
	if (db_commit(&db) < 0)
		return -1;
	for (struct reader r = buf_reader(&spare); r.left;) {
		const char *digest = reader_text(&r), *path = reader_text(&r);

		pthread_mutex_lock(&names.lock);
		if (!is_claimed(digest))
			unlink(path);
		pthread_mutex_unlock(&names.lock);
	}
	return each != NULL;
}

int depot_prune(struct error *err)
{
	DIR *dir = opendir(DEPOT_CACHE_DIR);
	int result = 1;

	if (!dir)
		return fail_errno(err, "open " DEPOT_CACHE_DIR);
	while (result > 0)
		result = prune_some(dir, err);
	closedir(dir);
	return result;
}
