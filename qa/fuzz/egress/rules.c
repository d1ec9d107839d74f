/*
 * rules.c - the orders that set up a team, and the checks on what goes to its flow log.
 */
#include "lib/test.h"

#include "common/target.h"
#include "lib/control_protocol.h"
#include "rules.h"

#define PEER 1
#define PLACEHOLDER PLACEHOLDER_PREFIX "key}"

static void check_printable(const char *text)
{
	for (; *text; text++)
		assert_in_range(*text, ' ', '~');
}

WRAP(bool, link_record, UNUSED const struct guest *guest, const struct control_flow *flow)
{
	check_printable(flow->name);
	check_printable(flow->method);
	check_printable(flow->path);
	check_printable(flow->rule);
	return true;
}

WRAP(bool, link_can_record, void)
{
	return true;
}

static struct policy *decoded(const struct policy *policy, enum policy_layer layer)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct policy *copy;

	policy_encode(policy, &bytes);
	copy = policy_decode(buf_reader(&bytes), layer, &err);
	if (!copy)
		fail_with_error("a policy", err.text);
	return copy;
}

static void set_secret(void)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_text(&bytes, "key");
	buf_text(&bytes, PLACEHOLDER);
	buf_text(&bytes, "Authorization");
	buf_u32(&bytes, 1);
	buf_text(&bytes, "*" OPEN_SUFFIX);
	buf_text(&bytes, SECRET_VALUE);
	assert_ok(team_set_secret(buf_reader(&bytes), &err));
}

struct guest *rules_setup(void)
{
	static const struct policy ceiling = {
		.allow_count = 2,
		.allow = { { MIRROR, .methods = "GET,HEAD", .path = "/simple" },
			   { .name = "*" OPEN_SUFFIX } },
		.binding_count = 1,
		.bindings = { { "key", "*" OPEN_SUFFIX, "Cookie" } },
	};
	static const struct policy request = {
		.header_count = 1,
		.headers = { { "ruled" OPEN_SUFFIX, "Authorization", "Bearer " PLACEHOLDER } },
		.grant_count = 1,
		.grants = { PLACEHOLDER },
	};

	team_set_ceiling(decoded(&ceiling, POLICY_CEILING), &(struct resolvers){ 0 });
	set_secret();
	team_set_guest(PEER, decoded(&request, POLICY_REQUEST));
	return team_guest(PEER);
}
