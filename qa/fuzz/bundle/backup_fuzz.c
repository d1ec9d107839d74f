/*
 * backup_fuzz.c - a sealed backup opens as it was, and only if not a bit of it has changed.
 *
 *   S  bytes               seal these, in place of any backup so far
 *   X  u16 offset, bytes   flip bits of the backup
 *   C  u16 length          cut it short
 *   b  bytes               add to it
 */
#include "lib/test.h"

#include "common/target.h"
#include "lib/bundle_protocol.h"
#include "lib/file.h"
#include "seal.h"

static struct reader plain;
static struct buf sealed, changed;
static int key;

static int run(int (*job)(int, int, int, struct error *), struct reader in, struct buf *out)
{
	AUTO_FD int in_fd = test_file(0), out_fd = test_file(0);
	int result;

	assert_ok(fd_write_at(in_fd, in.at, in.left, 0));
	result = job(in_fd, out_fd, key, &err);
	lseek(out_fd, 0, SEEK_SET);
	buf_free(out);
	assert_ok(fd_read_all(out_fd, 2 * MIB, out, &err));
	return result;
}

static void step(uint8_t op, struct reader args)
{
	const size_t number = op == 'X' || op == 'C' ? reader_u16(&args) : 0;

	if (op == 'S') {
		plain = args;
		assert_ok(run(seal, plain, &sealed));
		buf_free(&changed);
		buf_add(&changed, sealed.data, sealed.len);
	} else if (op == 'X') {
		for (size_t i = 0; i < args.left && number + i < changed.len; i++)
			changed.data[number + i] ^= args.at[i];
	} else if (op == 'C') {
		changed.len = MIN(changed.len, number);
	} else if (op == 'b') {
		buf_add(&changed, args.at, args.left);
	}
}

/* The nonce is the same in every run. */
WRAP(void, randombytes_buf, void *bytes, size_t len)
{
	memset(bytes, 7, len);
}

static void setup(void)
{
	key = test_file(BACKUP_KEY_LEN);
}

static void end(void)
{
	const bool is_intact = sealed.len && changed.len == sealed.len &&
			       memcmp(changed.data, sealed.data, sealed.len) == 0;
	AUTO_BUF struct buf opened = { 0 };

	assert_int_equal(run(unseal, buf_reader(&changed), &opened), is_intact ? 0 : -1);
	if (is_intact || opened.len) {
		assert_int_equal(opened.len, plain.left);
		assert_memory_equal(opened.data, plain.at, plain.left);
	}
	buf_free(&sealed);
	buf_free(&changed);
}

const struct target target = { setup, .step = step, .end = end };
