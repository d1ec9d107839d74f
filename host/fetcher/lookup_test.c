/*
 * lookup_test.c - lookups against resolvers that answer, fail or keep silent.
 */
#include "lookup.h"

#include <pthread.h>
#include <sys/socket.h>

#include "egress/dns.h"
#include "lib/test.h"

#define FIRST_FD 100
#define PATIENT_MS 60000

struct resolver {
	int fd, code;
	uint32_t count;
	pthread_t thread;
};

static struct fetcher_addresses found;

static int add_socket(int number)
{
	int pair[2];

	assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	assert_ok(dup2(pair[0], FIRST_FD + number));
	close(pair[0]);
	return pair[1];
}

/* First to another question, which must be passed over. */
static void *answer(void *context)
{
	const struct resolver *resolver = context;
	const struct dns_addresses addresses = { resolver->count, 0, { 1, 2, 3, 4, 5, 6 } };
	uint8_t query[512];
	const ssize_t len = read(resolver->fd, query, sizeof(query));
	struct dns_question question;

	dns_read_query(reader_of(query, (size_t)len), &question);
	for (int i = 0; i < 2; i++) {
		AUTO_BUF struct buf reply = { 0 };

		question.id ^= 1;
		dns_write_reply(&reply, &question, i ? resolver->code : ns_r_noerror,
				i ? &addresses : &(struct dns_addresses){ 1, 0, { 9 } });
		fd_write(resolver->fd, reply.data, reply.len);
	}
	return NULL;
}

static void look_up(struct resolver *resolvers, int count)
{
	for (int i = 0; i < count; i++) {
		resolvers[i].fd = add_socket(i);
		pthread_create(&resolvers[i].thread, NULL, answer, &resolvers[i]);
	}
	lookup_run("registry.test", FIRST_FD, PATIENT_MS, &found);
	for (int i = 0; i < count; i++) {
		pthread_join(resolvers[i].thread, NULL);
		close(resolvers[i].fd);
		close(FIRST_FD + i);
	}
}

static void a_failing_resolver_hides_no_other(UNUSED void **state)
{
	look_up((struct resolver[]){ { .code = ns_r_servfail }, { .count = 6 } }, 2);
	assert_int_equal(found.count, FETCHER_ADDRESSES_MAX);
	assert_int_equal(found.list[0], 1);
}

static void each_failure_has_its_cause(UNUSED void **state)
{
	look_up(&(struct resolver){ .code = ns_r_nxdomain }, 1);
	assert_string_equal(found.error.text, "the resolver knows no such name");
	look_up(&(struct resolver){ .code = ns_r_noerror }, 1);
	assert_string_equal(found.error.text, "it has no IPv4 address");
	look_up(&(struct resolver){ .code = ns_r_refused }, 1);
	assert_string_equal(found.error.text, "the resolver failed, or refused");
	assert_int_equal(found.count, 0);
}

static void silence_is_asked_again_and_then_given_up(UNUSED void **state)
{
	AUTO_FD int silent = add_socket(0);
	char query[512];
	int count = 0;

	lookup_run("registry.test", FIRST_FD, 1, &found);
	close(FIRST_FD);
	assert_string_equal(found.error.text, "no resolver answers");
	while (recv(silent, query, sizeof(query), MSG_DONTWAIT) > 0)
		count++;
	assert_int_equal(count, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failing_resolver_hides_no_other),
		cmocka_unit_test(each_failure_has_its_cause),
		cmocka_unit_test(silence_is_asked_again_and_then_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
