/*
 * flatten.c - turns FRAME_TREE's nodes into a pax archive. Paths are `importer`'s to judge.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "flatten.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/socket.h>

#include "stream.h"

#define BLOCK_LEN (256 * KIB)
#define FILE_LEN_MAX (16384 * GIB) /* ext4's */
#define NS_PER_S 1000000000

struct flattening {
	struct stream stream;
	struct archive *archive;
	struct archive_entry *entry;
	int out;
	bool is_cut; /* nothing more is written */
};

static la_ssize_t on_write(UNUSED struct archive *archive, void *context, const void *bytes,
			   size_t len)
{
	struct flattening *f = context;
	const ssize_t sent = f->is_cut ? -1 : send(f->out, bytes, len, MSG_NOSIGNAL);

	f->is_cut = sent < 0;
	return sent;
}

static int fail_write(const struct flattening *f, struct error *err)
{
	const char *cause = archive_error_string(f->archive);

	if (f->is_cut)
		return fail(err, ERR_UNAVAILABLE, "the importer has stopped");
	return fail(err, ERR_INVALID, "a file cannot be kept: %s",
		    cause ? cause : "it is malformed");
}

static int fail_malformed(struct error *err)
{
	return fail(err, ERR_INTERNAL, "the guest described a file wrongly");
}

static void read_attributes(struct archive_entry *entry, struct reader *r)
{
	for (uint32_t left = reader_u32(r); left && !r->bad; left--) {
		const char *name = reader_text(r);
		const uint32_t len = reader_u32(r);
		const void *value = reader_take(r, len);

		if (!r->bad)
			archive_entry_xattr_add_entry(entry, name, value, len);
	}
}

/* They must be in order, and within the file. */
static void read_extents(struct archive_entry *entry, struct reader *r, struct buf *extents)
{
	const uint64_t size = (uint64_t)archive_entry_size(entry);
	const uint32_t count = reader_u32(r);
	uint64_t end = 0;

	r->bad |= count > NODE_EXTENTS_MAX;
	if (size && !count) /* one hole */
		archive_entry_sparse_add_entry(entry, 0, 0);
	for (uint32_t i = 0; i < count && !r->bad; i++) {
		const uint64_t offset = reader_u64(r), len = reader_u64(r);

		r->bad |= offset < end || offset > size || len > size - offset;
		if (r->bad)
			return;
		archive_entry_sparse_add_entry(entry, (la_int64_t)offset, (la_int64_t)len);
		buf_u64(extents, offset);
		buf_u64(extents, len);
		end = offset + len;
	}
}

static int read_node(struct archive_entry *entry, struct reader r, struct buf *extents,
		     struct error *err)
{
	const char *path = reader_text(&r), *link;
	const mode_t mode = reader_u32(&r);
	const uint32_t uid = reader_u32(&r), gid = reader_u32(&r);
	const int64_t modified_s = (int64_t)reader_u64(&r);
	const uint32_t modified_ns = reader_u32(&r);
	const uint64_t size = reader_u64(&r);
	AUTO_FREE char *name = xasprintf(".%s", path);

	archive_entry_clear(entry);
	archive_entry_set_rdevmajor(entry, reader_u32(&r));
	archive_entry_set_rdevminor(entry, reader_u32(&r));
	link = reader_text(&r);
	if (*path != '/' || modified_ns >= NS_PER_S || size > FILE_LEN_MAX ||
	    (size && (!S_ISREG(mode) || *link)))
		return fail_malformed(err);
	archive_entry_copy_pathname(entry, name);
	archive_entry_set_mode(entry, mode);
	archive_entry_set_uid(entry, uid);
	archive_entry_set_gid(entry, gid);
	archive_entry_set_mtime(entry, modified_s, modified_ns);
	archive_entry_set_size(entry, (la_int64_t)size);
	if (S_ISLNK(mode)) {
		archive_entry_copy_symlink(entry, link);
	} else if (*link) {
		AUTO_FREE char *other = xasprintf(".%s", link);

		archive_entry_copy_hardlink(entry, other);
	}
	read_attributes(entry, &r);
	read_extents(entry, &r, extents);
	return reader_done(&r) ? 0 : fail_malformed(err);
}

/* libarchive wants to be shown the holes, and leaves them out. */
static int pass_hole(struct flattening *f, uint64_t len, struct error *err)
{
	static uint8_t zeros[MIB];

	for (size_t part; len; len -= part) {
		part = MIN(len, sizeof(zeros));
		if (archive_write_data(f->archive, zeros, part) < 0)
			return fail_write(f, err);
	}
	return 0;
}

static int pass_data(struct flattening *f, uint64_t len, struct error *err)
{
	for (struct frame data; len; len -= data.payload.left) {
		if (stream_expect(&f->stream, FRAME_DATA, &data, err) < 0)
			return -1;
		if (data.payload.left > len)
			return fail_malformed(err);
		if (archive_write_data(f->archive, data.payload.at, data.payload.left) < 0)
			return fail_write(f, err);
	}
	return 0;
}

static int write_node(struct flattening *f, struct reader node, struct error *err)
{
	AUTO_BUF struct buf extents = { 0 };
	uint64_t end = 0;

	if (read_node(f->entry, node, &extents, err) < 0)
		return -1;
	if (archive_write_header(f->archive, f->entry) < ARCHIVE_WARN)
		return fail_write(f, err);
	for (struct reader r = buf_reader(&extents); r.left;) {
		const uint64_t offset = reader_u64(&r), len = reader_u64(&r);

		if (pass_hole(f, offset - end, err) < 0 || pass_data(f, len, err) < 0)
			return -1;
		end = offset + len;
	}
	return pass_hole(f, (uint64_t)archive_entry_size(f->entry) - end, err);
}

static int write_tree(struct flattening *f, int gate, struct error *err)
{
	const size_t begun = frame_begin(&f->stream.out, FRAME_TREE);
	struct frame frame;

	buf_text(&f->stream.out, "root");
	buf_text(&f->stream.out, "/");
	frame_end(&f->stream.out, begun);
	if (!f->archive || !f->entry)
		return fail(err, ERR_INTERNAL, "out of memory");
	if (archive_write_set_format_pax(f->archive) != ARCHIVE_OK ||
	    archive_write_set_options(f->archive, "hdrcharset=BINARY,xattrheader=LIBARCHIVE") ||
	    archive_write_set_bytes_per_block(f->archive, BLOCK_LEN) != ARCHIVE_OK ||
	    archive_write_set_bytes_in_last_block(f->archive, 1) != ARCHIVE_OK ||
	    archive_write_open(f->archive, f, NULL, on_write, NULL) != ARCHIVE_OK)
		return fail_write(f, err);
	if (stream_open(&f->stream, gate, err) < 0)
		return -1;
	while (stream_next(&f->stream, &frame, err) == 0) {
		if (frame.type == FRAME_END)
			return archive_write_close(f->archive) ? fail_write(f, err) : 0;
		if (frame.type != FRAME_NODE)
			return fail_malformed(err);
		if (write_node(f, frame.payload, err) < 0)
			return -1;
	}
	return -1;
}

int flatten_write(int gate, int out, struct error *err)
{
	struct flattening f = { STREAM_CLOSED, archive_write_new(), archive_entry_new(), out,
				false };
	const int result = write_tree(&f, gate, err);

	f.is_cut = true;
	archive_write_free(f.archive);
	archive_entry_free(f.entry);
	stream_close(&f.stream);
	return result;
}
