/*
 * image_catalogue.h - every struct image, and which of them each team's catalogue lists.
 * It is memory only, for the event loop's thread: image_store.h makes a change last.
 */
#pragma once

#include "image.h"

#define ROOT_SIZE sizeof(((struct control_image *)0)->root)

/* Held once, and not listed. */
struct image *image_new(const char *team, const struct control_image *info, struct reader config);
/* In place of any of that name. The catalogue holds it too. */
void image_catalogue_add(struct image *image);
void image_catalogue_remove(struct image *image);
void image_catalogue_forget_teams(void);

/* The head of the team's list, oldest first. */
const struct link *image_catalogue_of(const char *team);
/* By exactly that name, or NULL. */
struct image *image_catalogue_named(const char *team, const char *name);
/* As image_find(), but ERR_CONFLICT if a digest stands for several names. */
struct image *image_catalogue_find_one(const char *team, const char *reference, struct error *err);
size_t image_catalogue_count(const char *team);
/* Names that share a root count once. */
uint64_t image_catalogue_mib(const char *team);

/* Appends the root of every image, listed or only held, in ROOT_SIZE bytes each. */
void image_catalogue_roots(struct buf *roots);
