/*
 * record.c - records under /run, which only the program that wrote them reads, and so are plain
 * structs; and their lasting form, a u32 version and then the fields below, as reader.h has them.
 * Runs in: supervisor.
 */
#include "record.h"

#include <stdio.h>
#include <string.h>

#include "lib/file.h"
#include "slot.h"

#define DRAFT_PATH SLOT_RUN_DIR "/draft"
#define FIELD(member, text) \
	{ offsetof(struct record, member), sizeof(((struct record *)0)->member), text }
#define TEXT(member) FIELD(member, true)
#define NUMBER(member) FIELD(member, false)

/* A released list never changes: a new field needs a new version. Every number is a u64. */
static const struct field {
	size_t offset, size;
	bool is_text;
} fields[] = {
	TEXT(info.id),
	TEXT(info.template_id),
	TEXT(info.template_name),
	TEXT(info.access_token),
	TEXT(info.traffic_token),
	TEXT(info.mask_host),
	NUMBER(info.private_ports),
	NUMBER(info.vcpus),
	NUMBER(info.memory_mib),
	NUMBER(info.disk_mib),
	NUMBER(info.started_ms),
	NUMBER(info.end_ms),
	NUMBER(info.lifecycle.auto_pause),
	NUMBER(info.lifecycle.auto_pause_disk_only),
	NUMBER(info.lifecycle.auto_resume),
	NUMBER(info.lifecycle.standby_s),
	NUMBER(info.lifecycle.auto_checkpoints),
	NUMBER(info.disk_only),
	NUMBER(info.disk_synced),
	NUMBER(info.expires_ms),
	TEXT(team),
	TEXT(creator),
	NUMBER(timeout_s),
	TEXT(saved),
	NUMBER(saved_mib),
	NUMBER(head),
};

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < PART_COUNT; i++)
		buf_free(&profile->parts[i]);
}

struct profile profile_copy(const struct profile *profile)
{
	struct profile copy = { 0 };

	for (size_t i = 0; i < PART_COUNT; i++)
		buf_add(&copy.parts[i], profile->parts[i].data, profile->parts[i].len);
	return copy;
}

struct text_list profile_list(const struct profile *profile, int part)
{
	struct reader r = buf_reader(&profile->parts[part]);

	return reader_list(&r);
}

struct buf profile_describe(const struct profile *profile)
{
	struct buf tail = { 0 };

	buf_add(&tail, profile->parts[PART_METADATA].data, profile->parts[PART_METADATA].len);
	buf_add(&tail, profile->parts[PART_MOUNTS].data, profile->parts[PART_MOUNTS].len);
	return tail;
}

static void add_profile(struct buf *out, const struct profile *profile)
{
	for (size_t i = 0; i < PART_COUNT; i++) {
		buf_u32(out, (uint32_t)profile->parts[i].len);
		buf_add(out, profile->parts[i].data, profile->parts[i].len);
	}
}

static int take_profile(struct reader *r, struct profile *profile, struct error *err)
{
	for (size_t i = 0; i < PART_COUNT; i++) {
		size_t len = reader_u32(r);
		const void *bytes = reader_take(r, len);

		buf_add(&profile->parts[i], bytes, bytes ? len : 0);
	}
	return reader_done(r) ? 0 : fail(err, ERR_INTERNAL, "a sandbox's record is malformed");
}

int record_write(uint32_t slot, const struct record *record, const struct profile *profile,
		 struct error *err)
{
	AUTO_FD int fd = open(DRAFT_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	AUTO_BUF struct buf content = { 0 };

	buf_add(&content, record, sizeof(*record));
	add_profile(&content, profile);
	if (fd < 0 || fd_write(fd, content.data, content.len) < 0 ||
	    rename(DRAFT_PATH, slot_path(slot, SLOT_RECORD).text) < 0)
		return fail_errno(err, "record the sandbox");
	return 0;
}

int record_read(uint32_t slot, struct record *record, struct profile *profile, struct error *err)
{
	AUTO_BUF struct buf content = { 0 };
	struct reader r;

	if (file_read(AT_FDCWD, slot_path(slot, SLOT_RECORD).text, MIB, &content, err) < 0)
		return -1;
	r = buf_reader(&content);
	reader_copy(&r, record, sizeof(*record));
	return take_profile(&r, profile, err);
}

int record_move(uint32_t from_slot, uint32_t to_slot, struct error *err)
{
	if (rename(slot_path(from_slot, SLOT_RECORD).text, slot_path(to_slot, SLOT_RECORD).text) <
	    0)
		return fail_errno(err, "record the sandbox");
	return 0;
}

void record_delete(uint32_t slot)
{
	unlink(slot_path(slot, SLOT_RECORD).text);
}

void record_encode(const struct record *record, const struct profile *profile, struct buf *out)
{
	buf_u32(out, RECORD_VERSION);
	for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
		const char *at = (const char *)record + field->offset;
		uint64_t number = 0;

		if (field->is_text) {
			buf_text(out, at);
		} else {
			memcpy(&number, at, field->size); /* hosts are little-endian */
			buf_u64(out, number);
		}
	}
	add_profile(out, profile);
}

int record_decode(struct reader r, struct record *record, struct profile *profile,
		  struct error *err)
{
	uint32_t version = reader_u32(&r);

	if (version != RECORD_VERSION)
		return fail(err, ERR_INCOMPATIBLE, "a sandbox's record has the unknown version %u",
			    version);
	for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
		char *at = (char *)record + field->offset;
		uint64_t number = field->is_text ? 0 : reader_u64(&r);

		if (field->is_text)
			r.bad |= !text_copy(at, field->size, reader_text(&r));
		else
			memcpy(at, &number, field->size);
	}
	return take_profile(&r, profile, err);
}
