/*
 * export_fuzz.c - reading a snapshot's export. Records get their right checksums, or mutation would
 * never pass the first. Each piece that is reported lies in its file and after the one before.
 *
 *   R  u8 type, payload                 a record
 *   P  u32 file, u64 offset, bytes      a piece, which is compressed here
 *   b  bytes                            any bytes
 *   N                                   first: leave out the opening bytes
 */
#include "lib/test.h"

#include <zstd.h>

#include "common/args.h"
#include "common/target.h"
#include "description.h"
#include "lib/file.h"
#include "records.h"
#include "unpack.h"

/* Its holes are hashed too. In the appliance, the supervisor ends an import whose image is huge. */
#define IMAGE_LEN_MAX MIB

static struct bundle_snapshot snapshot;
static struct records records;
static bool is_begun;

static bool check_description(struct reader payload)
{
	AUTO_BUF struct buf again = { 0 };

	memset(&snapshot, 0, sizeof(snapshot));
	if (description_decode(payload, &snapshot, &err) < 0)
		return true;
	description_encode(&snapshot, &again);
	assert_int_equal(again.len, payload.left);
	assert_memory_equal(again.data, payload.at, again.len);
	return snapshot.lens[BUNDLE_IMAGE] <= IMAGE_LEN_MAX;
}

static void add_record(struct reader args)
{
	const uint8_t type = reader_u8(&args);
	AUTO_BUF struct buf payload = { 0 };

	args_add_payload(args, &payload);
	if (type == RECORD_SNAPSHOT && !check_description(buf_reader(&payload)))
		return;
	buf_add(records_draft(&records, type), payload.data, payload.len);
	assert_ok(records_write(&records, &err));
}

static void add_piece(struct reader args)
{
	struct buf *out = records_draft(&records, RECORD_PIECE);
	size_t room;

	buf_u32(out, reader_u32(&args));
	buf_u64(out, reader_u64(&args));
	room = ZSTD_compressBound(args.left);
	room = ZSTD_compress(buf_reserve(out, room), room, args.at, args.left, 1);
	assert_false(ZSTD_isError(room));
	out->len += room;
	assert_ok(records_write(&records, &err));
}

static void step(uint8_t op, struct reader args)
{
	if (!is_begun && op != 'N')
		assert_ok(records_begin_writing(&records, &err));
	is_begun = true;
	if (op == 'R')
		add_record(args);
	else if (op == 'P')
		add_piece(args);
	else if (op == 'b')
		assert_ok(fd_write(records.fd, args.at, args.left));
}

static void check_reports(int fd, bool is_accepted)
{
	struct bundle_report report;
	uint64_t file = 0, floor = 0;

	lseek(fd, 0, SEEK_SET);
	if (fd_read(fd, &report, sizeof(report)) < 0) {
		assert_false(is_accepted);
		return;
	}
	assert_int_equal(report.kind, BUNDLE_SNAPSHOT);
	assert_ok(fd_read(fd, &snapshot, sizeof(snapshot)));
	while (fd_read(fd, &report, sizeof(report)) == 0) {
		const struct bundle_piece piece = report.piece;

		assert_int_equal(report.kind, BUNDLE_PIECE);
		assert_in_range(piece.file, file, BUNDLE_LAYERS + snapshot.layers - 1);
		assert_in_range(piece.offset, piece.file == file ? floor : 0,
				snapshot.lens[piece.file]);
		assert_in_range(piece.len, 1, snapshot.lens[piece.file] - piece.offset);
		file = piece.file;
		floor = piece.offset + piece.len;
		lseek(fd, piece.len, SEEK_CUR);
	}
}

static void begin(void)
{
	records = (struct records){ .fd = test_file(0) };
	is_begun = false;
}

static void end(void)
{
	AUTO_FD int reports = test_file(0);

	lseek(records.fd, 0, SEEK_SET);
	check_reports(reports, unpack(records.fd, reports, &err) == 0);
	close(records.fd);
	records_free(&records);
}

const struct target target = { .begin = begin, .step = step, .end = end };
