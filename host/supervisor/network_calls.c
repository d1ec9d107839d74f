/*
 * network_calls.c - requests about one sandbox's network.
 * Runs in: supervisor.
 */
#include <string.h>

#include "audit_policy.h"
#include "event.h"
#include "handlers.h"
#include "recorder.h"
#include "request.h"
#include "settle.h"
#include "uplink.h"

static struct attachment *find_own(const struct call *call, char id[SANDBOX_ID_SIZE],
				   struct error *err)
{
	const struct sandbox *sandbox;
	struct attachment *attachment;

	id[SANDBOX_ID_SIZE - 1] = '\0';
	sandbox = sandbox_find(id, call->key.team_id, err);
	attachment =
		sandbox && vm_exists(&sandbox->vm) ? attachment_of_slot(sandbox->vm.slot) : NULL;
	if (sandbox && !attachment)
		error_set(err, ERR_CONFLICT, "sandbox %s is paused: resume it first", id);
	return attachment;
}

static struct policy *open_request_of(const struct sandbox *sandbox, struct error *err)
{
	const struct buf *sealed = &sandbox->profile.parts[PART_NETWORK];

	return sealed->len ? request_open(sandbox->record.team, sealed, err)
			   : policy_decode(reader_of(NULL, 0), POLICY_REQUEST, err);
}

/* Of a sandbox that is running or paused. */
static struct policy *open_request(const struct call *call, char id[SANDBOX_ID_SIZE],
				   struct error *err)
{
	const struct sandbox *sandbox;

	id[SANDBOX_ID_SIZE - 1] = '\0';
	sandbox = sandbox_find(id, call->key.team_id, err);
	return sandbox ? open_request_of(sandbox, err) : NULL;
}

int network_call_describe(struct call *call, const struct sandbox *sandbox, struct error *err)
{
	AUTO_POLICY struct policy *request = open_request_of(sandbox, err);
	AUTO_BUF struct buf tail = { 0 };

	if (!request)
		return -1;
	policy_encode_public(request, &tail);
	call_done(call, NULL, &tail, -1);
	return 0;
}

int network_call_get(struct call *call, struct error *err)
{
	const struct sandbox *sandbox;

	TEXT_SEAL(call->request.sandbox.id);
	sandbox = sandbox_find(call->request.sandbox.id, call->key.team_id, err);
	return sandbox ? network_call_describe(call, sandbox, err) : -1;
}

static void swap(struct buf *a, struct buf *b)
{
	const struct buf was = *a;

	*a = *b;
	*b = was;
}

/* It is on record before it is in force, so a new supervisor never goes back to a wider one. */
static int change(struct call *call, struct attachment *attachment, const struct policy *request,
		  struct error *err)
{
	struct tenant *tenant = attachment->tenant;
	struct sandbox *sandbox = sandbox_find(attachment->id, NULL, err);
	const struct event_source source = { tenant->team, call->key.id, attachment->id, false };
	struct buf *kept = &sandbox->profile.parts[PART_NETWORK];
	AUTO_BUF struct buf other = { 0 };

	if (request_seal(tenant->team, request, &other, err) < 0)
		return -1;
	swap(kept, &other);
	if (sandbox_record(sandbox, err) < 0) {
		swap(kept, &other);
		return -1;
	}
	audit_policy_change(source, attachment_request(attachment), request);
	if (network_change(attachment->slot, kept, err) < 0)
		return -1;
	event_emit(source, "sandbox.network", "its network policy was changed");
	settle(call, NULL, NULL, tenant, false);
	return 0;
}

static void copy_mappings(struct policy *to, const struct policy *from)
{
	to->mapping_count = from->mapping_count;
	memcpy(to->mappings, from->mappings, sizeof(to->mappings));
}

int network_call_set(struct call *call, struct error *err)
{
	struct attachment *attachment = find_own(call, call->request.sandbox.id, err);
	AUTO_POLICY struct policy *request =
		attachment ? policy_decode(call->tail, POLICY_REQUEST, err) : NULL;
	const struct policy *old;

	if (!request || request_check(attachment->tenant, request, err) < 0)
		return -1;
	old = attachment_request(attachment);
	copy_mappings(request, old);
	request->grant_count = old->grant_count;
	memcpy((void *)request->grants, (const void *)old->grants, sizeof(request->grants));
	return change(call, attachment, request, err);
}

int network_call_map(struct call *call, struct error *err)
{
	struct attachment *attachment = find_own(call, call->request.sandbox.id, err);
	AUTO_POLICY struct policy *asked =
		attachment ? policy_decode(call->tail, POLICY_REQUEST, err) : NULL;
	struct policy request;

	if (!asked ||
	    request_check_mappings(attachment->tenant, asked, attachment->peer, err) < 0 ||
	    network_check_kept_ports(asked, err) < 0)
		return -1;
	request = *attachment_request(attachment);
	copy_mappings(&request, asked);
	return change(call, attachment, &request, err);
}

static void send_flow(const struct control_flow *flow, void *call)
{
	call_item(call, &(struct control_reply){ .flow = *flow }, NULL);
}

/* A sandbox that sent nothing has no log, but its events tell that it was the team's. */
static bool is_remembered(const char *team, const char *id)
{
	const struct control_event *event;

	for (size_t i = 0; (event = event_at(i)); i++)
		if (strcmp(event->subject, id) == 0 && strcmp(event->team, team) == 0)
			return true;
	return false;
}

int network_call_log(struct call *call, struct error *err)
{
	const char *team = call->key.team_id, *id = call->request.flows.id;
	struct attachment *attachment = find_own(call, call->request.flows.id, err);
	int more;

	if (attachment)
		recorder_settle(attachment);
	more = flow_log_read(team, id, call->request.flows.after, call->request.flows.limit,
			     send_flow, call);
	if (more < 0 && !sandbox_find(id, team, err) && !is_remembered(team, id))
		return -1;
	call_done(call, &(struct control_reply){ .page = { .more = more > 0 } }, NULL, -1);
	return 0;
}

int network_call_team_log(struct call *call, struct error *err)
{
	__typeof__(call->request.flows) *asked = &call->request.flows;
	const struct tenant *tenant;
	int more;

	TEXT_SEAL(asked->team);
	tenant = tenant_call_find(call, asked->team, err);
	if (!tenant)
		return -1;
	more = flow_log_read(tenant->team, "", asked->after, asked->limit, send_flow, call);
	call_done(call, &(struct control_reply){ .page = { .more = more > 0 } }, NULL, -1);
	return 0;
}

int network_call_explain(struct call *call, struct error *err)
{
	__typeof__(call->request.explain) *asked = &call->request.explain;
	AUTO_POLICY struct policy *request = open_request(call, asked->id, err);
	const struct tenant *tenant = request ? tenant_of(call->key.team_id, err) : NULL;
	struct control_reply reply = { .flow = { .kind = FLOW_DIRECT,
						 .protocol = asked->protocol,
						 .port = asked->port,
						 .address = asked->address } };
	struct policy_answer answer;

	if (!tenant)
		return -1;
	TEXT_SEAL(asked->name);
	TEXT_SEAL(asked->method);
	TEXT_SEAL(asked->path);
	answer = policy_decide(tenant->ceiling.policy, request,
			       &(struct policy_question){ asked->name, asked->address,
							  asked->protocol, asked->port,
							  *asked->method ? asked->method : NULL,
							  *asked->path ? asked->path : NULL });
	if (asked->address && uplink_is_own_address(asked->address))
		answer = (struct policy_answer){ .rule = RULE_APPLIANCE };
	if (*asked->name)
		reply.flow.kind = asked->protocol ? FLOW_PROXIED : FLOW_LOOKUP;
	reply.flow.allowed = answer.allowed;
	TEXT_COPY(reply.flow.name, asked->name);
	TEXT_COPY(reply.flow.method, asked->method);
	TEXT_COPY(reply.flow.path, asked->path);
	TEXT_COPY(reply.flow.rule, answer.rule);
	call_done(call, &reply, NULL, -1);
	return 0;
}
