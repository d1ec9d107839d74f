/*
 * access_calls.c - requests that reach into a sandbox with one of its own tokens, and no key.
 * Runs in: supervisor.
 */
#include "handlers.h"
#include "lib/clock.h"
#include "secret.h"

/* A signed URL with no sandbox id costs a hash for each sandbox, so failures are rationed. */
#define FAILED_SEARCH_COST_MS 100UL
#define FAILED_SEARCH_BURST 50

static uint64_t searches_paid_until_ms;

static struct sandbox *find(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.open.id);
	TEXT_SEAL(call->request.open.token);
	return sandbox_find(call->request.open.id, NULL, err);
}

static int grant(struct call *call, const struct sandbox *sandbox)
{
	struct control_reply reply = { .sandbox.private_ports = 0 };

	TEXT_COPY(reply.sandbox.id, sandbox->record.info.id);
	TEXT_COPY(reply.sandbox.mask_host, sandbox->record.info.mask_host);
	call_done(call, &reply, NULL, sandbox->vm.gate);
	return 0;
}

int access_probe(struct call *call, struct error *err)
{
	if (!find(call, err))
		return -1;
	call_done(call, NULL, NULL, -1);
	return 0;
}

int access_open(struct call *call, struct error *err)
{
	const struct sandbox *sandbox = find(call, err);
	const char *token = call->request.open.token;
	const struct control_sandbox *info;

	if (!sandbox)
		return -1;
	info = &sandbox->record.info;
	if (call->request.open.port == ENVD_PORT) {
		if (!secret_equal(token, info->access_token))
			return fail(err, ERR_UNAUTHENTICATED, "the sandbox's access token is %s",
				    *token ? "wrong" : "missing");
	} else if (info->private_ports && !secret_equal(token, info->traffic_token)) {
		return fail(err, ERR_FORBIDDEN, "the sandbox's traffic access token is %s",
			    *token ? "wrong" : "missing");
	}
	return grant(call, sandbox);
}

static bool signs(const struct call *call, const struct sandbox *sandbox)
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

static int search(struct call *call, struct error *err)
{
	uint64_t now = clock_mono_ms();

	searches_paid_until_ms = MAX(searches_paid_until_ms, now);
	if (searches_paid_until_ms - now >= FAILED_SEARCH_BURST * FAILED_SEARCH_COST_MS)
		return fail(err, ERR_EXHAUSTED,
			    "too many signed URLs were wrong: the rate limit is %lu a second",
			    1000 / FAILED_SEARCH_COST_MS);
	SANDBOX_EACH(sandbox, SB_RUNNING)
		if (signs(call, sandbox))
			return grant(call, sandbox);
	searches_paid_until_ms += FAILED_SEARCH_COST_MS;
	return fail_signature(err);
}

int access_open_signed(struct call *call, struct error *err)
{
	const struct sandbox *sandbox = find(call, err);

	if (!*call->request.open.id)
		return search(call, err);
	if (!sandbox)
		return -1;
	return signs(call, sandbox) ? grant(call, sandbox) : fail_signature(err);
}
