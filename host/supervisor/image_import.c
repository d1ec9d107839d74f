/*
 * image_import.c - an import's life: it waits for a place, runs, is named, and is stored.
 * Runs in: supervisor. An import adds to one team's catalogue, and can change no stored file.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

#include "directory.h"
#include "event.h"
#include "image_store.h"
#include "importer.h"
#include "lib/clock.h"
#include "lib/loop.h"
#include "lib/reference.h"
#include "usage.h"

#define TEAM_RUNNING_MAX 2
#define TEAM_IMPORTS_MAX 32 /* with those that wait */
#define IMPORTS_MAX 256

#define IMPORTS_EACH(item) LIST_EACH(item, &imports, struct image_import, link)

struct image_import {
	enum { IMPORT_WAITING, IMPORT_RUNNING, IMPORT_STORING } state;
	char team[UUID_SIZE], actor[UUID_SIZE];
	void (*done)(void *context, struct image *image, const struct error *failure);
	void *context;
	struct watch sender;
	bool is_cancelled;

	struct importer importer;
	struct job job;
	struct image_change change;
	struct link link;
};

static struct link imports = { &imports, &imports };
static struct timer next_round;

static void start_waiting(struct timer *timer);

int image_setup(struct error *err)
{
	return importer_setup(err) < 0 ? -1 : image_store_setup(err);
}

static uint64_t reserved_mib(struct image_import *import)
{
	uint64_t mib;

	pthread_mutex_lock(&import->importer.lock);
	mib = import->importer.is_tree ? 0 : import->importer.used_mib;
	pthread_mutex_unlock(&import->importer.lock);
	return mib;
}

uint64_t image_stored_mib(const char *team)
{
	uint64_t mib = image_catalogue_mib(team);

	IMPORTS_EACH(import)
		mib += strcmp(import->team, team) == 0 ? reserved_mib(import) : 0;
	return mib;
}

/* A tree is charged to the template that it becomes, so here it need only fit the whole quota. */
static uint64_t room_mib(const struct image_import *import)
{
	struct error ignored;
	const struct control_team *team = directory_team(import->team, &ignored);

	if (import->importer.is_tree && team && team->quota.disk_mib)
		return team->quota.disk_mib;
	return usage_room_mib(import->team);
}

static int close_image(struct job *job, UNUSED struct error *err)
{
	drop_fd(&CONTAINER_OF(job, struct image_import, job)->importer.image);
	return 0;
}

static void free_import(struct job *job, UNUSED const struct error *failure)
{
	struct image_import *import = CONTAINER_OF(job, struct image_import, job);

	drop_fd(&import->importer.cancel);
	buf_free(&import->importer.config);
	free(import);
}

/* To close a large file that got no name is to delete it, which takes a job. */
static void conclude(struct image_import *import, const struct error *failure)
{
	struct image_change *change = &import->change;

	list_remove(&import->link);
	watch_close(&import->sender);
	drop_fd(&import->importer.input);
	import->done(import->context, failure ? NULL : change->images[0], failure);
	for (size_t i = 0; i < change->count; i++)
		image_release(change->images[i]);
	job_start(&import->job, close_image, free_import);
	timer_start(&next_round, 0, start_waiting);
}

static void on_stored(struct image_change *change, const struct error *failure)
{
	struct image_import *import = CONTAINER_OF(change, struct image_import, change);

	for (size_t i = 0; !failure && !import->importer.is_tree && i < change->count; i++)
		event_emit(
			(struct event_source){ import->team, import->actor, import->team, false },
			"image.imported", "%s", change->images[i]->info.name);
	conclude(import, failure);
}

static void store(struct image_import *import)
{
	import->state = IMPORT_STORING;
	import->change.fd = import->importer.image;
	import->change.done = on_stored;
	image_store_change(&import->change);
}

static int clean_name(const char *text, char name[IMAGE_REFERENCE_SIZE], struct error *err)
{
	struct reference reference;

	if (reference_parse(text, &reference, err) < 0)
		return -1;
	if (!text_copy(name, IMAGE_REFERENCE_SIZE, reference_format(&reference).text))
		return fail(err, ERR_INVALID, "the image's name is over the limit of %d bytes",
			    IMAGE_REFERENCE_SIZE - 1);
	if (reference_is_digest(name))
		return fail(err, ERR_INVALID, "%s is a digest, not a name", name);
	return 0;
}

static void add_image(struct image_import *import, struct control_image info, struct reader config)
{
	struct image_change *change = &import->change;

	info.created_ms = clock_wall_ms();
	info.is_pulled = import->importer.is_pulled;
	change->images[change->count++] = image_new(import->team, &info, config);
}

/* A name that has a digest is a claim about the content. */
static int add_named(struct image_import *import, const char *name, struct control_image info,
		     struct reader config, struct error *err)
{
	const char *at;

	if (clean_name(name, info.name, err) < 0)
		return -1;
	at = strchr(info.name, '@');
	if (at && strcmp(at + 1, info.digest) != 0 && strcmp(at + 1, info.manifest) != 0)
		return fail(err, ERR_INVALID, "the image does not have the digest of its name, %s",
			    at + 1);
	add_image(import, info, config);
	return 0;
}

static int name_result(struct image_import *import, struct error *err)
{
	const struct importer *importer = &import->importer;
	const struct importer_result *result = &importer->result;
	const struct reader config = buf_reader(&importer->config);
	struct control_image info = { .layers = result->layers,
				      .files = result->files,
				      .size_mib = importer->size_mib };

	TEXT_COPY(info.id, result->id);
	TEXT_COPY(info.digest, result->digest);
	TEXT_COPY(info.manifest, result->manifest);
	TEXT_COPY(info.root, importer->root);
	if (*importer->name)
		return add_named(import, importer->name, info, config, err);
	for (size_t i = 0; !importer->is_tree && i < IMPORTER_NAMES_MAX && *result->names[i]; i++)
		if (add_named(import, result->names[i], info, config, err) < 0)
			return -1;
	TEXT_COPY(info.name, info.id);
	if (!import->change.count)
		add_image(import, info, config);
	return 0;
}

/* The team may have used its room on something else meanwhile. */
static int admit_result(struct image_import *import, struct error *err)
{
	struct importer *importer = &import->importer;

	importer->used_mib = 0;
	if (import->is_cancelled)
		return importer_fail_cancelled(err);
	if (importer->size_mib > room_mib(import))
		return importer_fail_quota(room_mib(import), err);
	importer->used_mib = importer->size_mib;
	return name_result(import, err);
}

static int run(struct job *job, struct error *err)
{
	return importer_run(&CONTAINER_OF(job, struct image_import, job)->importer, err);
}

static void on_run(struct job *job, const struct error *failure)
{
	struct image_import *import = CONTAINER_OF(job, struct image_import, job);
	struct error err;

	if (failure)
		err = *failure;
	if (failure || admit_result(import, &err) < 0)
		conclude(import, &err);
	else
		store(import);
	timer_start(&next_round, 0, start_waiting);
}

/* Neither a team's second import nor downloads, which may be slow, ever take the last place. */
static bool find_place(struct image_import *import)
{
	unsigned taken = 0, running = 0, own = 0, pulls = 0;

	IMPORTS_EACH(other) {
		if (other->state != IMPORT_RUNNING)
			continue;
		taken |= 1U << other->importer.number;
		running++;
		own += strcmp(other->team, import->team) == 0;
		pulls += other->importer.is_pulled;
	}
	import->importer.number = (unsigned)__builtin_ctz(~taken);
	return own < TEAM_RUNNING_MAX && running + own < IMPORTERS_MAX &&
	       pulls + import->importer.is_pulled < IMPORTERS_MAX;
}

/* Gives whether one was concluded, whose done() may have changed the list. */
static bool start_round(void)
{
	struct error err;

	IMPORTS_EACH(import) {
		if (import->state != IMPORT_WAITING)
			continue;
		if (import->is_cancelled) {
			importer_fail_cancelled(&err);
			conclude(import, &err);
			return true;
		}
		if (!find_place(import))
			continue;
		import->state = IMPORT_RUNNING;
		import->importer.room_mib = room_mib(import);
		job_start_for(import->team, &import->job, run, on_run);
	}
	return false;
}

static void start_waiting(UNUSED struct timer *timer)
{
	while (start_round())
		continue;
}

void image_import_cancel(struct image_import *import)
{
	import->is_cancelled = true;
	watch_close(&import->sender);
	eventfd_write(import->importer.cancel, 1);
	timer_start(&next_round, 0, start_waiting);
}

void image_forget_teams(void)
{
	struct error ignored;

	IMPORTS_EACH(import)
		if (!directory_team(import->team, &ignored))
			image_import_cancel(import);
	image_catalogue_forget_teams();
}

struct importer_progress image_import_progress(struct image_import *import)
{
	struct importer_progress progress;

	pthread_mutex_lock(&import->importer.lock);
	progress = import->importer.progress;
	pthread_mutex_unlock(&import->importer.lock);
	return progress;
}

static void on_sender_gone(struct watch *watch, UNUSED uint32_t events)
{
	image_import_cancel(CONTAINER_OF(watch, struct image_import, sender));
}

static int admit(const struct image_order *order, struct error *err)
{
	unsigned all = 0, own = 0;

	IMPORTS_EACH(other) {
		all++;
		own += strcmp(other->team, order->team) == 0;
	}
	if (own >= TEAM_IMPORTS_MAX)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %d imports at once",
			    TEAM_IMPORTS_MAX);
	if (all >= IMPORTS_MAX)
		return fail(err, ERR_EXHAUSTED,
			    "the appliance is at its limit of %d imports at once", IMPORTS_MAX);
	if (order->same_as)
		return 0;
	return usage_admit_capture(order->is_tree ? NULL : order->team, err);
}

static int open_input(struct image_import *import, const struct image_order *order,
		      struct error *err)
{
	AUTO_FD int input = fcntl(order->fd, F_DUPFD_CLOEXEC, 0);
	AUTO_FD int watched = order->ends_with_sender ? fcntl(order->fd, F_DUPFD_CLOEXEC, 0) : -1;
	AUTO_FD int cancel = eventfd(0, EFD_CLOEXEC);

	if (input < 0 || cancel < 0 || (order->ends_with_sender && watched < 0))
		return fail_errno(err, "start an import");
	if (watched >= 0 && watch_start(&import->sender, watched, 0, on_sender_gone, err) < 0)
		return -1;
	take_fd(&watched);
	import->importer.input = take_fd(&input);
	import->importer.cancel = take_fd(&cancel);
	timer_start(&next_round, 0, start_waiting);
	return 0;
}

static int take_order(struct image_import *import, const struct image_order *order,
		      struct error *err)
{
	const struct image *same = order->same_as;
	struct control_image info;

	if (order->name && clean_name(order->name, import->importer.name, err) < 0)
		return -1;
	if (!same)
		return open_input(import, order, err);
	info = same->info;
	TEXT_COPY(info.digest, order->digest);
	TEXT_COPY(info.manifest, order->manifest);
	if (add_named(import, import->importer.name, info, buf_reader(&same->config), err) < 0)
		return -1;
	store(import);
	return 0;
}

struct image_import *image_import_start(const struct image_order *order, struct error *err)
{
	struct image_import *import = xcalloc(1, sizeof(*import));

	TEXT_COPY(import->team, order->team);
	TEXT_COPY(import->actor, order->actor);
	import->done = order->done;
	import->context = order->context;
	import->importer = (struct importer){ .is_tree = order->is_tree,
					      .is_pulled = order->is_pulled,
					      .input = -1,
					      .cancel = -1,
					      .lock = PTHREAD_MUTEX_INITIALIZER,
					      .image = -1 };
	if (admit(order, err) < 0 || take_order(import, order, err) < 0) {
		free(import);
		return NULL;
	}
	list_append(&imports, &import->link);
	return import;
}
