/*
 * import_call.c - a new snapshot, from a stream that `bundle` reads.
 * Runs in: supervisor. Trusts: nothing of the snapshot. An import adds to one team's catalogue, and
 * changes nothing that was there.
 */
#include <poll.h>
#include <string.h>

#include "capacity.h"
#include "checksum.h"
#include "handlers.h"
#include "intake.h"
#include "portable.h"
#include "request.h"
#include "snapshot.h"
#include "survey.h"
#include "usage.h"

struct importing {
	struct job job;
	struct call *call;
	struct bundle bundle;
	struct bundle_snapshot description;
	bool has_builtin_image;

	struct snapshot *draft; /* NULL if it was refused */
	struct error refusal;
	uint64_t room_mib, size_mib;
	struct error unfit; /* why its memory was dropped; with no text if it was not */
};

/* A digest opens only what every team has. Any other image comes in the file, and stays its own. */
static int find_image(struct importing *importing, struct error *err)
{
	const struct bundle_snapshot *description = &importing->description;
	struct builtin_template builtin;

	if (settings_read_template("base", &builtin, err) < 0)
		return -1;
	importing->has_builtin_image = strcmp(description->machine.image, builtin.image) == 0;
	if (!importing->has_builtin_image && !description->lens[BUNDLE_IMAGE])
		return fail(err, ERR_INCOMPATIBLE,
			    "the file needs the root image %.12s, and this appliance has %.12s: "
			    "export it again, with its image (--with-image)",
			    description->machine.image, builtin.image);
	return 0;
}

static int describe(struct job *job, struct error *err)
{
	struct importing *importing = CONTAINER_OF(job, struct importing, job);

	if (bundle_start(&importing->bundle, importing->call->fd, NULL, 0, err) < 0 ||
	    intake_describe(&importing->bundle, &importing->description, err) < 0)
		return -1;
	return find_image(importing, err);
}

static int take_settings(const struct bundle_snapshot *description, struct snapshot *draft,
			 struct error *err)
{
	AUTO_POLICY struct policy *given = policy_decode(
		reader_of(description->network, description->network_len), POLICY_REQUEST, err);
	AUTO_POLICY struct policy *kept = NULL;
	AUTO_BUF struct buf encoded = { 0 };

	if (!given ||
	    portable_env(reader_of(description->env, description->env_len), &draft->env, err) < 0)
		return fail_wrap(err, "the file is damaged");
	draft->info.disk_synced = description->disk_synced != 0;
	portable_network(given, &encoded);
	kept = policy_decode(buf_reader(&encoded), POLICY_REQUEST, err);
	return kept ? request_seal(draft->team, kept, &draft->network, err) : -1;
}

/* A vmm checks all of it before the guest runs, here with no network and only for an instant. */
static int try_memory(const struct manifest *manifest, int dir, struct error *err)
{
	struct capacity capacity;
	int result;

	if (capacity_measure(&capacity, err) < 0 ||
	    capacity_admit(&capacity, manifest->machine.memory_mib, 0, err) < 0)
		return -1;
	result = survey_try(manifest, dir, err);
	if (result < 0 && err->kind == ERR_INVALID)
		return fail_wrap(err, "the file is damaged");
	return result;
}

static int write_manifest(struct importing *importing, int dir, struct error *err)
{
	struct manifest manifest = { .machine = importing->description.machine,
				     .layers = importing->description.layers };

	if (importing->has_builtin_image)
		unlinkat(dir, SAVED_IMAGE, 0);
	if (manifest.layers && try_memory(&manifest, dir, err) < 0) {
		if (err->kind != ERR_INCOMPATIBLE)
			return -1;
		importing->unfit = *err;
		for (uint32_t i = BUNDLE_STATE; i < BUNDLE_LAYERS + manifest.layers; i++)
			unlinkat(dir, bundle_file_name(i).text, 0);
		manifest.layers = 0;
	}
	return saved_write_manifest(dir, &manifest, err);
}

static bool client_has_gone(const struct call *call)
{
	return poll(&(struct pollfd){ .fd = call->fd }, 1, 0) > 0;
}

/* The slow part of storing it is done first, so that the client may leave until the last moment. */
static int write_files(struct importing *importing, struct error *err)
{
	struct snapshot *draft = importing->draft;
	AUTO_FD int dir = saved_make_dir(snapshot_path(draft).text, err);

	if (dir < 0 || take_settings(&importing->description, draft, err) < 0 ||
	    intake_receive(&importing->bundle, &importing->description, dir, importing->room_mib,
			   err) < 0 ||
	    write_manifest(importing, dir, err) < 0 || checksum_commit(dir, err) < 0)
		return -1;
	importing->size_mib = saved_measure_mib(dir, 0) + saved_image_mib(dir);
	return 0;
}

static int store(struct job *job, struct error *err)
{
	struct importing *importing = CONTAINER_OF(job, struct importing, job);

	if (client_has_gone(importing->call))
		return fail(err, ERR_UNAVAILABLE, "the client has gone");
	return snapshot_store(importing->draft, err);
}

static int receive(struct job *job, struct error *err)
{
	struct importing *importing = CONTAINER_OF(job, struct importing, job);
	const int result = importing->draft ? write_files(importing, err) : -1;

	if (!importing->draft)
		*err = importing->refusal;
	bundle_stop(&importing->bundle);
	return result;
}

static void conclude(struct job *job, const struct error *failure)
{
	AUTO_FREE struct importing *importing = CONTAINER_OF(job, struct importing, job);
	const struct control_key *key = &importing->call->key;
	struct snapshot *draft = importing->draft;
	AUTO_BUF struct buf tail = { 0 };

	if (failure) {
		call_fail(importing->call, failure);
	} else {
		snapshot_publish(draft);
		event_emit((struct event_source){ key->team_id, key->id, draft->info.id, false },
			   "snapshot.imported", "%s%s%s", draft->info.name,
			   *importing->unfit.text ? " without its memory: " : "",
			   importing->unfit.text);
		buf_text(&tail, importing->unfit.text);
		call_done(importing->call, &(struct control_reply){ .snapshot = draft->info },
			  &tail, -1);
	}
	bundle_give_back(&importing->bundle);
	if (draft)
		snapshot_release(draft);
}

/* The team may have used its room on something else while the file was coming. */
static void on_received(struct job *job, const struct error *failure)
{
	struct importing *importing = CONTAINER_OF(job, struct importing, job);
	const char *team = importing->bundle.team;

	if (!failure &&
	    intake_check_room(importing->size_mib, usage_room_mib(team), &importing->refusal) < 0)
		failure = &importing->refusal;
	if (failure) {
		conclude(job, failure);
		return;
	}
	importing->bundle.reserved_mib = importing->size_mib;
	job_start_for(team, job, store, conclude);
}

static struct snapshot *admit(struct importing *importing, struct error *err)
{
	const char *team = importing->call->key.team_id;
	const char *asked = importing->call->request.import.name;
	const char *name = *asked ? asked : importing->description.name;

	if (snapshot_find(team, name)) {
		error_set(err, ERR_CONFLICT,
			  "snapshot \"%s\" exists: delete it, or import under another name", name);
		return NULL;
	}
	if (usage_admit_capture(team, err) < 0)
		return NULL;
	importing->room_mib = usage_room_mib(team);
	return snapshot_draft(team, name, err);
}

/* Even after a refusal there is a process to end, which takes a job. */
static void on_described(struct job *job, const struct error *failure)
{
	struct importing *importing = CONTAINER_OF(job, struct importing, job);

	if (failure)
		importing->refusal = *failure;
	else
		importing->draft = admit(importing, &importing->refusal);
	job_start_for(importing->bundle.team, job, receive, on_received);
}

int import_call(struct call *call, struct error *err)
{
	struct importing *importing = xcalloc(1, sizeof(*importing));

	TEXT_SEAL(call->request.import.name);
	if (bundle_take(&importing->bundle, BUNDLE_IMPORT, call->key.team_id, err) < 0) {
		free(importing);
		return -1;
	}
	importing->call = call;
	job_start_for(importing->bundle.team, &importing->job, describe, on_described);
	return 0;
}
