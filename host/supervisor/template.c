/*
 * template.c - finding the saved build of `base`, or making a new one.
 * Runs in: supervisor. A build is derived from the system alone, so one that is stale, damaged or
 * from another processor is simply made again.
 */
#include "template.h"

#include <stdio.h>
#include <string.h>

#include "db.h"
#include "event.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "sandbox.h"
#include "secret.h"
#include "slot.h"
#include "warm.h"

#define TEMPLATES_DIR DATA_DIR "/templates" /* <name>/<build id>/ */
#define RETRY_MS 60000

static struct template base = { .info.name = "base", .dir_fd = -1 };
static enum { PREPARING, READY, FAILED } phase;
static struct error problem;
static void (*settled)(void);
static struct timer retry;

static struct {
	struct job job;
	uint32_t slot;
	bool built;
	bool may_prune; /* a running sandbox may not yet have links to the build that it came from
			 */
} preparation;

static int load_row(struct control_template *info, struct error *err)
{
	struct db db = db_begin(err);

	if (db_run(&db, "SELECT id, build, created_ms FROM templates WHERE name = ?", "t",
		   info->name)) {
		TEXT_COPY(info->id, db_text(&db, 0));
		TEXT_COPY(info->build_id, db_text(&db, 1));
		info->created_ms = db_number(&db, 2);
	} else {
		secret_name(info->id, TEMPLATE_ID_SIZE);
		info->build_id[0] = '\0';
		info->created_ms = clock_wall_ms();
	}
	return db_commit(&db);
}

static int store_row(const struct control_template *info, struct error *err)
{
	struct db db = db_begin(err);

	db_run(&db, "REPLACE INTO templates VALUES (?, ?, ?, ?)", "tttn", info->id, info->name,
	       info->build_id, info->created_ms);
	return db_commit(&db);
}

static bool same_machine(const struct builtin_template *a, const struct builtin_template *b)
{
	return strcmp(a->image, b->image) == 0 && strcmp(a->system, b->system) == 0 &&
	       strcmp(a->user, b->user) == 0 && a->vcpus == b->vcpus &&
	       a->memory_mib == b->memory_mib && a->disk_mib == b->disk_mib;
}

static int open_build(int builds, const struct builtin_template *wanted, struct error *err)
{
	drop_fd(&base.dir_fd);
	base.dir_fd = saved_open(builds, base.info.build_id, err);
	if (base.dir_fd < 0 || saved_read_manifest(base.dir_fd, &base.manifest, err) < 0)
		return -1;
	if (!same_machine(&base.manifest.machine, wanted))
		return fail(err, ERR_INCOMPATIBLE, "the system or the number of CPUs has changed");
	return warm_try(preparation.slot, &base.manifest, base.dir_fd, err);
}

static bool is_current_build(const char *build)
{
	return strcmp(build, base.info.build_id) == 0;
}

static int make_build(int builds, const struct builtin_template *wanted, struct error *err)
{
	AUTO_FD int dir = -1;

	secret_uuid(base.info.build_id);
	if (preparation.may_prune)
		saved_prune(TEMPLATES_DIR "/base", is_current_build);
	dir = dir_ensure(builds, base.info.build_id, err);
	if (dir < 0 || warm_save(preparation.slot, wanted, dir, err) < 0 ||
	    open_build(builds, wanted, err) < 0) {
		saved_delete(template_build_path(base.info.build_id).text);
		return -1;
	}
	preparation.built = true;
	return syncfs(builds) < 0 ? fail_errno(err, "sync the data disk")
				  : store_row(&base.info, err);
}

static int prepare(UNUSED struct job *job, struct error *err)
{
	AUTO_FD int templates = dir_ensure(AT_FDCWD, TEMPLATES_DIR, err);
	AUTO_FD int builds = templates < 0 ? -1 : dir_ensure(templates, base.info.name, err);
	struct builtin_template wanted;
	bool usable;

	if (builds < 0 || settings_read_template(base.info.name, &wanted, err) < 0 ||
	    load_row(&base.info, err) < 0)
		return -1;
	wanted.vcpus = MIN(wanted.vcpus, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	usable = *base.info.build_id && open_build(builds, &wanted, err) == 0;
	if (!usable && *base.info.build_id)
		log_line("warming the base template again: %s", err->text);
	if (!usable && make_build(builds, &wanted, err) < 0)
		return -1;
	if (usable && preparation.may_prune)
		saved_prune(TEMPLATES_DIR "/base", is_current_build);
	base.info.vcpus = wanted.vcpus;
	base.info.memory_mib = wanted.memory_mib;
	base.info.disk_mib = wanted.disk_mib;
	return saved_pin_memory(base.dir_fd, &base.manifest, err);
}

static void begin(struct timer *timer);

static void settle(const struct error *failure)
{
	const struct event_source source = { "", ACTOR_SYSTEM, base.info.id, .is_fault = failure };

	phase = failure ? FAILED : READY;
	if (failure) {
		error_set(&problem, ERR_UNAVAILABLE, "the base template cannot start: %s",
			  failure->text);
		event_emit(source, "template.failed", "%s", failure->text);
		timer_start(&retry, RETRY_MS, begin);
	} else {
		if (preparation.built)
			event_emit(source, "template.built", "%s", base.info.name);
		printf("Redoubt " REDOUBT_VERSION " is ready to run sandboxes.\n");
		fflush(stdout);
	}
	settled();
}

static void on_prepared(UNUSED struct job *job, const struct error *failure)
{
	slot_give_back(preparation.slot);
	settle(failure);
}

static void begin(UNUSED struct timer *timer)
{
	struct error err;

	phase = PREPARING;
	preparation.may_prune = sandbox_count(SB_RUNNING) == 0;
	if (slot_take(&preparation.slot, &err) < 0)
		settle(&err);
	else
		job_start(&preparation.job, prepare, on_prepared);
}

bool template_has_kvm(void)
{
	return access("/dev/kvm", F_OK) == 0;
}

void template_setup(void (*on_settled)(void))
{
	settled = on_settled;
	if (template_has_kvm()) {
		error_set(&problem, ERR_UNAVAILABLE, "the base template is being prepared");
		begin(NULL);
	} else {
		phase = FAILED;
		error_set(&problem, ERR_UNAVAILABLE,
			  "this machine has no KVM: turn on VT-x or AMD-V in its firmware");
	}
}

bool template_is_preparing(void)
{
	return phase == PREPARING;
}

const struct template *template_base(struct error *err)
{
	if (phase == READY)
		return &base;
	*err = problem;
	return NULL;
}

bool template_is_named(const char *id, const char *name, const char *asked)
{
	const char *tag = strchrnul(asked, ':');
	AUTO_FREE char *untagged = xmemdup(asked, (size_t)(tag - asked));

	return (!*tag || strcmp(tag, ":default") == 0) &&
	       (strcmp(untagged, id) == 0 || strcmp(untagged, name) == 0);
}

bool template_is_reserved(const char *name, size_t len)
{
	AUTO_FREE char *asked = xmemdup(name, len);

	return strcmp(asked, base.info.name) == 0 ||
	       (phase == READY && strcmp(asked, base.info.id) == 0);
}

struct path template_build_path(const char *build_id)
{
	return path_of(TEMPLATES_DIR "/base/%s", *build_id ? build_id : "none");
}
