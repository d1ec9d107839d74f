/*
 * control.c - answers each control request with OK or an error, and stays open either way.
 */
#include "control.h"

#include <fcntl.h>

#include "call.h"
#include "defaults.h"
#include "identity.h"
#include "journal.h"
#include "metrics.h"
#include "process.h"
#include "scope.h"
#include "trust.h"
#include "volumes.h"
#include "workload.h"

/* Those of the template, or of a rehearsal, are not the new sandbox's. */
static void forget_commands(void)
{
	process_forget_exited();
	journal_clear();
}

static int renew(struct frame *request, struct error *err)
{
	uint64_t unix_ns = reader_u64(&request->payload);
	const uint8_t *entropy = reader_take(&request->payload, GUEST_ENTROPY_LEN);
	const char *id = reader_text(&request->payload);
	int is_new;

	if (request_check(request, err) < 0 || identity_set_clock(unix_ns, err) < 0 ||
	    identity_reseed(entropy, err) < 0)
		return -1;
	is_new = identity_adopt(id, err);
	if (is_new > 0) {
		defaults_end_transcript();
		forget_commands();
		metrics_reset();
	}
	return is_new;
}

static int configure(struct frame *request, struct error *err)
{
	uint64_t unix_ns = reader_u64(&request->payload);
	const char *user = reader_text(&request->payload);
	const char *workdir = reader_text(&request->payload);
	struct text_list env = reader_list(&request->payload);
	const char *certificates = request->payload.left ? reader_text(&request->payload) : "";
	struct text_list mounts =
		request->payload.left ? reader_list(&request->payload) : (struct text_list){ 0 };

	if (request_check(request, err) < 0 || identity_set_clock(unix_ns, err) < 0)
		return -1;
	scope_configure(user, workdir, env);
	forget_commands();
	metrics_start();
	trust_adopt(certificates);
	if (volumes_configure(mounts, err) < 0)
		return -1;
	defaults_configured();
	return 0;
}

/* Not sync(), which would also wait for whatever else has been mounted. */
static int flush_disk(struct error *err)
{
	AUTO_FD int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return root < 0 || syncfs(root) < 0 ? fail_errno(err, "flush the disk") : 0;
}

static int freeze(struct frame *request, struct error *err)
{
	bool flush = reader_u8(&request->payload);

	if (request_check(request, err) < 0 || workload_set_frozen(true, err) < 0)
		return -1;
	return flush ? flush_disk(err) : 0;
}

static int perform(struct frame *request, struct error *err)
{
	switch (request->type) {
	case FRAME_RENEW:
		return renew(request, err);
	case FRAME_CONFIGURE:
		return configure(request, err);
	case FRAME_QUIESCE:
		defaults_end_transcript();
		return request_check(request, err) < 0 ? -1 : flush_disk(err);
	case FRAME_FREEZE:
		return freeze(request, err);
	case FRAME_THAW:
		return request_check(request, err) < 0 ? -1 : workload_set_frozen(false, err);
	default:
		return fail(err, ERR_UNSUPPORTED, "control request %u is unknown", request->type);
	}
}

static int on_request(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	if (call->out.len)
		return CALL_HOLD;
	if (perform(request, err) < 0)
		frame_add_error(&reply, err);
	else
		frame_add(&reply, FRAME_OK, NULL, 0);
	call_send(call, reply.data, reply.len);
	return CALL_NEXT;
}

void control_accept(int fd)
{
	static const struct call_ops control_ops = { .frame = on_request, .drained = call_resume };

	call_accept(fd, &control_ops);
}
