/*
 * manifest.c - an array of entries, and a search tree over their paths.
 * Runs in: redoubt.
 */
#include "manifest.h"

#include <search.h>
#include <string.h>

#include "text.h"

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct path_entry *)a)->path, ((const struct path_entry *)b)->path);
}

static struct path_entry *add(struct manifest *manifest, struct path_entry *parent,
			      const char *path, size_t len)
{
	struct path_entry *entry = xcalloc(1, sizeof(*entry));

	entry->path = xmemdup(path, len);
	entry->name = strrchr(entry->path, '/') ? strrchr(entry->path, '/') + 1 : entry->path;
	entry->parent = parent;
	if (manifest->count == manifest->capacity) {
		manifest->capacity = 2 * manifest->capacity + 64;
		manifest->entries = xreallocarray(manifest->entries, manifest->capacity,
						  sizeof(struct path_entry *));
	}
	manifest->entries[manifest->count++] = entry;
	if (!tsearch(entry, &manifest->index, compare))
		abort(); /* out of memory, as with xcalloc() */
	return entry;
}

void manifest_open(struct manifest *manifest)
{
	*manifest = (struct manifest){ 0 };
	add(manifest, NULL, "", 0);
}

static void entry_free(void *item)
{
	struct path_entry *entry = item;

	free(entry->sides[HERE].link);
	free(entry->sides[THERE].link);
	free(entry->path);
	free(entry);
}

void manifest_close(struct manifest *manifest)
{
	tdestroy(manifest->index, entry_free);
	free(manifest->entries);
	*manifest = (struct manifest){ 0 };
}

static struct path_entry *find(const struct manifest *manifest, const char *path, size_t len)
{
	AUTO_FREE char *copy = xmemdup(path, len);
	const struct path_entry key = { .path = copy };
	struct path_entry *const *found = tfind(&key, &manifest->index, compare);

	return found ? *found : NULL;
}

struct path_entry *manifest_find(const struct manifest *manifest, const char *path)
{
	return find(manifest, path, strlen(path));
}

struct path_entry *manifest_get(struct manifest *manifest, const char *path)
{
	struct path_entry *entry = manifest_find(manifest, path), *parent = manifest->entries[0];

	if (entry)
		return entry;
	for (size_t len = strcspn(path, "/");; len += 1 + strcspn(path + len + 1, "/")) {
		entry = find(manifest, path, len);
		parent = entry ? entry : add(manifest, parent, path, len);
		if (!path[len])
			return parent;
	}
}

struct path_entry *manifest_child(struct manifest *manifest, const struct path_entry *parent,
				  const char *name)
{
	AUTO_FREE char *path = xasprintf("%s%s%s", parent->path, *parent->path ? "/" : "", name);

	return manifest_get(manifest, path);
}

static int compare_places(const void *a, const void *b)
{
	return compare(*(struct path_entry *const *)a, *(struct path_entry *const *)b);
}

void manifest_sort(struct manifest *manifest)
{
	qsort(manifest->entries, manifest->count, sizeof(struct path_entry *), compare_places);
}

void queue_add(struct queue *queue, struct path_entry *entry)
{
	buf_add(&queue->pointers, &entry, sizeof(struct path_entry *));
}

struct path_entry *queue_take(struct queue *queue)
{
	struct path_entry *entry;

	if (!queue->pointers.len)
		return NULL;
	memcpy(&entry, queue->pointers.data, sizeof(struct path_entry *));
	buf_consume(&queue->pointers, sizeof(struct path_entry *));
	return entry;
}

size_t queue_count(const struct queue *queue)
{
	return queue->pointers.len / sizeof(struct path_entry *);
}

void queue_free(struct queue *queue)
{
	buf_free(&queue->pointers);
}

void side_list(struct side *side, const struct stamp *stamp, const char *link)
{
	side->hashed = side->hashed && stamp_holds(&side->stamp, stamp);
	side->stamp = *stamp;
	side->listed = true;
	free(side->link);
	side->link = S_ISLNK(stamp->mode) ? xstrdup(link) : NULL;
	if (side->link)
		digest_of(link, side->digest);
}

struct version side_version(const struct side *side)
{
	const uint32_t mode = side->listed ? side->stamp.mode : 0;
	struct version version = { .mode = mode & (S_IFMT | (S_ISREG(mode) ? S_IXUSR : 0)) };

	if (S_ISREG(mode) || S_ISLNK(mode))
		memcpy(version.digest, side->digest, DIGEST_LEN);
	return version;
}

bool side_is_file(const struct side *side)
{
	return side->listed && S_ISREG(side->stamp.mode);
}

bool side_is_directory(const struct side *side)
{
	return side->listed && S_ISDIR(side->stamp.mode);
}

bool version_equal(struct version a, struct version b)
{
	return a.mode == b.mode && memcmp(a.digest, b.digest, DIGEST_LEN) == 0;
}

void digest_drop(EVP_MD_CTX **context)
{
	EVP_MD_CTX_free(*context);
}

EVP_MD_CTX *digest_begin(void)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();

	if (!context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL))
		abort(); /* out of memory */
	return context;
}

void digest_of(const char *text, uint8_t digest[DIGEST_LEN])
{
	AUTO_DIGEST EVP_MD_CTX *context = digest_begin();

	EVP_DigestUpdate(context, text, strlen(text));
	EVP_DigestFinal_ex(context, digest, NULL);
}

char *digest_text(const uint8_t digest[DIGEST_LEN])
{
	AUTO_BUF struct buf text = { 0 };

	for (size_t i = 0; i < DIGEST_LEN; i++)
		buf_printf(&text, "%02x", digest[i]);
	return text_of(&text);
}
