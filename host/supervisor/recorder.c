/*
 * recorder.c - the kernel's records say only what it did; the evaluator names the rule.
 * Runs in: supervisor. A record holds numbers that a guest chose, and none of its bytes.
 */
#include "recorder.h"

#include <bpf/libbpf.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "audit_notes.h"
#include "datapath.h"
#include "egress.h"
#include "job.h"
#include "lib/log.h"
#include "lib/loop.h"

#define RECORDS_PER_TURN 128
#define RECORDS_PER_DRAIN 65536 /* more than the ring holds */
#define SWEEP_MS 2000

static const char *const reasons[OUTCOME_COUNT] = {
	[OUTCOME_APPLIANCE] = RULE_APPLIANCE,
	[OUTCOME_SPOOFED] = "default: its source address is not the guest's",
	[OUTCOME_UNSUPPORTED] = "default: only plain IPv4 with TCP, UDP or an ICMP echo passes",
	[OUTCOME_NO_ROUTE] = "fault: the appliance has no route to it",
	[OUTCOME_FLOW_LIMIT] = "limit: the sandbox has as many open flows as it may",
	[OUTCOME_RATE_LIMIT] = "limit: the sandbox opens flows too fast",
	[OUTCOME_TABLE_FULL] = "fault: the appliance can track or record no more flows",
	[OUTCOME_NO_PROXY] = "fault: the team's proxy has no listener",
	[OUTCOME_POLICY_CHANGED] = "changed: the flow was cut when its policy changed",
};

static struct ring_buffer *ring;
static struct watch ring_watch;

static struct {
	struct timer timer;
	struct job job;
	bool running, wanted;
	int left;
} sweep;

static int expire(UNUSED struct job *job, struct error *err)
{
	sweep.left = datapath_expire(err);
	return sweep.left;
}

static void want_sweep(void);

static void on_swept(UNUSED struct job *job, const struct error *failure)
{
	sweep.running = false;
	if (failure)
		log_line("%s", failure->text);
	if (sweep.left || sweep.wanted)
		want_sweep();
}

static void start_sweep(UNUSED struct timer *timer)
{
	sweep.running = true;
	sweep.wanted = false;
	job_start(&sweep.job, expire, on_swept);
}

/* Sweeps go on only while there are flows, so an idle appliance stays idle. */
static void want_sweep(void)
{
	sweep.wanted = true;
	if (!sweep.running && !timer_active(&sweep.timer))
		timer_start(&sweep.timer, SWEEP_MS, start_sweep);
}

static void keep(struct attachment *attachment, struct control_flow *flow)
{
	flow_log_add(&attachment->log, flow);
	audit_notes_flow(attachment->tenant->team, attachment->id, flow);
	TEXT_COPY(flow->sandbox, attachment->id);
	flow_log_add(&attachment->tenant->log, flow);
}

static void note_unrecorded(struct attachment *attachment, uint32_t total)
{
	struct control_flow flow = { .kind = FLOW_UNRECORDED,
				     .count = total - attachment->unrecorded };

	if ((int32_t)flow.count <= 0)
		return;
	attachment->unrecorded = total;
	TEXT_COPY(flow.rule, "limit: refusals came too fast to be recorded each");
	keep(attachment, &flow);
}

static void name_rule(const struct attachment *attachment, const struct flow_record *record,
		      struct control_flow *flow)
{
	const struct policy_question question = { .address = flow->address,
						  .protocol = flow->protocol,
						  .port = flow->port };
	const char *reason = record->outcome < OUTCOME_COUNT ? reasons[record->outcome] : "";
	struct policy_answer answer;

	if (reason || record->inbound) {
		TEXT_COPY(flow->rule, reason ? reason : "sandbox mapping");
		return;
	}
	answer = policy_decide(attachment->tenant->ceiling.policy, attachment_request(attachment),
			       &question);
	TEXT_COPY(flow->rule, answer.allowed == flow->allowed
				      ? answer.rule
				      : "the policy that has just been replaced");
}

static int on_record(UNUSED void *context, void *bytes, UNUSED size_t len)
{
	const struct flow_record *record = bytes;
	struct attachment *attachment = attachment_of_peer(ntohl(record->peer));
	struct control_flow flow = {
		.kind = record->inbound ? FLOW_INBOUND : FLOW_DIRECT,
		.allowed = record->outcome == OUTCOME_ALLOWED,
		.protocol = record->protocol == IPPROTO_TCP    ? POLICY_TCP
			    : record->protocol == IPPROTO_UDP  ? POLICY_UDP
			    : record->protocol == IPPROTO_ICMP ? POLICY_ICMP
							       : 0,
		.port = ntohs(record->port),
		.address = ntohl(record->remote),
	};

	if (flow.allowed)
		want_sweep();
	if (!attachment)
		return 0;
	note_unrecorded(attachment, record->unrecorded);
	name_rule(attachment, record, &flow);
	keep(attachment, &flow);
	return 0;
}

static void on_ring(UNUSED struct watch *watch, UNUSED uint32_t events)
{
	ring_buffer__consume_n(ring, RECORDS_PER_TURN);
}

int recorder_start(struct error *err)
{
	ring = ring_buffer__new(datapath_map(MAP_RECORDS), on_record, NULL, NULL);
	if (!ring)
		return fail_errno(err, "open the ring of flow records");
	want_sweep();
	return watch_start(&ring_watch, datapath_map(MAP_RECORDS), EPOLLIN, on_ring, err);
}

void recorder_drain(struct tenant *tenant)
{
	if (ring)
		ring_buffer__consume_n(ring, RECORDS_PER_DRAIN);
	egress_drain(tenant->egress);
}

void recorder_settle(struct attachment *attachment)
{
	const __be32 peer = htonl(attachment->peer);
	struct binding binding;

	recorder_drain(attachment->tenant);
	if (datapath_get(MAP_BINDINGS, &peer, &binding))
		note_unrecorded(attachment, binding.unrecorded);
}

void recorder_take(void *tenant, uint32_t peer, struct control_flow *flow)
{
	struct attachment *attachment = attachment_of_peer(peer);

	if (attachment && attachment->tenant == tenant)
		keep(attachment, flow);
}
