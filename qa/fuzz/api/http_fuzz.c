/*
 * http_fuzz.c - HTTP/1.1 and HTTP/2 from a client's socket, through the router to a guest and back.
 * A connection holds only so much, and ends when its client does. Besides the steps of world.h:
 *
 *   1, 2        connect, with that version
 *   b  bytes    the client sends
 *   h  u8 type, u8 flags, u8 stream, bytes   a frame of HTTP/2
 *   n  bulk     it sends very much
 *   E           it half-closes
 *   s           it stops reading, or goes on
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "bounds.h"
#include "common/args.h"
#include "common/replay.h"
#include "common/target.h"
#include "common/wire.h"
#include "conn.h"
#include "world.h"

extern const struct protocol __real_http1_protocol, __wrap_http1_protocol;

static const struct protocol *version;
static struct conn *served; /* NULL once api has closed it */
static int client = -1;
static bool is_stalled;

static void on_open(struct conn *conn)
{
	served = conn;
	version->open(conn);
}

/* At most one frame of a guest's goes over the window, and JSON may take six bytes for each one. */
static void on_serve(struct conn *conn)
{
	assert_in_range(conn->in.len, 0, 2 * WINDOW);
	version->serve(conn);
	assert_in_range(conn->out.len, 0, 3 * WINDOW + 6 * FRAME_PAYLOAD_MAX);
}

static void on_close(struct conn *conn)
{
	version->close(conn);
	served = NULL;
}

/* Only TLS can choose HTTP/2, so the choice is made here instead. */
const struct protocol __wrap_http1_protocol = { on_open, on_serve, on_close };

/* To a tunnel, a client's end is only a half-close, so there the guest has to hang up too. */
static void disconnect(void)
{
	drop_fd(&client);
	for (int turns = 0; served; turns++) {
		assert_in_range(turns, 0, 64);
		if (served->is_tunnel)
			world_step('A', reader_of("", 0));
		replay_advance(turns < 8 ? 0 : DRAIN_TIMEOUT_MS);
		world_settle();
	}
	is_stalled = false;
}

static void connect_with(const struct protocol *wanted)
{
	int far_end;

	disconnect();
	version = wanted;
	client = wire_open(SOCK_STREAM, &far_end);
	conn_open(far_end, (struct peer){ 0 }, NULL);
}

static void add_http2_frame(struct reader args, struct buf *out)
{
	const uint8_t type = reader_u8(&args), flags = reader_u8(&args), stream = reader_u8(&args);

	buf_u32(out, __builtin_bswap32((uint32_t)args.left << 8 | type));
	buf_u8(out, flags);
	buf_u32(out, __builtin_bswap32(stream));
	buf_add(out, args.at, args.left);
}

static void step(uint8_t op, struct reader args)
{
	AUTO_BUF struct buf sent = { 0 }, received = { 0 };

	if (op == '1' || op == '2')
		connect_with(op == '1' ? &__real_http1_protocol : &http2_protocol);
	else if (op == 'b')
		buf_add(&sent, args.at, args.left);
	else if (op == 'h')
		add_http2_frame(args, &sent);
	else if (op == 'n')
		args_add_bulk(args, 2 * WINDOW, &sent);
	else if (op == 'E')
		shutdown(client, SHUT_WR);
	else
		world_step(op, args);
	is_stalled ^= op == 's';
	wire_send(client, sent.data, sent.len);
	world_settle();
	if (!is_stalled)
		wire_receive(client, &received);
}

static void end(void)
{
	disconnect();
	world_end();
}

const struct target target = { world_setup, world_begin, step, end };
