/*
 * workspace.c - the steps of a push, a fetch and an apply.
 * Runs in: redoubt. Trusts: no mark. The most that one can do is to choose among the bases that
 * this directory has had.
 */
#include "workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "folder.h"
#include "guard.h"
#include "journal.h"
#include "local.h"
#include "plan.h"
#include "progress.h"

#define MARK_NAME_LEN 16

/* `path` need not exist yet. */
static bool holds(const char *directory, const char *path)
{
	AUTO_FREE char *part = path && *path == '/' ? xstrdup(path) : NULL;
	AUTO_FREE char *real = NULL;
	const size_t len = strlen(directory);

	while (part && *part && !(real = realpath(part, NULL)))
		*strrchr(part, '/') = '\0';
	return real && strncmp(real, directory, len) == 0 && (!real[len] || real[len] == '/');
}

char *workspace_check_directory(const char *directory, struct error *err)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG, err);
	AUTO_FREE char *state = folder_path(FOLDER_STATE, err);
	AUTO_FREE char *real = realpath(directory, NULL);
	struct stat status;

	if (!state)
		return NULL;
	if (!real || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
		error_set(err, ERR_INVALID,
			  "%.100s is not a directory; name the project's, such as .", directory);
	else if (strcmp(real, "/") == 0 || holds(real, getenv("HOME")) || holds(real, config) ||
		 holds(real, state))
		error_set(
			err, ERR_INVALID,
			"%.100s holds your home or redoubt's own files; name a project's directory",
			real);
	else
		return xstrdup(real);
	return NULL;
}

static void add_patterns(json_t *to, const json_t *patterns)
{
	for (size_t i = 0; i < json_array_size(patterns); i++) {
		const char *pattern = json_string_value(json_array_get(patterns, i));
		AUTO_JSON json_t *rooted = json_string(pattern + (strncmp(pattern, "./", 2) == 0));
		size_t at = 0;

		while (at < json_array_size(to) && !json_equal(json_array_get(to, at), rooted))
			at++;
		if (at == json_array_size(to))
			json_array_append(to, rooted);
	}
}

static int choose_directory(struct store *store, const char *given, struct error *err)
{
	struct state *state = &store->state;
	AUTO_FREE char *real = NULL;

	if (!given && !state->directory)
		return fail(
			err, ERR_INVALID,
			"this machine keeps no workspace of %s; name its directory after the id",
			store->id);
	real = workspace_check_directory(given ? given : state->directory, err);
	if (!real)
		return -1;
	if (state->directory && strcmp(state->directory, real) != 0)
		return fail(err, ERR_INVALID,
			    "its workspace is %.100s; to give it another: redoubt workspace rm %s",
			    state->directory, store->id);
	if (!state->directory) {
		state->directory = xstrdup(real);
		store_prune();
	}
	return 0;
}

int workspace_open(struct workspace *workspace, const char *id,
		   const struct workspace_options *options, struct error *err)
{
	struct state *state = &workspace->store.state;

	*workspace = (struct workspace){ .root_fd = -1, .is_open = true };
	manifest_open(&workspace->manifest);
	if (store_open(&workspace->store, id, &workspace->manifest, err) < 0 ||
	    choose_directory(&workspace->store, options->directory, err) < 0)
		return -1;
	add_patterns(state->includes, options->includes);
	add_patterns(state->protects, options->protects);
	workspace->root_fd = open(state->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (workspace->root_fd < 0)
		return fail_errno(err, "open %.160s", state->directory);
	return filter_open(&workspace->filter, state->directory, state->includes, err);
}

void workspace_close(struct workspace *workspace)
{
	progress_end();
	if (!workspace->is_open)
		return;
	filter_close(&workspace->filter);
	store_close(&workspace->store);
	manifest_close(&workspace->manifest);
	drop_fd(&workspace->root_fd);
	workspace->is_open = false;
}

/* Each directory has a mark of its own, whose value is "SANDBOX-TOKEN". */
static char *exchange_mark(struct workspace *workspace, struct channel *channel, const char *value,
			   struct error *err)
{
	uint8_t digest[DIGEST_LEN];
	AUTO_FREE char *name = NULL;

	digest_of(workspace->store.state.directory, digest);
	name = digest_text(digest);
	name[MARK_NAME_LEN] = '\0';
	return remote_mark(channel, name, value, err);
}

/* A fork, or a sandbox made from a snapshot, has the mark of the one that it came from. */
static void inherit(struct state *state, const char *origin)
{
	AUTO_STATE struct state theirs = { 0 };
	struct error ignored;

	if (state->journal.len || !sandbox_is_id(origin) ||
	    state_read(origin, &theirs, NULL, &ignored) < 0 ||
	    strcmp(theirs.directory, state->directory) != 0)
		return;
	journal_cut(&theirs.journal, state->token);
	buf_add(&state->journal, theirs.journal.data, theirs.journal.len);
	add_patterns(state->protects, theirs.protects);
}

/* Finds the base that the sandbox's mark stands for, and drops what was saved of its side. */
static int greet(struct workspace *workspace, struct channel *channel, const struct server *server,
		 const struct sandbox *sandbox, struct error *err)
{
	struct state *state = &workspace->store.state;
	AUTO_FREE char *mark = NULL;
	char *token;

	if (channel_open(channel, server, sandbox, err) < 0 ||
	    !(token = mark = exchange_mark(workspace, channel, "", err)))
		return -1;
	strsep(&token, "-");
	state->token = token ? strtoull(token, NULL, 16) : 0;
	inherit(state, mark);
	state->is_fetched = false;
	state->pending = 0;
	for (size_t i = 0; i < workspace->manifest.count; i++) {
		workspace->manifest.entries[i]->sides[THERE].listed = false;
		workspace->manifest.entries[i]->hidden = false;
	}
	return 0;
}

static int look_here(struct workspace *workspace, struct error *err)
{
	const struct state *state = &workspace->store.state;

	if (journal_replay(&state->journal, state->token, &workspace->manifest, err) < 0)
		return fail_wrap(err, "the workspace of %s", workspace->store.id);
	return local_scan(&workspace->manifest, workspace->root_fd, &workspace->filter, err);
}

static void want_changes(struct workspace *workspace)
{
	for (size_t i = 1; i < workspace->manifest.count; i++) {
		struct path_entry *entry = workspace->manifest.entries[i];

		if (filter_judge(&workspace->filter, entry) ||
		    version_equal(side_version(&entry->sides[HERE]), entry->base))
			continue;
		for (; entry && !entry->wanted; entry = entry->parent)
			entry->wanted = true;
	}
}

static void note_agreements(struct workspace *workspace)
{
	for (size_t i = 1; i < workspace->manifest.count; i++) {
		struct path_entry *entry = workspace->manifest.entries[i];

		if (entry->action == ACTION_AGREE)
			(workspace->source == HERE ? journal_add_sent : journal_add_taken)(
				&workspace->store.state.journal, entry,
				side_version(&entry->sides[HERE]));
	}
}

static void find_implied(struct workspace *workspace)
{
	for (size_t i = workspace->manifest.count; i-- > 1;) {
		const struct path_entry *entry = workspace->manifest.entries[i];

		entry->parent->has_reported_child |= entry->action > ACTION_AGREE;
	}
}

/* The mark goes last. If the push is cut short, the next finds the files that arrived to be equal.
 */
static int send_changes(struct workspace *workspace, struct channel *channel, struct error *err)
{
	struct state *state = &workspace->store.state;
	const size_t before = state->journal.len;
	AUTO_FREE char *mark = NULL, *echo = NULL;
	uint64_t token = 0;
	size_t begun;

	if (getrandom(&token, sizeof(token), 0) < 0)
		return fail_errno(err, "getrandom");
	token |= 1;
	journal_begin_push(&state->journal, token, state->token);
	begun = state->journal.len;
	note_agreements(workspace);
	if (remote_send(channel, &workspace->manifest, workspace->root_fd, &state->journal,
			&workspace->traffic, err) < 0)
		return -1;
	if (state->journal.len == begun) {
		state->journal.len = before;
		return store_save(&workspace->store, &workspace->manifest, err);
	}
	state->token = token;
	mark = xasprintf("%s-%" PRIx64, workspace->store.id, token);
	if (store_save(&workspace->store, &workspace->manifest, err) < 0)
		return -1;
	echo = exchange_mark(workspace, channel, mark, err);
	return echo ? 0 : -1;
}

int workspace_push(struct workspace *workspace, const struct server *server,
		   const struct sandbox *sandbox, const json_t *overwrites, struct error *err)
{
	__attribute__((cleanup(channel_close))) struct channel channel = { 0 };
	struct manifest *manifest = &workspace->manifest;
	struct traffic compared = { 0 };

	workspace->source = HERE;
	if (greet(workspace, &channel, server, sandbox, err) < 0 || look_here(workspace, err) < 0)
		return -1;
	want_changes(workspace);
	if (remote_scan(&channel, manifest, &workspace->filter, false, err) < 0 ||
	    remote_fetch(&channel, manifest, NULL, &compared, err) < 0 ||
	    plan_make(manifest, &workspace->filter, HERE, overwrites, err) < 0 ||
	    send_changes(workspace, &channel, err) < 0)
		return -1;
	find_implied(workspace);
	progress_end();
	return 0;
}

static int save_pending(struct workspace *workspace, struct error *err)
{
	workspace->store.state.pending =
		(uint32_t)(workspace_count(workspace, ACTION_CONFLICT) +
			   (workspace->is_applied ? 0 : workspace_count(workspace, ACTION_COPY)));
	progress_end();
	return store_save(&workspace->store, &workspace->manifest, err);
}

int workspace_fetch(struct workspace *workspace, const struct server *server,
		    const struct sandbox *sandbox, const json_t *overwrites, struct error *err)
{
	__attribute__((cleanup(channel_close))) struct channel channel = { 0 };
	struct manifest *manifest = &workspace->manifest;
	struct store *store = &workspace->store;

	workspace->source = THERE;
	if (!sandbox && !store->state.is_fetched)
		return fail(err, ERR_INVALID,
			    "no changes of %s are saved since its last push; leave --saved out",
			    store->id);
	if ((sandbox && greet(workspace, &channel, server, sandbox, err) < 0) ||
	    look_here(workspace, err) < 0)
		return -1;
	if (sandbox && (remote_scan(&channel, manifest, &workspace->filter, true, err) < 0 ||
			remote_fetch(&channel, manifest, store, &workspace->traffic, err) < 0))
		return -1;
	if (guard_judge(manifest, store->state.directory, &workspace->filter, store->state.protects,
			err) < 0 ||
	    plan_make(manifest, &workspace->filter, THERE, overwrites, err) < 0)
		return -1;
	note_agreements(workspace);
	find_implied(workspace);
	store->state.is_fetched = true;
	return save_pending(workspace, err);
}

int workspace_apply(struct workspace *workspace, struct error *err)
{
	struct error ignored;

	if (local_apply(&workspace->manifest, workspace->root_fd, &workspace->store, err) < 0) {
		save_pending(workspace, &ignored);
		return -1;
	}
	workspace->is_applied = true;
	return save_pending(workspace, err);
}

bool workspace_reports(const struct workspace *workspace, const struct path_entry *entry,
		       enum action action)
{
	const uint32_t mode = side_version(&entry->sides[workspace->source]).mode;
	const bool is_only_directory = S_ISDIR(mode | entry->old_mode);

	return entry->action == action && !(is_only_directory && entry->has_reported_child);
}

size_t workspace_count(const struct workspace *workspace, enum action action)
{
	size_t count = 0;

	for (size_t i = 1; i < workspace->manifest.count; i++)
		count += workspace_reports(workspace, workspace->manifest.entries[i], action);
	return count;
}

bool workspace_has_stranded(const struct workspace *workspace)
{
	for (size_t i = 1; i < workspace->manifest.count; i++)
		if (workspace->manifest.entries[i]->is_stranded)
			return true;
	return false;
}
