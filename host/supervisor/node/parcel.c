/*
 * parcel.c - the fields in their order, as reader.h has them. Its entry's version covers it.
 * Runs in: supervisor.
 */
#include "node/parcel.h"

#include <ctype.h>
#include <string.h>

#include "image.h"
#include "pause.h"
#include "template.h"

#define NAME_LEN_MAX 72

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
	file->kin = reader_text(r);
	file->upload = reader_text(r);
	file->pieces = reader_u32(r);
	file->len = reader_u64(r);
	file->is_builtin = reader_u8(r);
	return !r->bad;
}

bool parcel_is_name(struct reader text)
{
	for (size_t i = 0; i < text.left; i++)
		if (!isalnum(text.at[i]) && (!i || (text.at[i] != '-' && text.at[i] != '.')))
			return false;
	return text.left && text.left <= NAME_LEN_MAX;
}

static bool is_name(const char *text)
{
	return parcel_is_name(reader_of(text, strlen(text)));
}

static bool is_place(const char *place)
{
	static const char *const folders[] = { SAVED_DIR "/", IMAGES_DIR "/", IMAGE_STORE_DIR "/",
					       TEMPLATES_DIR "/" TEMPLATE_TEAMS_FOLDER "/" };

	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		if (strncmp(place, folders[i], strlen(folders[i])) == 0)
			return is_name(place + strlen(folders[i]));
	return false;
}

bool parcel_is_sound(struct reader r)
{
	struct parcel parcel = parcel_read(r);
	struct parcel_file file;
	bool is_sound = !parcel.files.bad && is_place(parcel.place) &&
			(!*parcel.image || is_name(parcel.image));

	while (is_sound && parcel.files.left)
		is_sound = parcel_next(&parcel, &file) && (!*file.name || is_name(file.name)) &&
			   is_name(file.digest) && is_name(file.kin) && is_name(file.upload);
	return is_sound || !r.left;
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
	buf_text(out, file->kin);
	buf_text(out, file->upload);
	buf_u32(out, file->pieces);
	buf_u64(out, file->len);
	buf_u8(out, file->is_builtin);
}
