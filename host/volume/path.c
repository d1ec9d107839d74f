/*
 * path.c - walking a path, a name at a time.
 * Runs in: volume. Trusts: neither the path nor any link.
 */
#include "path.h"

#include <errno.h>
#include <string.h>

#include "data.h"
#include "lib/volume_protocol.h"

#define LINKS_FOLLOWED_MAX 40

/* Takes the next name off the front. False if there is none. */
static bool take_name(struct buf *rest, char *name)
{
	const char *at = (const char *)rest->data;
	const size_t start = strspn(at, "/"), len = strcspn(at + start, "/");

	if (len > TREE_NAME_MAX)
		store_refuse(ENAMETOOLONG);
	if (!len || store_failed())
		return false;
	memcpy(name, at + start, len);
	name[len] = '\0';
	buf_consume(rest, start + len + strspn(at + start + len, "/"));
	return true;
}

/* Puts the link's target before the rest, and gives the directory where that begins. */
static uint64_t expand(const struct node *link, uint64_t directory, struct buf *rest)
{
	struct buf joined = { 0 };

	data_read(link, 0, VOLUME_PATH_MAX, &joined);
	buf_u8(&joined, '/');
	buf_add(&joined, rest->data, rest->len);
	buf_free(rest);
	*rest = joined;
	return *joined.data == '/' ? STORE_ROOT : directory;
}

static uint64_t make_parent(const struct place *place, const struct node *model)
{
	struct node node;

	if (!model) {
		store_refuse(ENOENT);
		return 0;
	}
	node = tree_make(model->mode, model->uid, model->gid);
	tree_link(place->directory, place->name, &node);
	return node.id;
}

struct place path_resolve(const char *path, bool follow, const struct node *model)
{
	struct place place = { .node = STORE_ROOT };
	AUTO_BUF struct buf rest = { 0 };
	unsigned followed = 0;

	buf_add(&rest, path, strlen(path) + 1);
	while (take_name(&rest, place.name)) {
		const struct node directory = tree_get_directory(place.node);
		const bool is_last = !*rest.data;
		struct node node;

		if (strcmp(place.name, ".") == 0 || strcmp(place.name, "..") == 0) {
			place = (struct place){ .node = place.name[1] ? directory.parent
								      : directory.id };
			continue;
		}
		place.directory = directory.id;
		place.node = tree_find(directory.id, place.name);
		if (!place.node && !is_last)
			place.node = make_parent(&place, model);
		if (!place.node || (is_last && !follow))
			break;
		node = tree_get(place.node);
		if (S_ISLNK(node.mode) && ++followed > LINKS_FOLLOWED_MAX)
			store_refuse(ELOOP);
		else if (S_ISLNK(node.mode))
			place = (struct place){ .node = expand(&node, directory.id, &rest) };
	}
	return place;
}

struct node path_get(const char *path, bool follow)
{
	const struct place place = path_resolve(path, follow, NULL);

	if (!place.node)
		store_refuse(ENOENT);
	return tree_get(place.node);
}
