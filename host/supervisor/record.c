/*
 * record.c - a struct record, then the sandbox's metadata, in one file per slot.
 * Runs in: supervisor.
 */
#include "record.h"

#include <stdio.h>

#include "lib/file.h"
#include "slot.h"

#define DRAFT_PATH SLOT_RUN_DIR "/draft"

int record_write(uint32_t slot, const struct record *record, const struct buf *metadata,
		 struct error *err)
{
	AUTO_FD int fd = open(DRAFT_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fd_write(fd, record, sizeof(*record)) < 0 ||
	    fd_write(fd, metadata->data, metadata->len) < 0 ||
	    rename(DRAFT_PATH, slot_path(slot, SLOT_RECORD).text) < 0)
		return fail_errno(err, "record the sandbox");
	return 0;
}

int record_read(uint32_t slot, struct record *record, struct buf *metadata, struct error *err)
{
	AUTO_BUF struct buf content = { 0 };
	struct reader r;

	if (file_read(AT_FDCWD, slot_path(slot, SLOT_RECORD).text,
		      sizeof(*record) + CONTROL_METADATA_MAX, &content, err) < 0)
		return -1;
	r = buf_reader(&content);
	reader_copy(&r, record, sizeof(*record));
	buf_list(metadata, reader_list(&r));
	return reader_done(&r) ? 0 : fail(err, ERR_INTERNAL, "a sandbox's record is malformed");
}

void record_delete(uint32_t slot)
{
	unlink(slot_path(slot, SLOT_RECORD).text);
}
