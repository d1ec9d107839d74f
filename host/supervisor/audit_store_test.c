#include "lib/test.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "audit_spool.h"
#include "audit_store.h"

#define TEST(name) static void name(UNUSED void **state)
#define FIRST "00000000000000000000.log"

static char dir[32];
static struct audit_store store;

static int reopen(void)
{
	store.head = (struct audit_head){ 0 };
	store.end = (struct audit_place){ 0 };
	return audit_store_open(&store, &err);
}

static int set_up(UNUSED void **state)
{
	TEXT_COPY(dir, "/tmp/redoubt-test-XXXXXX");
	store = (struct audit_store){ .dir_fd = dir_ensure(AT_FDCWD, mkdtemp(dir), &err),
				      .key = audit_chain_key((uint8_t[AUDIT_SEED_LEN]){ 1 }),
				      .size_max = 64 * KIB };
	return reopen();
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(UNUSED void **state)
{
	EVP_PKEY_free(store.key);
	close(store.dir_fd);
	return nftw(dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct buf records(uint64_t after, uint64_t count)
{
	struct buf lines = { 0 };

	for (uint64_t number = after + 1; number <= after + count; number++)
		buf_printf(&lines, "%" PRIu64 " 2030-01-02T03:04:05.006Z a.b - - - text \n",
			   number);
	return lines;
}

static int append(uint64_t count)
{
	AUTO_BUF struct buf lines = records(store.head.number, count);

	return audit_store_append(&store, buf_reader(&lines), &err);
}

static struct buf read_after(uint64_t number)
{
	struct buf all = { 0 };
	struct audit_place at;

	assert_ok(audit_store_seek(store.dir_fd, number, &at, &err));
	while (!audit_place_reached(at, store.end))
		assert_ok(audit_store_read(store.dir_fd, &at, store.end, &all, &err));
	return all;
}

/* Follows the chain to the store's head, and gives the number that it began at. */
static uint64_t follow_after(uint64_t number)
{
	static struct audit_line line;
	AUTO_BUF struct buf all = read_after(number);
	struct reader lines = buf_reader(&all), bytes;
	struct audit_head chain = { 0 }, head;

	while (audit_line_next(&lines, &bytes)) {
		assert_ok(audit_line_parse(bytes, &line, &err));
		if (line.is_head)
			assert_ok(audit_chain_read_head(
				&line, bytes.at == all.data ? &chain : &head, &err));
		else
			audit_chain_extend(&chain, line.covered);
		assert_string_equal(line.hash, chain.hash);
	}
	assert_true(line.is_head);
	assert_string_equal(chain.hash, store.head.hash);
	return audit_line_number(buf_reader(&all));
}

static void write_at(const char *name, const char *text, uint64_t offset)
{
	AUTO_FD int fd = openat(store.dir_fd, name, O_WRONLY);

	assert_ok(fd_write_at(fd, text, strlen(text), offset));
}

static uint64_t stored_len;

static int add_size(UNUSED const char *path, const struct stat *status, int type,
		    UNUSED struct FTW *walk)
{
	stored_len += type == FTW_F ? (uint64_t)status->st_size : 0;
	return 0;
}

TEST(the_chain_goes_on_after_a_restart)
{
	assert_ok(append(3));
	assert_int_equal(reopen(), 0);
	assert_int_equal(store.head.number, 3);
	assert_ok(append(2));
	assert_int_equal(follow_after(0), 0);
}

TEST(a_seek_finds_the_last_head_that_is_not_past_a_record)
{
	for (int i = 0; i < 30; i++)
		assert_ok(append(5));
	assert_int_not_equal(store.end.segment, 0);
	for (uint64_t number = 0; number < 160; number++)
		assert_int_equal(follow_after(number), MIN(number / 5 * 5, 150));
}

TEST(the_oldest_records_go_and_the_size_is_never_passed)
{
	struct audit_place at = { 0 };
	AUTO_BUF struct buf page = { 0 };

	for (int i = 0; i < 200; i++) {
		assert_ok(append(7));
		stored_len = 0;
		nftw(dir, add_size, 4, 0);
		assert_true(stored_len <= store.size_max);
	}
	assert_true(stored_len > store.size_max * 3 / 4);
	assert_fails(audit_store_read(store.dir_fd, &at, store.end, &page, &err), ERR_NOT_FOUND,
		     "the records from 1 to ");
	assert_int_equal(follow_after(0), at.segment);
}

TEST(a_batch_that_is_torn_at_any_byte_is_set_aside)
{
	AUTO_BUF struct buf whole = { 0 };
	size_t sound;

	assert_ok(append(1));
	sound = store.end.offset;
	assert_ok(append(1));
	assert_ok(file_read(store.dir_fd, FIRST, MIB, &whole, &err));
	for (size_t len = sound + 1; len < whole.len; len += 7) {
		AUTO_BUF struct buf cut = { 0 };

		assert_ok(file_replace(store.dir_fd, FIRST, whole.data, len, &err));
		assert_int_equal(reopen(), 1);
		assert_non_null(strstr(err.text, "after record 1 were set aside"));
		assert_ok(file_read(store.dir_fd, "cut", MIB, &cut, &err));
		assert_int_equal(cut.len, len - sound);
		assert_ok(append(1));
		assert_int_equal(follow_after(0), 0);
	}
}

TEST(records_that_another_key_has_signed_are_not_vouched_for)
{
	EVP_PKEY *own = store.key;

	assert_ok(append(2));
	store.key = audit_chain_key((uint8_t[AUDIT_SEED_LEN]){ 2 });
	TEXT_COPY(store.head.key, audit_chain_begin(store.log, store.key, 0).key);
	assert_ok(append(4));
	EVP_PKEY_free(store.key);
	store.key = own;
	assert_int_equal(reopen(), 1);
	assert_int_equal(store.head.number, 2);
}

TEST(a_segment_with_no_head_is_kept_and_its_numbers_are_not_used_again)
{
	AUTO_BUF struct buf damaged = { 0 };

	assert_ok(append(20));
	write_at(FIRST, "x", 3);
	write_at(FIRST, "x", store.end.offset - 2);
	assert_int_equal(reopen(), 1);
	assert_non_null(strstr(err.text, "a new chain begins"));
	assert_true(store.head.number > 20);
	assert_ok(file_read(store.dir_fd, FIRST, MIB, &damaged, &err));
	assert_int_equal(damaged.data[3], 'x');
}

TEST(a_later_format_is_refused_by_name)
{
	write_at(FIRST, "9", strlen("0 2030-01-02T03:04:05.006Z " AUDIT_FORMAT_STEM));
	assert_fails(reopen(), ERR_INCOMPATIBLE, "redoubt-audit-9, from a later Redoubt");
}

TEST(a_write_that_fails_leaves_the_log_as_it_was)
{
	struct rlimit before;

	assert_ok(append(1));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ store.end.offset + 100, before.rlim_max });
	stored_len = (uint64_t)append(5);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_fails((int)stored_len, ERR_INTERNAL, "write the audit log");
	assert_int_equal(reopen(), 0);
	assert_int_equal(store.head.number, 1);
}

TEST(the_spool_wraps_is_bounded_and_drops_what_is_stored)
{
	AUTO_FREE char *path = xasprintf("%s/spool", dir);
	struct audit_spool *spool = audit_spool_open(path, &err);
	AUTO_BUF struct buf lines = records(10, 5), rest = records(12, 3), seen = { 0 };

	spool->added = AUDIT_SPOOL_LEN - lines.len / 2;
	spool->taken = spool->added - 1;
	assert_true(audit_spool_add(spool, &lines));
	assert_int_equal(spool->ring[0], lines.data[lines.len / 2]);
	spool->taken++;
	assert_int_equal(audit_spool_resume(audit_spool_open(path, &err), 12), 15);
	seen = audit_spool_peek(spool, rest.len - 1);
	assert_int_equal(seen.len, rest.len / 3 * 2);
	assert_memory_equal(seen.data, rest.data, seen.len);
	while (audit_spool_add(spool, &lines))
		assert_true(audit_spool_len(spool) <= AUDIT_SPOOL_LEN);
	assert_int_equal(audit_spool_resume(spool, 99), 99);
	assert_int_equal(audit_spool_len(spool), 0);
}

static void a_spool_that_is_kept_up_with_stays_on_its_first_page(UNUSED void **state)
{
	AUTO_FREE struct audit_spool *spool = xcalloc(1, sizeof(*spool));

	for (uint64_t number = 0; number < 1000; number++) {
		AUTO_BUF struct buf line = records(number, 1), seen = { 0 };

		assert_true(audit_spool_add(spool, &line));
		seen = audit_spool_peek(spool, AUDIT_SPOOL_LEN);
		assert_int_equal(seen.len, line.len);
		assert_memory_equal(seen.data, line.data, line.len);
		spool->taken += line.len;
	}
	assert_true(spool->added > 4 * KIB);
	assert_null(memchr(spool->ring + KIB, '\n', AUDIT_SPOOL_LEN - KIB));
}

#define store_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(the_chain_goes_on_after_a_restart),
		store_test(a_seek_finds_the_last_head_that_is_not_past_a_record),
		store_test(the_oldest_records_go_and_the_size_is_never_passed),
		store_test(a_batch_that_is_torn_at_any_byte_is_set_aside),
		store_test(records_that_another_key_has_signed_are_not_vouched_for),
		store_test(a_segment_with_no_head_is_kept_and_its_numbers_are_not_used_again),
		store_test(a_later_format_is_refused_by_name),
		store_test(a_write_that_fails_leaves_the_log_as_it_was),
		store_test(the_spool_wraps_is_bounded_and_drops_what_is_stored),
		store_test(a_spool_that_is_kept_up_with_stays_on_its_first_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
