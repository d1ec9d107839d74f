#include "control.h"

#include "identity.h"
#include "testing.h"

/* Stand-ins, since the real ones would set this machine's clock and name. */
static struct {
	uint64_t unix_ns;
	uint8_t entropy[GUEST_ENTROPY_LEN];
	char id[64];
} given;

int identity_set_clock(uint64_t unix_ns, UNUSED struct error *err)
{
	given.unix_ns = unix_ns;
	return 0;
}

int identity_reseed(const uint8_t entropy[GUEST_ENTROPY_LEN], UNUSED struct error *err)
{
	memcpy(given.entropy, entropy, GUEST_ENTROPY_LEN);
	return 0;
}

int identity_adopt(const char *id, UNUSED struct error *err)
{
	bool is_new = strcmp(id, given.id) != 0;

	TEXT_COPY(given.id, id);
	return is_new;
}

static const char entropy[] = "0123456789abcdef0123456789ABCDEF";

static void renew(struct peer *control, const char *id)
{
	control->begun = frame_begin(&control->out, FRAME_RENEW);
	buf_u64(&control->out, 1234);
	buf_add(&control->out, entropy, GUEST_ENTROPY_LEN);
	buf_text(&control->out, id);
	peer_end(control);
	peer_expect(control, FRAME_OK);
}

static enum frame_type first_log_frame(void)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_LOGS);

	peer_end(&peer);
	return peer_next(&peer).type;
}

TEST(only_a_new_identity_forgets_the_past)
{
	AUTO_PEER struct peer control = peer_connect(control_accept);

	renew(&control, "first");
	assert_int_equal(given.unix_ns, 1234);
	assert_memory_equal(given.entropy, entropy, GUEST_ENTROPY_LEN);
	run_command((struct start){ .script = "true" });
	renew(&control, "first");
	assert_int_equal(first_log_frame(), FRAME_LOG);
	renew(&control, "second");
	assert_int_equal(first_log_frame(), FRAME_END);
}

static void assert_only_variable(const char *expected)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_VARIABLES);
	struct text_list env;
	struct frame reply;

	peer_end(&peer);
	reply = peer_next(&peer);
	assert_int_equal(reply.type, FRAME_VARIABLE_LIST);
	env = reader_list(&reply.payload);
	assert_int_equal(env.count, 1);
	assert_string_equal(reader_text(&env.items), expected);
}

TEST(commands_get_what_was_configured)
{
	AUTO_PEER struct peer control = peer_connect(control_accept);
	AUTO_FREE char *self = xasprintf("%u", geteuid());
	struct outcome result;

	control.begun = frame_begin(&control.out, FRAME_CONFIGURE);
	buf_u64(&control.out, 5678);
	buf_text(&control.out, self);
	buf_text(&control.out, "/usr");
	add_texts(&control.out, LIST("MODE=ci"));
	peer_end(&control);
	peer_expect(&control, FRAME_OK);

	assert_int_equal(given.unix_ns, 5678);
	result = run_command((struct start){ .script = "echo $MODE $PWD" });
	assert_string_equal(result.out, "ci /usr\n");
	assert_only_variable("MODE=ci");
}

TEST(the_stream_outlives_a_bad_request)
{
	AUTO_PEER struct peer control = peer_connect(control_accept);

	peer_send(&control, FRAME_RENEW, "short", 5);
	peer_expect_error(&control, ERR_INVALID, "malformed");
	peer_send(&control, FRAME_START, NULL, 0);
	peer_expect_error(&control, ERR_UNSUPPORTED, "unknown");
	renew(&control, "third");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_new_identity_forgets_the_past),
		cmocka_unit_test(commands_get_what_was_configured),
		cmocka_unit_test(the_stream_outlives_a_bad_request),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
