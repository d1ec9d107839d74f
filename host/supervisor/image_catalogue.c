/*
 * image_catalogue.c - a shelf of images for each team, and finding one by any of its names.
 * Runs in: supervisor.
 */
#include "image_catalogue.h"

#include <string.h>

#include "directory.h"
#include "lib/reference.h"

#define IMAGES_EACH(item, head) LIST_EACH(item, head, struct image, link)

struct shelf {
	char team[UUID_SIZE];
	struct link images, link;
	size_t count;
	uint64_t mib;
};

static struct link shelves = { &shelves, &shelves };
static struct link unlisted = { &unlisted, &unlisted };

static struct shelf *find_shelf(const char *team)
{
	static struct shelf empty = { .images = { &empty.images, &empty.images } };

	LIST_EACH(shelf, &shelves, struct shelf, link)
		if (strcmp(shelf->team, team) == 0)
			return shelf;
	return &empty;
}

static struct shelf *ensure_shelf(const char *team)
{
	struct shelf *shelf = find_shelf(team);

	if (*shelf->team)
		return shelf;
	shelf = xcalloc(1, sizeof(*shelf));
	TEXT_COPY(shelf->team, team);
	list_init(&shelf->images);
	list_append(&shelves, &shelf->link);
	return shelf;
}

struct image *image_new(const char *team, const struct control_image *info, struct reader config)
{
	struct image *image = xcalloc(1, sizeof(*image));

	image->info = *info;
	buf_add(&image->config, config.at, config.left);
	TEXT_COPY(image->team, team);
	list_append(&unlisted, &image->link);
	return image_hold(image);
}

struct image *image_hold(struct image *image)
{
	image->holds++;
	return image;
}

void image_release(struct image *image)
{
	if (!image || --image->holds)
		return;
	list_remove(&image->link);
	buf_free(&image->config);
	free(image);
	image_collect();
}

/* For an image that is not on the shelf. */
static uint64_t further_mib(const struct shelf *shelf, const struct image *image)
{
	IMAGES_EACH(other, &shelf->images)
		if (strcmp(other->info.root, image->info.root) == 0)
			return 0;
	return image->info.size_mib;
}

void image_catalogue_remove(struct image *image)
{
	struct shelf *shelf = find_shelf(image->team);

	if (!image->is_listed)
		return;
	image->is_listed = false;
	list_remove(&image->link);
	list_append(&unlisted, &image->link);
	shelf->count--;
	shelf->mib -= further_mib(shelf, image);
	image_release(image);
}

void image_catalogue_add(struct image *image)
{
	struct image *earlier = image_catalogue_named(image->team, image->info.name);
	struct shelf *shelf = ensure_shelf(image->team);

	if (earlier)
		image_catalogue_remove(earlier);
	shelf->count++;
	shelf->mib += further_mib(shelf, image);
	list_remove(&image->link);
	list_append(&shelf->images, &image->link);
	image_hold(image)->is_listed = true;
}

void image_catalogue_forget_teams(void)
{
	struct error ignored;

	LIST_EACH(shelf, &shelves, struct shelf, link) {
		if (directory_team(shelf->team, &ignored))
			continue;
		IMAGES_EACH(image, &shelf->images)
			image_catalogue_remove(image);
		list_remove(&shelf->link);
		free(shelf);
	}
}

const struct link *image_catalogue_of(const char *team)
{
	return &find_shelf(team)->images;
}

size_t image_catalogue_count(const char *team)
{
	return find_shelf(team)->count;
}

uint64_t image_catalogue_mib(const char *team)
{
	return find_shelf(team)->mib;
}

void image_catalogue_roots(struct buf *roots)
{
	IMAGES_EACH(image, &unlisted)
		buf_add(roots, image->info.root, ROOT_SIZE);
	LIST_EACH(shelf, &shelves, struct shelf, link)
		IMAGES_EACH(image, &shelf->images)
			buf_add(roots, image->info.root, ROOT_SIZE);
}

struct image *image_catalogue_named(const char *team, const char *name)
{
	const struct link *images = image_catalogue_of(team);

	IMAGES_EACH(image, images)
		if (strcmp(image->info.name, name) == 0)
			return image;
	return NULL;
}

static bool is_of_repository(const struct image *image, const struct reference *asked)
{
	struct reference own;
	struct error ignored;

	return reference_parse(image->info.name, &own, &ignored) == 0 &&
	       strcmp(own.registry, asked->registry) == 0 &&
	       strcmp(own.repository, asked->repository) == 0;
}

/* With `asked` NULL, in any repository and as an id too. Gives how many there are. */
static size_t find_digest(const char *team, const char *digest, const struct reference *asked,
			  struct image **found)
{
	const struct link *images = image_catalogue_of(team);
	size_t count = 0;

	IMAGES_EACH(image, images) {
		const struct control_image *info = &image->info;
		const bool has_it = strcmp(info->digest, digest) == 0 ||
				    strcmp(info->manifest, digest) == 0 ||
				    (!asked && strcmp(info->id, digest) == 0);

		if (has_it && (!asked || is_of_repository(image, asked))) {
			*found = image;
			count++;
		}
	}
	return count;
}

static struct image *find(const char *team, const char *text, bool only_one, struct error *err)
{
	const bool is_digest = reference_is_digest(text);
	struct reference asked;
	struct image *found;
	size_t count = 0;

	if (reference_parse(text, &asked, err) < 0)
		return NULL;
	found = image_catalogue_named(team, is_digest ? text : reference_format(&asked).text);
	if (!found && is_digest)
		count = find_digest(team, text, NULL, &found);
	else if (!found && *asked.digest)
		count = find_digest(team, asked.digest, &asked, &found);
	if (only_one && count > 1) {
		error_set(err, ERR_CONFLICT, "that image has %zu names, such as %.128s: give one",
			  count, found->info.name);
		return NULL;
	}
	if (!found)
		error_set(err, ERR_NOT_FOUND, "image \"%.200s\" was not found", text);
	return found;
}

struct image *image_find(const char *team, const char *reference, struct error *err)
{
	return find(team, reference, false, err);
}

struct image *image_catalogue_find_one(const char *team, const char *reference, struct error *err)
{
	return find(team, reference, true, err);
}
