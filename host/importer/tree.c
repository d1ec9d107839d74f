/*
 * tree.c - one hash table of all names, keyed by directory and text, with a secret seed. So a
 * change costs the same in a directory of any size, whatever names an image chooses.
 * Runs in: importer. Trusts: no path, and no link's target.
 */
#include "tree.h"

#include <ext2fs/ext2fs.h>
#include <string.h>
#include <sys/random.h>

#include "lib/importer_protocol.h"
#include "path.h"

#define CHUNK_LEN MIB
#define LINKS_MAX 40 /* followed for one path, as in Linux */
#define STEPS_MAX 4096 /* names looked up for one path */

static const struct metadata implied_directory = { .mode = S_IFDIR | 0755 };

void *tree_allocate(struct tree *tree, size_t len)
{
	uint8_t *chunk;

	len = ROUND_UP(len, sizeof(void *));
	if (len > tree->chunk_left) {
		chunk = xcalloc(1, CHUNK_LEN);
		buf_add(&tree->chunks, &chunk, sizeof(chunk));
		tree->chunk_left = CHUNK_LEN;
	}
	memcpy(&chunk, tree->chunks.data + tree->chunks.len - sizeof(chunk), sizeof(chunk));
	tree->chunk_left -= len;
	return chunk + tree->chunk_left;
}

static struct node *new_directory(struct tree *tree)
{
	struct node *node = tree_allocate(tree, sizeof(*node));

	node->metadata = implied_directory;
	list_init(&node->children);
	return node;
}

int tree_init(struct tree *tree, struct error *err)
{
	*tree = (struct tree){ .bucket_count = 1024 };
	tree->buckets = xcalloc(tree->bucket_count, sizeof(struct name *));
	tree->root = new_directory(tree);
	if (getrandom(tree->seed, sizeof(tree->seed), 0) != sizeof(tree->seed))
		return fail_errno(err, "seed a hash table");
	return 0;
}

void tree_free(struct tree *tree)
{
	void *chunk;

	for (struct reader chunks = buf_reader(&tree->chunks); chunks.left; free(chunk))
		reader_copy(&chunks, &chunk, sizeof(chunk));
	buf_free(&tree->chunks);
	free(tree->buckets);
}

int tree_count_entry(struct tree *tree, struct error *err)
{
	if (++tree->entries > IMPORTER_FILES_MAX)
		return fail(err, ERR_INVALID, "the image is over the limit of %d files",
			    IMPORTER_FILES_MAX);
	if (tree->chunks.len / sizeof(void *) * CHUNK_LEN > TREE_MEMORY_MAX)
		return fail(err, ERR_INVALID,
			    "the image's names, links and attributes are over the limit of %lu MiB",
			    TREE_MEMORY_MAX / MIB);
	return 0;
}

/* A name that need not exist. `text` has no NUL after it. */
struct key {
	struct node *parent;
	const char *text;
	size_t len;
};

static uint32_t hash_of(const struct tree *tree, struct key key)
{
	const uint32_t seed[4] = { tree->seed[0] ^ (uint32_t)(uintptr_t)key.parent, tree->seed[1],
				   tree->seed[2], tree->seed[3] };
	ext2_dirhash_t hash = 0, minor;

	ext2fs_dirhash(EXT2_HASH_HALF_MD4, key.text, (int)key.len, seed, &hash, &minor);
	return hash >> 1; /* its lowest bit is always 0 */
}

static struct name **bucket_of(const struct tree *tree, uint32_t hash)
{
	return &tree->buckets[hash & (tree->bucket_count - 1)];
}

static struct name *find(const struct tree *tree, struct key key)
{
	const uint32_t hash = hash_of(tree, key);
	struct name *name = *bucket_of(tree, hash);

	while (name && (name->hash != hash || name->parent != key.parent ||
			strncmp(name->text, key.text, key.len) != 0 || name->text[key.len]))
		name = name->next;
	return name;
}

static void chain(struct tree *tree, struct name *name)
{
	struct name **bucket = bucket_of(tree, name->hash);

	name->next = *bucket;
	*bucket = name;
}

static void grow_table(struct tree *tree)
{
	AUTO_FREE struct name **old = tree->buckets;
	const size_t old_count = tree->bucket_count;

	tree->bucket_count *= 4;
	tree->buckets = xcalloc(tree->bucket_count, sizeof(struct name *));
	for (size_t i = 0; i < old_count; i++)
		for (struct name *name = old[i], *next; name; name = next) {
			next = name->next;
			chain(tree, name);
		}
}

/* What was under it stays in the table, where no key can reach it. */
static void remove_name(struct tree *tree, struct name *name)
{
	struct name **at = bucket_of(tree, name->hash);

	while (*at != name)
		at = &(*at)->next;
	*at = name->next;
	list_remove(&name->sibling);
}

static void mark_as_upper(const struct tree *tree, struct name *name)
{
	for (; name && name->layer != tree->layer; name = name->parent->name)
		name->layer = tree->layer;
}

static int set_name(struct tree *tree, struct key key, struct node *node, struct error *err)
{
	struct name *name;

	if (key.len > NAME_MAX)
		return fail(err, ERR_INVALID, "a name is over the limit of %d bytes", NAME_MAX);
	if (S_ISDIR(node->metadata.mode) && key.parent->depth >= IMPORTER_DEPTH_MAX)
		return fail(err, ERR_INVALID, "directories nest over the limit of %d deep",
			    IMPORTER_DEPTH_MAX);
	if (!(name = find(tree, key))) {
		if (++tree->name_count > tree->bucket_count)
			grow_table(tree);
		name = tree_allocate(tree, sizeof(*name) + key.len + 1);
		memcpy(name->text, key.text, key.len);
		name->parent = key.parent;
		name->hash = hash_of(tree, key);
		chain(tree, name);
		list_append(&key.parent->children, &name->sibling);
	}
	name->node = node;
	if (S_ISDIR(node->metadata.mode)) {
		node->name = name;
		node->depth = (uint16_t)(key.parent->depth + 1);
	}
	mark_as_upper(tree, name);
	return 0;
}

struct walk {
	struct tree *tree;
	bool makes_missing;
	struct node *at; /* NULL once it has met what is missing, or is no directory */
	unsigned links, pending;
	struct {
		const char *text, *end;
	} rests[LINKS_MAX + 1]; /* of the path, and of each link that is being followed */
};

static int fail_too_many_links(struct error *err)
{
	return fail(err, ERR_INVALID, "the path has too many symbolic links");
}

static int follow(struct walk *walk, const struct node *link, struct error *err)
{
	if (++walk->links > LINKS_MAX)
		return fail_too_many_links(err);
	if (*link->target == '/')
		walk->at = walk->tree->root;
	walk->rests[walk->pending].text = link->target;
	walk->rests[walk->pending++].end = link->target + link->size;
	return 0;
}

static int step(struct walk *walk, struct key key, struct error *err)
{
	const struct name *name;

	if (key.len <= 2 && strncmp(key.text, "..", key.len) == 0) {
		if (key.len == 2 && walk->at->name)
			walk->at = walk->at->name->parent;
		return 0;
	}
	name = find(walk->tree, key);
	if (name && S_ISLNK(name->node->metadata.mode))
		return follow(walk, name->node, err);
	walk->at = name && S_ISDIR(name->node->metadata.mode) ? name->node : NULL;
	if (walk->at || !walk->makes_missing)
		return 0;
	if (name)
		return fail(err, ERR_INVALID, "\"%.60s\" is not a directory", name->text);
	if (tree_count_entry(walk->tree, err) < 0)
		return -1;
	walk->at = new_directory(walk->tree);
	return set_name(walk->tree, key, walk->at, err);
}

/* Finds the directory that the first `len` bytes of `path` lead to, or NULL. */
static int resolve(struct tree *tree, const char *path, size_t len, bool makes_missing,
		   struct node **found, struct error *err)
{
	struct walk walk = { tree, makes_missing, tree->root, .pending = 1,
			     .rests = { { path, path + len } } };

	for (unsigned steps = 0; walk.pending && walk.at; steps++) {
		const char **text = &walk.rests[walk.pending - 1].text;
		const char *end = walk.rests[walk.pending - 1].end;
		const char *slash = memchr(*text, '/', (size_t)(end - *text));
		const struct key key = { walk.at, *text, (size_t)((slash ?: end) - *text) };

		if (slash)
			*text = slash + 1;
		else
			walk.pending--;
		if (steps > STEPS_MAX)
			return fail_too_many_links(err);
		if (step(&walk, key, err) < 0)
			return -1;
	}
	*found = walk.at;
	return 0;
}

static int locate(struct tree *tree, const char *path, bool makes_missing, struct key *key,
		  struct error *err)
{
	key->text = path_last(path);
	key->len = strlen(key->text);
	if (!key->len)
		return fail(err, ERR_INVALID, "the root must be a directory");
	return resolve(tree, path, (size_t)(key->text - path), makes_missing, &key->parent, err);
}

static int put_node(struct tree *tree, const char *path, struct node *node, struct error *err)
{
	struct key key;

	return locate(tree, path, true, &key, err) < 0 ? -1 : set_name(tree, key, node, err);
}

int tree_put(struct tree *tree, const char *path, const struct node *file, struct error *err)
{
	struct node *node = tree_allocate(tree, sizeof(*node));

	*node = *file;
	return put_node(tree, path, node, err);
}

int tree_link(struct tree *tree, const char *path, const char *target, struct error *err)
{
	const struct name *name;
	struct key key;

	if (locate(tree, target, false, &key, err) < 0)
		return -1;
	name = key.parent ? find(tree, key) : NULL;
	if (!name || S_ISDIR(name->node->metadata.mode))
		return fail(err, ERR_INVALID, "it is a hard link to \"%.80s\", which is %s", target,
			    name ? "a directory" : "not in the image");
	return put_node(tree, path, name->node, err);
}

int tree_put_directory(struct tree *tree, const char *path, const struct metadata *metadata,
		       struct error *err)
{
	const struct name *name;
	struct node *node;
	struct key key;

	if (!*path) {
		tree->root->metadata = *metadata;
		return 0;
	}
	if (locate(tree, path, true, &key, err) < 0)
		return -1;
	name = find(tree, key);
	node = name && S_ISDIR(name->node->metadata.mode) ? name->node : new_directory(tree);
	node->metadata = *metadata;
	return set_name(tree, key, node, err);
}

/* A layer prunes each directory once at most, however many markers it has. */
static void prune(struct tree *tree, struct node *top)
{
	AUTO_BUF struct buf pending = { 0 };
	struct node *directory;

	buf_add(&pending, &top, sizeof(struct node *));
	while (pending.len) {
		pending.len -= sizeof(struct node *);
		memcpy(&directory, pending.data + pending.len, sizeof(struct node *));
		if (directory->pruned_layer == tree->layer)
			continue;
		directory->pruned_layer = tree->layer;
		LIST_EACH(name, &directory->children, struct name, sibling) {
			if (name->layer != tree->layer)
				remove_name(tree, name);
			else if (S_ISDIR(name->node->metadata.mode))
				buf_add(&pending, &name->node, sizeof(struct node *));
		}
	}
}

int tree_white_out(struct tree *tree, const char *path, struct error *err)
{
	struct name *name;
	struct key key;

	if (locate(tree, path, false, &key, err) < 0)
		return -1;
	name = key.parent ? find(tree, key) : NULL;
	if (name && name->layer != tree->layer)
		remove_name(tree, name);
	else if (name && S_ISDIR(name->node->metadata.mode))
		prune(tree, name->node);
	return 0;
}

int tree_make_opaque(struct tree *tree, const char *path, struct error *err)
{
	struct node *directory;

	if (resolve(tree, path, strlen(path), false, &directory, err) < 0)
		return -1;
	if (directory)
		prune(tree, directory);
	return 0;
}
