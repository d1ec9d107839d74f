#include "lib/test.h"

#include <arpa/inet.h>

#include "admission.h"
#include "bounds.h"

#define SECOND_NS 1000000000UL

static struct peer peer_of(const char *text)
{
	struct sockaddr_storage address = { .ss_family = strchr(text, ':') ? AF_INET6 : AF_INET };
	void *v4 = &((struct sockaddr_in *)&address)->sin_addr;
	void *v6 = &((struct sockaddr_in6 *)&address)->sin6_addr;

	assert_int_equal(inet_pton(address.ss_family, text, strchr(text, ':') ? v6 : v4), 1);
	return admission_peer(&address);
}

static void a_peer_is_an_address_or_an_ipv6_network(UNUSED void **state)
{
	admission_seed(0x9e3779b97f4a7c15);
	assert_int_equal(peer_of("192.0.2.1").slot, peer_of("::ffff:192.0.2.1").slot);
	assert_int_not_equal(peer_of("192.0.2.1").slot, peer_of("192.0.2.2").slot);
	assert_int_equal(peer_of("2001:db8::1").slot, peer_of("2001:db8::2").slot);
	assert_int_not_equal(peer_of("2001:db8::1").slot, peer_of("2001:db8:0:1::1").slot);
}

static void a_refusal_names_the_limit_and_takes_nothing(UNUSED void **state)
{
	const struct peer first = { .slot = 1 }, second = { .slot = 2 }, third = { .slot = 3 };

	assert_ok(admission_take(first, RESOURCE_HELD_BYTES, HELD_PER_PEER, &err));
	assert_fails(admission_take(first, RESOURCE_HELD_BYTES, 1, &err), ERR_EXHAUSTED,
		     "this address is at its limit of 67108864 bytes");
	assert_ok(admission_take(second, RESOURCE_HELD_BYTES, 30 * MIB, &err));
	assert_fails(admission_take(third, RESOURCE_HELD_BYTES, 2 * MIB + 1, &err), ERR_EXHAUSTED,
		     "the server is at its limit of 100663296 bytes");
	admission_give(first, RESOURCE_HELD_BYTES, 1);
	assert_ok(admission_take(third, RESOURCE_HELD_BYTES, 2 * MIB + 1, &err));
}

/* Three addresses take all that they may. It takes 64 more, and modest ones, to use the rest. */
static void check_counts(enum resource resource, size_t per_peer, size_t modest)
{
	struct peer peer = { 0 };

	for (; peer.slot < 3; peer.slot++) {
		assert_ok(admission_take(peer, resource, per_peer, &err));
		assert_fails(admission_take(peer, resource, 1, &err), ERR_EXHAUSTED,
			     "this address is at its limit");
	}
	for (; peer.slot < 3 + 64; peer.slot++) {
		assert_ok(admission_take(peer, resource, modest, &err));
		assert_fails(admission_take(peer, resource, 1, &err), ERR_EXHAUSTED,
			     "the server is at its limit");
	}
	assert_fails(admission_take(peer, resource, 1, &err), ERR_EXHAUSTED,
		     "the server is at its limit");
}

static void connections_and_requests_are_counted_by_address_and_in_all(UNUSED void **state)
{
	check_counts(RESOURCE_CONNECTIONS, 2048, 32);
	check_counts(RESOURCE_REQUESTS, 4096, 64);
}

static int count_allowed(struct peer peer, uint64_t now_ns)
{
	int count = 0;

	while (admission_pace(peer, now_ns, &err) == 0)
		count++;
	return count;
}

static void a_burst_is_allowed_and_then_the_steady_rate(UNUSED void **state)
{
	const struct peer first = { .slot = 1 }, second = { .slot = 2 };

	assert_int_equal(count_allowed(first, SECOND_NS), RATE_BURST);
	assert_non_null(strstr(err.text, "1000 requests a second"));
	assert_int_equal(count_allowed(second, SECOND_NS), RATE_BURST);
	assert_int_equal(count_allowed(first, 2 * SECOND_NS), RATE_PER_S);
	assert_int_equal(count_allowed(first, 100 * SECOND_NS), RATE_BURST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_peer_is_an_address_or_an_ipv6_network),
		cmocka_unit_test(a_refusal_names_the_limit_and_takes_nothing),
		cmocka_unit_test(connections_and_requests_are_counted_by_address_and_in_all),
		cmocka_unit_test(a_burst_is_allowed_and_then_the_steady_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
