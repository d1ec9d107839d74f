/*
 * access_calls.c - requests that reach into a sandbox with one of its own tokens, and no key.
 * Runs in: supervisor.
 */
#include "handlers.h"
#include "lib/clock.h"
#include "operation.h"
#include "pause.h"
#include "secret.h"

/* A signed URL with no sandbox id costs a hash for each sandbox, so failures are rationed. */
#define FAILED_SEARCH_COST_MS 100UL
#define FAILED_SEARCH_BURST 50

#define AUTO_RESUME_TIMEOUT_MIN_S 300

static uint64_t searches_paid_until_ms;

/* A sandbox with public ports has a traffic token only to guard its interpreter's. */
static bool opens_port(const struct control_sandbox *info, uint16_t port, const char *token)
{
	const bool is_interpreter = port == INTERPRETER_PORT && *info->traffic_token;

	return (!info->private_ports && !is_interpreter) ||
	       secret_equal(token, info->traffic_token) ||
	       (is_interpreter && secret_equal(token, info->access_token));
}

bool access_is_signed(const struct call *call, const struct sandbox *sandbox)
{
	struct reader r = call->tail;
	const char *before = reader_text(&r);
	const char *after = reader_text(&r);

	return reader_done(&r) && secret_signs(call->request.open.token, before,
					       sandbox->record.info.access_token, after);
}

static int fail_signature(struct error *err)
{
	return fail(err, ERR_UNAUTHENTICATED,
		    "the URL's signature is wrong, or its sandbox has ended");
}

bool access_needs_token(const struct call *call)
{
	const uint32_t op = call->request.op;

	return op == OP_SANDBOX_OPEN || op == OP_SANDBOX_OPEN_SIGNED ||
	       op == OP_SANDBOX_BEFORE_COMMAND;
}

int access_check(struct call *call, const struct sandbox *sandbox, struct error *err)
{
	const struct control_sandbox *info = &sandbox->record.info;
	const char *token = call->request.open.token;
	const uint16_t port = call->request.open.port;

	TEXT_SEAL(call->request.open.token);
	if (call->request.op == OP_SANDBOX_OPEN_SIGNED)
		return access_is_signed(call, sandbox) ? 0 : fail_signature(err);
	if (call->request.op == OP_SANDBOX_OPEN && port != ENVD_PORT) {
		if (!opens_port(info, port, token))
			return fail(err, ERR_FORBIDDEN, "the sandbox's traffic access token is %s",
				    *token ? "wrong" : "missing");
	} else if (!secret_equal(token, info->access_token)) {
		return fail(err, ERR_UNAUTHENTICATED, "the sandbox's access token is %s",
			    *token ? "wrong" : "missing");
	}
	return 0;
}

/* A paused one counts only if traffic may resume it. */
static struct sandbox *find(struct call *call, struct error *err)
{
	const char *id = call->request.open.id;
	struct sandbox *sandbox;

	TEXT_SEAL(call->request.open.id);
	sandbox = sandbox_find(id, NULL, err);
	if (sandbox && (sandbox->record.info.lifecycle.auto_resume || sandbox->operation))
		return sandbox;
	return sandbox_find_running(id, NULL, err);
}

static int grant(struct call *call, struct sandbox *sandbox, struct error *err)
{
	const struct record *record = &sandbox->record;
	struct control_reply reply = { .sandbox.lifecycle = record->info.lifecycle };

	if (operation_bars_calls(sandbox))
		return operation_defer(sandbox, call, err);
	if (sandbox->state == SB_PAUSED && record->info.disk_only)
		return fail(
			err, ERR_NOT_FOUND,
			"sandbox %s was not found running: it is paused with no memory, and only "
			"connecting resumes it",
			record->info.id);
	if (sandbox->state == SB_PAUSED)
		return pause_resume(sandbox, call,
				    MAX(record->timeout_s, AUTO_RESUME_TIMEOUT_MIN_S), false, true,
				    err);
	TEXT_COPY(reply.sandbox.id, record->info.id);
	TEXT_COPY(reply.sandbox.mask_host, record->info.mask_host);
	call_done(call, &reply, NULL, sandbox->vm.gate);
	return 0;
}

int access_probe(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.open.id);
	if (!sandbox_find_running(call->request.open.id, NULL, err))
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}

int access_before_command(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find(call, err);
	struct reader tail = call->tail;

	if (!sandbox || access_check(call, sandbox, err) < 0)
		return -1;
	if (sandbox->operation)
		return operation_defer(sandbox, call, err);
	if (sandbox->state != SB_RUNNING || !sandbox->record.info.lifecycle.auto_checkpoints)
		return grant(call, sandbox, err);
	return checkpoint_take(sandbox, call, reader_text(&tail), true, err);
}

int access_open(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find(call, err);

	return !sandbox || access_check(call, sandbox, err) < 0 ? -1 : grant(call, sandbox, err);
}

int access_admit_search(struct error *err)
{
	uint64_t now = clock_mono_ms();

	searches_paid_until_ms = MAX(searches_paid_until_ms, now);
	if (searches_paid_until_ms - now >= FAILED_SEARCH_BURST * FAILED_SEARCH_COST_MS)
		return fail(err, ERR_EXHAUSTED,
			    "too many signed URLs were wrong: the rate limit is %lu a second",
			    1000 / FAILED_SEARCH_COST_MS);
	return 0;
}

struct sandbox *access_find_signer(const struct call *call)
{
	static const enum sandbox_state states[] = { SB_RUNNING, SB_RESUMING, SB_PAUSED };

	for (size_t i = 0; i < ARRAY_LEN(states); i++)
		SANDBOX_EACH(sandbox, states[i])
			if (access_is_signed(call, sandbox))
				return sandbox;
	return NULL;
}

int access_fail_search(struct error *err)
{
	searches_paid_until_ms += FAILED_SEARCH_COST_MS;
	return fail_signature(err);
}

static int search(struct call *call, struct error *err)
{
	struct sandbox *sandbox;

	if (access_admit_search(err) < 0)
		return -1;
	sandbox = access_find_signer(call);
	if (!sandbox ||
	    (sandbox->state == SB_PAUSED && !sandbox->record.info.lifecycle.auto_resume))
		return access_fail_search(err);
	return grant(call, sandbox, err);
}

int access_open_signed(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.open.token);
	return *call->request.open.id ? access_open(call, err) : search(call, err);
}
