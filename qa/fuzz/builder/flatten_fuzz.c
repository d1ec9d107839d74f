/*
 * flatten_fuzz.c - a guest's description of its files, with the steps of microvm.h. The tar of an
 * accepted tree has one member for each node.
 */
#include "lib/test.h"

#include <archive.h>
#include <sys/socket.h>

#include "common/target.h"
#include "common/wire.h"
#include "flatten.h"
#include "microvm.h"

#define HOLES_MAX GIB /* libarchive is shown each hole, which takes time */

static struct buf tar;

/* With all of the answer in one part, its nodes can be counted beforehand. */
static void step(uint8_t op, struct reader args)
{
	if (op != 'L')
		microvm_step(op, args);
}

/* Gives -1 if one is too long to be worth the wait. */
static int count_nodes(void)
{
	struct buf rest = *microvm_answer();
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

static void end(void)
{
	AUTO_FD int out = -1, importer = wire_open(SOCK_STREAM, &out);
	const int nodes = count_nodes();

	if (nodes >= 0 && flatten_write(-1, out, &err) == 0) {
		wire_receive(importer, &tar);
		assert_int_equal(count_members(), nodes);
	}
	microvm_reset();
	buf_free(&tar);
}

const struct target target = { .step = step, .end = end };
