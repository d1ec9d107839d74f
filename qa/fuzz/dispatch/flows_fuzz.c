/*
 * flows_fuzz.c - what the supervisor hears from a subverted `egress`. Its records reach the logs of
 * its own team's sandboxes alone, and read back printable. Whoever waits for a change is told once,
 * in order, and only when `egress` has answered for that change or is dead.
 *
 *   D                          a guest sends something, so `egress` is needed
 *   R  u8 peer, u8 kind, u8 allowed, u8 protocol, u16 port, u32 address, u32 count,
 *      strings sandbox, name, method, path, rule, secrets
 *                              a record: of our sandbox (1), of the other team's (2), or of none
 *   S  u8 kind, u32 serial     a report with no record
 *   W  u8 KiB                  the supervisor sends an order of that size, and waits for it
 *   Q                          the team becomes idle, or busy again
 *
 * It has the steps of puppets.h too.
 */
#include "lib/test.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "appliance.h"
#include "attachment.h"
#include "common/args.h"
#include "common/target.h"
#include "egress.h"
#include "puppets.h"
#include "recorder.h"

#define WAITERS_MAX 16

enum { OUR_PEER = 1, THEIR_PEER };

static struct attachment ours = { .id = OUR_NAME }, theirs = { .id = THEIR_NAME };
static struct egress *egress;
static int demand;
static struct egress_waiter waiters[WAITERS_MAX];
static size_t waiter_count, told_count;
static uint32_t claimed; /* the highest serial that any `egress` has answered */
static bool is_idle;

WRAP(int, proxy_route_listen, UNUSED uint32_t number, int type, UNUSED struct error *failure)
{
	return type == SOCK_STREAM ? dup(demand) : eventfd(0, 0);
}

WRAP(struct attachment *, attachment_of_peer, uint32_t peer)
{
	return peer == OUR_PEER ? &ours : peer == THEIR_PEER ? &theirs : NULL;
}

static void brief(UNUSED void *tenant)
{
	eventfd_read(demand, &(eventfd_t){ 0 });
}

static void say(const struct egress_report *report)
{
	if (report->kind == EGRESS_SYNCED)
		claimed = MAX(claimed, report->serial);
	puppets_say(PUPPET_EGRESS, report, sizeof(*report), NULL);
}

static void say_record(struct reader args)
{
	struct egress_report report = { EGRESS_FLOW, .peer = reader_u8(&args) };
	struct control_flow *flow = &report.flow;

	flow->kind = reader_u8(&args);
	flow->allowed = reader_u8(&args);
	flow->protocol = reader_u8(&args);
	flow->port = reader_u16(&args);
	flow->address = reader_u32(&args);
	flow->count = reader_u32(&args);
	ARGS_FILL(&args, flow->sandbox);
	ARGS_FILL(&args, flow->name);
	ARGS_FILL(&args, flow->method);
	ARGS_FILL(&args, flow->path);
	ARGS_FILL(&args, flow->rule);
	ARGS_FILL(&args, flow->secrets);
	say(&report);
}

static void say_other(struct reader args)
{
	struct egress_report report = { .kind = reader_u8(&args) };

	report.serial = reader_u32(&args);
	say(&report);
}

static void on_told(struct egress_waiter *waiter)
{
	assert_ptr_equal(waiter, &waiters[told_count++]);
	assert_true(!puppets_count(PUPPET_EGRESS) || waiter->serial <= claimed);
}

static void send_order(struct reader args)
{
	const size_t len = reader_u8(&args) * KIB % (EGRESS_MESSAGE_MAX - KIB);
	AUTO_BUF struct buf tail = { 0 };

	memset(buf_reserve(&tail, len + 1), 0, len);
	tail.len = len;
	egress_send(egress, &(struct egress_order){ .op = EGRESS_SECRET }, &tail);
	egress_await(egress, &waiters[waiter_count++], on_told);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'D')
		assert_ok(eventfd_write(demand, 1));
	else if (op == 'R')
		say_record(args);
	else if (op == 'S')
		say_other(args);
	else if (op == 'W' && waiter_count < WAITERS_MAX)
		send_order(args);
	else if (op == 'Q')
		egress_set_idle(egress, is_idle = !is_idle);
	if (op == 'r' && args.left == 1 + sizeof(struct egress_report))
		claimed = UINT32_MAX;
	puppets_step(op, args);
}

/* Only the team's log names the sandbox. */
static void check_record(const struct control_flow *flow, void *sandbox)
{
	assert_in_range(flow->kind, 0, FLOW_KIND_COUNT - 1);
	appliance_check_text(flow->sandbox, sizeof(flow->sandbox));
	assert_string_equal(flow->sandbox, sandbox);
	appliance_check_text(flow->name, sizeof(flow->name));
	appliance_check_text(flow->method, sizeof(flow->method));
	appliance_check_text(flow->path, sizeof(flow->path));
	appliance_check_text(flow->rule, sizeof(flow->rule));
	appliance_check_text(flow->secrets, sizeof(flow->secrets));
}

static void check_and_delete(struct flow_log *log, const char *id)
{
	AUTO_FREE char *path = xasprintf(RUN_DIR "/flows/%s", log->name);
	AUTO_FREE char *named = xstrdup(*id ? "" : OUR_NAME);

	flow_log_read(OUR_NAME, id, 0, FLOWS_KEPT, check_record, named);
	drop_fd(&log->fd);
	unlink(path);
}

static void on_gone(UNUSED void *tenant)
{
	assert_non_null(egress);
	egress = NULL;
}

static void setup(void)
{
	static const struct puppet_hooks no_hooks;
	static const struct egress_hooks hooks = { brief, recorder_take };

	appliance_setup();
	appliance_enter();
	puppets_setup(&no_hooks);
	assert_ok(egress_setup(&hooks, &err));
	ours.tenant = tenant_of(OUR_NAME, &err);
	theirs.tenant = tenant_of(THEIR_NAME, &err);
	appliance_leave();
}

static void begin(void)
{
	appliance_enter();
	assert_ok(demand = eventfd(0, EFD_NONBLOCK));
	ours.log = flow_log_of(OUR_NAME, OUR_NAME);
	ours.tenant->log = flow_log_of(OUR_NAME, "");
	theirs.log = flow_log_of(THEIR_NAME, THEIR_NAME);
	memset(waiters, 0, sizeof(waiters));
	waiter_count = told_count = claimed = 0;
	is_idle = false;
	assert_non_null(egress = egress_new(0, OUR_NAME, ours.tenant, &err));
}

static void end(void)
{
	egress_free(egress, on_gone);
	puppets_wait_out();
	assert_null(egress);
	assert_int_equal(told_count, waiter_count);
	assert_int_equal(theirs.log.last + theirs.tenant->log.last, 0);
	assert_int_equal(ours.log.last, ours.tenant->log.last);
	check_and_delete(&ours.log, OUR_NAME);
	check_and_delete(&ours.tenant->log, "");
	close(demand);
	puppets_end();
	appliance_leave();
}

const struct target target = { setup, begin, step, end };
