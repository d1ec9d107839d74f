/* NOLINTBEGIN(bugprone-suspicious-include): the certificates are those that nodes really have */
#include "supervisor/pki.c"
#include "supervisor/secret.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "lib/test.h"
#include "trust.h"

#define SERVER_ADDRESS 0xc6336401 /* 198.51.100.1 */
#define ENROLLED_AT 10

static struct end {
	struct node_ca ca;
	struct credential own;
	struct party party;
	SSL *ssl;
} client, server;

/* One process plays both ends, so they share a roll. */
static void set_roll(uint64_t revision, uint64_t member_revision, bool has_client, bool has_server)
{
	uint8_t digests[2][DIGEST_LEN] = { 0 };

	if (has_client)
		secret_digest(client.ca.certificate, digests[0]);
	if (has_server)
		secret_digest(server.ca.certificate, digests[1]);
	trust_set_roll(revision, member_revision, reader_of(digests, sizeof(digests)));
}

static void begin(struct end *end, uint32_t address)
{
	const struct identity own = { end->ca.certificate, end->own.certificate, end->own.key };

	assert_ok(trust_setup(&own, &err));
	SSL_free(end->ssl);
	end->ssl = trust_begin(address, &end->party);
}

/* Gives 0 once the client has read the server's first byte, or else what it makes of the failure.
 */
static int dial(uint32_t address)
{
	bool has_shaken_hands = false;
	BIO *near, *far;
	char byte;

	begin(&client, address);
	begin(&server, 0);
	assert_true(BIO_new_bio_pair(&near, 0, &far, 0));
	SSL_set_bio(client.ssl, near, near);
	SSL_set_bio(server.ssl, far, far);
	for (int turn = 0; turn < 4; turn++) {
		int result;

		ERR_clear_error();
		result = has_shaken_hands ? SSL_read(client.ssl, &byte, 1)
					  : SSL_do_handshake(client.ssl);
		if (result == 1 && has_shaken_hands)
			return 0;
		if (SSL_get_error(client.ssl, result) == SSL_ERROR_SSL)
			break;
		has_shaken_hands |= result == 1;
		SSL_write(server.ssl, "a", 1);
	}
	error_set(&err, ERR_INTERNAL, "some other failure");
	trust_explain(client.ssl, has_shaken_hands, &err);
	return -1;
}

static int set_up(UNUSED void **state)
{
	assert_ok(pki_make_node_ca(&client.ca, &err));
	assert_ok(pki_make_node_ca(&server.ca, &err));
	assert_ok(pki_issue_node(&client.ca, "client", "198.51.100.2", &client.own, &err));
	assert_ok(pki_issue_node(&server.ca, "server", "198.51.100.1", &server.own, &err));
	set_roll(ENROLLED_AT, ENROLLED_AT, true, true);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	credential_free(&client.own);
	credential_free(&server.own);
	return 0;
}

static void members_speak_until_one_is_off_the_roll(UNUSED void **state)
{
	assert_ok(dial(SERVER_ADDRESS));
	assert_false(trust_has_lapsed(&server.party) || trust_has_lapsed(&client.party));
	set_roll(ENROLLED_AT + 1, ENROLLED_AT, false, true);
	assert_true(trust_has_lapsed(&server.party));
	assert_false(trust_has_lapsed(&client.party));
}

static void only_a_roll_that_is_new_enough_says_that_a_node_was_removed(UNUSED void **state)
{
	set_roll(ENROLLED_AT + 1, ENROLLED_AT, false, true);
	assert_fails(dial(SERVER_ADDRESS), ERR_FORBIDDEN, "has been removed");
	set_roll(ENROLLED_AT - 1, ENROLLED_AT, false, true);
	assert_fails(dial(SERVER_ADDRESS), ERR_UNAVAILABLE, "has not heard of this node");
	set_roll(ENROLLED_AT, 0, false, true);
	assert_fails(dial(SERVER_ADDRESS), ERR_UNAVAILABLE, "has not heard of this node");
}

static void a_server_is_on_the_roll_and_at_its_own_address(UNUSED void **state)
{
	assert_fails(dial(SERVER_ADDRESS + 1), ERR_UNAVAILABLE, "IP address mismatch");
	set_roll(ENROLLED_AT + 1, ENROLLED_AT, true, false);
	assert_fails(dial(SERVER_ADDRESS), ERR_UNAVAILABLE, "not a member's");
}

static void to_show_a_members_ca_is_not_enough(UNUSED void **state)
{
	struct node_ca other;

	assert_ok(pki_make_node_ca(&other, &err));
	credential_free(&client.own);
	assert_ok(pki_issue_node(&other, "client", "198.51.100.2", &client.own, &err));
	assert_int_equal(dial(SERVER_ADDRESS), -1);
	assert_int_equal(SSL_get_verify_result(server.ssl),
			 X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(members_speak_until_one_is_off_the_roll),
		TEST(only_a_roll_that_is_new_enough_says_that_a_node_was_removed),
		TEST(a_server_is_on_the_roll_and_at_its_own_address),
		TEST(to_show_a_members_ca_is_not_enough),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
