#include "dns.h"

#include "lib/test.h"

static const struct dns_addresses full = { .count = DNS_ADDRESSES_MAX,
					   .ttl_s = 7,
					   .list = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 } };

static void write_pair(const char *name, struct buf *query, struct buf *reply)
{
	struct dns_question question;

	dns_write_query(query, name, ns_t_a);
	assert_int_equal(dns_read_query(buf_reader(query), &question), ns_r_noerror);
	assert_string_equal(question.name, name);
	dns_write_reply(reply, &question, ns_r_noerror, &full);
}

static void the_longest_reply_fits_a_datagram(UNUSED void **state)
{
	AUTO_FREE char *name = xasprintf("%063d.%063d.%063d.a%060d", 0, 0, 0, 0);
	AUTO_BUF struct buf query = { 0 }, reply = { 0 };
	struct dns_addresses addresses;

	write_pair(name, &query, &reply);
	assert_in_range(reply.len, 1, NS_PACKETSZ);
	assert_int_equal(dns_read_reply(buf_reader(&reply), &addresses), ns_r_noerror);
	assert_memory_equal(&addresses, &full, sizeof(full));
}

static void a_reply_must_have_our_id_and_our_question(UNUSED void **state)
{
	AUTO_BUF struct buf query = { 0 }, reply = { 0 };

	write_pair("a.test", &query, &reply);
	assert_true(dns_answers(buf_reader(&reply), &query));
	assert_false(dns_answers(buf_reader(&query), &query));
	assert_false(dns_answers(reader_of(reply.data, query.len - 1), &query));
	for (size_t i = 0; i < query.len; i = i == 1 ? NS_HFIXEDSZ : i + 1) {
		reply.data[i] ^= 1;
		assert_false(dns_answers(buf_reader(&reply), &query));
		reply.data[i] ^= 1;
	}
}

static void a_copy_that_is_too_long_is_marked_truncated(UNUSED void **state)
{
	AUTO_BUF struct buf query = { 0 }, reply = { 0 }, copy = { 0 };
	struct dns_question question;

	write_pair("a.test", &query, &reply);
	dns_read_query(buf_reader(&query), &question);
	dns_copy_reply(&copy, &question, buf_reader(&reply), reply.len - 1);
	assert_true(dns_is_truncated(buf_reader(&copy)));
	assert_int_equal(copy.len, query.len);
}

/* Each message is in memory of just its size, so that the sanitizer sees any read beyond it. */
static void no_changed_byte_leads_outside_a_message(UNUSED void **state)
{
	AUTO_BUF struct buf query = { 0 }, reply = { 0 };

	write_pair("a.test", &query, &reply);
	for (size_t i = 0; i < 256 * query.len; i++) {
		AUTO_FREE uint8_t *changed = xcalloc(query.len, 1);
		AUTO_BUF struct buf copy = { 0 };
		struct dns_question question;

		memcpy(changed, query.data, query.len);
		changed[i / 256] = (uint8_t)i;
		if (dns_read_query(reader_of(changed, query.len), &question) < 0)
			continue;
		dns_copy_reply(&copy, &question, buf_reader(&reply), NS_PACKETSZ);
		assert_in_range(copy.len, NS_HFIXEDSZ, reply.len);
	}
	for (size_t i = 0; i < 256 * reply.len; i++) {
		AUTO_FREE uint8_t *changed = xcalloc(reply.len, 1);
		struct dns_addresses addresses;

		memcpy(changed, reply.data, reply.len);
		changed[i / 256] = (uint8_t)i;
		dns_read_reply(reader_of(changed, reply.len), &addresses);
		for (uint32_t n = 0; n < addresses.count; n++)
			assert_int_not_equal(addresses.list[n], 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_longest_reply_fits_a_datagram),
		cmocka_unit_test(a_reply_must_have_our_id_and_our_question),
		cmocka_unit_test(a_copy_that_is_too_long_is_marked_truncated),
		cmocka_unit_test(no_changed_byte_leads_outside_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
