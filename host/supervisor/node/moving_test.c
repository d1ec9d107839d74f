/*
 * moving_test.c - a drain's decisions. The test plays the pause, the store and the other node.
 */
#include "clock_testing.h"

#define call_done played_done
#define call_fail played_fail
#define dispatch played_dispatch
#define fleet_at played_at
#define fleet_count played_count
#define fleet_is_own played_is_own
#define fleet_own played_own
#define fleet_place played_place
#define holding_read played_read
#define mirror_check played_check
#define mirror_find played_find
#define mirror_sync played_sync
#define pause_seconds_until played_seconds
#define pause_unasked played_pause
#define pause_undo played_undo
#define peer_ask played_ask
#define sharing_await played_await
#define sharing_count_unshared played_unshared
#define usage_admit_capture played_admit_capture
#define usage_admit_guest played_admit_guest
#define whereabouts_of played_whereabouts
#include "node/moving.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"
#include "quiet_testing.h"

#define LIFE_S 600

static const struct error no_room = { ERR_EXHAUSTED, "no room" };
static struct node nodes[2], *const own = &nodes[0], *const other = &nodes[1];

static struct {
	bool is_stored, is_full;
	size_t pauses, dispatched, refused, done, undone;
	struct sharing_waiter *sharing;
	struct mirror_waiter *syncing;
	struct question *question;
	struct control_request request;
	const struct node *asked;
} seen;

void played_done(UNUSED struct call *call, UNUSED struct control_reply *reply,
		 UNUSED const struct buf *tail, UNUSED int fd)
{
	seen.done++;
}

void played_fail(UNUSED struct call *call, const struct error *failure)
{
	err = *failure;
	seen.refused++;
}

void played_dispatch(UNUSED struct call *call)
{
	seen.dispatched++;
}

struct node *played_at(size_t index)
{
	return &nodes[index];
}

size_t played_count(void)
{
	return ARRAY_LEN(nodes);
}

bool played_is_own(const struct node *node)
{
	return node == own;
}

struct node *played_own(void)
{
	return own;
}

struct node *played_place(struct wish *wish, struct error *failure)
{
	*failure = (struct error){ ERR_UNAVAILABLE, "no node can take it" };
	return *wish->refused[0] ? NULL : other;
}

struct berth played_read(UNUSED const struct etcd_entry *entry)
{
	return (struct berth){ .is_stored = true };
}

int played_check(UNUSED struct error *failure)
{
	return 0;
}

const struct etcd_entry *played_find(UNUSED enum kind kind, UNUSED const char *name)
{
	static const struct etcd_entry entry;

	return seen.is_stored ? &entry : NULL;
}

void played_sync(struct mirror_waiter *waiter)
{
	seen.syncing = waiter;
}

uint32_t played_seconds(uint64_t due_ms)
{
	return (uint32_t)((due_ms - uptime_ms) / 1000);
}

void played_pause(struct sandbox *sandbox, UNUSED pause_failed_fn *failed)
{
	seen.pauses++;
	TEXT_COPY(sandbox->record.saved, "first");
	sandbox_step(sandbox, EV_PAUSE);
}

void played_undo(UNUSED struct sandbox *sandbox, UNUSED struct call *call, UNUSED uint64_t due_ms)
{
	seen.undone++;
}

void played_ask(struct question *question, const struct node *node,
		const struct control_request *request, UNUSED struct reader tail, UNUSED int fd)
{
	TEXT_COPY(question->node, node->record.id);
	seen.question = question;
	seen.request = *request;
	seen.asked = node;
}

void played_await(UNUSED const struct sandbox *sandbox, struct sharing_waiter *waiter)
{
	seen.sharing = waiter;
}

uint32_t played_unshared(void)
{
	return 0;
}

int played_admit_capture(UNUSED const char *team, UNUSED struct error *failure)
{
	return 0;
}

int played_admit_guest(UNUSED uint32_t memory_mib, struct error *failure)
{
	*failure = no_room;
	return seen.is_full ? -1 : 0;
}

const struct node *played_whereabouts(UNUSED const char *id)
{
	return NULL;
}

static struct sandbox *run_one(void)
{
	struct sandbox *sandbox = sandbox_allocate();

	sandbox->record.info.memory_mib = 512;
	sandbox->record.due_ms = uptime_ms + LIFE_S * 1000UL;
	sandbox_step(sandbox, EV_ADOPT);
	return sandbox;
}

static bool tick(uint64_t later_ms)
{
	bool is_drained;

	uptime_ms += later_ms;
	is_drained = moving_tick();
	on_soon(NULL);
	return is_drained;
}

static void share_it(const struct error *failure)
{
	seen.is_stored = !failure;
	seen.sharing->done(seen.sharing, failure);
}

static void answer_as(const struct node *node, const struct error *failure)
{
	struct control_reply reply = { .kind = failure ? CONTROL_FAILED : CONTROL_DONE };

	assert_ptr_equal(seen.asked, node);
	seen.asked = NULL;
	reply.error = failure ? *failure : reply.error;
	seen.question->hear(seen.question, &reply, reader_of(NULL, 0), -1);
	if (!failure)
		seen.syncing->done(seen.syncing, NULL);
}

static int set_up(UNUSED void **state)
{
	static const struct membership self = { .node = "own" };

	membership = &self;
	memset(&seen, 0, sizeof(seen));
	*own = (struct node){ .record = { .id = "own", .is_draining = true } };
	*other = (struct node){ .candidate.load = { 8, 0, 8192, 8192 }, .record.id = "other" };
	problem = (struct error){ 0 };
	retry_ms = 0;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	LIST_EACH(move, &moves, struct move, link)
		finish(move);
	for (int each = SB_RUNNING; each <= SB_PAUSED; each++)
		SANDBOX_EACH(sandbox, each)
			sandbox_step(sandbox, EV_STOP);
	return 0;
}

static void a_sandbox_moves_with_what_is_left_of_its_time(UNUSED void **state)
{
	const struct sandbox *sandbox = run_one();
	struct call call = { 0 };

	assert_false(tick(0));
	assert_true(moving_defer(&call, sandbox->record.info.id));
	assert_false(tick(100000));
	share_it(NULL);
	assert_int_equal(seen.request.sandbox.timeout_s, LIFE_S - 100);
	assert_int_equal(seen.dispatched, 0);
	answer_as(other, NULL);
	assert_int_equal(seen.dispatched, 1);
	assert_true(tick(0));
}

static void none_is_paused_while_no_node_has_room(UNUSED void **state)
{
	run_one();
	other->candidate.load.memory_available_mib = 512;
	assert_false(tick(0));
	assert_int_equal(seen.pauses, 0);
	assert_fails(moving_check(&err), ERR_EXHAUSTED, "no other node has room");
	other->candidate.load.memory_available_mib = 1024;
	tick(0);
	assert_int_equal(seen.pauses, 1);
}

static void one_that_cannot_be_stored_is_resumed_here(UNUSED void **state)
{
	run_one();
	tick(0);
	share_it(&(struct error){ ERR_UNAVAILABLE, "S3 is out of reach" });
	answer_as(own, NULL);
	assert_fails(moving_check(&err), ERR_UNAVAILABLE, "S3 is out of reach");
}

static void one_that_no_node_resumes_is_tried_again_until_its_deadline(UNUSED void **state)
{
	const struct sandbox *sandbox = run_one();
	struct call call = { 0 };

	tick(0);
	moving_defer(&call, sandbox->record.info.id);
	share_it(NULL);
	for (int round = 0; round < 2; round++) {
		answer_as(other, &no_room);
		answer_as(own, &no_room);
		assert_int_equal(seen.dispatched, 1);
		assert_false(moving_defer(&call, sandbox->record.info.id));
		assert_fails(moving_check(&err), ERR_EXHAUSTED, "no node can resume it");
		assert_false(tick(round ? LIFE_S * 1000 : RESCUE_MS));
	}
	assert_null(seen.asked);
	assert_true(tick(0));
}

static void only_the_moves_own_pause_is_undone_and_its_own_node_has_room(UNUSED void **state)
{
	struct sandbox *sandbox = run_one();
	struct call call = { 0 };
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, "first");
	call.tail = buf_reader(&tail);
	TEXT_COPY(call.request.sandbox.id, sandbox->record.info.id);
	seen.is_full = true;
	tick(0);
	assert_ok(moving_call_resume(&call, &err));
	assert_int_equal(seen.undone, 1);
	finish(find(sandbox->record.info.id));
	assert_fails(moving_call_resume(&call, &err), ERR_EXHAUSTED, "no room");
	TEXT_COPY(sandbox->record.saved, "its owner's");
	assert_ok(moving_call_resume(&call, &err));
	assert_int_equal(seen.undone, 1);
	assert_int_equal(seen.done, 1);
}

static void only_so_many_move_at_once_and_only_so_many_calls_wait(UNUSED void **state)
{
	static struct call calls[129];
	const struct sandbox *first = run_one();

	for (int i = 0; i < 4; i++)
		run_one();
	tick(0);
	tick(0);
	assert_int_equal(seen.pauses, 4);
	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		assert_true(moving_defer(&calls[i], first->record.info.id));
	assert_int_equal(seen.refused, 1);
	assert_int_equal(err.kind, ERR_EXHAUSTED);
}

static void calls_that_wait_for_a_move_are_part_of_the_crowd(UNUSED void **state)
{
	static struct call calls[8][128], late[5];
	struct link queues[7];
	size_t counts[7] = { 0 };
	const struct sandbox *first = run_one(), *second = run_one();

	tick(0);
	for (size_t i = 0; i < ARRAY_LEN(queues); i++) {
		list_init(&queues[i]);
		for (size_t j = 0; j < 128; j++)
			assert_ok(operation_queue(&queues[i], &counts[i], &calls[i][j], &err));
	}
	for (size_t j = 0; j < 128; j++)
		moving_defer(&calls[7][j], first->record.info.id);
	for (size_t j = 0; j < ARRAY_LEN(late); j++)
		moving_defer(&late[j], second->record.info.id);
	assert_int_equal(seen.refused, 1);
	finish(find(first->record.info.id));
	moving_defer(&late[4], second->record.info.id);
	assert_int_equal(seen.refused, 1);
	for (size_t i = 0; i < ARRAY_LEN(queues); i++)
		while (counts[i])
			operation_dequeue(&queues[i], &counts[i]);
}

static void a_report_tells_what_a_drain_would_drop_or_leave(UNUSED void **state)
{
	struct sandbox *mounting = run_one();
	struct node_report report = { 0 };

	run_one()->history_size.others_mib = mounting->history_size.others_mib = 1;
	run_one()->history_size.root_mib = 1;
	buf_u32(&mounting->profile.parts[PART_MOUNTS], 0);
	moving_count(&report);
	assert_int_equal(report.pinned, 1);
	assert_int_equal(report.checkpointed, 1);
	tick(0);
	assert_int_equal(seen.pauses, 2);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_sandbox_moves_with_what_is_left_of_its_time),
		CASE(none_is_paused_while_no_node_has_room),
		CASE(one_that_cannot_be_stored_is_resumed_here),
		CASE(one_that_no_node_resumes_is_tried_again_until_its_deadline),
		CASE(only_the_moves_own_pause_is_undone_and_its_own_node_has_room),
		CASE(only_so_many_move_at_once_and_only_so_many_calls_wait),
		CASE(calls_that_wait_for_a_move_are_part_of_the_crowd),
		CASE(a_report_tells_what_a_drain_would_drop_or_leave),
	};

	for (int state = 0; state < SB_STATE_COUNT; state++)
		list_init(sandbox_list(state));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
