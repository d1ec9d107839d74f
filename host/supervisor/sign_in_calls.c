/*
 * sign_in_calls.c - a sign-in's secret is in the reply that makes it, and in no other.
 * Runs in: supervisor. Trusts: api for the client's address, since it alone sees that.
 */
#include "sign_in_calls.h"

#include "audit.h"
#include "directory.h"
#include "vault.h"

static int answer(struct call *call, struct sign_in *sign_in, const char *secret)
{
	struct control_reply reply = { .sign_in.by_provider = *sign_in->provider != '\0' };
	AUTO_WIPE struct buf tail = { 0 };

	reply.sign_in.expires_ms = sign_in_expiry_ms(sign_in);
	TEXT_COPY(reply.sign_in.name, sign_in->name);
	buf_text(&tail, secret);
	for (uint32_t i = 0; i < sign_in->grant_count; i++) {
		const struct control_team *team = directory_team_by_id(sign_in->grants[i].team);

		if (!team)
			continue;
		buf_text(&tail, team->name);
		buf_u8(&tail, sign_in->grants[i].role);
		if (i != sign_in->current)
			continue;
		TEXT_COPY(reply.sign_in.team_name, team->name);
		reply.sign_in.role = sign_in->grants[i].role;
	}
	call_done(call, &reply, &tail, -1);
	return 0;
}

static void record(const struct sign_in *sign_in, const char *action, const char *more)
{
	const struct sign_in_grant *grant = &sign_in->grants[sign_in->current];

	event_emit((struct event_source){ grant->team, sign_in->holder, sign_in->holder, false },
		   action, "%s%s: %s", role_name(grant->role), more, sign_in->name);
}

int sign_in_call_admit(struct call *call, const struct sign_in *draft, uint32_t lifetime_s,
		       const char *how, struct error *err)
{
	char secret[KEY_SIZE];
	struct sign_in *sign_in = sign_in_add(draft, lifetime_s, secret, err);

	if (!sign_in)
		return -1;
	record(sign_in, "signin.began", how);
	answer(call, sign_in, secret);
	explicit_bzero(secret, sizeof(secret));
	return 0;
}

int sign_in_call_by_key(struct call *call, struct error *err)
{
	AUTO_FREE char *how = xasprintf(" from %.45s by key", reader_text(&call->tail));
	struct sign_in draft = { .grant_count = 1, .grants[0].role = (uint8_t)call->key.role };

	/* Or else one could be renewed for ever. */
	if (sign_in_is_secret(call->request.key))
		return fail(err, ERR_UNAUTHENTICATED, "that is a sign-in's secret, not an API key");
	TEXT_COPY(draft.holder, call->key.id);
	TEXT_COPY(draft.name, call->key.name);
	TEXT_COPY(draft.grants[0].team, call->key.team_id);
	return sign_in_call_admit(call, &draft, SIGN_IN_LIFETIME_S, how, err);
}

static struct sign_in *find_own(const struct call *call, struct error *err)
{
	if (sign_in_is_secret(call->request.key))
		return sign_in_find(call->request.key, err);
	error_set(err, ERR_UNAUTHENTICATED, "this request has an API key, and so no sign-in");
	return NULL;
}

int sign_in_call_get(struct call *call, struct error *err)
{
	struct sign_in *sign_in = find_own(call, err);

	return sign_in ? answer(call, sign_in, "") : -1;
}

/* A team that does not exist is refused in the same words, so that no name is given away. */
int sign_in_call_switch(struct call *call, struct error *err)
{
	struct sign_in *sign_in = find_own(call, err);
	const struct control_team *team;

	if (!sign_in)
		return -1;
	TEXT_SEAL(call->request.team.name);
	team = directory_team(call->request.team.name, err);
	for (uint32_t i = 0; team && i < sign_in->grant_count; i++) {
		if (strcmp(sign_in->grants[i].team, team->id) != 0)
			continue;
		if (i != sign_in->current) {
			sign_in->current = i;
			record(sign_in, "signin.switched", "");
		}
		return answer(call, sign_in, "");
	}
	return fail(err, ERR_FORBIDDEN, "this sign-in has no role in a team \"%s\"",
		    call->request.team.name);
}

int sign_in_call_end(struct call *call, struct error *err)
{
	struct sign_in *sign_in = find_own(call, err);

	if (!sign_in)
		return -1;
	sign_in->is_signed_out = true;
	record(sign_in, "signin.ended", "");
	call_done(call, NULL, NULL, -1);
	return 0;
}
