/*
 * local.c - reads and writes only through beneath.h, so no link is followed.
 * Runs in: redoubt. Trusts: no file to stay as it was.
 */
#include "local.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "journal.h"
#include "lib/beneath.h"
#include "lib/file.h"
#include "plan.h"
#include "progress.h"

#define TICK_MS 2100 /* FAT's times move in steps of two seconds */
#define CHUNK (64 * KIB)

static int fail_to_read(const struct path_entry *entry, struct error *err)
{
	return fail(err, ERR_INVALID, "read %.120s: %s; to leave it out, add it to .gitignore",
		    *entry->path ? entry->path : ".", strerror(errno));
}

/* Hashes all that is left in `from`, and writes it to `to` unless that is -1. */
static int pour(int from, int to, uint8_t digest[DIGEST_LEN], bool *is_key)
{
	AUTO_DIGEST EVP_MD_CTX *context = digest_begin();
	static char bytes[CHUNK];
	ssize_t len;

	*is_key = false;
	for (bool first = true; (len = read(from, bytes, sizeof(bytes))) > 0; first = false) {
		*is_key |= first && filter_is_key(bytes, (size_t)len);
		EVP_DigestUpdate(context, bytes, (size_t)len);
		if (to >= 0 && fd_write(to, bytes, (size_t)len) < 0)
			return -1;
	}
	EVP_DigestFinal_ex(context, digest, NULL);
	return (int)len;
}

static int hash(struct path_entry *entry, int dir_fd, struct error *err)
{
	AUTO_FD int fd = beneath_open(dir_fd, entry->name, 0);
	struct side *side = &entry->sides[HERE];

	if (fd < 0 && errno == ENOENT)
		side->listed = false;
	else if (fd < 0 || pour(fd, -1, side->digest, &entry->holds_key) < 0)
		return fail_to_read(entry, err);
	side->hashed = side->listed;
	return 0;
}

static int scan_entry(struct path_entry *entry, int dir_fd, const struct filter *filter,
		      struct error *err)
{
	struct side *side = &entry->sides[HERE];
	char link[PATH_MAX];
	struct stat status;
	struct stamp stamp;
	ssize_t len = 0;

	if (fstatat(dir_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISLNK(status.st_mode) &&
	     (len = readlinkat(dir_fd, entry->name, link, sizeof(link) - 1)) < 0))
		return errno == ENOENT ? 0 : fail_to_read(entry, err);
	link[len] = '\0';
	stamp = stamp_of(&status, TICK_MS);
	side_list(side, &stamp, link);
	entry->holds_key &= side->hashed;
	progress_add(1);
	if (filter_judge(filter, entry) || !side_is_file(side) || side->hashed)
		return 0;
	if (hash(entry, dir_fd, err) < 0)
		return -1;
	filter_judge(filter, entry);
	return 0;
}

/* Adds the subdirectories to `queue`. */
static int scan_directory(struct manifest *manifest, const struct path_entry *directory,
			  int root_fd, struct filter *filter, struct queue *queue,
			  struct error *err)
{
	const int fd = beneath_open(root_fd, directory->path, O_DIRECTORY);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *item;
	int result;

	if (!dir)
		return fail_to_read(directory, err);
	result = filter_add_local(filter, directory, fd, err);
	for (errno = 0; result == 0 && (item = readdir(dir)); errno = 0) {
		struct path_entry *entry;

		if (!beneath_is_name(item->d_name))
			continue;
		entry = manifest_child(manifest, directory, item->d_name);
		result = scan_entry(entry, fd, filter, err);
		if (side_is_directory(&entry->sides[HERE]) && !filter_leaves_out(entry))
			queue_add(queue, entry);
	}
	if (result == 0 && errno)
		result = fail_to_read(directory, err);
	closedir(dir);
	return result;
}

int local_scan(struct manifest *manifest, int root_fd, struct filter *filter, struct error *err)
{
	AUTO_QUEUE struct queue queue = { 0 };

	progress_begin("reading the project", 0, PROGRESS_ITEMS);
	queue_add(&queue, manifest->entries[0]);
	for (const struct path_entry *directory; (directory = queue_take(&queue));)
		if (scan_directory(manifest, directory, root_fd, filter, &queue, err) < 0)
			return -1;
	return 0;
}

static int write_content(const struct store *store, struct path_entry *entry, int to,
			 struct error *err)
{
	const uint8_t *expected = entry->sides[THERE].digest;
	AUTO_FD int from = store_open_content(store, expected);
	uint8_t digest[DIGEST_LEN];

	if (from >= 0 && pour(from, to, digest, &entry->holds_key) < 0)
		return fail_errno(err, "write %.150s", entry->path);
	if (from < 0 || memcmp(digest, expected, DIGEST_LEN) != 0)
		return fail(err, ERR_CONFLICT,
			    "the saved copy of %.100s is missing or damaged; fetch it again",
			    entry->path);
	return 0;
}

/* A new directory that was refused may be another name for one that exists, as GIT~1 is. */
static bool is_below_blocked(const struct path_entry *entry)
{
	while (entry->parent && !entry->parent->blocked)
		entry = entry->parent;
	return entry->parent;
}

static int apply(struct path_entry *entry, int root_fd, struct store *store, struct error *err)
{
	struct side *here = &entry->sides[HERE];
	const struct version version = side_version(&entry->sides[THERE]);
	AUTO_PUT struct beneath_put put = { .root_fd = root_fd,
					    .path = entry->path,
					    .mode = version.mode,
					    .link = entry->sides[THERE].link,
					    .uid = (uid_t)-1,
					    .fd = -1,
					    .dir_fd = -1 };
	struct stat status;
	int result;

	if (here->listed)
		put.expected = here->stamp;
	result = is_below_blocked(entry) ? BENEATH_REFUSED : beneath_put_begin(&put, err);
	if (result == 0 && put.fd >= 0)
		result = write_content(store, entry, put.fd, err);
	if (result == 0)
		result = beneath_put_finish(&put, &status, err);
	if (result == BENEATH_REFUSED)
		plan_block(entry);
	if (result != 0)
		return MIN(result, 0);
	here->hashed = false;
	journal_add_taken(&store->state.journal, entry, version);
	progress_add(1);
	return 0;
}

int local_apply(struct manifest *manifest, int root_fd, struct store *store, struct error *err)
{
	AUTO_QUEUE struct queue order = { 0 };

	plan_order(manifest, THERE, &order);
	progress_begin("applying", queue_count(&order), PROGRESS_ITEMS);
	for (struct path_entry *entry; (entry = queue_take(&order));)
		if (apply(entry, root_fd, store, err) < 0)
			return -1;
	return 0;
}
