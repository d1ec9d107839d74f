/*
 * walk.h - a depth-first walk of a directory tree, without recursion and without following links.
 */
#pragma once

#include <dirent.h>

#include "lib/buf.h"
#include "lib/error.h"

enum walk_order {
	WALK_ANY_ORDER,
	WALK_BY_NAME, /* holds the names of the directories it is in, up to WALK_NAMES_MAX bytes */
};

#define WALK_NAMES_MAX (16 * MIB)
#define WALK_DEPTH_MAX 4096

struct walk {
	/* The entry that walk_next() arrived at. */
	int dir_fd;
	const char *name;
	const char *path; /* beginning with the root as it was given */
	const char *relative; /* the part after the root */
	size_t depth; /* 1 for the root's own entries */
	bool is_dir;
	bool leaving; /* a directory that was entered comes again after its entries */

	enum walk_order order;
	struct walk_level *level;
	struct buf text;
	size_t root_len, names_len;
};

/* The root may be a link to a directory. Close the walk whether or not this succeeds. */
int walk_open(struct walk *walk, const char *root, enum walk_order order, struct error *err);
/* 1 at an entry, 0 at the end. */
int walk_next(struct walk *walk, struct error *err);
/* Descends into the directory that walk_next() just arrived at. The walk may go on if it fails. */
int walk_enter(struct walk *walk, struct error *err);
/* The same, but reads the entries of `dir_fd` in its place. */
int walk_enter_other(struct walk *walk, int dir_fd, struct error *err);
void walk_close(struct walk *walk);
#define AUTO_WALK __attribute__((cleanup(walk_close)))

/* readdir(), less "." and "..": 1 with an entry, 0 at the end, or -1 with errno. */
int walk_read_entry(DIR *dir, const char **name, unsigned char *type);

/* Removes `path` and all beneath it. It is no error if it is not there. */
int walk_remove(const char *path, struct error *err);
