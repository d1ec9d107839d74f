/*
 * renewal.c - an unfit build is built again from itself, which runs its start command but none of
 * its steps. Whichever tags it has by then move to the new build.
 * Runs in: supervisor.
 */
#include "renewal.h"

#include <string.h>

#include "build.h"
#include "catalogue.h"
#include "event.h"
#include "job.h"
#include "lib/file.h"
#include "node/depot.h"
#include "node/membership.h"
#include "survey.h"

#define DONE_MARK "/run/renewed"

static struct {
	struct job job;
	struct template **builds; /* held */
	size_t count, next;
	bool found_unfit;
} pass;

static int try_next(UNUSED struct job *job, struct error *err)
{
	const struct template *build = pass.builds[pass.next];
	AUTO_FD int dir = saved_open(AT_FDCWD, template_path(build->place).text, err);

	if (membership && !depot_has(template_path(build->place).text))
		return 0;
	return dir < 0 ? -1 : survey_try(&build->manifest, dir, err);
}

static int renew(const struct template *old, struct error *err)
{
	const struct control_template *info = &old->info;
	const struct control_template size = {
		.vcpus = MIN(info->vcpus, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)),
		.memory_mib = info->memory_mib,
		.disk_mib = info->disk_mib
	};
	AUTO_FREE char *request =
		xasprintf("{\"fromTemplate\":\"%s:%s\"}", info->id, info->build_id);
	struct control_key key = { .id = ACTOR_SYSTEM };
	struct build *build;

	TEXT_COPY(key.team_id, old->team);
	build = build_create(&key, info->name, &old->tags, &size, err);
	if (!build)
		return -1;
	TEXT_COPY(build->draft->renews, info->build_id);
	return build_start(build, reader_of(request, strlen(request)), err);
}

static void go_on(void);

static void on_tried(UNUSED struct job *job, const struct error *failure)
{
	struct template *build = pass.builds[pass.next++];
	const struct event_source source = { build->team, ACTOR_SYSTEM, build->info.id, true };
	struct error refusal;

	if (failure && failure->kind == ERR_INCOMPATIBLE && !list_empty(&build->link)) {
		pass.found_unfit = true;
		if (renew(build, &refusal) < 0)
			event_emit(source, "template.failed", "%s: %s", build->info.name,
				   refusal.text);
		else
			event_emit(source, "template.renewing", "%s: %s", build->info.name,
				   failure->text);
	}
	template_release(build);
	go_on();
}

static void go_on(void)
{
	if (pass.next < pass.count) {
		job_start(&pass.job, try_next, on_tried);
		return;
	}
	free((void *)pass.builds);
	if (!pass.found_unfit) /* or else the next supervisor looks again, as builds end with this
				  one */
		close(open(DONE_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void renewal_start(void)
{
	if (access(DONE_MARK, F_OK) == 0)
		return;
	CATALOGUE_EACH(build) {
		pass.builds = xreallocarray((void *)pass.builds, pass.count + 1, sizeof(void *));
		pass.builds[pass.count++] = template_hold(build);
	}
	go_on();
}
