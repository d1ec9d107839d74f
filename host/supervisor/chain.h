/*
 * chain.h - the layers that a running guest's memory is a change to: a directory of links, named
 * as in saved.h, that belongs to its slot. It also keeps an imported image. All of these block.
 */
#pragma once

#include "saved.h"

/* Gives the slot a chain of the lowest `layers` layers of a saved machine. */
int chain_start(uint32_t slot, int from_dir, uint32_t layers, struct error *err);
/* ERR_NOT_FOUND if it was never started. */
int chain_open(uint32_t slot, uint32_t *layers, struct error *err);
/* Puts the file `merged` in place of `count` layers from `first` on, in one step. */
int chain_replace(uint32_t slot, uint32_t first, uint32_t count, const char *merged,
		  struct error *err);
