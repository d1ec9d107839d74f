/*
 * layer.c - what each kind of entry does, by the OCI image specification's "Image Layer Filesystem
 * Changeset".
 * Runs in: importer. Trusts: no field of an entry.
 */
#include "layer.h"

#include <string.h>

#include "attributes.h"
#include "path.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
#define MAJOR_MAX 0xfff
#define MINOR_MAX 0xfffff

struct layer {
	struct tree *tree;
	struct content *content;
	struct tarball *tarball;
	bool has_whiteouts;
	struct archive_entry *entry;
	char path[PATH_MAX];
};

static int white_out(struct layer *layer, struct error *err)
{
	char *last = layer->path + (path_last(layer->path) - layer->path);
	const char *hidden = last + strlen(WHITEOUT);

	if (strcmp(last, OPAQUE) == 0) {
		*last = '\0';
		return tree_make_opaque(layer->tree, layer->path, err);
	}
	if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
		return fail(err, ERR_INVALID, "the whiteout names no file");
	memmove(last, hidden, strlen(hidden) + 1);
	return tree_white_out(layer->tree, layer->path, err);
}

static int put_hard_link(struct layer *layer, struct error *err)
{
	char target[PATH_MAX];

	if (path_clean(archive_entry_hardlink(layer->entry), target, err) < 0)
		return fail_wrap(err, "its hard link");
	return tree_link(layer->tree, layer->path, target, err);
}

/* Old tars mark a directory only by the slash that ends its name. */
static mode_t type_of(struct archive_entry *entry)
{
	const mode_t type = archive_entry_filetype(entry);
	const char *slash = strrchr(archive_entry_pathname(entry), '/');

	return type == S_IFREG && slash && !slash[1] ? S_IFDIR : type;
}

static int read_metadata(struct layer *layer, struct metadata *metadata, struct error *err)
{
	struct archive_entry *entry = layer->entry;
	const uint64_t uid = (uint64_t)archive_entry_uid(entry);
	const uint64_t gid = (uint64_t)archive_entry_gid(entry);
	const mode_t type = type_of(entry);

	if (uid >= UINT32_MAX || gid >= UINT32_MAX)
		return fail(err, ERR_INVALID, "its owner or its group is over the limit of %u",
			    UINT32_MAX - 1);
	*metadata = (struct metadata){
		.modified_s = archive_entry_mtime(entry),
		.modified_ns = (uint32_t)archive_entry_mtime_nsec(entry),
		.uid = (uint32_t)uid,
		.gid = (uint32_t)gid,
		.mode = type | (type == S_IFLNK ? 0777 : archive_entry_perm(entry) & 07777),
	};
	return attributes_read(layer->tree, entry, &metadata->attributes, err);
}

static int read_content(struct layer *layer, struct node *node, struct error *err)
{
	struct tarball_data data;
	int more;

	node->size = (uint64_t)archive_entry_size(layer->entry);
	if (node->size > CONTENT_FILE_MAX)
		return fail(err, ERR_INVALID, "with its holes, it is over the limit of 16 TiB");
	while ((more = tarball_read(layer->tarball, &data, err)) > 0)
		if (content_write(layer->content, data.offset, data.bytes, data.len, err) < 0)
			return -1;
	return more < 0 ? -1 : content_end(layer->content, &node->runs, err);
}

static int read_target(struct layer *layer, struct node *node, struct error *err)
{
	const char *target = archive_entry_symlink(layer->entry) ?: "";

	node->size = strlen(target);
	if (!node->size || node->size >= PATH_MAX)
		return fail(err, ERR_INVALID, "a symbolic link's target must have 1 to %d bytes",
			    PATH_MAX - 1);
	node->target = memcpy(tree_allocate(layer->tree, node->size + 1), target, node->size);
	return 0;
}

static int read_device(struct layer *layer, struct node *node, struct error *err)
{
	const dev_t major = archive_entry_rdevmajor(layer->entry);
	const dev_t minor = archive_entry_rdevminor(layer->entry);

	if (major > MAJOR_MAX || minor > MINOR_MAX)
		return fail(err, ERR_INVALID, "its device number is beyond Linux's");
	node->major = (uint32_t)major;
	node->minor = (uint32_t)minor;
	return 0;
}

static int read_body(struct layer *layer, struct node *node, struct error *err)
{
	switch (node->metadata.mode & S_IFMT) {
	case S_IFREG:
		return read_content(layer, node, err);
	case S_IFLNK:
		return read_target(layer, node, err);
	case S_IFCHR:
	case S_IFBLK:
		return read_device(layer, node, err);
	case S_IFIFO:
		return 0;
	default:
		return fail(err, ERR_INVALID, "it is of no known type");
	}
}

static int put_file(struct layer *layer, struct error *err)
{
	struct node node = { 0 };

	if (read_metadata(layer, &node.metadata, err) < 0)
		return -1;
	if (S_ISDIR(node.metadata.mode))
		return tree_put_directory(layer->tree, layer->path, &node.metadata, err);
	if (read_body(layer, &node, err) < 0)
		return -1;
	/* To the guest's overlay, as to Docker's, this device is a whiteout. */
	if (S_ISCHR(node.metadata.mode) && !node.major && !node.minor)
		return tree_white_out(layer->tree, layer->path, err);
	return tree_put(layer->tree, layer->path, &node, err);
}

static int apply_entry(struct layer *layer, struct error *err)
{
	if (path_clean(archive_entry_pathname(layer->entry), layer->path, err) < 0)
		return -1;
	if (layer->has_whiteouts && path_starts(path_last(layer->path), WHITEOUT))
		return white_out(layer, err);
	if (layer->has_whiteouts &&
	    (path_starts(layer->path, WHITEOUT) || strstr(layer->path, "/" WHITEOUT)))
		return 0; /* under a marker, where AUFS kept its own books */
	return archive_entry_hardlink(layer->entry) ? put_hard_link(layer, err)
						    : put_file(layer, err);
}

int layer_apply(struct tree *tree, struct content *content, struct tarball *tarball,
		bool has_whiteouts, struct error *err)
{
	struct layer layer = { tree, content, tarball, .has_whiteouts = has_whiteouts };
	int more;

	tree->layer++;
	while ((more = tarball_next(tarball, &layer.entry, err)) > 0) {
		if (tree_count_entry(tree, err) < 0)
			return -1;
		if (apply_entry(&layer, err) < 0)
			return fail_wrap(err, "\"%.80s\"", archive_entry_pathname(layer.entry));
	}
	return more;
}
