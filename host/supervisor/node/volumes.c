/*
 * volumes.c - an entry is text node, text id, u32 size in MiB, u64 when it was made.
 * Runs in: supervisor.
 */
#include "node/volumes.h"

#include <string.h>

#include "node/mirror.h"

struct listed {
	const char *node;
	struct control_volume info;
};

static struct listed read_entry(const struct etcd_entry *entry)
{
	struct reader r = entry->body;
	struct listed listed = { .node = reader_text(&r) };

	TEXT_COPY(listed.info.id, reader_text(&r));
	TEXT_COPY(listed.info.name, entry->name + MIN(strlen(entry->name), UUID_SIZE));
	listed.info.size_mib = reader_u32(&r);
	listed.info.created_ms = reader_u64(&r);
	return listed;
}

static char *name_of(const struct volume *volume)
{
	return xasprintf("%s %s", volume->team, volume->info.name);
}

static void propose(struct proposal *proposal, const struct volume *volume, uint64_t revision)
{
	AUTO_FREE char *name = name_of(volume);
	AUTO_BUF struct buf body = { 0 };

	buf_text(&body, membership->node);
	buf_text(&body, volume->info.id);
	buf_u32(&body, volume->info.size_mib);
	buf_u64(&body, volume->info.created_ms);
	proposal_put(proposal, &(struct etcd_entry){ KIND_VOLUME, name, revision,
						     .body = buf_reader(&body) });
}

static int change(const struct volume *volume, bool is_withdrawn, struct error *err)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_FREE char *name = name_of(volume);
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *entry = entry_load(&db, KIND_VOLUME, name);
	const bool is_own = entry && strcmp(read_entry(entry).node, membership->node) == 0;

	if (db_commit(&db) < 0)
		return -1;
	if (is_withdrawn && !is_own)
		return 0;
	if (is_withdrawn)
		proposal_delete(&proposal, KIND_VOLUME, name, entry->revision);
	else
		propose(&proposal, volume, is_own ? entry->revision : 0);
	if (proposal_commit(&proposal, err) == 0)
		return 0;
	if (err->kind == ERR_CONFLICT && !is_withdrawn)
		return fail(err, ERR_CONFLICT, "volume \"%s\" already exists", volume->info.name);
	return -1;
}

int volumes_announce(const struct volume *volume, struct error *err)
{
	return membership ? change(volume, false, err) : 0;
}

int volumes_withdraw(const struct volume *volume, struct error *err)
{
	return membership ? change(volume, true, err) : 0;
}

static bool is_of(const struct etcd_entry *entry, const char *team)
{
	return strncmp(entry->name, team, UUID_SIZE - 1) == 0;
}

struct node *volumes_find_node(const char *team, const char *name)
{
	struct node *named = NULL;

	MIRROR_EACH(entry, KIND_VOLUME) {
		struct listed listed;
		struct node *node;

		if (team && !is_of(entry, team))
			continue;
		listed = read_entry(entry);
		node = fleet_find(listed.node);
		if (name ? strcmp(listed.info.id, name) == 0
			 : node && node->live_revision && !node->record.is_draining)
			return node;
		if (team && name && strcmp(listed.info.name, name) == 0)
			named = node;
	}
	return named;
}

size_t volumes_count_on(const char *node)
{
	size_t count = 0;

	MIRROR_EACH(entry, KIND_VOLUME)
		count += strcmp(read_entry(entry).node, node) == 0;
	return count;
}

bool volumes_has_any(const char *team)
{
	MIRROR_EACH(entry, KIND_VOLUME)
		if (is_of(entry, team))
			return true;
	return false;
}

void volumes_list(struct call *call)
{
	MIRROR_EACH(entry, KIND_VOLUME)
		if (is_of(entry, call->key.team_id))
			call_item(call, &(struct control_reply){ .volume = read_entry(entry).info },
				  NULL);
	call_done(call, NULL, NULL, -1);
}

static bool has_volume(const char *id)
{
	LIST_EACH(volume, volume_list(), struct volume, link)
		if (strcmp(volume->info.id, id) == 0)
			return true;
	return false;
}

void volumes_reconcile(struct proposal *proposal)
{
	const bool is_leading = fleet_is_leading();

	LIST_EACH(volume, volume_list(), struct volume, link) {
		AUTO_FREE char *name = name_of(volume);

		if (volume->state == VOLUME_READY && !proposal_is_full(proposal) &&
		    !mirror_find(KIND_VOLUME, name))
			propose(proposal, volume, 0);
	}
	MIRROR_EACH(entry, KIND_VOLUME) {
		const struct listed listed = read_entry(entry);
		const struct node *node = fleet_find(listed.node);

		if (!proposal_is_full(proposal) &&
		    (node ? fleet_is_own(node) && !has_volume(listed.info.id) : is_leading))
			proposal_delete(proposal, KIND_VOLUME, entry->name, entry->revision);
	}
}
