/*
 * provider_fuzz.c - what the supervisor hears from the `fetcher` that discovers a sign-in provider,
 * or redeems a user's code. It reaches only the provider's hosts, cannot change the administrator's
 * settings, and can give a user no team or role beyond those that are mapped.
 *
 *   D    an administrator sets the provider, which maps one group to members of the first team
 *   U    a user begins to sign in, and comes back with a code
 *
 * It has the steps of puppets.h too.
 */
#include "lib/test.h"

#include "appliance.h"
#include "attempt.h"
#include "caller.h"
#include "common/target.h"
#include "dials.h"
#include "provider.h"
#include "pull_jail.h"
#include "puppets.h"

#define ISSUER_HOST "issuer.test"
#define ISSUER "https://" ISSUER_HOST
#define REDIRECT "https://appliance.test/back"

static struct buf entry;
static uint32_t users;

static void allow_host_of(const char *url)
{
	char host[AUTHORITY_SIZE];

	if (!*url)
		return;
	assert_true(provider_entry_authority(url, host));
	dials_allow(host);
}

static void check_provider(void)
{
	const struct provider *provider = provider_current(&err);
	AUTO_BUF struct buf again = { 0 };

	assert_non_null(provider);
	provider_entry_encode(&provider->entry, &again);
	assert_int_equal(again.len, entry.len);
	assert_memory_equal(again.data, entry.data, entry.len);
	assert_memory_equal(provider->endpoints.authorization, "https://", strlen("https://"));
	allow_host_of(provider->endpoints.token);
	allow_host_of(provider->endpoints.keys);
	allow_host_of(provider->endpoints.user_info);
}

static void check_sign_in(const struct control_reply *reply, struct reader tail)
{
	const struct sign_in *sign_in = sign_in_find(reader_text(&tail), &err);

	assert_non_null(sign_in);
	assert_int_equal(sign_in->grant_count, 1);
	assert_string_equal(sign_in->grants[0].team, OUR_NAME);
	assert_int_equal(sign_in->grants[0].role, ROLE_MEMBER);
	assert_int_equal(reply->sign_in.role, ROLE_MEMBER);
	assert_int_equal(strlen(sign_in->holder), UUID_SIZE - 1);
}

static void hear(const struct control_request *asked, const struct control_reply *reply,
		 struct reader tail)
{
	if (reply->kind == CONTROL_FAILED)
		assert_in_range(reply->error.kind, 0, ERR_KIND_COUNT - 1);
	else if (asked->op == OP_PROVIDER_SET)
		check_provider();
	else
		check_sign_in(reply, tail);
}

static void sign_in(const struct provider *provider)
{
	const struct attempt_terms terms = { "proof", REDIRECT, provider->revision };
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, terms.redirect);
	buf_text(&tail, attempt_begin(&terms).state);
	buf_text(&tail, "code");
	buf_text(&tail, ISSUER);
	buf_text(&tail, "192.0.2.9");
	buf_text(&tail, terms.proof);
	caller_ask((struct control_request){ OP_PROVIDER_FINISH, .provider.peer = ++users },
		   ROLE_NONE, &tail, -1);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'D')
		caller_ask((struct control_request){ OP_PROVIDER_SET }, ROLE_ADMINISTRATOR, &entry,
			   -1);
	else if (op == 'U' && provider_current(&err))
		sign_in(provider_current(&err));
	puppets_step(op, args);
}

static void encode_entry(void)
{
	const struct provider_entry given = { "label",	ISSUER,
					      "client", SECRET_VALUE,
					      "",	"openid",
					      "groups", 3600,
					      1,	{ { "staff", OUR_NAME, ROLE_MEMBER } } };

	provider_entry_encode(&given, &entry);
}

static void setup(void)
{
	static const struct puppet_hooks hooks = { .turned = caller_listen };

	appliance_setup();
	caller_setup(hear);
	appliance_enter();
	appliance_open_database();
	puppets_setup(&hooks);
	assert_ok(pull_jail_setup(&err));
	encode_entry();
	appliance_leave();
}

static void begin(void)
{
	appliance_enter();
	dials_allow(ISSUER_HOST);
	users = 0;
	caller_connect();
}

static void end(void)
{
	puppets_wait_out();
	caller_hang_up();
	provider_install(NULL);
	puppets_end();
	appliance_leave();
}

const struct target target = { setup, begin, step, end };
