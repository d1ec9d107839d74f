/*
 * image_store.h - the files of images and their rows. For the event loop's thread.
 *
 * Changes and collections take turns, so a file cannot go as an equal one arrives.
 */
#pragma once

#include "image_catalogue.h"
#include "job.h"

/* Embedded in its owner, who holds its images until done() is called. */
struct image_change {
	struct image
		*images[IMPORTER_NAMES_MAX]; /* of one team, with one root; a tree has no name */
	size_t count;
	bool is_removal;
	int fd; /* their file, flushed and with no name yet; or -1 if it is in the store */
	void (*done)(struct image_change *change, const struct error *failure);

	struct link link;
};

/* Blocks. Loads the catalogues. */
int image_store_setup(struct error *err);
/* done() comes later, once the change is on the disk and in the catalogue, or has failed. */
void image_store_change(struct image_change *change);

/* Blocks. Gives a file in the store that has no name, and so cannot be left behind. */
int image_store_scratch(struct error *err);

struct db;
/* Takes a row that another node has changed, or with NULL deleted. */
void image_store_replace(const char *team, const char *name, struct db *row);
