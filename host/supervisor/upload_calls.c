/*
 * upload_calls.c - taking in the archives that a build copies from. The SDKs send no key with one,
 * so its URL has a ticket. The kernel moves the bytes, and only `builder` reads them.
 * Runs in: supervisor.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "build.h"
#include "cache.h"
#include "capacity.h"
#include "handlers.h"
#include "lib/clock.h"
#include "secret.h"
#include "usage.h"

#define HASH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define TICKET_LIFE_MS 3600000
#define TEAM_TICKETS_MAX 512
#define TEAM_UPLOADS_MAX 4 /* at once; more wait their turn */
#define MIB_PATIENCE_MS 120000

struct ticket {
	struct link link;
	char team[UUID_SIZE], hash[UPLOAD_HASH_SIZE], token[TOKEN_SIZE];
	uint64_t due_ms;
	struct call *call; /* that is using it */
	struct cache_entry *draft; /* once its turn has come */
	struct job job;
};

static struct link tickets = { &tickets, &tickets };

#define TICKET_EACH(item) LIST_EACH(item, &tickets, struct ticket, link)

static bool is_of(const struct ticket *ticket, const char *team)
{
	return strcmp(ticket->team, team) == 0;
}

static void forget(struct ticket *ticket)
{
	list_remove(&ticket->link);
	free(ticket);
}

/* The SDKs ask for one even when they need none, so a team's oldest gives way. */
static int make_room(const char *team, struct error *err)
{
	struct ticket *oldest = NULL;
	size_t count = 0;

	TICKET_EACH(ticket) {
		if (!ticket->call && ticket->due_ms <= clock_mono_ms()) {
			forget(ticket);
		} else if (is_of(ticket, team)) {
			oldest = oldest || ticket->call ? oldest : ticket;
			count++;
		}
	}
	if (count >= TEAM_TICKETS_MAX && !oldest)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %d uploads at once",
			    TEAM_TICKETS_MAX);
	if (count >= TEAM_TICKETS_MAX)
		forget(oldest);
	return 0;
}

int upload_call_begin(struct call *call, struct error *err)
{
	struct control_upload *asked = &call->request.upload;
	struct control_reply reply = { .upload = { .present = false } };
	const char *team = call->key.team_id;
	struct cache_entry *present;
	struct ticket *ticket;

	TEXT_SEAL(asked->template);
	TEXT_SEAL(asked->hash);
	if (!build_knows_template(team, asked->template))
		return fail(err, ERR_NOT_FOUND, "template \"%s\" does not exist", asked->template);
	if (!*asked->hash || asked->hash[strspn(asked->hash, HASH_CHARACTERS)])
		return fail(err, ERR_INVALID, "an upload's hash is letters, digits, - and _");
	if (make_room(team, err) < 0)
		return -1;
	ticket = xcalloc(1, sizeof(*ticket));
	TEXT_COPY(ticket->team, team);
	TEXT_COPY(ticket->hash, asked->hash);
	secret_hex(ticket->token, TOKEN_SIZE);
	secret_mark(ticket->token);
	ticket->due_ms = clock_mono_ms() + TICKET_LIFE_MS;
	list_append(&tickets, &ticket->link);
	present = cache_find(team, CACHE_UPLOAD, asked->hash);
	reply.upload.present = present != NULL;
	cache_release(present);
	TEXT_COPY(reply.upload.token, ticket->token);
	call_done(call, &reply, NULL, -1);
	return 0;
}

static int move_mib(int stream, const int pipe_fds[2], int file, size_t len, struct error *err)
{
	const uint64_t due = clock_mono_ms() + MIB_PATIENCE_MS;
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0 || capacity_check_disk(&capacity, err) < 0)
		return -1;
	while (len) {
		const uint64_t now = clock_mono_ms();
		ssize_t held;

		if (now >= due || poll(&(struct pollfd){ .fd = stream, .events = POLLIN }, 1,
				       (int)(due - now)) == 0)
			return fail(err, ERR_DEADLINE, "less than 1 MiB came in %d seconds",
				    MIB_PATIENCE_MS / 1000);
		held = splice(stream, NULL, pipe_fds[1], NULL, len, SPLICE_F_NONBLOCK);
		if (held == 0 || (held < 0 && errno != EAGAIN))
			return fail(err, ERR_INVALID, "it ended before its Content-Length");
		for (ssize_t moved; held > 0; held -= moved, len -= (size_t)moved) {
			moved = splice(pipe_fds[0], NULL, file, NULL, (size_t)held, 0);
			if (moved <= 0)
				return saved_fail(err, "store it");
		}
	}
	return 0;
}

static int receive(struct job *job, struct error *err)
{
	const struct ticket *ticket = CONTAINER_OF(job, struct ticket, job);
	const uint64_t len = ticket->call->request.upload.len;
	AUTO_FD int file = saved_create(AT_FDCWD, ticket->draft->path.text, err);
	int ends[2], result = 0;

	if (file < 0)
		return -1;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	for (uint64_t done = 0; result == 0 && done < len; done += MIB)
		result = move_mib(ticket->call->fd, ends, file, MIN(MIB, len - done), err);
	close(ends[0]);
	close(ends[1]);
	return result < 0 ? fail_wrap(err, "the upload was not kept") : 0;
}

static void on_received(struct job *job, const struct error *failure);

static void start_next(const char *team)
{
	struct ticket *next = NULL;
	size_t running = 0;

	TICKET_EACH(ticket)
		if (ticket->call && is_of(ticket, team)) {
			next = next || ticket->draft ? next : ticket;
			running += ticket->draft != NULL;
		}
	if (!next || running >= TEAM_UPLOADS_MAX)
		return;
	next->draft = cache_draft(team, CACHE_UPLOAD, next->hash);
	job_start_for(next->team, &next->job, receive, on_received);
}

/* A ticket is good for one upload that works. */
static void on_received(struct job *job, const struct error *failure)
{
	struct ticket *ticket = CONTAINER_OF(job, struct ticket, job);
	struct call *call = ticket->call;

	if (failure) {
		call_fail(call, failure);
	} else {
		cache_publish(ticket->draft, ROUND_UP(call->request.upload.len, MIB) / MIB);
		call_done(call, NULL, NULL, -1);
		ticket->due_ms = 0;
	}
	cache_release(ticket->draft);
	ticket->draft = NULL;
	ticket->call = NULL;
	start_next(ticket->team);
}

int upload_call_put(struct call *call, struct error *err)
{
	struct control_upload *asked = &call->request.upload;
	struct ticket *found = NULL;
	uint64_t max_mib;

	TEXT_SEAL(asked->token);
	TICKET_EACH(ticket)
		if (secret_equal(ticket->token, asked->token) && ticket->due_ms > clock_mono_ms())
			found = ticket;
	if (!found)
		return fail(err, ERR_UNAUTHENTICATED,
			    "that upload URL is wrong, used, or over an hour old");
	if (found->call)
		return fail(err, ERR_CONFLICT, "an upload to that URL is in progress");
	max_mib = MIN(UPLOAD_MAX_MIB, cache_limit_mib(found->team));
	if (asked->len > max_mib * MIB)
		return fail(err, ERR_INVALID, "the upload is over the limit of %" PRIu64 " MiB",
			    max_mib);
	if (call->fd < 0 || fcntl(call->fd, F_SETFL, O_NONBLOCK) < 0)
		return fail(err, ERR_INVALID, "the upload has no stream");
	if (usage_admit_capture(found->team, err) < 0)
		return -1;
	found->call = call;
	start_next(found->team);
	return 0;
}
