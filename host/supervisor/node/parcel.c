/*
 * parcel.c - the fields in their order, as reader.h has them. Its entry's version covers it.
 * Runs in: supervisor.
 */
#include "node/parcel.h"

void parcel_add_processor(struct buf *out, const struct processor *processor)
{
	buf_u32(out, processor->vendor);
	buf_u32(out, processor->address_bits);
	for (size_t i = 0; i < PROCESSOR_WORDS; i++)
		buf_u32(out, processor->features[i]);
}

struct processor parcel_read_processor(struct reader *r)
{
	struct processor processor;

	processor.vendor = reader_u32(r);
	processor.address_bits = reader_u32(r);
	for (size_t i = 0; i < PROCESSOR_WORDS; i++)
		processor.features[i] = reader_u32(r);
	return processor;
}

struct parcel parcel_read(struct reader r)
{
	struct parcel parcel;

	parcel.place = reader_text(&r);
	parcel.manifest = reader_text(&r);
	parcel.image = reader_text(&r);
	parcel.origin = reader_text(&r);
	parcel.processor = parcel_read_processor(&r);
	parcel.files = r;
	return parcel;
}

bool parcel_next(struct parcel *parcel, struct parcel_file *file)
{
	struct reader *r = &parcel->files;

	file->name = reader_text(r);
	file->digest = reader_text(r);
	file->upload = reader_text(r);
	file->pieces = reader_u32(r);
	file->len = reader_u64(r);
	file->is_builtin = reader_u8(r);
	return !r->bad;
}

void parcel_begin(struct buf *out, const struct parcel *parcel)
{
	buf_text(out, parcel->place);
	buf_text(out, parcel->manifest);
	buf_text(out, parcel->image);
	buf_text(out, parcel->origin);
	parcel_add_processor(out, &parcel->processor);
}

void parcel_add(struct buf *out, const struct parcel_file *file)
{
	buf_text(out, file->name);
	buf_text(out, file->digest);
	buf_text(out, file->upload);
	buf_u32(out, file->pieces);
	buf_u64(out, file->len);
	buf_u8(out, file->is_builtin);
}
