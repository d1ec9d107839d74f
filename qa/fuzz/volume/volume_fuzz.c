/*
 * volume_fuzz.c - a volume's server, with two guests' mounts and the content API. No request
 * damages the store: afterwards each name leads to a node that counts it, and each directory to the
 * root or to an orphan.
 *
 *   U  u8 stream, u8 opcode, u32 node, u8 serial, bytes   a FUSE request; serial 0 is the next
 *   F  u8 stream, frame                                   any frame
 *   R  u8 stream, bytes                                   any bytes
 *   D  u8 stream, bulk                                    a long frame of data
 *   C  u8 stream                                          connect it anew
 *   O                                                     a new server opens the store
 *
 * Streams 0 and 1 are mounts, and 2 and 3 are calls.
 */
#include "lib/test.h"

#include <errno.h>
#include <linux/fuse.h>
#include <sys/socket.h>

#include "common/args.h"
#include "common/target.h"
#include "common/wire.h"
#include "content.h"
#include "mount.h"
#include "store.h"
#include "tidy.h"

#define SIZE_MIB 1
#define MOUNT_COUNT 2

static struct peer {
	int fd;
	struct buf in;
} peers[4];
static int store_file, log_file;
static uint64_t serial;

static const char *const faults[] = {
	"SELECT 1 FROM entries WHERE node NOT IN (SELECT id FROM nodes)",
	"SELECT 1 FROM entries JOIN nodes ON node = nodes.id WHERE type != mode & 61440",
	"SELECT 1 FROM entries WHERE length(name) NOT BETWEEN 1 AND 255 OR instr(name, x'2f')"
	" OR name IN (x'2e', x'2e2e')",
	"SELECT 1 FROM nodes WHERE id > 1 AND"
	" links != (SELECT count(*) FROM entries WHERE node = nodes.id)",
	"WITH RECURSIVE found(id) AS (SELECT 1 UNION SELECT node FROM orphans"
	" UNION SELECT node FROM entries JOIN found ON parent = found.id)"
	" SELECT 1 FROM nodes WHERE id NOT IN found",
};

static void hang_up(struct peer *peer)
{
	drop_fd(&peer->fd);
	buf_free(&peer->in);
}

static void dial(struct peer *peer)
{
	int far_end;

	hang_up(peer);
	peer->fd = wire_open(SOCK_STREAM, &far_end);
	client_accept(far_end, peer < peers + MOUNT_COUNT ? mount_serve : content_serve);
}

static void check_answer(struct frame frame)
{
	const size_t len = frame.payload.left;
	struct fuse_out_header header;

	if (frame.type == FRAME_ERROR && frame_fail(&frame, &err) < 0 && err.kind == ERR_INTERNAL)
		fail_with_error("a refusal", err.text);
	if (frame.type != FRAME_FUSE_REPLY)
		return;
	reader_copy(&frame.payload, &header, sizeof(header));
	assert_int_equal(header.len, len);
	assert_in_range(len, sizeof(header), sizeof(header) + FUSE_DATA_MAX);
	assert_int_not_equal(header.error, -EIO);
}

static void read_answers(struct peer *peer)
{
	struct frame frame;
	int found;

	wire_receive(peer->fd, &peer->in);
	for (; (found = frame_parse(&peer->in, &frame, &err)) > 0;
	     buf_consume(&peer->in, frame.len))
		check_answer(frame);
	assert_ok(found);
}

static void add_request(struct reader args, struct buf *out)
{
	struct fuse_in_header header = { .opcode = reader_u8(&args) };

	header.nodeid = reader_u32(&args);
	header.unique = reader_u8(&args) ?: ++serial;
	header.len = (uint32_t)(sizeof(header) + args.left);
	frame_begin(out, FRAME_FUSE);
	buf_u64(out, 1);
	buf_add(out, &header, sizeof(header));
	buf_add(out, args.at, args.left);
	frame_end(out, 0);
}

static void open_server(void)
{
	assert_ok(store_open(store_file, log_file, SIZE_MIB, &err));
	tidy_open(client_holds);
}

static void close_server(void)
{
	client_close_all();
	store_begin();
	for (size_t i = 0; i < ARRAY_LEN(faults); i++)
		if (store_run(faults[i], ""))
			fail_with_error("no row", faults[i]);
	assert_int_equal(store_commit(false), 0);
	tidy_close();
	store_close();
	for (size_t i = 0; i < ARRAY_LEN(peers); i++)
		hang_up(&peers[i]);
}

static void step(uint8_t op, struct reader args)
{
	struct peer *peer = &peers[reader_u8(&args) % ARRAY_LEN(peers)];
	AUTO_BUF struct buf bytes = { 0 };

	if (op == 'O') {
		close_server();
		open_server();
	}
	if (op == 'C' || peer->fd < 0)
		dial(peer);
	if (op == 'U') {
		add_request(args, &bytes);
	} else if (op == 'F') {
		args_add_frame(args, &bytes);
	} else if (op == 'R') {
		buf_add(&bytes, args.at, args.left);
	} else if (op == 'D') {
		frame_begin(&bytes, FRAME_DATA);
		args_add_bulk(args, FUSE_DATA_MAX, &bytes);
		frame_end(&bytes, 0);
	}
	wire_send(peer->fd, bytes.data, bytes.len);
	for (int i = 0; i < 4; i++)
		loop_turn(0);
	read_answers(peer);
}

static void setup(void)
{
	assert_ok(loop_open(&err));
	for (size_t i = 0; i < ARRAY_LEN(peers); i++)
		peers[i].fd = -1;
}

static void begin(void)
{
	store_file = test_file(0);
	log_file = test_file(0);
	serial = 0;
	open_server();
}

static void end(void)
{
	close_server();
	close(store_file);
	close(log_file);
}

const struct target target = { setup, begin, step, end };
