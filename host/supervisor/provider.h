/*
 * provider.h - the settings of the site's OpenID Connect provider, which are sealed in the
 * database. For the event loop's thread, but for provider_store().
 */
#pragma once

#include "db.h"
#include "lib/provider_entry.h"
#include "sign_in.h"

struct provider {
	const char *revision; /* new at each change */
	struct provider_endpoints endpoints;
	struct provider_entry entry;
	struct buf content; /* as it is stored. The texts above point into it */
};

/* Settings that cannot be read are left out, which only denies. */
int provider_setup(struct error *err);
/* NULL, with ERR_NOT_FOUND, if there is none. It lasts until the loop next waits. */
const struct provider *provider_current(struct error *err);

/* Checks and copies both encodings. It has the current revision if nothing in them is new. */
struct provider *provider_new(struct reader endpoints, struct reader entry, struct error *err);
void provider_free(struct provider *provider);
/* In these two, NULL is no provider. The second takes it over. */
void provider_store(struct db *db, const struct provider *provider);
void provider_install(struct provider *provider);

/*
 * Fills in who a user is, and what it may do: the highest role first. `is_member` has a byte for
 * each mapping.
 */
void provider_draft(const struct provider *provider, const char *subject, const char *name,
		    const uint8_t *is_member, struct sign_in *draft);
/* Installs the value that the table `appliance` has, or with NULL none. */
void provider_replace(const char *hex);
