/*
 * attributes.c - they are kept as a u32 length, a u32 of the room that they take in ext4, and then
 * for each, in the order of their names: text name, u32 length, value.
 * Runs in: importer. Trusts: no name and no value.
 */
#include "attributes.h"

#include <archive.h>
#include <string.h>

#include "path.h"

#define INODE_ROOM 88 /* of 256 bytes */
#define BLOCK_ROOM (BLOCK_LEN - sizeof(struct ext2_ext_attr_header) - sizeof(uint32_t))
#define COUNT_MAX (BLOCK_ROOM / EXT2_EXT_ATTR_LEN(1))
#define ACCESS_LIST_VERSION 2
#define HEAD_LEN (2 * sizeof(uint32_t))

struct attribute {
	const char *name;
	const void *value;
	size_t len;
};

/*
 * The guest's overlay would obey its own attributes, and a label is of the machine that built the
 * image. Linux has no other namespaces: those of macOS, for one, are left out under Docker too.
 */
static bool is_kept(const char *name)
{
	if (path_starts(name, "trusted.overlay.") || strcmp(name, "security.selinux") == 0)
		return false;
	if (path_starts(name, "user.") || path_starts(name, "security.") ||
	    path_starts(name, "trusted."))
		return strchr(name, '.')[1];
	return strcmp(name, "system.posix_acl_access") == 0 ||
	       strcmp(name, "system.posix_acl_default") == 0;
}

/* As Linux gives it: a version, then entries whose tags are one of six bits. */
static bool is_access_list(const struct attribute *attribute)
{
	struct reader r = reader_of(attribute->value, attribute->len);

	r.bad = reader_u32(&r) != ACCESS_LIST_VERSION;
	do {
		const uint16_t tag = reader_u16(&r);

		reader_take(&r, sizeof(uint16_t) + sizeof(uint32_t));
		r.bad |= __builtin_popcount(tag) != 1 || tag >= 1 << 6;
	} while (r.left && !r.bad);
	return !r.bad;
}

static int fail_too_large(struct error *err)
{
	return fail(err, ERR_INVALID, "its extended attributes are over the limit of %zu bytes",
		    BLOCK_ROOM);
}

/* Gives their number. An archive may have each twice, in two dialects. */
static int gather(struct archive_entry *entry, struct attribute list[COUNT_MAX], struct error *err)
{
	struct attribute next;
	size_t count = 0;

	while (archive_entry_xattr_next(entry, &next.name, &next.value, &next.len) == ARCHIVE_OK) {
		size_t at = 0;

		if (!is_kept(next.name))
			continue;
		if (strlen(next.name) > NAME_MAX)
			return fail(err, ERR_INVALID,
				    "an attribute's name is over the limit of %d bytes", NAME_MAX);
		if (path_starts(next.name, "system.") && !is_access_list(&next))
			return fail(err, ERR_INVALID, "its %s is malformed", next.name);
		while (at < count && strcmp(list[at].name, next.name) < 0)
			at++;
		if (at < count && strcmp(list[at].name, next.name) == 0)
			continue;
		if (count == COUNT_MAX)
			return fail_too_large(err);
		memmove(list + at + 1, list + at, (count++ - at) * sizeof(*list));
		list[at] = next;
	}
	return (int)count;
}

static int encode(struct tree *tree, struct archive_entry *entry, const uint8_t **attributes,
		  struct error *err)
{
	struct attribute list[COUNT_MAX];
	const int count = gather(entry, list, err);
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf whole = { 0 };
	size_t room = 0;

	if (count <= 0)
		return count;
	for (const struct attribute *at = list; at < list + count; at++) {
		room += EXT2_EXT_ATTR_LEN(strlen(strchr(at->name, '.') + 1)) + ROUND_UP(at->len, 4);
		if (room > BLOCK_ROOM)
			return fail_too_large(err);
		buf_text(&body, at->name);
		buf_u32(&body, (uint32_t)at->len);
		buf_add(&body, at->value, at->len);
	}
	buf_u32(&whole, (uint32_t)body.len);
	buf_u32(&whole, (uint32_t)room);
	buf_add(&whole, body.data, body.len);
	*attributes = memcpy(tree_allocate(tree, whole.len), whole.data, whole.len);
	return 0;
}

int attributes_read(struct tree *tree, struct archive_entry *entry, const uint8_t **attributes,
		    struct error *err)
{
	*attributes = NULL;
	return archive_entry_xattr_reset(entry) ? encode(tree, entry, attributes, err) : 0;
}

bool attributes_need_block(const uint8_t *attributes)
{
	struct reader head = reader_of(attributes, attributes ? HEAD_LEN : 0);

	reader_u32(&head);
	return reader_u32(&head) > INODE_ROOM;
}

errcode_t attributes_write(ext2_filsys fs, ext2_ino_t inode, const uint8_t *attributes)
{
	struct reader head = reader_of(attributes, HEAD_LEN);
	struct reader body = reader_of(attributes + HEAD_LEN, reader_u32(&head));
	struct ext2_xattr_handle *handle = NULL;
	errcode_t code = ext2fs_xattrs_open(fs, inode, &handle);

	while (!code && body.left) {
		const char *name = reader_text(&body);
		const uint32_t len = reader_u32(&body);

		code = ext2fs_xattr_set(handle, name, reader_take(&body, len), len);
	}
	if (handle)
		ext2fs_xattrs_close(&handle);
	return code;
}
