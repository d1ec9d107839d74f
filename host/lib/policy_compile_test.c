#include "lib/policy_ranges.h"
#include "lib/test.h"

#define ROUNDS 3000
#define PICK(array) ((array)[roll(ARRAY_LEN(array))])

static const uint32_t addresses[] = {
	DOTTED(203, 0, 113, 1),	 DOTTED(203, 0, 113, 200), DOTTED(198, 51, 100, 1),
	DOTTED(10, 1, 2, 3),	 DOTTED(11, 0, 0, 1),	   DOTTED(169, 254, 9, 9),
	DOTTED(169, 254, 0, 22), DOTTED(168, 63, 129, 16), DOTTED(240, 0, 0, 1),
};
static const uint8_t prefix_lens[] = { 0, 0, 7, 8, 16, 25, 32 };
static const uint8_t protocols[] = { POLICY_TCP, POLICY_UDP, POLICY_ICMP };
static const uint16_t ports[] = { 22, 80, 443, 8443 };
static const char *const patterns[] = { "a.test", "*.test", "b.test", "*" };

static struct policy draft;
static struct policy_table team, sandbox, host;

/* The same rolls on every run. */
static size_t roll(size_t sides)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (size_t)nrand48(seed) % sides;
}

static struct policy_rule random_rule(enum policy_layer layer, bool may_name)
{
	struct policy_rule rule = { .name = may_name && roll(2) ? PICK(patterns) : NULL };

	if (!rule.name || (layer == POLICY_CEILING && roll(2))) {
		rule.has_network = true;
		rule.prefix_len = PICK(prefix_lens);
		rule.network = PICK(addresses) & policy_mask(rule.prefix_len);
	}
	if (layer == POLICY_REQUEST)
		return rule;
	rule.opaque = rule.name && roll(2);
	rule.protocols = rule.name || roll(2) ? 0 : (uint8_t)roll(POLICY_ANY_PROTOCOL + 1);
	if (!roll(3)) {
		rule.port_first = PICK(ports);
		rule.port_last = roll(2) ? rule.port_first : 9000;
	}
	return rule;
}

static struct policy *decode_draft(enum policy_layer layer)
{
	AUTO_BUF struct buf bytes = { 0 };

	policy_encode(&draft, &bytes);
	return policy_decode(buf_reader(&bytes), layer, &err);
}

static struct policy *random_policy(enum policy_layer layer)
{
	struct policy *policy = NULL;

	while (!policy) {
		draft = (struct policy){ 0 };
		for (size_t n = roll(5); n; n--)
			draft.allow[draft.allow_count++] = random_rule(layer, true);
		for (size_t n = roll(3); n; n--)
			draft.deny[draft.deny_count++] = random_rule(layer, false);
		if (!roll(5))
			draft.proxy =
				(struct policy_proxy){ POLICY_PROXY_SOCKS5, "p.test", .port = 1 };
		draft.offline = layer == POLICY_REQUEST && !roll(5);
		draft.grant_count = layer == POLICY_REQUEST && !roll(3);
		policy = decode_draft(layer);
	}
	return policy;
}

static int route_of(const struct policy_table *table, const struct policy_question *question)
{
	for (const struct policy_entry *entry = table->entries;
	     entry < table->entries + table->count; entry++)
		if (policy_entry_matches(entry, question->address, question->protocol,
					 question->port))
			return entry->route;
	return ROUTE_DENY;
}

static bool must_be_proxied(const struct policy *ceiling, const struct policy *request,
			    const struct policy_question *question)
{
	return question->protocol == POLICY_TCP &&
	       ((ceiling->proxy.kind && !policy_is_special(question->address)) ||
		request->proxy.kind || (request->grant_count && question->port == HTTPS_PORT));
}

/* Gives the route. */
static int compare(const struct policy *ceiling, const struct policy *request,
		   struct policy_question question)
{
	const int route = MIN(route_of(&team, &question), route_of(&sandbox, &question));
	const bool bare = policy_decide(ceiling, request, &question).allowed;
	bool named;

	question.name = "a.test";
	named = policy_decide(ceiling, request, &question).allowed;
	if (route == ROUTE_DIRECT)
		assert_true(bare && !must_be_proxied(ceiling, request, &question));
	assert_true(route != ROUTE_PROXY || question.protocol == POLICY_TCP);
	if (bare || named) {
		assert_int_not_equal(route, ROUTE_DENY);
		assert_int_equal(route_of(&host, &question), ROUTE_DIRECT);
	}
	if (route_of(&team, &question) == ROUTE_DENY)
		assert_int_equal(route_of(&host, &question), ROUTE_DENY);
	return route;
}

static void the_tables_agree_with_the_evaluator(UNUSED void **state)
{
	size_t seen[ROUTE_DIRECT + 1] = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		AUTO_POLICY struct policy *ceiling = random_policy(POLICY_CEILING);
		AUTO_POLICY struct policy *request = random_policy(POLICY_REQUEST);

		policy_compile_ceiling(ceiling, &team);
		policy_compile_request(ceiling, request, &sandbox);
		policy_compile_host(ceiling, NULL, 0, &host);
		for (int i = 0; i < 40; i++) {
			struct policy_question question = { .address = PICK(addresses),
							    .protocol = PICK(protocols) };

			question.port = question.protocol == POLICY_ICMP ? 0 : PICK(ports);
			seen[compare(ceiling, request, question)]++;
		}
	}
	for (size_t route = 0; route < ARRAY_LEN(seen); route++)
		assert_true(seen[route] > ROUNDS / 10);
}

static void the_largest_policies_fit_their_tables(UNUSED void **state)
{
	static struct policy request;
	const struct policy_rule own[POLICY_RESOLVERS_MAX * 2 + 1] = { 0 };
	const struct policy_rule address = { .has_network = true };

	draft = (struct policy){ .proxy.kind = POLICY_PROXY_HTTP };
	request.grant_count = 1;
	draft.allow_count = draft.deny_count = POLICY_RULES_MAX;
	request.allow_count = request.deny_count = POLICY_RULES_MAX;
	for (size_t i = 0; i < POLICY_RULES_MAX; i++)
		draft.allow[i] = draft.deny[i] = request.allow[i] = request.deny[i] = address;
	policy_compile_host(&draft, own, ARRAY_LEN(own), &host);
	assert_true(host.count < POLICY_ENTRIES_MAX);

	for (size_t i = 0; i < POLICY_RULES_MAX; i++)
		draft.allow[i] = (struct policy_rule){ "a.test", .port_first = 1, .port_last = 1 };
	request.allow[0] = (struct policy_rule){ .name = "a.test" };
	policy_compile_request(&draft, &request, &sandbox);
	assert_true(sandbox.count < POLICY_ENTRIES_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_tables_agree_with_the_evaluator),
		cmocka_unit_test(the_largest_policies_fit_their_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
