/*
 * pull.c - a pull's turn, its fetcher's requests, and the import that it feeds.
 * Runs in: supervisor. Trusts: no request, nor their order.
 */
#include "pull.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "event.h"
#include "image.h"
#include "job.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "pull_jail.h"
#include "registry.h"
#include "vault.h"

#define PULL_OF(pointer, member) CONTAINER_OF(pointer, struct pull, member)

struct pull {
	struct link link;
	char team[UUID_SIZE], actor[UUID_SIZE];
	struct reference reference;
	char user[REGISTRY_USER_MAX + 1], password[REGISTRY_PASSWORD_MAX + 1];
	void *owner; /* NULL once it is cancelled */
	void (*log)(void *owner, const char *line);
	void (*advance)(void *owner, struct pull_progress progress);
	void (*done)(void *owner, struct image *image, const struct error *failure);

	bool has_turn, has_job, has_found, is_ending;
	unsigned number; /* of its turn */
	struct job job;
	struct buf order;
	struct pull_destination destination;
	int pidfd, link_fd, dialled;
	struct watch requests;
	struct timer timer; /* its start, and then its life */
	struct image_import *import;

	struct image *image; /* held; the outcome is this, or else `failure` */
	struct error failure; /* with no text, the fetcher's end tells */
};

static struct link pulls = { &pulls, &pulls };
static bool turns[PULLS_MAX];

int pull_setup(struct error *err)
{
	return registry_setup(err) < 0 ? -1 : pull_jail_setup(err);
}

static void note(const struct pull *pull, const char *line)
{
	if (pull->owner)
		pull->log(pull->owner, line);
}

static unsigned count_of(const char *team, bool has_turn)
{
	unsigned count = 0;

	LIST_EACH(pull, &pulls, struct pull, link)
		count += pull->has_turn == has_turn && strcmp(pull->team, team) == 0;
	return count;
}

static void begin(struct timer *timer);

static void give_turns(void)
{
	unsigned number = 0;

	LIST_EACH(pull, &pulls, struct pull, link) {
		while (number < PULLS_MAX && turns[number])
			number++;
		if (number == PULLS_MAX)
			return;
		if (pull->has_turn || pull->is_ending ||
		    count_of(pull->team, true) >= TEAM_PULLS_MAX)
			continue;
		pull->has_turn = turns[number] = true;
		pull->number = number;
		timer_start(&pull->timer, 0, begin);
	}
}

static int reap(struct job *job, UNUSED struct error *err)
{
	struct pull *pull = PULL_OF(job, job);
	const char *fault = pull->pidfd < 0 ? "" : pull_jail_end(pull->pidfd);

	if (!*pull->failure.text)
		error_set(&pull->failure, ERR_INTERNAL, "%s", fault);
	return 0;
}

static void on_reaped(struct job *job, UNUSED const struct error *failure)
{
	struct pull *pull = PULL_OF(job, job);
	const struct reference_text name = reference_format(&pull->reference);

	list_remove(&pull->link);
	if (pull->has_turn)
		turns[pull->number] = false;
	event_emit((struct event_source){ pull->team, pull->actor, pull->team, false },
		   pull->image ? "image.pulled" : "image.pull_failed", "%s", name.text);
	if (pull->owner)
		pull->done(pull->owner, pull->image, pull->image ? NULL : &pull->failure);
	image_release(pull->image);
	drop_fd(&pull->pidfd);
	drop_fd(&pull->link_fd);
	explicit_bzero(pull, sizeof(*pull));
	free(pull);
	give_turns();
}

/* The first call decides the outcome. Whatever it still waits for calls it again. */
static void end(struct pull *pull, const struct error *failure)
{
	if (!pull->is_ending) {
		pull->is_ending = true;
		if (failure)
			pull->failure = *failure;
		watch_stop(&pull->requests);
		timer_stop(&pull->timer);
		if (pull->import)
			image_import_cancel(pull->import);
	}
	if (pull->has_job || pull->import)
		return;
	pull->has_job = true;
	job_start(&pull->job, reap, on_reaped);
}

static void on_request(struct watch *watch, uint32_t events);

static void listen_on(struct pull *pull)
{
	struct error err;

	if (watch_start(&pull->requests, pull->link_fd, EPOLLIN, on_request, &err) < 0)
		end(pull, &err);
}

static void reply(struct pull *pull, const struct error *failure, int fd)
{
	struct fetcher_reply message;

	memset(&message, 0, sizeof(message));
	if (failure)
		error_set(&message.error, failure->kind, "%s", failure->text);
	if (pull->is_ending ||
	    message_send(pull->link_fd, &message, sizeof(message), NULL, 0, fd) < 0)
		end(pull, NULL);
	else if (!watch_active(&pull->requests))
		listen_on(pull);
}

static int dial(struct job *job, struct error *err)
{
	struct pull *pull = PULL_OF(job, job);

	pull->dialled = pull_jail_dial(pull->number, &pull->destination, err);
	return MIN(pull->dialled, 0);
}

static void on_dialled(struct job *job, const struct error *failure)
{
	struct pull *pull = PULL_OF(job, job);
	AUTO_FD int fd = take_fd(&pull->dialled);

	pull->has_job = false;
	reply(pull, failure, fd);
}

/* By the entries as they are now, so a registry that is removed gets no more connections. */
static int choose_destination(struct pull *pull, const char *name, uint16_t port, struct error *err)
{
	struct registry_plan plan;

	if (registry_plan(pull->reference.registry, pull->user, pull->password, &plan, err) < 0)
		return -1;
	for (size_t i = 0; i < plan.count; i++) {
		const struct registry_entry *entry = &plan.sources[i].entry;

		pull->destination = (struct pull_destination){ "", port, entry->timeout_s,
							       *uplink_resolvers(LEG_MANAGEMENT) };
		if (registry_entry_reaches(entry, name, port) &&
		    TEXT_COPY(pull->destination.name, name))
			return 0;
	}
	return fail(err, ERR_FORBIDDEN, "%.100s:%u is not among the registry's hosts", name, port);
}

static void start_dial(struct pull *pull, const struct fetcher_request *request)
{
	struct error err;

	if (choose_destination(pull, request->text, request->port, &err) < 0) {
		reply(pull, &err, -1);
		return;
	}
	watch_stop(&pull->requests);
	pull->has_job = true;
	job_start_for(pull->team, &pull->job, dial, on_dialled);
}

static void on_imported(void *context, struct image *image, const struct error *failure)
{
	struct pull *pull = context;

	pull->import = NULL;
	if (!failure)
		pull->image = image_hold(image);
	end(pull, failure);
}

/* The fetcher keeps its end of the stream until it is killed, so its own failure is heard first. */
static int start_import(struct pull *pull, const struct fetcher_request *found, struct error *err)
{
	const struct reference_text name = reference_format(&pull->reference);
	struct image_order order = { pull->team,	pull->actor,	   -1,
				     .name = name.text, .is_pulled = true, .done = on_imported,
				     .context = pull };
	AUTO_FD int near_end = -1, far_end = -1;
	int pair[2];

	if (!reference_is_digest(found->text) || !reference_is_digest(found->digest) ||
	    !reference_is_digest(found->manifest))
		return fail(err, ERR_INTERNAL, "its fetcher gave a malformed digest");
	pull->has_found = true;
	order.same_as = image_find(pull->team, found->text, err);
	if (order.same_as && strcmp(order.same_as->info.id, found->text) != 0)
		order.same_as = NULL; /* it is a manifest's digest */
	if (order.same_as) {
		order.digest = found->digest;
		order.manifest = found->manifest;
		note(pull, "The team has this image already, so no layer is downloaded");
		watch_stop(&pull->requests);
	} else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0) {
		near_end = pair[0];
		order.fd = near_end;
		far_end = pair[1];
	} else {
		return fail_errno(err, "make a stream");
	}
	pull->import = image_import_start(&order, err);
	if (pull->import && !order.same_as)
		reply(pull, NULL, far_end);
	return pull->import ? 0 : -1;
}

static void on_request(struct watch *watch, UNUSED uint32_t events)
{
	struct pull *pull = PULL_OF(watch, requests);
	struct fetcher_request request;
	const ssize_t len = message_receive(pull->link_fd, &request, sizeof(request), NULL);
	const uint32_t op = len == sizeof(request) ? request.op : 0;
	struct error err;

	if (len < 0 && errno == EAGAIN)
		return;
	TEXT_SEAL(request.text);
	TEXT_SEAL(request.digest);
	TEXT_SEAL(request.manifest);
	for (char *at = request.text; op && *at; at++)
		if ((uint8_t)*at < ' ' || (uint8_t)*at > '~')
			*at = '?';
	if (op == FETCHER_LOG) {
		note(pull, request.text);
	} else if (op == FETCHER_PROGRESS) {
		if (pull->owner && pull->advance)
			pull->advance(pull->owner, request.progress);
	} else if (op == FETCHER_DIAL) {
		start_dial(pull, &request);
	} else if (op == FETCHER_FOUND && !pull->has_found) {
		if (start_import(pull, &request, &err) < 0)
			end(pull, &err);
	} else if (op == FETCHER_SENT && pull->has_found) {
		watch_stop(watch);
		shutdown(pull->link_fd, SHUT_RDWR);
	} else if (op == FETCHER_FAILED) {
		error_sanitize(&request.error);
		end(pull, &request.error);
	} else {
		end(pull, NULL);
	}
}

static int spawn(struct job *job, struct error *err)
{
	struct pull *pull = PULL_OF(job, job);
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "start a fetcher");
	pull->link_fd = pair[0];
	pull->pidfd = pull_jail_start(pull->number, "pull", pair[1], &pull->order, err);
	close(pair[1]);
	return MIN(pull->pidfd, 0);
}

static void on_spawned(struct job *job, const struct error *failure)
{
	struct pull *pull = PULL_OF(job, job);

	pull->has_job = false;
	vault_wipe(&pull->order);
	if (failure || pull->is_ending)
		end(pull, failure);
	else
		listen_on(pull);
}

static void on_overdue(struct timer *timer)
{
	struct error err;

	error_set(&err, ERR_DEADLINE, "the pull took over the limit of %d hours", PULL_LIFE_HOURS);
	end(PULL_OF(timer, timer), &err);
}

static void begin(struct timer *timer)
{
	struct pull *pull = PULL_OF(timer, timer);
	struct registry_plan plan;
	struct error err;

	if (registry_plan(pull->reference.registry, pull->user, pull->password, &plan, &err) < 0) {
		end(pull, &err);
		return;
	}
	buf_text(&pull->order, reference_format(&pull->reference).text);
	buf_u32(&pull->order, (uint32_t)plan.count);
	for (size_t i = 0; i < plan.count; i++) {
		registry_entry_encode(&plan.sources[i].entry, &pull->order);
		buf_text(&pull->order, plan.sources[i].prefix);
	}
	timer_start(&pull->timer, PULL_LIFE_HOURS * 3600000UL, on_overdue);
	pull->has_job = true;
	job_start(&pull->job, spawn, on_spawned);
}

static int admit(const char *team, const struct reference *reference, const char *user,
		 const char *password, struct error *err)
{
	struct registry_plan plan;

	if (registry_entry_check_login(user, password, err) < 0)
		return -1;
	if (count_of(team, false) >= TEAM_PULLS_WAITING_MAX)
		return fail(err, ERR_EXHAUSTED, "the team has %d pulls waiting already",
			    TEAM_PULLS_WAITING_MAX);
	if (registry_plan(reference->registry, user, password, &plan, err) == 0)
		return 0;
	if (err->kind == ERR_FORBIDDEN)
		error_set(err, ERR_FORBIDDEN,
			  "the team has no image %.60s, and its registry is not allowed: use "
			  "`redoubt image import`, or have an administrator run "
			  "`redoubt registry add %.48s`",
			  reference_format(reference).text, reference->registry);
	return -1;
}

struct pull *pull_start(const struct pull_request *request, struct error *err)
{
	const char *user = request->user ? request->user : "";
	const char *password = request->password ? request->password : "";
	struct reference reference;
	struct pull *pull;

	if (reference_parse(request->reference, &reference, err) < 0 ||
	    admit(request->team, &reference, user, password, err) < 0)
		return NULL;
	pull = xcalloc(1, sizeof(*pull));
	TEXT_COPY(pull->team, request->team);
	TEXT_COPY(pull->actor, request->actor);
	TEXT_COPY(pull->user, user);
	TEXT_COPY(pull->password, password);
	pull->reference = reference;
	pull->owner = request->owner;
	pull->log = request->log;
	pull->advance = request->advance;
	pull->done = request->done;
	pull->pidfd = pull->link_fd = pull->dialled = -1;
	list_append(&pulls, &pull->link);
	give_turns();
	if (!pull->has_turn)
		note(pull, "Waiting for other pulls to finish");
	return pull;
}

void pull_cancel(struct pull *pull)
{
	pull->owner = NULL;
	end(pull, NULL);
}
