/*
 * forward.c - passing calls on, and their answers back.
 * Runs in: supervisor.
 */
#include "node/forward.h"

#include <fcntl.h>
#include <string.h>

#include "directory.h"
#include "handlers.h"
#include "lib/clock.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/ration.h"
#include "node/routing.h"

#define VOUCHERS_KEPT 512
/* Each call asks anew. A change that has waited its turn is checked again, by what is kept. */
#define VOUCHER_LIFE_MS 120000

struct forwarding {
	struct call *call;
	struct question question;
	struct mirror_waiter synced;
	bool is_needed, settles;
	struct control_reply reply;
	struct buf tail;
	int fd;
};

static struct voucher {
	uint8_t digest[DIGEST_LEN];
	struct control_key key;
	uint64_t due_ms;
} *vouchers;

/* NULL if there is no place for the call, which has then been taken. */
static struct forwarding *forwarding_new(struct call *call, const struct control_key *caller)
{
	struct forwarding *forwarding;

	if (!ration_admit(call, caller))
		return NULL;
	forwarding = xcalloc(1, sizeof(*forwarding));
	forwarding->call = call;
	return forwarding;
}

static void on_synced(struct mirror_waiter *waiter, const struct error *failure)
{
	AUTO_FREE struct forwarding *forwarding = CONTAINER_OF(waiter, struct forwarding, synced);

	if (failure && forwarding->is_needed)
		call_fail(forwarding->call, failure);
	else
		dispatch(forwarding->call);
}

bool forward_can_sync(const struct call *call)
{
	struct error ignored;

	return !call->route.is_synced && mirror_check(&ignored) == 0;
}

int forward_after_sync(struct call *call, bool is_needed)
{
	struct forwarding *forwarding = forwarding_new(call, &call->key);

	if (!forwarding)
		return 1;
	call->route.is_synced = true;
	call_rewind(call);
	forwarding->is_needed = is_needed;
	forwarding->synced.done = on_synced;
	mirror_sync(&forwarding->synced);
	return 1;
}

static void on_settled(struct mirror_waiter *waiter, UNUSED const struct error *failure)
{
	AUTO_FREE struct forwarding *forwarding = CONTAINER_OF(waiter, struct forwarding, synced);

	call_done(forwarding->call, &forwarding->reply, &forwarding->tail, forwarding->fd);
	vault_wipe(&forwarding->tail);
	drop_fd(&forwarding->fd);
}

static void on_reply(struct question *question, struct control_reply *reply, struct reader tail,
		     int fd)
{
	struct forwarding *forwarding = CONTAINER_OF(question, struct forwarding, question);
	struct call *call = forwarding->call;
	AUTO_WIPE struct buf copy = { 0 };
	struct error ignored;

	buf_add(&copy, tail.at, tail.left);
	if (reply->kind == CONTROL_ITEM) {
		call_item(call, reply, &copy);
		return;
	}
	if (reply->kind == CONTROL_DONE && forwarding->settles && mirror_check(&ignored) == 0) {
		forwarding->reply = *reply;
		buf_add(&forwarding->tail, tail.at, tail.left);
		forwarding->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
		forwarding->synced.done = on_settled;
		mirror_sync(&forwarding->synced);
		return;
	}
	if (reply->kind == CONTROL_DONE)
		call_done(call, reply, &copy, fd);
	else if (reply->kind == CONTROL_ELSEWHERE || (question->is_cut_off && !question->was_sent))
		routing_take_back(call, question->node, &reply->error, question->is_cut_off);
	else
		call_fail(call, &reply->error);
	free(forwarding);
}

int forward_to(struct call *call, const struct node *node, bool settles)
{
	struct forwarding *forwarding;

	if (call->request.op == OP_AUDIT_NOTE && !ration_admit_note(call, node->record.id))
		return 1;
	forwarding = forwarding_new(call, &call->key);
	if (!forwarding)
		return 1;
	call_rewind(call);
	forwarding->settles = settles;
	forwarding->question.hear = on_reply;
	peer_ask(&forwarding->question, node, &call->request, call->tail, call->fd);
	return 1;
}

/* Sealed for that secret, since it passes through `cluster`, which must not be able to name a role.
 */
int forward_call_vouch(struct call *call, UNUSED struct error *err)
{
	AUTO_BUF struct buf plain = { 0 }, sealed = { 0 };

	buf_text(&plain, call->key.id);
	buf_text(&plain, call->key.name);
	buf_text(&plain, call->key.team_id);
	buf_text(&plain, call->key.team_name);
	buf_u32(&plain, call->key.role);
	buf_u64(&plain, call->key.created_ms);
	buf_u64(&plain, call->key.expires_ms);
	vault_seal(call->request.key, buf_reader(&plain), &sealed);
	call_done(call, NULL, &sealed, -1);
	return 0;
}

/* Its own, or else the one that expires first. */
static struct voucher *voucher_for(const char *secret, bool *is_own)
{
	struct voucher *oldest;
	uint8_t digest[DIGEST_LEN];

	vouchers = vouchers ? vouchers : xcalloc(VOUCHERS_KEPT, sizeof(*vouchers));
	secret_digest(secret, digest);
	oldest = vouchers;
	for (struct voucher *voucher = vouchers; voucher < vouchers + VOUCHERS_KEPT; voucher++) {
		*is_own = memcmp(voucher->digest, digest, DIGEST_LEN) == 0;
		if (*is_own)
			return voucher;
		oldest = voucher->due_ms < oldest->due_ms ? voucher : oldest;
	}
	return oldest;
}

const struct control_key *forward_vouched(const char *secret)
{
	const struct node *maker = fleet_find_maker(secret);
	bool is_own;
	const struct voucher *voucher = voucher_for(secret, &is_own);

	/* Nobody could say that it has ended since. */
	if (!maker || maker->record.is_lost || !directory_team_by_id(voucher->key.team_id))
		return NULL;
	return is_own && voucher->due_ms > clock_mono_ms() ? &voucher->key : NULL;
}

static void keep_voucher(struct voucher *voucher, const char *secret, struct reader r)
{
	secret_digest(secret, voucher->digest);
	TEXT_COPY(voucher->key.id, reader_text(&r));
	TEXT_COPY(voucher->key.name, reader_text(&r));
	TEXT_COPY(voucher->key.team_id, reader_text(&r));
	TEXT_COPY(voucher->key.team_name, reader_text(&r));
	voucher->key.role = reader_u32(&r);
	voucher->key.created_ms = reader_u64(&r);
	voucher->key.expires_ms = reader_u64(&r);
	voucher->due_ms = clock_mono_ms() + VOUCHER_LIFE_MS;
}

static void on_vouched(struct question *question, struct control_reply *reply, struct reader tail,
		       UNUSED int fd)
{
	struct forwarding *forwarding = CONTAINER_OF(question, struct forwarding, question);
	struct call *call = forwarding->call;
	AUTO_BUF struct buf plain = { 0 };
	struct voucher *voucher;
	bool is_own;

	if (reply->kind == CONTROL_ITEM)
		return;
	voucher = voucher_for(call->request.key, &is_own);
	if (reply->kind == CONTROL_DONE &&
	    vault_open(call->request.key, tail, &plain, &reply->error) == 0) {
		keep_voucher(voucher, call->request.key, buf_reader(&plain));
		call->route.is_vouched = true;
		dispatch(call);
	} else {
		voucher->due_ms = is_own ? 0 : voucher->due_ms;
		call_fail(call, &reply->error);
	}
	free(forwarding);
}

int forward_for_sign_in(struct call *call, const struct node *node)
{
	struct forwarding *forwarding = forwarding_new(call, forward_vouched(call->request.key));
	struct control_request request = { .op = OP_PEER_VOUCH };

	if (!forwarding)
		return 1;
	TEXT_COPY(request.key, call->request.key);
	forwarding->question.hear = on_vouched;
	peer_ask(&forwarding->question, node, &request, reader_of(NULL, 0), -1);
	explicit_bzero(request.key, sizeof(request.key));
	return 1;
}
