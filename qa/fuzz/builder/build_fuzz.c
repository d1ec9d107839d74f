/*
 * build_fuzz.c - what a builder reads: a guest's description of its files, and a step's arguments.
 * The tar of an accepted tree has one member for each node, and a tidied path has no way upwards.
 *
 *   F  frame   the guest's next frame
 *   R  bytes   or any bytes
 *   E  text    an argument to expand
 */
#include "lib/test.h"

#include <archive.h>
#include <sys/socket.h>

#include "common/args.h"
#include "common/target.h"
#include "common/wire.h"
#include "expand.h"
#include "flatten.h"

#define HOLES_MAX GIB /* libarchive is shown each hole, which takes time */

static struct buf frames, tar;
static int guest = -1;

WRAP(int, gate_connect, UNUSED int gate, int type)
{
	const int fd = wire_open(type, &guest);

	wire_send(guest, frames.data, frames.len);
	shutdown(guest, SHUT_WR);
	return fd;
}

static void check_expansion(struct reader args)
{
	json_t *env = json_pack("{ss ss}", "HOME", "/home/user", "EMPTY", "");
	AUTO_FREE char *text = args_string(&args), *expanded = expand_text(text, env, &err);
	AUTO_FREE char *path = expand_path("/work", text), *again = expand_path("/other", path);

	json_decref(env);
	if (!strchr(text, '$'))
		assert_string_equal(expanded, text);
	assert_true(*path == '/' && !strstr(path, "/../") && !strstr(path, "//"));
	assert_string_equal(again, path);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'F')
		args_add_frame(args, &frames);
	else if (op == 'R')
		buf_add(&frames, args.at, args.left);
	else if (op == 'E')
		check_expansion(args);
}

/* Gives -1 if one is too long to be worth the wait. */
static int count_nodes(void)
{
	struct buf rest = { .data = frames.data, .len = frames.len };
	struct frame frame;
	int count = 0;

	while (frame_parse(&rest, &frame, &err) > 0 && frame.type != FRAME_END) {
		reader_text(&frame.payload);
		reader_take(&frame.payload, 4 * sizeof(uint32_t) + sizeof(uint64_t));
		if (frame.type == FRAME_NODE && reader_u64(&frame.payload) > HOLES_MAX)
			return -1;
		count += frame.type == FRAME_NODE;
		rest.data += frame.len;
		rest.len -= frame.len;
	}
	return count;
}

static int count_members(void)
{
	struct archive *archive = archive_read_new();
	struct archive_entry *entry;
	int count = 0, status;

	archive_read_support_format_tar(archive);
	assert_int_equal(archive_read_open_memory(archive, tar.data, tar.len), ARCHIVE_OK);
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
	       status == ARCHIVE_WARN)
		count++;
	if (status != ARCHIVE_EOF)
		fail_with_error("a sound tar", archive_error_string(archive));
	archive_read_free(archive);
	return count;
}

static void setup(void)
{
	json_object_seed(1);
}

static void end(void)
{
	AUTO_FD int out = -1, importer = wire_open(SOCK_STREAM, &out);
	const int nodes = count_nodes();

	if (nodes >= 0 && flatten_write(-1, out, &err) == 0) {
		wire_receive(importer, &tar);
		assert_int_equal(count_members(), nodes);
	}
	drop_fd(&guest);
	buf_free(&frames);
	buf_free(&tar);
}

const struct target target = { setup, .step = step, .end = end };
