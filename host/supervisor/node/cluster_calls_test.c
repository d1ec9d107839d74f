/* etcd has one token, and no proposal reaches it. */
#define mirror_find find_token
#define proposal_start take_proposal
#include "node/cluster_calls.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static uint64_t expires_ms;
static size_t changes;

const struct etcd_entry *find_token(UNUSED enum kind kind, const char *name)
{
	static struct etcd_entry entry;

	entry = (struct etcd_entry){ KIND_TOKEN, "token",
				     .body = reader_of(&expires_ms, sizeof(expires_ms)) };
	return strcmp(name, entry_disguise("token", "right").text) == 0 ? &entry : NULL;
}

void take_proposal(struct proposal *proposal, UNUSED proposal_done_fn *done, void *context)
{
	changes += proposal->changes;
	proposal_free(proposal);
	free(context);
}

static int redeem(const char *secret)
{
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, secret);
	return cluster_call_redeem(&(struct call){ .tail = buf_reader(&tail) }, &err);
}

static void a_token_admits_nobody_after_its_time(UNUSED void **state)
{
	static const uint8_t key[VAULT_KEY_LEN];
	static const struct membership as = { .charter.vault_key = key };

	membership = &as;
	expires_ms = clock_wall_ms();
	assert_fails(redeem("right"), ERR_UNAUTHENTICATED, "expired");
	expires_ms += TOKEN_LIFE_MS;
	assert_fails(redeem("wrong"), ERR_UNAUTHENTICATED, "unknown");
	assert_int_equal(changes, 0);
	assert_ok(redeem("right"));
	assert_int_equal(changes, 2); /* it goes as the new node's CA comes */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_token_admits_nobody_after_its_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
