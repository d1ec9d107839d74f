/*
 * build_calls.c - asking for a build, and following it.
 * Runs in: supervisor.
 */
#include <string.h>

#include "build.h"
#include "builtin.h"
#include "capacity.h"
#include "catalogue.h"
#include "handlers.h"
#include "snapshot.h"
#include "usage.h"

#define DEFAULT_VCPUS 2
#define DEFAULT_MEMORY_MIB 512
#define MEMORY_MIB_MIN 128
#define DISK_MIB_MIN 128
#define DISK_MIB_MAX 1048576

static int read_size(const struct control_template_request *asked, struct control_template *size,
		     struct error *err)
{
	struct capacity capacity;

	*size = (struct control_template){
		.vcpus = asked->vcpus ? asked->vcpus : DEFAULT_VCPUS,
		.memory_mib = asked->memory_mib ? asked->memory_mib : DEFAULT_MEMORY_MIB,
		.disk_mib = asked->disk_mib ? asked->disk_mib : TEMPLATE_DEFAULT_DISK_MIB,
	};
	if (capacity_measure(&capacity, err) < 0)
		return -1;
	if (size->vcpus > VMM_VCPUS_MAX)
		return fail(err, ERR_INVALID, "cpuCount is at most %d", VMM_VCPUS_MAX);
	if (size->memory_mib < MEMORY_MIB_MIN || size->memory_mib % 2 ||
	    size->memory_mib >= capacity.memory_total_mib)
		return fail(err, ERR_INVALID,
			    "memoryMB must be even, at least %d, and less than the appliance's %lu",
			    MEMORY_MIB_MIN, capacity.memory_total_mib);
	if (size->disk_mib < DISK_MIB_MIN || size->disk_mib > DISK_MIB_MAX)
		return fail(err, ERR_INVALID,
			    "diskSizeMB, the writable layer's size, must be %d to %d", DISK_MIB_MIN,
			    DISK_MIB_MAX);
	return 0;
}

static int check_name(const char *team, const char *stem, struct error *err)
{
	if (builtin_has(stem) && !catalogue_find_stem(team, stem))
		return fail(err, ERR_CONFLICT, "\"%s\" is the name of a built-in template", stem);
	if (snapshot_has_stem(team, stem))
		return fail(err, ERR_CONFLICT, "\"%s\" is the name of a snapshot", stem);
	return 0;
}

static void answer(struct call *call, struct control_template info, const struct buf *tags,
		   const char *failure)
{
	AUTO_BUF struct buf tail = { 0 };

	buf_add(&tail, tags->data, tags->len);
	buf_text(&tail, failure ? failure : "");
	call_done(call, &(struct control_reply){ .template = info }, &tail, -1);
}

/* The SDKs ask for two CPUs unless told otherwise, so too many is a warning. */
int build_call_create(struct call *call, struct error *err)
{
	const uint32_t cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct control_template_request *asked = &call->request.template;
	const struct text_list more = reader_list(&call->tail);
	AUTO_BUF struct buf tags = { 0 };
	struct control_template size;
	struct build *build;
	struct name name;

	TEXT_SEAL(asked->name);
	if (name_read(asked->name, "template", &name, err) < 0 ||
	    check_name(call->key.team_id, name.stem, err) < 0 || read_size(asked, &size, err) < 0 ||
	    build_read_tags(more, name.has_tag || !more.count ? name.tag : NULL, &tags, err) < 0 ||
	    usage_admit_capture(call->key.team_id, err) < 0)
		return -1;
	size.vcpus = MIN(size.vcpus, cpus);
	build = build_create(&call->key, name.stem, &tags, &size, err);
	if (!build)
		return -1;
	if (asked->vcpus > cpus)
		build_log_add(&build->log, BUILD_WARN,
			      "The template gets all of this appliance's CPUs: %u, not %u.", cpus,
			      asked->vcpus);
	answer(call, build->info, &build->tags, NULL);
	return 0;
}

static bool is_asked(const struct call *call, const char *team, const struct control_template *info)
{
	return strcmp(team, call->key.team_id) == 0 &&
	       strcmp(info->build_id, call->request.template.build) == 0 &&
	       template_has_stem(info, call->request.template.name);
}

static struct build *find(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.template.name);
	TEXT_SEAL(call->request.template.build);
	BUILD_EACH(build)
		if (is_asked(call, build->team, &build->info))
			return build;
	error_set(err, ERR_NOT_FOUND,
		  "build %s was not found. If it was in progress, a restart ended it: build again",
		  call->request.template.build);
	return NULL;
}

static void announce(const struct call *call, const struct build *build, const char *action)
{
	event_emit((struct event_source){ build->team, call->key.id, build->info.id, false },
		   action, "%s, build %s", build->info.name, build->info.build_id);
}

int build_call_start(struct call *call, struct error *err)
{
	struct build *build = find(call, err);

	if (!build || usage_admit_capture(call->key.team_id, err) < 0 ||
	    build_start(build, call->tail, err) < 0)
		return -1;
	announce(call, build, "build.started");
	call_done(call, NULL, NULL, -1);
	return 0;
}

int build_call_cancel(struct call *call, struct error *err)
{
	struct build *build = find(call, err);

	if (!build)
		return -1;
	if (!build->draft)
		return fail(err, ERR_CONFLICT, "that build has ended");
	announce(call, build, "build.cancelled");
	build_cancel(build, "it was cancelled");
	call_done(call, NULL, NULL, -1);
	return 0;
}

static void send_lines(struct call *call, const struct build_log *log)
{
	const uint32_t count = build_log_count(log);
	const uint32_t first = MIN(call->request.template.log_offset, count);

	for (uint32_t i = first; i < MIN(count, first + BUILD_LOG_PAGE_MAX); i++) {
		struct control_reply item = { .build_line = { .level = 0 } };
		AUTO_BUF struct buf tail = { 0 };

		buf_text(&tail, build_log_line(log, i, &item.build_line));
		call_item(call, &item, &tail);
	}
}

static struct control_template describe(const struct build *build)
{
	struct control_template info = build->info;

	info.log_lines = build_log_count(&build->log);
	return info;
}

/* One that is ready outlasts its log. */
int build_call_status(struct call *call, struct error *err)
{
	const struct build *build = find(call, err);

	if (build) {
		send_lines(call, &build->log);
		answer(call, describe(build), &build->tags, build->failure);
		return 0;
	}
	CATALOGUE_EACH(ready)
		if (is_asked(call, ready->team, &ready->info)) {
			answer(call, ready->info, &ready->tags, NULL);
			return 0;
		}
	return -1;
}

int build_call_list(struct call *call, UNUSED struct error *err)
{
	BUILD_EACH(build)
		if (strcmp(build->team, call->key.team_id) == 0)
			call_item(call, &(struct control_reply){ .template = describe(build) },
				  &build->tags);
	call_done(call, NULL, NULL, -1);
	return 0;
}
