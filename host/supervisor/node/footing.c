/*
 * footing.c - which node uploads which root image.
 * Runs in: supervisor.
 */
#include "node/footing.h"

#include <stdio.h>
#include <string.h>

#include "builtin.h"
#include "checksum.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "node/depot.h"
#include "node/fleet.h"
#include "node/mirror.h"
#include "node/parcel.h"
#include "node/sweep.h"

#define PREFIX_LEN 16

static struct {
	struct job job;
	char digest[CHECKSUM_SIZE]; /* empty when idle */
	uint64_t wanted_since_ms;
} upload;

static struct path place_of(const char *digest)
{
	return path_of(IMAGES_DIR "/%s.ext4", digest);
}

/* From the system image, so the list is the same before the templates are ready as after. */
void footing_list(char *images, size_t size)
{
	static char list[CHARTER_BUILTINS * (PREFIX_LEN + 1) + 1];
	static bool is_known;
	struct builtin_template template;
	struct error ignored;

	for (size_t i = 0; i < CHARTER_BUILTINS && !is_known; i++)
		if (settings_read_template(charter_builtin_names[i], &template, &ignored) == 0)
			snprintf(list + strlen(list), PREFIX_LEN + 2, "%.*s ", PREFIX_LEN,
				 template.image);
	is_known = true;
	text_copy(images, size, list);
}

static bool ships(const struct node *node, const char *digest)
{
	return memmem(node->record.images, strlen(node->record.images), digest, PREFIX_LEN) != NULL;
}

/* Appends each digest once, as CHECKSUM_SIZE bytes. */
static void list_needed(struct buf *digests)
{
	static const enum kind kinds[] = { KIND_SANDBOX, KIND_SNAPSHOTS, KIND_BUILDS };

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		MIRROR_EACH(entry, kinds[i]) {
			const char *image = parcel_read(entry->parcel).image;

			if (strlen(image) == CHECKSUM_SIZE - 1 &&
			    !(digests->len &&
			      memmem(digests->data, digests->len, image, CHECKSUM_SIZE)))
				buf_add(digests, image, CHECKSUM_SIZE);
		}
}

static int put(UNUSED struct job *job, struct error *err)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_BUF struct buf parcel = { 0 };
	struct db db;

	if (depot_put(place_of(upload.digest).text, &parcel, err) < 0)
		return -1;
	db = db_begin(err);
	sweep_guard(&db, buf_reader(&parcel), &proposal);
	proposal_put(&proposal, &(struct etcd_entry){ KIND_SYSTEM, upload.digest,
						      .parcel = buf_reader(&parcel) });
	return db_commit(&db) < 0 ? -1 : proposal_commit(&proposal, err);
}

static void on_put(UNUSED struct job *job, const struct error *failure)
{
	if (failure && failure->kind != ERR_CONFLICT)
		log_line("the root image %.12s is not in S3 yet: %s", upload.digest, failure->text);
	*upload.digest = '\0';
}

/* The first node that ships it does it. If none does, any that has kept it may. */
static bool is_own_task(const char *digest, bool is_overdue)
{
	const struct node *first = NULL;
	bool is_lacked = false;

	FLEET_EACH(node) {
		is_lacked |= !ships(node, digest);
		if (!first && node->live_revision && ships(node, digest))
			first = node;
	}
	return (is_lacked || is_overdue) && (!first || fleet_is_own(first)) &&
	       depot_has(place_of(digest).text);
}

void footing_tick(void)
{
	const uint64_t now = clock_mono_ms(), since = upload.wanted_since_ms;
	const bool is_overdue = since && now - since > membership->charter.periods.sweep_s * 1000UL;
	AUTO_BUF struct buf needed = { 0 };

	list_needed(&needed);
	upload.wanted_since_ms = 0;
	for (size_t at = 0; at < needed.len; at += CHECKSUM_SIZE) {
		const char *digest = (const char *)needed.data + at;

		if (mirror_find(KIND_SYSTEM, digest))
			continue;
		upload.wanted_since_ms = since ? since : now;
		if (*upload.digest || !is_own_task(digest, is_overdue))
			continue;
		TEXT_COPY(upload.digest, digest);
		job_start(&upload.job, put, on_put);
	}
}

void footing_prune(struct proposal *proposal)
{
	AUTO_BUF struct buf needed = { 0 };

	list_needed(&needed);
	MIRROR_EACH(entry, KIND_SYSTEM)
		if (!proposal_is_full(proposal) &&
		    !(needed.len &&
		      memmem(needed.data, needed.len, entry->name, strlen(entry->name))))
			proposal_delete(proposal, KIND_SYSTEM, entry->name, entry->revision);
}
