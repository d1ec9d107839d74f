/*
 * refresh.c - hands each row to the module that keeps it in memory.
 * Runs in: supervisor.
 */
#include "node/refresh.h"

#include <string.h>

#include "attachment.h"
#include "catalogue.h"
#include "copies.h"
#include "directory.h"
#include "disk_rate.h"
#include "handlers.h"
#include "identity.h"
#include "image_store.h"
#include "lib/log.h"
#include "node/entry.h"
#include "node/row.h"
#include "provider.h"
#include "recorder.h"
#include "registry.h"
#include "settle.h"
#include "snapshot.h"
#include "tenant.h"

static struct directory *loaded;

void refresh_load_directory(struct db *db, struct reader notes)
{
	directory_free(loaded);
	loaded = notes.left && reader_u8(&notes) <= KIND_KEYS ? directory_load(db) : NULL;
}

/* Whatever its revision: two leaders may have given the same one to different policies. */
static void take_ceiling(struct tenant *tenant, struct db *row)
{
	AUTO_FREE char *old_trust = tenant_trust(tenant);
	AUTO_FREE char *trust = NULL;
	struct error err;

	recorder_drain(tenant);
	if (tenant_replace_ceiling(tenant, row, &err) < 0)
		log_line("the network policy of team %s allows nothing here: %s", tenant->team,
			 err.text);
	if (attachment_apply_ceiling(tenant, &err) < 0)
		log_line("team %s has lost its network: %s", tenant->team, err.text);
	trust = tenant_trust(tenant);
	if (*trust && strcmp(trust, old_trust) != 0)
		settle(NULL, NULL, NULL, tenant, true);
}

static void take_secret(struct tenant *tenant, const char *name, struct db *row)
{
	struct team_secret *old = tenant_secret(tenant, name), *secret = NULL;
	const bool is_same = old && row && strcmp(old->info.id, db_text(row, 1)) == 0;
	struct error err;

	if (row && tenant_load_secret(row, tenant, &err) < 0)
		log_line("a secret of team %s is left out here: %s", tenant->team, err.text);
	else if (row)
		secret = CONTAINER_OF(tenant->secrets.prev, struct team_secret, link);
	if (old && !(is_same && secret))
		attachment_tell_secret(tenant, old, true);
	if (is_same && secret) {
		list_remove(&secret->link);
		list_append(&old->link, &secret->link); /* in its place */
	}
	tenant->secret_count -= old != NULL;
	team_secret_free(old);
	if (secret)
		attachment_tell_secret(tenant, secret, false);
}

/* The two halves of the API's certificate change together, so both are among the notes. */
static void take_setting(const char *name, struct db *row, char *halves[2])
{
	const bool is_key = strcmp(name, "api_key") == 0;

	if (strcmp(name, "sign_in_provider") == 0) {
		provider_replace(row ? db_text(row, 1) : NULL);
		return;
	}
	free(halves[is_key]);
	halves[is_key] = xstrdup(row ? db_text(row, 1) : "");
	if (halves[!is_key])
		identity_use_override(halves[0], halves[1]);
}

static void take_of_team(enum kind kind, const char *both, struct db *row)
{
	const size_t len = strcspn(both, " ");
	AUTO_FREE char *team = xmemdup(both, len);
	const char *name = both + len + (both[len] != '\0');
	struct tenant *tenant = NULL;
	struct error err;

	if (kind <= KIND_SECRETS && directory_team_by_id(team))
		tenant = tenant_of(team, &err);
	if (kind == KIND_CEILINGS && tenant)
		take_ceiling(tenant, row);
	else if (kind == KIND_SECRETS && tenant)
		take_secret(tenant, name, row);
	else if (kind == KIND_IMAGES)
		image_store_replace(team, name, row);
	else if (kind == KIND_SNAPSHOTS)
		snapshot_replace(team, name, row);
}

void refresh_rows(struct reader notes)
{
	char *halves[2] = { NULL, NULL };

	if (notes.left && loaded) {
		directory_install(loaded);
		loaded = NULL;
		admin_forget_teams();
		copies_tidy();
		for (size_t i = 0; *notes.at == KIND_TEAMS && i < directory_current()->team_count;
		     i++)
			disk_rate_follow(directory_current()->teams[i].id);
	}
	while (notes.left && !notes.bad) {
		const enum kind kind = reader_u8(&notes);
		const char *name = reader_text(&notes);
		const size_t len = reader_u32(&notes);
		const struct reader content = reader_part(&notes, len);
		struct db *row = len && kind != KIND_TAGS ? row_open(content) : NULL;

		if (kind == KIND_REGISTRIES)
			registry_replace(name, row);
		else if (kind == KIND_APPLIANCE)
			take_setting(name, row, halves);
		else if (kind == KIND_BUILDS)
			catalogue_adopt(row);
		else if (kind == KIND_TAGS)
			catalogue_retag(name, content);
		else if (kind > KIND_KEYS)
			take_of_team(kind, name, row);
	}
	free(halves[0]);
	free(halves[1]);
}
