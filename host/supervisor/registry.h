/*
 * registry.h - the registries that the administrator allows. For the event loop's thread only.
 */
#pragma once

#include "lib/registry_entry.h"

/* Its texts are good until the loop next waits. */
struct registry_plan {
	size_t count;
	struct registry_source sources[REGISTRY_SOURCES_MAX]; /* in the order to try them */
	char mirror_hosts[REGISTRY_MIRRORS_MAX][AUTHORITY_SIZE];
};

/* After the vault is set up. It blocks. */
int registry_setup(struct error *err);

/*
 * Where to ask for a registry's images. A `user` other than "" replaces the administrator's login,
 * and rules out the mirrors. ERR_FORBIDDEN if the registry is not allowed.
 */
int registry_plan(const char *host, const char *user, const char *password,
		  struct registry_plan *plan, struct error *err);

struct db;
/* Takes a row that another node has changed, or with NULL deleted. */
void registry_replace(const char *host, struct db *row);
