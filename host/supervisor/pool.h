/*
 * pool.h - sandboxes that are restored ahead of need.
 */
#pragma once

#include "claim.h"

void pool_setup(uint32_t size);
uint32_t pool_size(void);

/* Sees to it that the pool will be full. `lost` says that the last try failed. */
void pool_restock(bool lost);

/* Gives an unclaimed sandbox, the one that will be ready soonest. */
struct sandbox *pool_take(const struct template *template, struct error *err);
