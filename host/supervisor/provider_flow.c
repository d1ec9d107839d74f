/*
 * provider_flow.c - a code that comes back waits for a seat, where a fetcher redeems it.
 * Runs in: supervisor. Trusts: the fetcher for who a user is and which groups it is in, since it
 * alone reads the provider's word; and api for the client's address.
 */
#include "provider_flow.h"

#include <string.h>

#include "attempt.h"
#include "audit.h"
#include "job.h"
#include "lib/clock.h"
#include "provider.h"
#include "provider_ask.h"
#include "pull_jail.h"
#include "sign_in_calls.h"

#define WAITING_MAX 64
#define WAIT_MS 20000

struct redemption {
	struct link link;
	struct job job;
	struct call *call;
	const char *address; /* in the call's tail */
	char revision[UUID_SIZE];
	struct attempt attempt;
	struct provider_question question;
};

static struct link waiting = { &waiting, &waiting };
static size_t waiting_count;
static bool is_taken[SEATS_OF_SIGN_INS];

int provider_flow_begin(struct call *call, struct error *err)
{
	const struct provider *provider = provider_current(err);
	char proof[SIGN_IN_HALF_LEN + 1];
	struct attempt_terms terms = { proof, .redirect = reader_text(&call->tail) };
	AUTO_BUF struct buf tail = { 0 };
	struct attempt attempt;

	if (!provider)
		return -1;
	secret_name(proof, sizeof(proof));
	terms.revision = provider->revision;
	attempt = attempt_begin(&terms);
	buf_text(&tail, proof);
	buf_text(&tail, provider->endpoints.authorization);
	buf_text(&tail, provider->entry.client_id);
	buf_text(&tail, provider->entry.scopes);
	buf_text(&tail, attempt.state);
	buf_text(&tail, attempt.nonce);
	secret_digest(attempt.verifier, buf_reserve(&tail, DIGEST_LEN));
	tail.len += DIGEST_LEN;
	call_done(call, NULL, &tail, -1);
	return 0;
}

/* Not among the actions, from which no stranger may displace a record. */
static int refuse_stranger(const struct provider *provider, const struct sign_in *draft,
			   const char *how, bool has_groups, struct error *err)
{
	AUTO_FREE char *detail = xasprintf("%s%s: %s", role_name(ROLE_NONE), how, draft->name);

	audit_add(AUDIT_TRAFFIC, (struct event_source){ "", draft->holder, draft->holder, false },
		  "signin.refused", detail);
	if (has_groups)
		return fail(err, ERR_FORBIDDEN, "%s is in no group that is mapped to a team",
			    draft->name);
	return fail(
		err, ERR_FORBIDDEN,
		"%.100s is in no group that is mapped to a team: the provider sent no claim \"%.50s\"",
		draft->name, provider->entry.groups_claim);
}

static int admit(struct redemption *redemption, struct error *err)
{
	const struct provider *provider = provider_current(err);
	struct reader r = buf_reader(&redemption->question.answer);
	const char *subject = reader_text(&r), *name = reader_text(&r);
	const bool has_groups = reader_u8(&r);
	AUTO_FREE char *how = NULL;
	struct sign_in draft;

	if (!provider || strcmp(provider->revision, redemption->revision) != 0)
		return fail(err, ERR_UNAUTHENTICATED,
			    "the provider's settings have just changed: begin again");
	if (r.bad || r.left != provider->entry.mapping_count || !*subject ||
	    strlen(subject) > PROVIDER_SUBJECT_MAX || strlen(name) >= NAME_SIZE)
		return fail(err, ERR_INTERNAL, "the fetcher's answer is malformed");
	provider_draft(provider, subject, name, r.at, &draft);
	how = xasprintf(" from %.45s by %s as subject %s", redemption->address,
			provider->entry.issuer, subject);
	if (!draft.grant_count)
		return refuse_stranger(provider, &draft, how, has_groups, err);
	if (sign_in_call_admit(redemption->call, &draft, provider->entry.lifetime_s, how, err) < 0)
		return -1;
	attempt_vouch(&redemption->attempt);
	return 0;
}

static void end(struct redemption *redemption, const struct error *failure)
{
	if (failure)
		call_fail(redemption->call, failure);
	provider_ask_free(&redemption->question);
	explicit_bzero(redemption, sizeof(*redemption));
	free(redemption);
}

static int redeem(struct job *job, struct error *err)
{
	return provider_ask(&CONTAINER_OF(job, struct redemption, job)->question, err);
}

static void fill_seats(void);

static void on_redeemed(struct job *job, const struct error *failure)
{
	struct redemption *redemption = CONTAINER_OF(job, struct redemption, job);
	struct error err;

	is_taken[redemption->question.seat - SEAT_SIGN_IN_FIRST] = false;
	end(redemption, failure ? failure : admit(redemption, &err) < 0 ? &err : NULL);
	fill_seats();
}

static int fail_as_busy(struct error *err)
{
	return fail(err, ERR_UNAVAILABLE, "too many sign-ins are waiting for the provider");
}

static void fill_seats(void)
{
	struct error err;

	LIST_EACH(next, &waiting, struct redemption, link) {
		bool *vacant = memchr(is_taken, false, sizeof(is_taken));

		if (!vacant)
			return;
		list_remove(&next->link);
		waiting_count--;
		if (clock_mono_ms() > next->call->arrived_ns / 1000000 + WAIT_MS) {
			fail_as_busy(&err);
			end(next, &err);
			continue;
		}
		*vacant = true;
		next->question.seat = SEAT_SIGN_IN_FIRST + (unsigned)(vacant - is_taken);
		job_start(&next->job, redeem, on_redeemed);
	}
}

static struct provider_question question_for(const struct provider *provider, const char *code,
					     const struct attempt *attempt, const char *redirect)
{
	const struct provider_endpoints *endpoints = &provider->endpoints;
	struct provider_question question = {
		.task = "redeem",
		.urls = { xstrdup(endpoints->token), xstrdup(endpoints->keys),
			  xstrdup(endpoints->user_info) },
		.resolvers = *uplink_resolvers(LEG_MANAGEMENT),
	};

	provider_entry_encode(&provider->entry, &question.order);
	provider_entry_encode_endpoints(endpoints, &question.order);
	buf_text(&question.order, code);
	buf_text(&question.order, attempt->verifier);
	buf_text(&question.order, attempt->nonce);
	buf_text(&question.order, redirect);
	return question;
}

/* So that a code that some other server gave out is never sent to ours: RFC 9207. */
static int check_issuer(const struct provider *provider, const char *issuer, struct error *err)
{
	if (*issuer ? strcmp(issuer, provider->entry.issuer) == 0
		    : !provider->endpoints.names_itself)
		return 0;
	return fail(err, ERR_UNAUTHENTICATED, "the answer's issuer (iss) is %s",
		    *issuer ? "not the provider" : "missing");
}

int provider_flow_finish(struct call *call, struct error *err)
{
	const struct provider *provider = provider_current(err);
	struct attempt_terms terms = { .redirect = reader_text(&call->tail) };
	const char *state = reader_text(&call->tail), *code = reader_text(&call->tail);
	const char *issuer = reader_text(&call->tail), *address = reader_text(&call->tail);
	struct redemption *redemption;
	struct attempt attempt;

	if (!provider)
		return -1;
	terms.proof = reader_text(&call->tail);
	terms.revision = provider->revision;
	if (!reader_done(&call->tail) || !*code || strlen(code) > PROVIDER_CODE_MAX)
		return fail(err, ERR_INVALID, "code must have 1 to %lu bytes", PROVIDER_CODE_MAX);
	if (waiting_count == WAITING_MAX)
		return fail_as_busy(err);
	if (attempt_spend(state, &terms, call->request.provider.peer, &attempt, err) < 0 ||
	    check_issuer(provider, issuer, err) < 0)
		return -1;
	redemption = xcalloc(1, sizeof(*redemption));
	*redemption = (struct redemption){ .call = call, .address = address, .attempt = attempt };
	TEXT_COPY(redemption->revision, provider->revision);
	redemption->question = question_for(provider, code, &attempt, terms.redirect);
	list_append(&waiting, &redemption->link);
	waiting_count++;
	fill_seats();
	return 0;
}
