/*
 * audit_notes.c - api chooses a note's kind and its detail. The team and the key are looked up
 * here. Runs in: supervisor. Trusts: api for what happened, since it alone sees that.
 */
#include "audit_notes.h"

#include <string.h>

#include "audit.h"
#include "directory.h"
#include "lib/policy.h"
#include "sandbox.h"
#include "volume.h"

#define ACTOR_TOKEN "token"
#define ACTOR_GUEST "guest"
#define HELD_MAX 8192

static const struct {
	const char *action;
	enum audit_log log;
} kinds[NOTE_COUNT] = {
	[NOTE_COMMAND_START] = { "command.start", AUDIT_ACTIONS },
	[NOTE_COMMAND_SIGNAL] = { "command.signal", AUDIT_ACTIONS },
	[NOTE_FILE_READ] = { "file.read", AUDIT_ACTIONS },
	[NOTE_FILE_WRITE] = { "file.write", AUDIT_ACTIONS },
	[NOTE_FILE_CHANGE] = { "file.change", AUDIT_ACTIONS },
	[NOTE_WORKSPACE] = { "workspace.sync", AUDIT_ACTIONS },
	[NOTE_VOLUME_READ] = { "volume.read", AUDIT_ACTIONS },
	[NOTE_VOLUME_WRITE] = { "volume.write", AUDIT_ACTIONS },
	[NOTE_VOLUME_CHANGE] = { "volume.change", AUDIT_ACTIONS },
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

static void record(struct call *call)
{
	const enum audit_note kind = call->request.note.kind;
	const char *subject = call->request.note.subject;
	struct error ignored;
	const struct control_key *key = directory_authenticate(call->request.note.key, &ignored);
	const char *bearer = kinds[kind].log == AUDIT_ACTIONS ? ACTOR_TOKEN : "";
	const char *team = *subject ? team_of(subject) : key ? key->team_id : "";

	audit_add(kinds[kind].log,
		  (struct event_source){ team, key ? key->id : bearer, subject, false },
		  kinds[kind].action, reader_text(&call->tail));
	explicit_bzero(call->request.note.key, sizeof(call->request.note.key));
	call_done(call, NULL, NULL, -1);
}

int audit_notes_call(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.note.subject);
	TEXT_SEAL(call->request.note.key);
	if (call->request.note.kind >= NOTE_COUNT)
		return fail(err, ERR_INVALID, "there is no such note");
	if (kinds[call->request.note.kind].log == AUDIT_ACTIONS && held_count < HELD_MAX &&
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

static bool is_same_rule(const struct policy_rule *a, const struct policy_rule *b)
{
	return a->has_network == b->has_network && a->network == b->network &&
	       a->prefix_len == b->prefix_len && a->protocols == b->protocols &&
	       a->port_first == b->port_first && a->port_last == b->port_last &&
	       a->opaque == b->opaque && strcmp(a->name, b->name) == 0 &&
	       strcmp(a->methods, b->methods) == 0 && strcmp(a->path, b->path) == 0;
}

static void note_missing(struct event_source source, const char *action, bool of_denials,
			 const struct policy *from, const struct policy *in)
{
	const struct policy_rule *rules = of_denials ? from->deny : from->allow;
	const struct policy_rule *others = of_denials ? in->deny : in->allow;
	const uint32_t count = of_denials ? from->deny_count : from->allow_count;
	const uint32_t other_count = of_denials ? in->deny_count : in->allow_count;

	for (uint32_t i = 0; i < count; i++) {
		AUTO_FREE char *detail = NULL;
		char text[POLICY_RULE_TEXT_SIZE];
		bool is_kept = false;

		for (uint32_t j = 0; j < other_count && !is_kept; j++)
			is_kept = is_same_rule(&rules[i], &others[j]);
		if (is_kept)
			continue;
		policy_format_rule(&rules[i], text);
		detail = xasprintf("%s %s", of_denials ? "deny" : "allow", text);
		audit_add(AUDIT_ACTIONS, source, action, detail);
	}
}

void audit_notes_rules(const char *team, const char *actor, const struct policy *old,
		       const struct policy *new)
{
	const struct event_source source = { team, actor, team, false };

	for (int of_denials = 0; of_denials < 2; of_denials++) {
		note_missing(source, "rule.removed", of_denials, old, new);
		note_missing(source, "rule.added", of_denials, new, old);
	}
}
