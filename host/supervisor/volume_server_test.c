#include "volume_server.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static unsigned event_count;

void event_emit(UNUSED struct event_source source, const char *action, UNUSED const char *fmt, ...)
{
	assert_string_equal(action, "volume.failed");
	event_count++;
}

void mount_rejoin(UNUSED const char *volume)
{
}

int volume_open_file(UNUSED const char *id, UNUSED int file, UNUSED struct error *cause)
{
	return -1;
}

static void a_gate_that_was_shut_is_reported_and_replaced(UNUSED void **state)
{
	struct volume volume = { 0 };
	AUTO_FD int old = -1, stream = -1, accepted = -1;

	assert_ok(loop_open(&err));
	old = dup(volume_server_gate(&volume, &err));
	watch_stop(&volume.server->demand);
	rest(volume.server, NULL);
	assert_int_equal(event_count, 0);

	shutdown(volume.server->far_end, SHUT_RD);
	rest(volume.server, NULL);
	assert_int_equal(event_count, 1);
	assert_int_equal(poll(&(struct pollfd){ old, 0, 0 }, 1, 0), 1); /* so api asks again */
	assert_int_equal(poll(&(struct pollfd){ volume.server->far_end, POLLIN, 0 }, 1, 0), 0);
	stream = gate_connect(volume_server_gate(&volume, &err), SOCK_STREAM);
	accepted = gate_accept(volume.server->far_end);
	assert_true(stream >= 0 && accepted >= 0);
	volume_server_free(volume.server);
	loop_close();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gate_that_was_shut_is_reported_and_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
