#include "guest_testing.h"

#include "sandbox_route.h"

static bool claims(const char *target, const char *headers)
{
	client_begin("GET", target, headers);
	return sandbox_route_claims(&world.req);
}

static void only_a_sandboxes_name_headers_or_paths_are_claimed(UNUSED void **state)
{
	assert_true(claims("/sandboxes", "host: 80-" ID ".example.test:8443\n"));
	assert_true(claims("/sandboxes", "e2b-sandbox-id: x\n"));
	assert_true(claims("/files?path=a", ""));
	assert_true(claims("/process.Process/List", ""));
	assert_true(claims("/sandboxes/x/connect", "e2b-sandbox-id: x\ne2b-sandbox-port: 80\n"));
	assert_false(
		claims("/sandboxes/x/connect", "e2b-sandbox-id: x\ne2b-sandbox-port: 49983\n"));
	assert_false(claims("/health", "host: api.example.test\n"));
	assert_false(claims("/filesystem", "host: 1-node.example.test\n"));
	assert_false(claims("/", "host: 10-0-0-1.example.test\n"));
	assert_false(claims("/", "host: 80-" ID "\n"));
	assert_false(claims("/", "host: x80-" ID ".example.test\n"));
}

static void the_host_wins_over_the_routing_headers(UNUSED void **state)
{
	client_request("GET", "/",
		       "host: 8080-ABCDEFGHIJKLMNOPQRSTU.example.test\n"
		       "e2b-sandbox-id: other\ne2b-sandbox-port: 1\n",
		       "");
	assert_string_equal(world.asked.open.id, ID);
	guest_expect_call(FRAME_DIAL, "h", 8080);
}

static void a_wrong_port_or_id_is_named(UNUSED void **state)
{
	static const char *const ports[] = { "0", "65536", "-1", "", "80x" };

	for (size_t i = 0; i < ARRAY_LEN(ports); i++) {
		AUTO_FREE char *headers = xasprintf(TO_ENVD "e2b-sandbox-port: %s\n", ports[i]);

		client_request("GET", "/", headers, "");
		assert_refused(400, "port must be a number");
	}
	client_request("GET", "/", "e2b-sandbox-port: 80\n", "");
	assert_refused(400, "E2b-Sandbox-Id");
	client_request("POST", "/process.Process/List", "", "{}");
	assert_refused(400, "no sandbox is named");
	client_request("GET", "/health", "e2b-sandbox-id: ../x\n", "");
	assert_refused(502, "was not found");
	assert_int_equal(world.questions, 0);
}

static void a_token_is_remembered_only_once_it_is_accepted(UNUSED void **state)
{
	for (int round = 0; round < 2; round++) {
		client_call("/process.Process/List", "{}");
		guest_expect_call(FRAME_PROCESSES, "");
	}
	assert_int_equal(world.questions, 1);
	for (int round = 0; round < 2; round++) {
		client_request("POST", "/process.Process/Start",
			       "e2b-sandbox-id: " ID "\nx-access-token: secre\n", "");
		assert_reply(401, "{'code':'unauthenticated','message':'wrong token'}");
	}
	assert_false(guest_is_called());
}

static void a_restart_of_the_supervisor_does_not_make_a_sandbox_look_dead(UNUSED void **state)
{
	world.restarts = 2;
	client_request("GET", "/health", "e2b-sandbox-id: " ID "\n", "");
	assert_int_equal(world.req.reply.status, 204);
	world.gone = true;
	client_request("GET", "/health", "e2b-sandbox-id: " ID "\n", "");
	assert_reply(502,
		     "{'code':502,'message':'sandbox " ID " was not found','sandboxId':'" ID "'}");
}

static void a_lost_call_says_whether_its_sandbox_has_ended(UNUSED void **state)
{
	client_call("/process.Process/List", "{}");
	assert_true(guest_is_called());
	guest_hang_up();
	assert_refused(503, "ended before the call was complete");

	client_call("/process.Process/List", "{}");
	assert_true(guest_is_called());
	world.gone = true;
	guest_hang_up();
	assert_refused(502, "was not found");
}

static void a_signature_covers_the_path_the_operation_the_user_and_the_expiry(UNUSED void **state)
{
	struct reader r;

	client_request(
		"POST",
		"/files?path=a+b&username=u&signature=right&signature_expiration=99999999999", "",
		"");
	r = buf_reader(&world.asked_tail);
	assert_string_equal(reader_text(&r), "a b:write:u:");
	assert_string_equal(reader_text(&r), ":99999999999");
	assert_string_equal(world.asked.open.id, "");
	guest_expect_call(FRAME_WRITE, "tti", "u", "a b", 0);

	/* The gate that this left gives no right to anything else. */
	client_request("GET", "/files?path=a&signature=wrong", "e2b-sandbox-id: " ID "\n", "");
	assert_refused(401, "wrong signature");
	client_request("GET", "/envs?signature=right", "e2b-sandbox-id: " ID "\n", "");
	assert_refused(401, "wrong token");
	client_request("GET", "/files?path=a&signature=right&signature_expiration=1", "", "");
	assert_refused(401, "expired");
	client_request("GET", "/files?path=a&signature=right&username=u:write:", "", "");
	assert_refused(401, "username");
	client_request("GET", "/files?path=a", "", "");
	assert_refused(401, "missing");
	assert_false(guest_is_called());
}

static void unknown_routes_are_named_and_preflights_answered(UNUSED void **state)
{
	client_call("/process.Process/Dance", "{}");
	assert_reply(
		501,
		"{'code':'unimplemented','message':'/process.Process/Dance is not supported'}");
	client_request("DELETE", "/files", TO_ENVD, "");
	assert_refused(405, "DELETE");
	assert_header("allow", "GET, HEAD, POST");
	client_request("GET", "/sandboxes?secret", TO_ENVD, "");
	assert_reply(404, "{'code':404,'message':'a sandbox has no route GET /sandboxes'}");
	client_request("OPTIONS", "/health",
		       "origin: https://a.test\naccess-control-request-headers: e2b-sandbox-id\n",
		       "");
	assert_int_equal(world.req.reply.status, 204);
	assert_header("access-control-allow-origin", "*");
	assert_header("access-control-allow-headers", "e2b-sandbox-id");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(only_a_sandboxes_name_headers_or_paths_are_claimed),
		world_test(the_host_wins_over_the_routing_headers),
		world_test(a_wrong_port_or_id_is_named),
		world_test(a_token_is_remembered_only_once_it_is_accepted),
		world_test(a_restart_of_the_supervisor_does_not_make_a_sandbox_look_dead),
		world_test(a_lost_call_says_whether_its_sandbox_has_ended),
		world_test(a_signature_covers_the_path_the_operation_the_user_and_the_expiry),
		world_test(unknown_routes_are_named_and_preflights_answered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
