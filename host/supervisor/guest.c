/*
 * guest.c - the frames of the control stream.
 * Runs in: supervisor.
 */
#include "guest.h"

#include <string.h>

#include "lib/clock.h"
#include "lib/guest_protocol.h"
#include "secret.h"

int guest_renew(struct vm *vm, const char *sandbox_id, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	size_t begun = frame_begin(&frame, FRAME_RENEW);
	uint8_t entropy[GUEST_ENTROPY_LEN];

	secret_bytes(entropy, sizeof(entropy));
	buf_u64(&frame, clock_ns(CLOCK_REALTIME));
	buf_add(&frame, entropy, sizeof(entropy));
	buf_text(&frame, sandbox_id);
	frame_end(&frame, begun);
	return vm_call(vm, VMM_TELL_GUEST, &frame, -1, err);
}

struct buf guest_configuration(const char *sandbox_id, const char *template_id, const char *user,
			       const struct profile *profile, const char *trust)
{
	const struct text_list mounts = profile_list(profile, PART_MOUNTS);
	struct text_list env = profile_list(profile, PART_ENV);
	AUTO_FREE char *sandbox = xasprintf("E2B_SANDBOX_ID=%s", sandbox_id);
	AUTO_FREE char *template = xasprintf("E2B_TEMPLATE_ID=%s", template_id);
	const char *const ours[] = { "E2B_SANDBOX=true", sandbox, template };
	struct buf frame = { 0 };
	size_t begun = frame_begin(&frame, FRAME_CONFIGURE);

	buf_u64(&frame, clock_ns(CLOCK_REALTIME));
	buf_text(&frame, user);
	buf_text(&frame, ""); /* the template's directory, or else the user's home */
	buf_u32(&frame, (uint32_t)ARRAY_LEN(ours) + env.count);
	for (size_t i = 0; i < ARRAY_LEN(ours); i++)
		buf_text(&frame, ours[i]);
	for (uint32_t i = 0; i < env.count; i++)
		buf_text(&frame, reader_text(&env.items));
	if (*trust || mounts.count)
		buf_text(&frame, trust);
	if (mounts.count)
		buf_list(&frame, mounts);
	frame_end(&frame, begun);
	return frame;
}

static void add_shell(struct buf *frame, const char *option, const char *line)
{
	buf_u32(frame, 3);
	buf_text(frame, "/bin/bash");
	buf_text(frame, option);
	buf_text(frame, line);
}

int guest_run(struct vm *vm, const char *user, const char *option, const char *line,
	      uint32_t timeout_ms, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	size_t begun = frame_begin(&frame, FRAME_START);

	buf_text(&frame, user);
	buf_text(&frame, ""); /* directory */
	buf_text(&frame, ""); /* tag */
	buf_u8(&frame, 0); /* flags */
	buf_u32(&frame, 0); /* columns and rows */
	buf_u64(&frame, timeout_ms);
	add_shell(&frame, option, line);
	buf_u32(&frame, 0); /* environment */
	frame_end(&frame, begun);
	return vm_call(vm, VMM_CALL_GUEST, &frame, -1, err);
}

int guest_rehearse(struct vm *vm, const char *user, const char *more, struct error *err)
{
	if (guest_run(vm, user, "-lc", "echo ready", VM_DEADLINE_MS, err) < 0 ||
	    (*more && guest_run(vm, user, "-c", more, VM_DEADLINE_MS, err) < 0))
		return fail_wrap(err, "run a first command");
	return 0;
}

int guest_set_defaults(struct vm *vm, const char *workdir, const char *start, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	const size_t begun = frame_begin(&frame, FRAME_DEFAULTS);

	buf_text(&frame, workdir);
	buf_u32(&frame, 0); /* variables */
	buf_text(&frame, "root");
	add_shell(&frame, "-c", start);
	frame_end(&frame, begun);
	return vm_call(vm, VMM_CALL_GUEST, &frame, -1, err);
}

int guest_freeze(struct vm *vm, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };

	frame_add(&frame, FRAME_FREEZE, &(uint8_t){ false }, 1);
	return vm_call(vm, VMM_TELL_GUEST, &frame, -1, err);
}

int guest_thaw(struct vm *vm, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };

	frame_add(&frame, FRAME_THAW, NULL, 0);
	return vm_call(vm, VMM_TELL_GUEST, &frame, -1, err);
}

int guest_trust(struct vm *vm, const char *certificates, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	const size_t begun = frame_begin(&frame, FRAME_TRUST);

	buf_text(&frame, certificates);
	frame_end(&frame, begun);
	return vm_call(vm, VMM_CALL_GUEST, &frame, -1, err);
}
