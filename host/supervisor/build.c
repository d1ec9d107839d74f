/*
 * build.c - the queue of builds, and what is remembered of those that have ended.
 * Runs in: supervisor.
 */
#include "build.h"

#include <string.h>

#include "catalogue.h"
#include "directory.h"
#include "event.h"
#include "lib/clock.h"
#include "secret.h"
#include "vault.h"
#include "workshop.h"

#define TEAM_UNFINISHED_MAX 256
#define TEAM_ENDED_MAX 256
#define ENDED_LOGS_MAX (64 * MIB) /* of all teams */
#define TEAM_WORKSHOPS_MAX 2
#define UNSTARTED_LIFE_MS (2 * 3600000UL)

static struct link builds = { &builds, &builds };

struct link *build_list(void)
{
	return &builds;
}

int build_read_tags(struct text_list tags, const char *first, struct buf *out, struct error *err)
{
	const uint32_t count = tags.count + (first != NULL);
	char tag[NAME_SIZE];

	if (count < 1 || count > TEMPLATE_TAGS_MAX)
		return fail(err, ERR_INVALID, "give 1 to %d tags", TEMPLATE_TAGS_MAX);
	buf_u32(out, count);
	for (uint32_t i = 0; i < count; i++) {
		if (name_read_tag(first && i == 0 ? first : reader_text(&tags.items), tag, err) < 0)
			return -1;
		buf_text(out, tag);
	}
	return 0;
}

/* With `stem` NULL, of any template. */
static bool is_of(const struct build *build, const char *team, const char *stem)
{
	return strcmp(build->team, team) == 0 && (!stem || template_has_stem(&build->info, stem));
}

static const struct control_template *find_template(const char *team, const char *stem)
{
	const struct template *ready = catalogue_find_stem(team, stem);

	if (ready)
		return &ready->info;
	BUILD_EACH(build)
		if (is_of(build, team, stem))
			return &build->info;
	return NULL;
}

bool build_knows_template(const char *team, const char *stem)
{
	return find_template(team, stem) != NULL;
}

bool build_is_pending(const char *team, const char *stem)
{
	BUILD_EACH(build)
		if (is_of(build, team, stem) &&
		    (stem ? build->draft != NULL : build->info.status == BUILD_BUILDING))
			return true;
	return false;
}

static void forget(struct build *build)
{
	list_remove(&build->link);
	template_release(build->draft);
	vault_wipe(&build->request);
	build_log_free(&build->log);
	buf_free(&build->tags);
	free(build->failure);
	free(build);
}

/* The newest are kept. */
static void forget_ended(const char *team)
{
	size_t count = 0, len = 0;

	BUILD_EACH(build) {
		count += !build->draft && is_of(build, team, NULL);
		len += build->draft ? 0 : build->log.lines.len;
	}
	BUILD_EACH(build) {
		const bool is_own = is_of(build, team, NULL);

		if (build->draft || (len <= ENDED_LOGS_MAX && (!is_own || count <= TEAM_ENDED_MAX)))
			continue;
		count -= is_own;
		len -= build->log.lines.len;
		forget(build);
	}
}

void build_tidy(void)
{
	struct error ignored;

	BUILD_EACH(build)
		if (build->info.status != BUILD_BUILDING && !directory_team(build->team, &ignored))
			forget(build);
}

static void end(struct build *build, const char *step, const char *failure)
{
	const struct event_source source = { build->team, build->actor, build->info.id, false };

	build->info.status = failure ? BUILD_ERROR : BUILD_READY;
	template_release(build->draft);
	build->draft = NULL;
	vault_wipe(&build->request);
	if (failure) {
		TEXT_COPY(build->info.failed_step, step);
		build->failure = xstrdup(failure);
	} else {
		build_log_add(&build->log, BUILD_INFO, "Template %s is ready.", build->info.name);
	}
	event_emit(source, failure ? "template.failed" : "template.built", "%s, build %s",
		   build->info.name, build->info.build_id);
}

static size_t count_unfinished(const char *team)
{
	size_t count = 0;

	BUILD_EACH(build) {
		if (build->info.status == BUILD_WAITING &&
		    build->info.created_ms + UNSTARTED_LIFE_MS < clock_wall_ms())
			end(build, "", "it was never started");
		count += build->draft && is_of(build, team, NULL);
	}
	return count;
}

struct build *build_create(const struct control_key *key, const char *stem, const struct buf *tags,
			   const struct control_template *size, struct error *err)
{
	const struct control_template *known = find_template(key->team_id, stem);
	struct control_template info = *size;
	struct build *build;

	if (known && strcmp(known->name, stem) != 0) {
		error_set(err, ERR_CONFLICT, "\"%s\" is the id of another template", stem);
		return NULL;
	}
	if (count_unfinished(key->team_id) >= TEAM_UNFINISHED_MAX) {
		error_set(err, ERR_EXHAUSTED, "the team is at its limit of %d unfinished builds",
			  TEAM_UNFINISHED_MAX);
		return NULL;
	}
	if (known)
		TEXT_COPY(info.id, known->id);
	else
		secret_name(info.id, TEMPLATE_ID_SIZE);
	TEXT_COPY(info.name, stem);
	secret_uuid(info.build_id);
	secret_mark(info.build_id);
	info.created_ms = clock_wall_ms();
	forget_ended(key->team_id);
	build = xcalloc(1, sizeof(*build));
	*build = (struct build){ .info = info, .draft = template_new(key->team_id, info.build_id) };
	build->draft->info = info;
	build->draft->info.status = BUILD_READY;
	TEXT_COPY(build->team, key->team_id);
	TEXT_COPY(build->actor, key->id);
	buf_add(&build->tags, tags->data, tags->len);
	list_append(&builds, &build->link);
	return build;
}

static void start_queued(void)
{
	struct error err;

	BUILD_EACH(build) {
		if (!build->request.len || !workshop_is_free(build->team, TEAM_WORKSHOPS_MAX))
			continue;
		build->workshop = workshop_open(build, &err);
		vault_wipe(&build->request);
		if (!build->workshop)
			end(build, "base", err.text);
	}
}

int build_start(struct build *build, struct reader request, struct error *err)
{
	if (build->info.status != BUILD_WAITING)
		return fail(err, ERR_CONFLICT, "that build has been started already");
	if (!request.left)
		return fail(err, ERR_INVALID, "the build's request is empty");
	build->info.status = BUILD_BUILDING;
	buf_add(&build->request, request.at, request.left);
	start_queued();
	if (build->request.len)
		build_log_add(&build->log, BUILD_INFO, "Waiting for other builds to end.");
	return 0;
}

static void on_catalogued(void *context, struct template *draft, const struct error *failure)
{
	struct build *build = context;

	build->info.stored_mib = draft->info.stored_mib;
	end(build, "finalize", failure ? failure->text : NULL);
}

void build_conclude(struct build *build, const char *step, const char *failure)
{
	build->workshop = NULL;
	if (!failure)
		failure = build->cancellation;
	if (failure)
		end(build, step, failure);
	else
		catalogue_change(CATALOGUE_ADD, build->draft, &build->tags, on_catalogued, build);
	start_queued();
}

void build_cancel(struct build *build, const char *why)
{
	build->cancellation = why;
	if (build->workshop)
		workshop_abort(build->workshop, why);
	else if (build->info.status == BUILD_WAITING || build->request.len)
		end(build, "", why);
}

struct template *build_cancel_all(const char *team, const char *stem)
{
	struct template *draft = NULL;

	BUILD_EACH(build) {
		if (!is_of(build, team, stem))
			continue;
		if (!build->draft) {
			forget(build);
			continue;
		}
		draft = draft ? draft : template_hold(build->draft);
		build_cancel(build, "its template was deleted");
	}
	return draft;
}
