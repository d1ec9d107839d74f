/*
 * envd_entry.c - entries of a guest's file system.
 * Trusts: no field.
 */
#include "envd_entry.h"

#include <string.h>
#include <sys/stat.h>

#include "text.h"

#define NS_PER_S 1000000000

struct envd_entry envd_entry_read(struct reader *r)
{
	struct envd_entry entry;

	entry.path = reader_text(r);
	entry.mode = reader_u32(r);
	entry.size = reader_u64(r);
	entry.modified_ns = reader_u64(r);
	entry.owner = reader_text(r);
	entry.group = reader_text(r);
	entry.is_link = reader_u8(r);
	entry.target = reader_text(r);
	entry.metadata = reader_list(r);
	return entry;
}

static const char *type_of(uint32_t mode)
{
	if (S_ISREG(mode))
		return "FILE_TYPE_FILE";
	if (S_ISDIR(mode))
		return "FILE_TYPE_DIRECTORY";
	return S_ISLNK(mode) ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_UNSPECIFIED";
}

/* As Go writes a mode: a letter for each thing that is special, or else '-', then the nine bits. */
static json_t *describe_permissions(uint32_t mode)
{
	const bool special[] = {
		S_ISDIR(mode),	S_ISLNK(mode),	S_ISBLK(mode) || S_ISCHR(mode),
		S_ISFIFO(mode), S_ISSOCK(mode), mode & S_ISUID,
		mode & S_ISGID, S_ISCHR(mode),	mode & S_ISVTX,
	};
	char text[ARRAY_LEN(special) + 9];
	size_t len = 0;

	for (size_t i = 0; i < ARRAY_LEN(special); i++)
		if (special[i])
			text[len++] = "dLDpSugct"[i];
	if (len == 0)
		text[len++] = '-';
	for (unsigned i = 0; i < 9; i++)
		text[len++] = mode & (0400U >> i) ? "rwx"[i % 3] : '-';
	return json_stringn(text, len);
}

static json_t *describe_as(const struct envd_entry *entry, const char *type)
{
	const char *slash = strrchr(entry->path, '/');
	json_t *object = json_pack("{so so ss}", "name",
				   json_of_text(slash && slash[1] ? slash + 1 : entry->path),
				   "path", json_of_text(entry->path), "type", type);

	if (entry->metadata.count)
		json_object_set_new(object, "metadata", json_of_map(entry->metadata));
	return object;
}

json_t *envd_entry_describe_upload(const struct envd_entry *entry)
{
	return describe_as(entry, "file");
}

json_t *envd_entry_describe(const struct envd_entry *entry)
{
	json_t *object = describe_as(entry, type_of(entry->mode));
	struct time_text modified = text_of_time(entry->modified_ns / NS_PER_S,
						 (uint32_t)(entry->modified_ns % NS_PER_S));

	json_object_set_new(object, "size", json_sprintf("%lu", MIN(entry->size, INT64_MAX)));
	json_object_set_new(object, "mode", json_of_number(entry->mode & 0777));
	json_object_set_new(object, "permissions",
			    describe_permissions(entry->is_link ? S_IFLNK | 0777 : entry->mode));
	json_set_text(object, "owner", entry->owner);
	json_set_text(object, "group", entry->group);
	json_set_text(object, "modifiedTime", modified.text);
	if (entry->is_link) {
		json_object_set_new(object, "isSymlink", json_true());
		json_set_text(object, "symlinkTarget", entry->target);
	}
	return object;
}
