/*
 * sandbox_calls.c - requests about one sandbox, made with a key.
 * Runs in: supervisor. Another team's sandbox looks exactly like one that does not exist.
 */
#include <string.h>

#include "audit.h"
#include "handlers.h"
#include "lib/clock.h"
#include "operation.h"
#include "pause.h"
#include "usage.h"

static struct sandbox *find_own(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.sandbox.id);
	return sandbox_find(call->request.sandbox.id, call->key.team_id, err);
}

void sandbox_call_describe(struct call *call, const struct sandbox *sandbox, bool resumed)
{
	struct control_reply reply = { .sandbox = sandbox_describe(sandbox) };
	AUTO_BUF struct buf tail = profile_describe(&sandbox->profile);

	reply.sandbox.resumed = resumed;
	if (call->key.role < ROLE_MEMBER) {
		memset(reply.sandbox.access_token, 0, TOKEN_SIZE);
		memset(reply.sandbox.traffic_token, 0, TOKEN_SIZE);
	} else if (strcmp(call->key.id, sandbox->record.creator) != 0) {
		audit_add(AUDIT_ACTIONS, sandbox_source(sandbox, call->key.id, false),
			  "sandbox.shared", "another key than its creator's got its tokens");
	}
	call_done(call, &reply, &tail, operation_bars_calls(sandbox) ? -1 : sandbox->vm.gate);
}

int sandbox_call_get(struct call *call, struct error *err)
{
	const struct sandbox *sandbox = find_own(call, err);

	if (!sandbox)
		return -1;
	sandbox_call_describe(call, sandbox, false);
	return 0;
}

/* How much longer its team's quota lets it run. */
static uint64_t life_left_ms(const struct sandbox *sandbox)
{
	uint64_t age = clock_mono_ms() - sandbox->record.born_ms;
	uint32_t limit_s = usage_limit_timeout(sandbox->record.team, UINT32_MAX);

	return limit_s < UINT32_MAX ? MAX(limit_s * 1000UL, age) - age : UINT64_MAX;
}

/* The SDKs send a timeout here unasked, so one beyond the quota is cut short, and not refused. */
int sandbox_call_connect(struct call *call, struct error *err)
{
	const uint32_t timeout_s = call->request.sandbox.timeout_s;
	struct sandbox *sandbox =
		call->request.sandbox.only_running
			? sandbox_find_running(call->request.sandbox.id, call->key.team_id, err)
			: find_own(call, err);
	uint64_t timeout_ms;

	if (!sandbox)
		return -1;
	if (sandbox->state == SB_PAUSED)
		return pause_resume(sandbox, call, timeout_s, call->request.sandbox.from_disk,
				    false, err);
	if (call->request.sandbox.only_paused)
		return fail(err, ERR_CONFLICT, "sandbox %s is already running",
			    sandbox->record.info.id);
	timeout_ms = MIN(timeout_s * 1000UL, life_left_ms(sandbox));
	if (clock_mono_ms() + timeout_ms > sandbox->record.due_ms &&
	    sandbox_set_timeout(sandbox, timeout_ms, call->key.id, err) < 0)
		return -1;
	sandbox_call_describe(call, sandbox, false);
	return 0;
}

int sandbox_call_timeout(struct call *call, struct error *err)
{
	struct sandbox *sandbox =
		sandbox_find_running(call->request.sandbox.id, call->key.team_id, err);
	uint64_t timeout_ms = call->request.sandbox.timeout_s * 1000UL;

	if (!sandbox)
		return -1;
	if (timeout_ms > life_left_ms(sandbox))
		return usage_fail_lifetime(call->key.team_id, err);
	if (sandbox_set_timeout(sandbox, timeout_ms, call->key.id, err) < 0)
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}

int sandbox_call_kill(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_own(call, err);

	if (!sandbox)
		return -1;
	if (*sandbox->record.saved) {
		pause_kill(sandbox, call);
		return 0;
	}
	sandbox_kill(sandbox, call->key.id, "it was killed on request");
	call_done(call, NULL, NULL, -1);
	return 0;
}

int sandbox_call_events(struct call *call, struct error *err)
{
	bool known = find_own(call, err) != NULL;
	const struct control_event *event;

	for (size_t i = 0; (event = event_at(i)); i++) {
		if (strcmp(event->subject, call->request.sandbox.id) != 0 ||
		    strcmp(event->team, call->key.team_id) != 0)
			continue;
		call_item(call, &(struct control_reply){ .event = *event }, NULL);
		known = true;
	}
	if (!known)
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}
