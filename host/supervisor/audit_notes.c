/*
 * audit_notes.c - api chooses a note's kind and its detail. The team and the key are looked up
 * here. Runs in: supervisor. Trusts: api for what happened, since it alone sees that.
 */
#include "audit_notes.h"

#include <string.h>

#include "audit.h"
#include "lib/clock.h"
#include "lib/policy.h"
#include "sandbox.h"
#include "sign_in.h"
#include "volume.h"

#define ACTOR_TOKEN "token"
#define ACTOR_GUEST "guest"
#define HELD_MAX 8192

static const struct {
	const char *action;
	enum audit_log log;
} kinds[NOTE_COUNT] = {
	[NOTE_COMMAND_START] = { "command.start", AUDIT_COMMANDS },
	[NOTE_COMMAND_SIGNAL] = { "command.signal", AUDIT_COMMANDS },
	[NOTE_FILE_READ] = { "file.read", AUDIT_COMMANDS },
	[NOTE_FILE_WRITE] = { "file.write", AUDIT_COMMANDS },
	[NOTE_FILE_CHANGE] = { "file.change", AUDIT_COMMANDS },
	[NOTE_WORKSPACE] = { "workspace.sync", AUDIT_COMMANDS },
	[NOTE_VOLUME_READ] = { "volume.read", AUDIT_COMMANDS },
	[NOTE_VOLUME_WRITE] = { "volume.write", AUDIT_COMMANDS },
	[NOTE_VOLUME_CHANGE] = { "volume.change", AUDIT_COMMANDS },
	[NOTE_PORT] = { "port.request", AUDIT_TRAFFIC },
	[NOTE_REFUSAL] = { "request.refused", AUDIT_TRAFFIC },
};

static struct link held = { &held, &held };
static size_t held_count;

static const char *team_of(const char *subject)
{
	struct error ignored;
	const struct sandbox *sandbox = sandbox_find(subject, NULL, &ignored);
	const struct volume *volume = sandbox ? NULL : volume_find(NULL, subject, &ignored);

	return sandbox ? sandbox->record.team : volume ? volume->team : "";
}

/* Into the call's key, at once: a note that is held may outlast its sandbox, or its key. */
static void identify(struct call *call)
{
	const char *subject = call->request.note.subject;
	struct error ignored;
	const struct control_key *key = sign_in_authenticate(call->request.note.key, &ignored);

	if (key)
		call->key = *key;
	else if (kinds[call->request.note.kind].log == AUDIT_COMMANDS)
		TEXT_COPY(call->key.id, ACTOR_TOKEN);
	if (*subject)
		TEXT_COPY(call->key.team_id, team_of(subject));
	explicit_bzero(call->request.note.key, sizeof(call->request.note.key));
}

static void record(struct call *call)
{
	const enum audit_note kind = call->request.note.kind;
	const struct event_source source = { call->key.team_id, call->key.id,
					     call->request.note.subject, false };
	const uint64_t age_ms = (clock_ns(CLOCK_MONOTONIC) - call->arrived_ns) / 1000000;

	audit_add_at(clock_wall_ms() - age_ms, kinds[kind].log, source, kinds[kind].action,
		     reader_text(&call->tail));
	call_done(call, NULL, NULL, -1);
}

int audit_notes_call(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.note.subject);
	TEXT_SEAL(call->request.note.key);
	if (call->request.note.kind >= NOTE_COUNT)
		return fail(err, ERR_INVALID, "there is no such note");
	identify(call);
	if (kinds[call->request.note.kind].log == AUDIT_COMMANDS && held_count < HELD_MAX &&
	    (held_count || audit_admit(err) < 0)) {
		list_append(&held, &call->link);
		held_count++;
	} else {
		record(call);
	}
	return 0;
}

void audit_notes_resume(void)
{
	struct error ignored;

	LIST_EACH(call, &held, struct call, link) {
		if (audit_admit(&ignored) < 0)
			return;
		list_remove(&call->link);
		held_count--;
		record(call);
	}
}

static void add_part(struct buf *detail, const char *before, const char *text)
{
	if (*text)
		buf_printf(detail, "%s%s", before, text);
}

void audit_notes_flow(const char *team, const char *sandbox, const struct control_flow *flow)
{
	static const char *const flow_kinds[FLOW_KIND_COUNT] = FLOW_KIND_NAMES;
	const bool has_protocol = flow->kind != FLOW_LOOKUP && flow->kind != FLOW_UNRECORDED;
	char address[POLICY_ADDRESS_SIZE] = "";
	AUTO_BUF struct buf detail = { 0 };

	if (flow->address)
		policy_format_address(flow->address, address);
	buf_printf(&detail, "%s", flow_kinds[flow->kind]);
	if (flow->kind == FLOW_UNRECORDED)
		buf_printf(&detail, " %u", flow->count);
	add_part(&detail, " ",
		 *flow->method	? flow->method
		 : has_protocol ? policy_protocol_name(flow->protocol)
				: "");
	add_part(&detail, " ", *flow->name ? flow->name : address);
	if (flow->port && has_protocol)
		buf_printf(&detail, ":%u", flow->port);
	add_part(&detail, "", flow->path);
	add_part(&detail, " at ", *flow->name ? address : "");
	add_part(&detail, " with secret ", flow->secrets);
	buf_printf(&detail, " (%s)%c", flow->rule, '\0');
	audit_add(AUDIT_TRAFFIC, (struct event_source){ team, ACTOR_GUEST, sandbox, false },
		  flow->allowed ? "flow.allowed" : "flow.denied", (const char *)detail.data);
}
