/* What is asked of `cluster` hangs until the test lets it go. */
#define courier_open_store hang_on_store
#define courier_ask hang_on_etcd
#include "proposal.c" /* NOLINT(bugprone-suspicious-include) */
#include "upload.c" /* NOLINT(bugprone-suspicious-include) */

#include <semaphore.h>

#include "node/news_testing.h"

#define AT_ONCE 32

static sem_t entered, let_go;

int hang_on_store(UNUSED const struct charter *charter, struct error *failure)
{
	sem_post(&entered);
	sem_wait(&let_go);
	return fail(failure, ERR_UNAVAILABLE, "it was let go");
}

int hang_on_etcd(UNUSED enum cluster_op op, UNUSED struct reader request, UNUSED struct buf *answer,
		 struct error *failure)
{
	return hang_on_store(NULL, failure);
}

static void *send_file(void *failure)
{
	upload_send(-1, "digest", 1, &(struct upload){ 0 }, failure);
	return NULL;
}

static void *fetch_file(void *failure)
{
	upload_fetch(&(struct parcel_file){ 0 }, -1, failure);
	return NULL;
}

static void *send_commit(void *failure)
{
	proposal_send(&(struct proposal){ .is_of_stranger = true }, &(uint64_t){ 0 }, failure);
	return NULL;
}

static void assert_bounded(void *(*work)(void *), const struct turnstile *turnstile)
{
	struct error failures[AT_ONCE + 1];
	pthread_t threads[AT_ONCE + 1];

	for (size_t i = 0; i <= AT_ONCE; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, work, &failures[i]), 0);
	for (size_t i = 0; i < AT_ONCE; i++)
		sem_wait(&entered);
	assert_int_equal(turnstile->places, 0);
	assert_int_equal(sem_trywait(&entered), -1);
	for (size_t i = 0; i <= AT_ONCE; i++)
		sem_post(&let_go);
	for (size_t i = 0; i <= AT_ONCE; i++)
		pthread_join(threads[i], NULL);
	assert_ok(sem_trywait(&entered));
	assert_int_equal(turnstile->places, AT_ONCE);
}

TEST(only_so_many_transfers_and_commits_go_at_once)
{
	sem_init(&entered, 0, 0);
	sem_init(&let_go, 0, 0);
	assert_bounded(send_file, &sending);
	assert_bounded(fetch_file, &fetching);
	assert_bounded(send_commit, &commits);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(only_so_many_transfers_and_commits_go_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
