/*
 * shelves.h - the teams' images, and a registry to pull more from. The second team has one image,
 * and the first begins each input with none.
 */
#pragma once

#include "image.h"

#define THEIR_ROOT "7777777777777777777777777777777777777777777777777777777777777777"

/* Once, after appliance_enter(). It opens the database. */
void shelves_setup(void);
void shelves_begin(void);
/* Fails the run unless it is the first team's, and each of its names and digests is well formed. */
void shelves_check(const struct image *image);
/* Checks both teams' catalogues, and that the database agrees; then empties the first's. */
void shelves_end(void);
