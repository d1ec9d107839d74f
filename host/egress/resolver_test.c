#include "resolver.h"

#include "testing.h"

static struct dns_addresses addresses;
static uint8_t reply[NS_PACKETSZ];

static int send_query(const struct buf *query)
{
	int fd = address_connect(SOCK_DGRAM, DIALLED, DNS_PORT, &err);

	assert_int_equal(send(fd, query->data, query->len, 0), query->len);
	return fd;
}

static struct reader receive_reply(int fd)
{
	ssize_t len;

	UNTIL((len = recv(fd, reply, sizeof(reply), 0)) > 0);
	close(fd);
	return reader_of(reply, (size_t)len);
}

static int ask(const char *name, uint16_t type)
{
	AUTO_BUF struct buf query = { 0 };
	struct reader answer;

	dns_write_query(&query, name, type);
	answer = receive_reply(send_query(&query));
	assert_true(dns_answers(answer, &query));
	assert_memory_equal(answer.at + NS_HFIXEDSZ, query.data + NS_HFIXEDSZ,
			    query.len - NS_HFIXEDSZ);
	return dns_read_reply(answer, &addresses);
}

static void assert_heard(const char *names)
{
	assert_string_equal(bytes_as_text(&world.heard), names);
}

TEST(only_allowed_names_reach_the_resolver)
{
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("other.test", ns_t_a), ns_r_nxdomain);
	assert_int_equal(ask("notallowed.test", ns_t_txt), ns_r_nxdomain);
	assert_int_equal(ask("allowed.test.other.test", ns_t_a), ns_r_nxdomain);
	assert_int_equal(ask("odd!.allowed.test", ns_t_a), ns_r_nxdomain);
	assert_heard("");
	assert_string_equal(expect_flow(FLOW_LOOKUP, false, "no rule")->name, "other.test");

	assert_int_equal(ask("aLLoWed.Test", ns_t_a), ns_r_noerror);
	assert_int_equal(addresses.count, 1);
	assert_int_equal(addresses.list[0], ALLOWED);
	assert_heard("allowed.test ");
	assert_string_equal(expect_flow(FLOW_LOOKUP, true, "allow 1")->method, "A");
}

TEST(an_offline_sandbox_asks_nothing)
{
	world.request.offline = true;
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_nxdomain);
	assert_heard("");
}

TEST(ipv6_and_https_records_are_empty_and_other_types_are_relayed)
{
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("allowed.test", ns_t_aaaa), ns_r_noerror);
	assert_int_equal(ask("allowed.test", 65), ns_r_noerror);
	assert_int_equal(addresses.count, 0);
	assert_heard("");
	assert_int_equal(ask("Allowed.test", ns_t_txt), ns_r_noerror);
	assert_heard("allowed.test ");
}

TEST(an_answer_in_a_closed_range_is_withheld)
{
	world.allowed_is_at = CLOSED;
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_nxdomain);
	assert_int_equal(expect_flow(FLOW_LOOKUP, false, "special range")->address, CLOSED);
}

TEST(a_dead_resolver_is_passed_over_and_then_reported)
{
	world.ceiling.resolvers[0] = OTHER;
	world.ceiling.resolvers[1] = RESOLVER;
	world.ceiling.resolver_count = 2;
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_noerror);
	world.ceiling.resolver_count = 1;
	apply();
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_servfail);
	expect_flow(FLOW_LOOKUP, false, "no resolver answered");
}

TEST(a_requests_resolver_must_lie_within_the_ceiling)
{
	world.request.resolvers[world.request.resolver_count++] = RESOLVER;
	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_servfail);
	assert_heard("");
	allow((struct policy_rule){ AT(RESOLVER) });
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_noerror);
}

TEST(a_truncated_reply_is_fetched_over_tcp)
{
	AUTO_BUF struct buf query = { 0 }, whole = { 0 };
	int listener = server_at(RESOLVER, DNS_PORT), fd;
	struct stream *server;
	struct reader asked;

	world.truncates = true;
	allow((struct policy_rule){ NAMED("allowed.test") });
	dns_write_query(&query, "allowed.test", ns_t_a);
	fd = send_query(&query);
	server = server_accept(listener);
	UNTIL(dns_unframe(&server->in, &asked));
	world.allowed_is_at = OTHER;
	resolver_answer(asked, &whole);
	dns_frame(&server->out, &whole);
	assert_int_equal(dns_read_reply(receive_reply(fd), &addresses), ns_r_noerror);
	assert_int_equal(addresses.list[0], OTHER);
}

TEST(queries_over_tcp_are_answered_in_order)
{
	static const char *const names[] = { "allowed.test", "other.test", "allowed.test" };
	struct stream *guest;
	struct reader answer;
	int pair[2];

	allow((struct policy_rule){ NAMED("allowed.test") });
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	assert_ok(resolver_take_connection(team_guest(PEER), pair[0], &err));
	guest = new_stream(pair[1]);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_BUF struct buf query = { 0 };

		dns_write_query(&query, names[i], ns_t_a);
		dns_frame(&guest->out, &query);
	}
	guest->ending = true;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		UNTIL(dns_unframe(&guest->in, &answer));
		assert_int_equal(dns_read_reply(answer, &addresses),
				 i == 1 ? ns_r_nxdomain : ns_r_noerror);
		stream_consume(guest, NS_INT16SZ + answer.left);
	}
	expect_end(guest);
	assert_heard("allowed.test allowed.test ");
}

TEST(a_query_cut_short_anywhere_is_malformed)
{
	AUTO_BUF struct buf query = { 0 };

	allow((struct policy_rule){ NAMED("allowed.test") });
	dns_write_query(&query, "allowed.test", ns_t_a);
	while (--query.len >= NS_HFIXEDSZ)
		assert_int_equal(dns_read_reply(receive_reply(send_query(&query)), &addresses),
				 ns_r_formerr);
	assert_heard("");
}

TEST(nothing_is_forwarded_that_cannot_be_recorded)
{
	allow((struct policy_rule){ NAMED("allowed.test") });
	world.is_behind = true;
	while (link_record(team_guest(PEER), &(struct control_flow){ 0 }))
		continue;
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_servfail);
	assert_heard("");
	world.is_behind = false;
	UNTIL(world.unrecorded);
	assert_int_equal(world.unrecorded, 2); /* the record that found it full, and the lookup */
	assert_int_equal(ask("allowed.test", ns_t_a), ns_r_noerror);
}

TEST(behind_a_proxy_an_unknown_name_gets_the_stand_in)
{
	world.ceiling.proxy = (struct policy_proxy){ .kind = POLICY_PROXY_HTTP,
						     .host = "proxy.test",
						     .port = 3128 };
	allow((struct policy_rule){ .name = "far.test" });
	assert_int_equal(ask("far.test", ns_t_a), ns_r_noerror);
	assert_int_equal(addresses.list[0], EGRESS_STAND_IN_ADDRESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(only_allowed_names_reach_the_resolver),
		IN_A_WORLD(an_offline_sandbox_asks_nothing),
		IN_A_WORLD(ipv6_and_https_records_are_empty_and_other_types_are_relayed),
		IN_A_WORLD(an_answer_in_a_closed_range_is_withheld),
		IN_A_WORLD(a_dead_resolver_is_passed_over_and_then_reported),
		IN_A_WORLD(a_requests_resolver_must_lie_within_the_ceiling),
		IN_A_WORLD(a_truncated_reply_is_fetched_over_tcp),
		IN_A_WORLD(queries_over_tcp_are_answered_in_order),
		IN_A_WORLD(a_query_cut_short_anywhere_is_malformed),
		IN_A_WORLD(nothing_is_forwarded_that_cannot_be_recorded),
		IN_A_WORLD(behind_a_proxy_an_unknown_name_gets_the_stand_in),
	};

	return cmocka_run_group_tests(tests, seal_off, NULL);
}
