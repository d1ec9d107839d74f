#include "datapath_testing.h"
#include "lib/clock.h"
#include "uplink.h"

static void assert_closed(uint32_t address)
{
	assert_true(was_refused(from_guest(SYN(address, 443))));
	assert_true(was_refused(from_guest(UDP(.to = address, .from_port = 9, .to_port = 123))));
	assert_true(was_refused(from_guest(ICMP(ICMP_ECHO, .to = address, .from_port = 9))));
}

static void a_team_with_no_policy_reaches_nothing(UNUSED void **state)
{
	struct frame reset;

	CEILING(.allow_count = 0);
	assert_closed(SERVER);
	reset = from_guest(SYN(SERVER, 80));
	assert_int_equal(FROM(&reset), SERVER);
	assert_int_equal(TO_PORT(&reset), GUEST_PORT);
	assert_int_equal(get(&reset, TRANSPORT_AT + 8, 4), 1001);
	assert_recorded(false, "team default");
	assert_int_equal(last_record().address, SERVER);
	assert_int_equal(last_record().port, 80);
}

static void special_ranges_stay_closed_under_allow_all(UNUSED void **state)
{
	static const char *const closed[] = {
		"0.0.0.0/8",	 "10.0.0.0/8",	   "100.64.0.0/10",   "127.0.0.0/8",
		"168.63.129.16", "169.254.0.0/16", "169.254.169.254", "172.16.0.0/12",
		"192.0.0.0/24",	 "192.88.99.0/24", "192.168.0.0/16",  "198.18.0.0/15",
		"224.0.0.0/4",	 "240.0.0.0/4",	   "100.100.100.200",
	};
	static const uint32_t beside[] = {
		DOTTED(9, 255, 255, 255),   DOTTED(11, 0, 0, 0),    DOTTED(172, 15, 255, 255),
		DOTTED(172, 32, 0, 0),	    DOTTED(169, 255, 0, 0), DOTTED(192, 169, 0, 0),
		DOTTED(223, 255, 255, 255), DOTTED(100, 128, 0, 0),
	};

	REQUEST(.allow_count = 1, .allow = { network("10.0.0.0/8") });
	for (size_t i = 0; i < ARRAY_LEN(closed); i++) {
		const struct policy_rule range = network(closed[i]);

		assert_closed(range.network);
		assert_closed(range.network | ~policy_mask(range.prefix_len));
	}
	assert_recorded(false, "special range 100.64.0.0/10");
	for (size_t i = 0; i < ARRAY_LEN(beside); i++)
		assert_true(went_out(from_guest(SYN(beside[i], 443))));
}

static void the_administrator_can_open_part_of_a_special_range(UNUSED void **state)
{
	CEILING(.allow_count = 2, .allow = { network("8.0.0.0/5"), network("10.1.2.3") });
	assert_true(went_out(from_guest(SYN(DOTTED(10, 1, 2, 3), 443))));
	assert_recorded(true, "team allow 2: 10.1.2.3");
	assert_closed(DOTTED(10, 1, 2, 4));
}

static void no_rule_opens_the_appliance_or_another_sandbox(UNUSED void **state)
{
	CEILING(.allow_count = 4, .allow = { network("0.0.0.0/0"), network("198.51.100.2"),
					     network("127.0.0.1"), network("169.254.0.0/16") });
	assert_closed(sandboxes[1]->peer);
	assert_closed(LISTENER_NETWORK + tenant->number);
	assert_closed(LINK_GUEST);
	assert_closed(DOTTED(127, 0, 0, 1));
	assert_true(was_refused(from_guest(SYN(LINK_GATEWAY, 443))));
	assert_closed(HOST);
	assert_recorded(false, "the appliance itself");
}

static void no_rule_opens_another_node_until_it_has_left(UNUSED void **state)
{
	const uint32_t near = DOTTED(10, 1, 2, 3);

	CEILING(.allow_count = 3,
		.allow = { network("0.0.0.0/0"), network("10.0.0.0/8"), network("10.1.2.3") });
	assert_ok(uplink_set_nodes((uint32_t[]){ SERVER, near }, 2, &err));
	assert_closed(SERVER);
	assert_closed(near);
	assert_true(was_refused(from_guest(SYN(near, PORT_OF_ETCD_CLIENTS))));
	assert_recorded(false, "the appliance itself");
	assert_true(uplink_is_own_address(near));
	assert_true(went_out(from_guest(SYN(near + 1, PORT_OF_ETCD_CLIENTS))));

	assert_ok(uplink_set_nodes((uint32_t[]){ SERVER }, 1, &err));
	assert_true(went_out(from_guest(SYN(near, 443))));
	assert_closed(SERVER);
	assert_ok(uplink_set_nodes(NULL, 0, &err));
	assert_true(went_out(from_guest(SYN(SERVER, 443))));
}

static void no_cluster_is_entered_while_one_of_its_ports_is_mapped(UNUSED void **state)
{
	const struct mapping_key key = { htons(PORT_OF_ETCD_PEERS), IPPROTO_TCP };

	assert_ok(datapath_put(MAP_MAPPINGS, &key, &(struct mapping){ 0 }, &err));
	assert_fails(uplink_check_cluster_ports(&err), ERR_CONFLICT, "port 2380");
	datapath_delete(MAP_MAPPINGS, &key);
	assert_ok(uplink_check_cluster_ports(&err));
}

static void a_request_only_narrows(UNUSED void **state)
{
	struct policy_rule web = network("203.0.113.0/24");

	web.protocols = POLICY_TCP;
	web.port_first = 80;
	web.port_last = 81;
	CEILING(.allow_count = 1, .allow = { web });
	REQUEST(.offline = true, .allow_count = 2,
		.allow = { network("203.0.113.7"), network("192.0.2.9") });
	assert_true(went_out(from_guest(SYN(SERVER, 81))));
	assert_true(was_refused(from_guest(SYN(SERVER, 82))));
	assert_true(was_refused(from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 80))));
	assert_true(was_refused(from_guest(SYN(DOTTED(192, 0, 2, 9), 80))));
	assert_true(was_refused(from_guest(SYN(OTHER_SERVER, 80))));
	assert_recorded(false, "internet access is off");
	assert_true(went_out(from_slot(1, SYN(OTHER_SERVER, 80))));
}

static void each_flow_gets_a_reserved_port_and_its_answers_come_back(UNUSED void **state)
{
	const struct frame first = from_slot(0, SYN(SERVER, 80)),
			   other = from_slot(1, SYN(SERVER, 80));
	struct frame answer = answer_to(&first, TH_SYN | TH_ACK), back = from_uplink(answer);

	assert_true(went_out(first) && went_out(other) && reached_guest(back));
	assert_in_range(FROM_PORT(&first), NAT_PORT_FIRST, UINT16_MAX);
	assert_int_not_equal(FROM_PORT(&first), FROM_PORT(&other));
	assert_int_equal(TO_PORT(&back), GUEST_PORT);

	set(&answer, IP_AT + 12, 4, OTHER_SERVER);
	back = from_uplink(answer);
	assert_int_equal(back.verdict, TCX_NEXT);
	assert_memory_equal(back.bytes, answer.bytes, answer.len);
}

static void datagrams_and_echoes_come_back(UNUSED void **state)
{
	struct frame sent = from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 7, .len = 33));
	struct frame unchecked = UDP(.to = SERVER, .from_port = 9, .to_port = 7), back;

	assert_true(went_out(sent) && reached_guest(from_uplink(answer_to(&sent, 0))));
	set(&unchecked, TRANSPORT_AT + 6, 2, 0);
	sent = from_guest(unchecked);
	assert_int_equal(FROM(&sent), HOST);
	assert_int_equal(get(&sent, TRANSPORT_AT + 6, 2), 0);

	sent = from_guest(ICMP(ICMP_ECHO, .to = SERVER, .from_port = 77));
	back = from_uplink(ICMP(ICMP_ECHOREPLY, .from = SERVER, .to = HOST,
				.from_port = (uint16_t)get(&sent, TRANSPORT_AT + 4, 2)));
	assert_true(went_out(sent) && reached_guest(back));
	assert_int_equal(get(&back, TRANSPORT_AT + 4, 2), 77);
}

static void an_icmp_error_quotes_what_the_guest_sent(UNUSED void **state)
{
	const struct frame sent = from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 7));
	struct frame error = ICMP(ICMP_TIME_EXCEEDED, .from = OTHER_SERVER, .to = HOST, .len = 8);
	const size_t quoted = TRANSPORT_AT + 8;

	memcpy(error.bytes + quoted, sent.bytes + IP_AT, 28);
	seal(&error);
	error = from_uplink(error);
	assert_true(reached_guest(error));
	assert_int_equal(get(&error, quoted + 12, 4), LINK_GUEST);
	assert_int_equal(get(&error, quoted + 20, 2), 9);
	assert_int_equal(sum_of(&error, quoted, quoted + 20, 0), 0xffff);
}

static void a_fragment_passes_only_behind_its_first(UNUSED void **state)
{
	const struct frame later = UDP(.to = SERVER, .fragment = 100);
	struct frame first, rest;

	assert_int_equal(from_guest(later).verdict, TCX_DROP);
	first = from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 7, .fragment = IP_MF));
	rest = from_guest(later);
	assert_true(went_out(first) && went_out(rest));
	assert_int_equal(get(&first, IP_AT + 4, 2), get(&rest, IP_AT + 4, 2));
	assert_memory_equal(rest.bytes + TRANSPORT_AT, later.bytes + TRANSPORT_AT, 28);
	assert_int_equal(from_slot(1, later).verdict, TCX_DROP);

	rest = UDP(.from = SERVER, .to = HOST, .fragment = 100);
	assert_int_equal(from_uplink(rest).verdict, TCX_NEXT);
	assert_true(
		reached_guest(from_uplink(UDP(.from = SERVER, .to = HOST, .from_port = 7,
					      .to_port = FROM_PORT(&first), .fragment = IP_MF))));
	assert_true(reached_guest(from_uplink(rest)));

	assert_true(
		went_out(from_guest(TCP(TH_SYN, .to = SERVER, .to_port = 7, .fragment = IP_MF))));
	assert_int_equal(from_guest(TCP(0, .to = SERVER, .fragment = 1)).verdict, TCX_DROP);
	REQUEST(.offline = true);
	assert_int_equal(from_guest(later).verdict, TCX_DROP);
}

static void segments_are_made_to_fit(UNUSED void **state)
{
	struct frame frame = from_guest(TCP(TH_SYN, .to = SERVER, .from_port = 1, .to_port = 80,
					    .options = "\2\4\5\xb4\1\1\1\1"));

	assert_true(went_out(frame));
	assert_int_equal(get(&frame, TRANSPORT_AT + 22, 2), MSS_MAX);
	frame = from_uplink(TCP(TH_SYN | TH_ACK, .from = SERVER, .to = HOST, .from_port = 80,
				.to_port = FROM_PORT(&frame), .options = "\3\3\7\2\4\x23\0\0"));
	assert_true(reached_guest(frame));
	assert_int_equal(get(&frame, TRANSPORT_AT + 25, 2), MSS_MAX);

	frame = from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 7, .len = UPLINK_MTU - 47));
	assert_true(reached_guest(frame));
	assert_int_equal(get(&frame, TRANSPORT_AT + 1, 1), ICMP_FRAG_NEEDED);
	assert_int_equal(get(&frame, TRANSPORT_AT + 6, 2), UPLINK_MTU);
	assert_true(went_out(from_guest(
		UDP(.to = SERVER, .from_port = 9, .to_port = 7, .len = UPLINK_MTU - 48))));
}

static void what_is_forged_or_unknown_is_dropped(UNUSED void **state)
{
	static const struct {
		size_t at, len;
		uint32_t value;
		const char *why;
	} changes[] = {
		{ 11, 1, 0x99, "source address" },	  { IP_AT + 12, 4, HOST, "source address" },
		{ 12, 2, 0x86dd, "only plain IPv4" },	  { IP_AT, 1, 0x46, "only plain IPv4" },
		{ IP_AT + 9, 1, 47, "only plain IPv4" },  { IP_AT + 2, 2, 24, "only plain IPv4" },
		{ IP_AT + 2, 2, 999, "only plain IPv4" },
	};

	for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
		struct frame frame = SYN(SERVER, 80);

		set(&frame, changes[i].at, changes[i].len, changes[i].value);
		assert_int_equal(from_guest(frame).verdict, TCX_DROP);
		assert_recorded(false, changes[i].why);
		assert_int_equal(last_record().number, i + 1);
	}
	assert_int_equal(from_guest(ICMP(ICMP_REDIRECT, .to = SERVER)).verdict, TCX_DROP);
	assert_true(
		was_refused(from_guest(TCP(TH_ACK, .to = SERVER, .from_port = 5, .to_port = 80))));
	assert_int_equal(from_uplink(TCP(TH_SYN, .from = sandboxes[0]->peer, .to = HOST)).verdict,
			 TCX_DROP);
}

static void the_gateway_answers_arp_and_ping(UNUSED void **state)
{
	struct frame frame = SYN(SERVER, 80);

	memcpy(frame.bytes + 12, "\x08\x06\0\1\x08\0\6\4\0\1", 10);
	set(&frame, 38, 4, SERVER);
	assert_int_equal(from_guest(frame).verdict, TCX_DROP);
	set(&frame, 38, 4, LINK_GATEWAY);
	frame = from_guest(frame);
	assert_int_equal(frame.verdict, TCX_REDIRECT);
	assert_memory_equal(frame.bytes + 20, "\0\2\2RD\0\0\x16\xa9\xfe\0\x16", 12);

	frame = from_guest(ICMP(ICMP_ECHO, .to = LINK_GATEWAY, .from_port = 3, .len = 21));
	assert_true(reached_guest(frame));
	assert_int_equal(get(&frame, TRANSPORT_AT, 1), ICMP_ECHOREPLY);
}

static void a_changed_policy_cuts_open_flows_from_either_side(UNUSED void **state)
{
	const struct frame sending = from_guest(SYN(SERVER, 80)),
			   reading = from_guest(SYN(SERVER, 81));
	const struct frame kept = from_guest(SYN(OTHER_SERVER, 80));
	struct frame reset;

	CEILING(ALLOW_ALL, .deny_count = 1, .deny = { network("203.0.113.7") });
	reset = from_guest(TCP(TH_ACK, .to = SERVER, .from_port = GUEST_PORT, .to_port = 80));
	assert_true(was_refused(reset));
	assert_int_equal(get(&reset, TRANSPORT_AT + 4, 4), 5000);
	assert_recorded(false, "was cut");
	assert_int_equal(from_uplink(answer_to(&sending, TH_ACK)).verdict, TCX_NEXT);
	assert_true(was_refused(from_uplink(answer_to(&reading, TH_ACK))));
	reset = from_uplink(answer_to(&kept, TH_ACK));
	assert_true(reached_guest(reset) && !was_refused(reset));
}

static void a_recycled_tap_inherits_no_flow_and_no_rule(UNUSED void **state)
{
	const struct frame sent = from_guest(SYN(SERVER, 80));

	REQUEST(.deny_count = 1, .deny = { network("203.0.113.8") });
	attachment_free(sandboxes[0]);
	assert_int_equal(from_guest(SYN(SERVER, 80)).verdict, TCX_DROP);
	bind_slot(0);
	assert_int_equal(from_uplink(answer_to(&sent, TH_ACK)).verdict, TCX_DROP);
	assert_true(was_refused(
		from_guest(TCP(TH_ACK, .to = SERVER, .from_port = GUEST_PORT, .to_port = 80))));
	assert_int_equal(datapath_expire(&err), 0);
	assert_true(went_out(from_guest(SYN(OTHER_SERVER, 80))));
	assert_int_equal(last_record().number, 1);
}

static void nothing_passes_while_the_supervisor_is_dead(UNUSED void **state)
{
	const struct frame sent = from_guest(SYN(SERVER, 80));

	close(heartbeat);
	assert_int_equal(from_guest(SYN(SERVER, 80)).verdict, TCX_DROP);
	assert_int_equal(from_guest(SYN(SERVER, 81)).verdict, TCX_DROP);
	assert_int_equal(from_uplink(answer_to(&sent, TH_ACK)).verdict, TCX_DROP);
	assert_int_equal(
		from_uplink(TCP(TH_SYN, .from = SERVER, .to = HOST, .to_port = 443)).verdict,
		TCX_NEXT);
	assert_ok(heartbeat = datapath_start(&err));
	assert_true(reached_guest(from_uplink(answer_to(&sent, TH_ACK))));
}

static void open_flows_are_limited_and_closed_ones_do_not_count(UNUSED void **state)
{
	struct frame sent;

	REQUEST(.flows = 2);
	sent = from_guest(SYN(SERVER, 1));
	assert_true(went_out(sent) && went_out(from_guest(SYN(SERVER, 2))));
	assert_true(was_refused(from_guest(SYN(SERVER, 3))));
	assert_recorded(false, "as many open flows");
	assert_true(went_out(from_slot(1, SYN(SERVER, 3))));
	from_uplink(answer_to(&sent, TH_FIN | TH_ACK));
	assert_true(was_refused(from_guest(SYN(SERVER, 3))));
	from_guest(TCP(TH_FIN | TH_ACK, .to = SERVER, .from_port = GUEST_PORT, .to_port = 1));
	assert_true(reached_guest(from_uplink(answer_to(&sent, TH_ACK))));
	assert_true(went_out(from_guest(SYN(SERVER, 3))));
}

static void an_idle_flow_expires_and_frees_its_place(UNUSED void **state)
{
	const struct flow_key key = { htonl(sandboxes[0]->peer), htonl(SERVER), htons(GUEST_PORT),
				      htons(1), IPPROTO_TCP };
	struct frame sent;
	struct flow flow;

	REQUEST(.flows = 1);
	sent = from_guest(SYN(SERVER, 1));
	assert_int_equal(datapath_expire(&err), 1);
	assert_true(datapath_get(MAP_FLOWS, &key, &flow));
	flow.expires_ns = 1;
	assert_ok(datapath_put(MAP_FLOWS, &key, &flow, &err));
	assert_int_equal(datapath_expire(&err), 0);
	assert_int_equal(from_uplink(answer_to(&sent, TH_ACK)).verdict, TCX_NEXT);
	assert_true(went_out(from_guest(SYN(SERVER, 2))));
}

static void bandwidth_is_limited_each_way(UNUSED void **state)
{
	const struct frame big = UDP(.to = SERVER, .from_port = 9, .to_port = 7, .len = 1300);
	int sent = 0, received = 0;
	struct frame answer;

	CEILING(ALLOW_ALL, .bytes_per_s = KIB);
	answer = from_guest(big);
	answer = UDP(.from = SERVER, .to = HOST, .from_port = 7, .to_port = FROM_PORT(&answer),
		     .len = 1300);
	for (int i = 0; i < 100; i++) {
		sent += went_out(from_guest(big));
		received += reached_guest(from_uplink(answer));
	}
	assert_in_range(sent, 0, 50);
	assert_in_range(received, 1, 50);
	assert_true(went_out(from_slot(1, big)));
}

static void a_full_table_refuses_new_flows_and_keeps_old_ones(UNUSED void **state)
{
	const struct frame sent = from_guest(SYN(SERVER, 80));
	struct flow_key key = { .protocol = IPPROTO_UDP };

	while (datapath_put(MAP_FLOWS, &key, &(struct flow){ 0 }, &err) == 0)
		key.remote++;
	assert_int_equal(key.remote, FLOW_ENTRIES_MAX - 1);
	assert_true(was_refused(from_guest(SYN(SERVER, 81))));
	assert_recorded(false, "no more flows");
	assert_true(reached_guest(from_uplink(answer_to(&sent, TH_ACK))));
	assert_int_equal(datapath_expire(&err), 1);
	assert_true(went_out(from_guest(SYN(SERVER, 81))));
}

static void no_flow_opens_without_a_record(UNUSED void **state)
{
	const __be32 peer = htonl(sandboxes[0]->peer);
	struct binding binding;
	uint16_t port = 0;

	/* With its budgets renewed again and again, one sandbox can fill the unread ring. */
	assert_true(datapath_get(MAP_BINDINGS, &peer, &binding));
	do {
		assert_ok(datapath_put(MAP_BINDINGS, &peer, &binding, &err));
		assert_int_not_equal(port, UINT16_MAX);
		port++;
	} while (went_out(from_guest(SYN(SERVER, port))));
	assert_int_equal(last_record().kind, FLOW_UNRECORDED);
	assert_int_equal(last_record().number, port);
	assert_true(went_out(from_guest(SYN(SERVER, port))));
}

static void add_up(const struct control_flow *flow, void *total)
{
	*(uint32_t *)total += flow->kind == FLOW_UNRECORDED ? flow->count : 1;
}

static void a_flood_of_refusals_is_counted(UNUSED void **state)
{
	uint32_t total = 0;

	REQUEST(.offline = true);
	for (uint16_t port = 1; port <= 1000; port++)
		assert_true(was_refused(from_guest(SYN(SERVER, port))));
	recorder_settle(sandboxes[0]);
	assert_int_equal(flow_log_read(TEAM, sandboxes[0]->id, 0, FLOWS_KEPT, add_up, &total), 0);
	assert_int_equal(total, 1000);
}

static void a_mapped_port_is_open_while_the_ceiling_allows_it(UNUSED void **state)
{
	const struct policy request = { .mapping_count = 1,
					.mappings = { { POLICY_TCP, 2000, 80 } } };
	const struct frame syn =
		TCP(TH_SYN, .from = SERVER, .to = HOST, .from_port = 5, .to_port = 2000);
	struct frame frame;

	assert_fails(request_check_mappings(tenant, &request, 0, &err), ERR_FORBIDDEN, "port 2000");
	CEILING(.mappable_first = 2000, .mappable_last = 2001);
	assert_int_equal(from_uplink(syn).verdict, TCX_NEXT);
	set_request(&request);
	assert_fails(request_check_mappings(tenant, &request, 0, &err), ERR_CONFLICT, "in use");
	frame = from_uplink(syn);
	assert_true(reached_guest(frame));
	assert_int_equal(TO_PORT(&frame), 80);
	assert_int_equal(last_record().kind, FLOW_INBOUND);
	assert_true(went_out(from_guest(answer_to(&frame, TH_SYN | TH_ACK))));
	assert_true(was_refused(from_guest(SYN(SERVER, 5))));

	CEILING(.allow_count = 0);
	assert_true(was_refused(from_guest(answer_to(&frame, TH_ACK))));
	assert_int_equal(from_uplink(syn).verdict, TCX_NEXT);
}

static void new_flows_come_only_so_fast(UNUSED void **state)
{
	const uint64_t began_ns = clock_ns(CLOCK_MONOTONIC_COARSE); /* the programs' clock */
	const __be32 peer = htonl(sandboxes[0]->peer);
	struct binding binding;
	uint16_t count = 0;

	CEILING(ALLOW_ALL, .flows = POLICY_FLOWS_MAX);
	while (went_out(from_guest(SYN(SERVER, (uint16_t)(count + 1)))))
		count++;
	assert_in_range(count, 4000, 4003 + (clock_ns(CLOCK_MONOTONIC_COARSE) - began_ns) / 500000);
	assert_recorded(false, "opens flows too fast");
	assert_true(went_out(from_slot(1, SYN(SERVER, 1))));
	assert_true(datapath_get(MAP_BINDINGS, &peer, &binding));
	binding.allowed_ns -= 1000000;
	assert_ok(datapath_put(MAP_BINDINGS, &peer, &binding, &err));
	assert_true(went_out(from_guest(SYN(SERVER, (uint16_t)(count + 1)))));
}

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_team_with_no_policy_reaches_nothing),
		TEST(special_ranges_stay_closed_under_allow_all),
		TEST(the_administrator_can_open_part_of_a_special_range),
		TEST(no_rule_opens_the_appliance_or_another_sandbox),
		TEST(no_rule_opens_another_node_until_it_has_left),
		TEST(no_cluster_is_entered_while_one_of_its_ports_is_mapped),
		TEST(a_request_only_narrows),
		TEST(each_flow_gets_a_reserved_port_and_its_answers_come_back),
		TEST(datagrams_and_echoes_come_back),
		TEST(an_icmp_error_quotes_what_the_guest_sent),
		TEST(a_fragment_passes_only_behind_its_first),
		TEST(segments_are_made_to_fit),
		TEST(what_is_forged_or_unknown_is_dropped),
		TEST(the_gateway_answers_arp_and_ping),
		TEST(a_changed_policy_cuts_open_flows_from_either_side),
		TEST(a_recycled_tap_inherits_no_flow_and_no_rule),
		TEST(nothing_passes_while_the_supervisor_is_dead),
		TEST(open_flows_are_limited_and_closed_ones_do_not_count),
		TEST(an_idle_flow_expires_and_frees_its_place),
		TEST(bandwidth_is_limited_each_way),
		TEST(a_full_table_refuses_new_flows_and_keeps_old_ones),
		TEST(no_flow_opens_without_a_record),
		TEST(a_flood_of_refusals_is_counted),
		TEST(a_mapped_port_is_open_while_the_ceiling_allows_it),
		TEST(new_flows_come_only_so_fast),
	};

	become_root(argv[0]);
	return cmocka_run_group_tests(tests, set_up_host, tear_down_host);
}
