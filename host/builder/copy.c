/*
 * copy.c - turns the members of an upload into FRAME_PLACE's items. The client has matched the
 * source already, so all that is needed of it here is its number of components.
 * Runs in: builder. Trusts: no byte of an upload.
 */
#include "copy.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "expand.h"
#include "guest.h"
#include "stream.h"

#define BLOCK_LEN (64 * KIB)
#define PATH_LEN_MAX 4095

struct placing {
	const struct copy *copy;
	size_t depth; /* the components of a member's name that the source stands for */
	char *target;
	bool is_into; /* the target is a directory */
	struct archive *archive;
	struct stream stream;
};

static void placing_free(struct placing *placing)
{
	free(placing->target);
	archive_read_free(placing->archive);
	stream_close(&placing->stream);
}

/* These three take tidy absolute paths. */
static size_t count_components(const char *path, const char *end)
{
	size_t count = 0;

	for (; path < end; path++)
		count += path[0] == '/' && path[1];
	return count;
}

static size_t depth_of(const char *path)
{
	return count_components(path, path + strlen(path));
}

static const char *skip_components(const char *path, size_t count)
{
	while (count-- && *path)
		path = strchrnul(path + 1, '/');
	return path;
}

static int fail_damaged(const struct placing *placing, struct error *err)
{
	const char *cause = archive_error_string(placing->archive);

	return fail(err, ERR_INVALID, "its upload is not a whole tar, plain or gzipped: %s",
		    cause ? cause : "it is damaged");
}

static int rewind_upload(struct placing *placing, int upload, struct error *err)
{
	archive_read_free(placing->archive);
	placing->archive = archive_read_new();
	if (lseek(upload, 0, SEEK_SET) < 0 || !placing->archive)
		return fail_errno(err, "read its upload");
	archive_read_support_filter_gzip(placing->archive);
	archive_read_support_format_tar(placing->archive);
	if (archive_read_open_fd(placing->archive, upload, BLOCK_LEN) != ARCHIVE_OK)
		return fail_damaged(placing, err);
	return 0;
}

/* Gives 0 at the end. A name that is not ASCII comes as it is, with a warning. */
static int next_member(struct placing *placing, struct archive_entry **entry, struct error *err)
{
	const int result = archive_read_next_header(placing->archive, entry);

	if (result == ARCHIVE_EOF)
		return 0;
	return result == ARCHIVE_OK || result == ARCHIVE_WARN ? 1 : fail_damaged(placing, err);
}

/* Gives it tidy and absolute, or NULL. */
static char *read_name(const char *name, struct error *err)
{
	AUTO_FREE char *slashed = xasprintf("/%s/", name ? name : "");

	if (!name || *name == '/' || strstr(slashed, "/../") || strlen(name) > PATH_LEN_MAX) {
		error_set(err, ERR_INVALID,
			  "its upload has \"%.120s\", which is outside the context",
			  name ? name : "");
		return NULL;
	}
	return expand_path("/", name);
}

static bool is_directory(struct archive_entry *entry)
{
	return archive_entry_filetype(entry) == AE_IFDIR;
}

/* A target that is named like a file is one only if the upload is that one file. */
static int holds_several(struct placing *placing, int upload, struct error *err)
{
	struct archive_entry *entry;
	size_t files = 0;
	int found;

	if (rewind_upload(placing, upload, err) < 0)
		return -1;
	while ((found = next_member(placing, &entry, err)) > 0) {
		AUTO_FREE char *name = read_name(archive_entry_pathname(entry), err);

		if (!name)
			return -1;
		if (is_directory(entry) ? depth_of(name) >= placing->depth
					: ++files > 1 || depth_of(name) > placing->depth)
			return 1;
	}
	if (found == 0 && !files)
		return fail(err, ERR_INVALID, "its upload has no files");
	return found;
}

static bool names_a_directory(const char *path)
{
	const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;

	return !*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
}

static int choose_target(struct placing *placing, int gate, int upload, struct error *err)
{
	const struct copy *copy = placing->copy;
	AUTO_FREE char *source = expand_path("/", copy->source);
	const char *deep = strstr(source, "**");
	int found = 1;

	placing->depth = deep ? count_components(source, deep) - 1 : depth_of(source);
	placing->target = expand_path(copy->workdir, copy->destination);
	if (!*copy->destination)
		return fail(err, ERR_INVALID,
			    "its destination is empty once variables are expanded");
	if (!names_a_directory(copy->destination))
		found = holds_several(placing, upload, err);
	if (found == 0) {
		found = guest_find(gate, placing->target, err);
		found = found < 0 ? -1 : S_ISDIR((mode_t)found);
	}
	placing->is_into = found > 0;
	return MIN(found, 0);
}

static char *path_of(const struct placing *placing, const char *name)
{
	const bool is_inside = depth_of(name) > placing->depth;
	const char *rest = is_inside ? skip_components(name, placing->depth) : strrchr(name, '/');

	return placing->is_into ? expand_path(placing->target, rest + 1) : xstrdup(placing->target);
}

static int send_content(struct placing *placing, struct error *err)
{
	static uint8_t block[FRAME_DATA_MAX];
	la_ssize_t len;

	while ((len = archive_read_data(placing->archive, block, sizeof(block))) > 0) {
		frame_add(&placing->stream.out, FRAME_DATA, block, (size_t)len);
		if (placing->stream.out.len >= BLOCK_LEN && stream_flush(&placing->stream, err) < 0)
			return -1;
	}
	return len < 0 ? fail_damaged(placing, err) : 0;
}

/* Gives the item's link, which may be empty; or NULL. */
static char *link_of(const struct placing *placing, struct archive_entry *entry, struct error *err)
{
	const char *symlink = archive_entry_symlink(entry);
	AUTO_FREE char *other = NULL;

	if (!archive_entry_hardlink(entry))
		return xstrdup(symlink ? symlink : "");
	other = read_name(archive_entry_hardlink(entry), err);
	return other ? path_of(placing, other) : NULL;
}

static int send_member(struct placing *placing, struct archive_entry *entry, struct error *err)
{
	const mode_t type = archive_entry_hardlink(entry) ? S_IFREG : archive_entry_filetype(entry);
	const char *octal = placing->copy->mode;
	const mode_t mode = *octal ? (mode_t)strtoul(octal, NULL, 8) : archive_entry_perm(entry);
	AUTO_FREE char *name = read_name(archive_entry_pathname(entry), err);
	AUTO_FREE char *link = name ? link_of(placing, entry, err) : NULL;
	AUTO_FREE char *path = link ? path_of(placing, name) : NULL;
	struct buf *out = &placing->stream.out;
	size_t begun;

	if (!path)
		return -1;
	if (type == S_IFDIR && depth_of(name) <= placing->depth)
		return 0;
	if (type != S_IFREG && type != S_IFDIR && type != S_IFLNK && type != S_IFIFO)
		return fail(err, ERR_INVALID, "\"%.120s\" is a device, which cannot be copied",
			    name + 1);
	begun = frame_begin(out, FRAME_ITEM);
	buf_text(out, path);
	buf_u32(out, type | (mode & 07777));
	buf_u64(out, (uint64_t)archive_entry_mtime(entry));
	buf_text(out, link);
	frame_end(out, begun);
	if (out->len >= BLOCK_LEN && stream_flush(&placing->stream, err) < 0)
		return -1;
	return type == S_IFREG && !*link ? send_content(placing, err) : 0;
}

static int begin(struct placing *placing, int gate, struct error *err)
{
	AUTO_FREE char *directory = expand_path(placing->target, placing->is_into ? "." : "..");
	const size_t begun = frame_begin(&placing->stream.out, FRAME_PLACE);

	buf_text(&placing->stream.out, placing->copy->owner);
	buf_text(&placing->stream.out, directory);
	frame_end(&placing->stream.out, begun);
	return stream_open(&placing->stream, gate, err);
}

int copy_run(int gate, const struct copy *copy, int upload, struct error *err)
{
	__attribute__((cleanup(placing_free))) struct placing placing = { copy,
									  .stream = STREAM_CLOSED };
	struct archive_entry *entry;
	struct frame reply;
	int found;

	if (choose_target(&placing, gate, upload, err) < 0 ||
	    rewind_upload(&placing, upload, err) < 0 || begin(&placing, gate, err) < 0)
		return -1;
	while ((found = next_member(&placing, &entry, err)) > 0)
		if (send_member(&placing, entry, err) < 0)
			return -1;
	if (found < 0)
		return -1;
	frame_add(&placing.stream.out, FRAME_END, NULL, 0);
	if (stream_flush(&placing.stream, err) < 0)
		return -1;
	return stream_expect(&placing.stream, FRAME_OK, &reply, err);
}
