/*
 * update_calls.c - staging an update, saying what it would do, and applying it.
 * Runs in: supervisor. It reads only a manifest whose signature steward has proved.
 */
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <string.h>

#include "catalogue.h"
#include "chore.h"
#include "directory.h"
#include "handlers.h"
#include "identity.h"
#include "lib/file.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"
#include "snapshot.h"
#include "survey.h"
#include "trial.h"

struct inquiry {
	struct job job;
	struct call *call;
	struct control_update update;
};

/* The chore's. */
static struct control_staged staged;
static _Atomic bool had_address;

static int read_staged(struct control_staged *out, struct error *err)
{
	AUTO_FD int fd = open(STAGED_UPDATE_FILE, O_RDONLY | O_CLOEXEC);
	uint8_t digest[SHA256_DIGEST_LENGTH];
	char manifest[RELEASE_MANIFEST_LEN];
	struct release next, running;

	if (fd < 0 || fd_read(fd, manifest, sizeof(manifest)) < 0)
		return fail(err, ERR_NOT_FOUND,
			    "no update has been uploaded or read from a medium");
	if (release_parse(manifest, &next, err) < 0 ||
	    release_read(RUNNING_RELEASE_FILE, &running, err) < 0)
		return -1;
	if (next.data_format < DB_VERSION) {
		unlink(STAGED_UPDATE_FILE);
		return fail(
			err, ERR_INCOMPATIBLE,
			"%s cannot read this system's data: install it afresh, and restore a backup of its own",
			next.version);
	}
	*out = (struct control_staged){
		.built_ms = next.built * 1000ULL,
		.is_downgrade = release_is_older(&next, &running),
		.changes_kernel = strcmp(next.kernel, running.kernel) != 0,
		.warms_templates = strcmp(next.templates, running.templates) != 0,
	};
	SHA256((const uint8_t *)manifest, sizeof(manifest), digest);
	OPENSSL_buf2hexstr_ex(out->id, sizeof(out->id), NULL, digest, sizeof(digest), '\0');
	TEXT_COPY(out->version, next.version);
	TEXT_COPY(out->kernel, next.kernel);
	return 0;
}

static void count_affected(struct control_staged *out)
{
	struct error ignored;

	SANDBOX_EACH(sandbox, SB_RUNNING) {
		const struct control_team *team = directory_team(sandbox->record.team, &ignored);

		++*(team && team->pause_on_shutdown ? &out->to_pause : &out->to_end);
	}
	out->paused = (uint32_t)sandbox_count(SB_PAUSED);
	LIST_EACH(snapshot, snapshot_list(), struct snapshot, link)
		out->snapshots++;
	CATALOGUE_EACH(build)
		out->templates++;
}

static int inquire(struct job *job, struct error *err)
{
	struct control_update *update = &CONTAINER_OF(job, struct inquiry, job)->update;
	struct update_record record;

	if (update_record_read(&record, err) < 0)
		return -1;
	update->state = record.state;
	update->time_ms = record.time_s * 1000ULL;
	TEXT_COPY(update->from, record.from);
	TEXT_COPY(update->to, record.to);
	TEXT_COPY(update->cause, record.cause);
	return read_staged(&update->staged, err) < 0 && err->kind != ERR_NOT_FOUND ? -1 : 0;
}

static void on_inquired(struct job *job, const struct error *failure)
{
	AUTO_FREE struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
	struct error closed;

	count_affected(&inquiry->update.staged);
	if (trial_admit(&closed) < 0) /* a little longer than the record says */
		inquiry->update.state = UPDATE_ON_TRIAL;
	if (failure)
		call_fail(inquiry->call, failure);
	else
		call_done(inquiry->call, &(struct control_reply){ .update = inquiry->update }, NULL,
			  -1);
}

int update_call_get(struct call *call, UNUSED struct error *err)
{
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));

	inquiry->call = call;
	job_start_for(call->key.team_id, &inquiry->job, inquire, on_inquired);
	return 0;
}

static int stage(struct call *call, struct error *err)
{
	if (run_program(WORDS(STEWARD_PATH, call->fd < 0 ? "media" : "receive"), call->fd, -1,
			err) < 0)
		return -1;
	return read_staged(&staged, err);
}

static void on_staged(struct call *call)
{
	struct error never;

	chore_record(call, "update.staged", "%s, bundle %s", staged.version, staged.id);
	update_call_get(call, &never);
}

int update_call_stage(struct call *call, struct error *err)
{
	return chore_start(call, stage, on_staged, "update.refused", err);
}

static int apply(struct call *call, struct error *err)
{
	const struct control_update_order *order = &call->request.update;

	if (read_staged(&staged, err) < 0)
		return -1;
	if (strcasecmp(staged.id, order->id) != 0)
		return fail(err, ERR_CONFLICT,
			    "that is not the id of the bundle that is staged now");
	if (staged.is_downgrade && !order->allow_downgrade)
		return fail(
			err, ERR_CONFLICT,
			"that build of %s is older than the running system, and a downgrade was not allowed",
			staged.version);
	if (!order->allow_memory_loss && survey_record_unfit(err) < 0)
		return -1;
	return run_program(WORDS(STEWARD_PATH, "apply", had_address ? "1" : "0",
				 order->allow_memory_loss ? "1" : "0"),
			   -1, -1, err);
}

static void on_applied(struct call *call)
{
	chore_record(call, "update.written", "%s, bundle %s%s%s", staged.version, staged.id,
		     staged.is_downgrade ? ", a downgrade" : "",
		     call->request.update.allow_memory_loss ? ", memory may be lost" : "");
	call_done(call, NULL, NULL, -1);
}

int update_call_apply(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.update.id);
	had_address = *identity_urls();
	return chore_start(call, apply, on_applied, "update.refused", err);
}
