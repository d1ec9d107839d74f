/*
 * export_call.c - handing a snapshot's files to `bundle`, which streams them to api.
 * Runs in: supervisor.
 */
#include <string.h>
#include <sys/mman.h>

#include "bundle.h"
#include "handlers.h"
#include "lib/file.h"
#include "portable.h"
#include "request.h"
#include "snapshot.h"

struct exporting {
	struct job job;
	struct call *call;
	struct snapshot *snapshot;
	struct bundle bundle;
	struct bundle_snapshot description;
	int fds[1 + BUNDLE_FILES_MAX]; /* the description, then the files */
};

/* Both only shrink, so they fit. */
static int describe_settings(const struct snapshot *snapshot, struct bundle_snapshot *description,
			     struct error *err)
{
	AUTO_BUF struct buf env = { 0 }, network = { 0 };
	AUTO_POLICY struct policy *request = NULL;

	if (portable_env(buf_reader(&snapshot->env), &env, err) < 0)
		return -1;
	description->env_len = (uint32_t)MIN(env.len, sizeof(description->env));
	memcpy(description->env, env.data, description->env_len);
	if (!snapshot->network.len)
		return 0;
	request = request_open(snapshot->team, &snapshot->network, err);
	if (!request)
		return -1;
	portable_network(request, &network);
	description->network_len = (uint32_t)MIN(network.len, sizeof(description->network));
	memcpy(description->network, network.data, description->network_len);
	return 0;
}

/* Only the built-in image can be expected elsewhere, so any other goes in the file. */
static int open_files(struct exporting *exporting, int dir, struct error *err)
{
	struct bundle_snapshot *description = &exporting->description;
	const char *image = description->machine.image;
	struct builtin_template builtin;
	bool with_image;

	if (settings_read_template("base", &builtin, err) < 0)
		return -1;
	with_image =
		exporting->call->request.export.with_image || strcmp(image, builtin.image) != 0;
	for (uint32_t i = 0; i < BUNDLE_LAYERS + description->layers; i++) {
		int *fd = &exporting->fds[1 + i];

		if ((i == BUNDLE_IMAGE && !with_image) ||
		    (i == BUNDLE_STATE && !description->layers))
			continue;
		*fd = i == BUNDLE_IMAGE ? saved_open_image(dir, image, err)
					: saved_open(dir, bundle_file_name(i).text, err);
		if (*fd < 0)
			return -1;
		description->lens[i] = (uint64_t)lseek(*fd, 0, SEEK_END);
	}
	return 0;
}

static int start(struct exporting *exporting, struct error *err)
{
	const struct snapshot *snapshot = exporting->snapshot;
	struct bundle_snapshot *description = &exporting->description;
	AUTO_FD int dir = snapshot_open(snapshot, err);
	struct manifest manifest;

	if (dir < 0 || saved_read_manifest(dir, &manifest, err) < 0)
		return -1;
	TEXT_COPY(description->name, snapshot->info.name);
	description->machine = manifest.machine;
	description->disk_synced = snapshot->info.disk_synced;
	description->layers = exporting->call->request.export.disk_only ? 0 : manifest.layers;
	if (describe_settings(snapshot, description, err) < 0 ||
	    open_files(exporting, dir, err) < 0)
		return -1;
	exporting->fds[0] = memfd_create("snapshot", MFD_CLOEXEC);
	if (exporting->fds[0] < 0 ||
	    fd_write(exporting->fds[0], description, sizeof(*description)) < 0)
		return fail_errno(err, "describe the snapshot");
	return bundle_start(&exporting->bundle, exporting->call->fd, exporting->fds,
			    ARRAY_LEN(exporting->fds), err);
}

static int export(struct job *job, struct error *err)
{
	struct exporting *exporting = CONTAINER_OF(job, struct exporting, job);
	int more = start(exporting, err) < 0 ? -1 : 1;
	struct bundle_piece none;

	while (more > 0)
		more = bundle_await(&exporting->bundle, BUNDLE_PROGRESS, &none, err);
	bundle_stop(&exporting->bundle);
	for (size_t i = 0; i < ARRAY_LEN(exporting->fds); i++)
		drop_fd(&exporting->fds[i]);
	return more;
}

/* One that failed is recorded too: part of the snapshot may have left. */
static void on_exported(struct job *job, const struct error *failure)
{
	AUTO_FREE struct exporting *exporting = CONTAINER_OF(job, struct exporting, job);
	const struct control_snapshot *info = &exporting->snapshot->info;
	const struct control_key *key = &exporting->call->key;
	const struct event_source source = { key->team_id, key->id, info->id,
					     failure && failure->kind != ERR_UNAVAILABLE };

	if (failure) {
		event_emit(source, "snapshot.unexported", "%s", failure->text);
		call_fail(exporting->call, failure);
	} else {
		event_emit(source, "snapshot.exported", "%s", info->name);
		call_done(exporting->call, NULL, NULL, -1);
	}
	bundle_give_back(&exporting->bundle);
	snapshot_release(exporting->snapshot);
}

int export_call(struct call *call, struct error *err)
{
	struct exporting *exporting;
	struct snapshot *snapshot;

	TEXT_SEAL(call->request.export.name);
	snapshot = snapshot_find(call->key.team_id, call->request.export.name);
	if (!snapshot)
		return fail(err, ERR_NOT_FOUND, "snapshot \"%s\" was not found",
			    call->request.export.name);
	exporting = xcalloc(1, sizeof(*exporting));
	if (bundle_take(&exporting->bundle, BUNDLE_EXPORT, call->key.team_id, err) < 0) {
		free(exporting);
		return -1;
	}
	exporting->call = call;
	exporting->snapshot = snapshot_hold(snapshot);
	memset(exporting->fds, -1, sizeof(exporting->fds));
	job_start_for(exporting->bundle.team, &exporting->job, export, on_exported);
	return 0;
}
