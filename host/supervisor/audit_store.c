/*
 * audit_store.c - segments, and what is done about one that a power cut or a person has damaged.
 * Runs in: supervisor. It goes on only from a head that it has signed, so it never vouches for a
 * record that was edited on the disk.
 */
#include "audit_store.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/file.h"

#define SEGMENT_MAX (4 * MIB)
#define SEGMENTS_MIN 8
#define NAME_DIGITS 20
#define CUT_FILE "cut"
#define RECORD_LEN_MIN 64

struct name {
	char text[NAME_DIGITS + sizeof(".log")];
};

struct segments {
	uint64_t *numbers; /* in order */
	size_t count;
};

static void drop_segments(struct segments *segments)
{
	free(segments->numbers);
}

#define AUTO_SEGMENTS __attribute__((cleanup(drop_segments)))

static struct name name_of(uint64_t segment)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%0*" PRIu64 ".log", NAME_DIGITS, segment);
	return name;
}

static int compare(const void *a, const void *b)
{
	const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static int list_segments(int dir_fd, struct segments *out, struct error *err)
{
	AUTO_FD int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return fail_errno(err, "list the audit log's files");
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const uint64_t number = strtoull(entry->d_name, NULL, 10);

		if (strcmp(entry->d_name, name_of(number).text) != 0)
			continue;
		out->numbers = xreallocarray(out->numbers, out->count + 1, sizeof(number));
		out->numbers[out->count++] = number;
	}
	closedir(dir);
	if (out->count)
		qsort(out->numbers, out->count, sizeof(*out->numbers), compare);
	return 0;
}

static uint64_t segment_max(const struct audit_store *store)
{
	return MIN(SEGMENT_MAX, store->size_max / SEGMENTS_MIN);
}

/* The newest counts at the size that it will reach. */
static int trim(const struct audit_store *store, struct error *err)
{
	AUTO_SEGMENTS struct segments all = { 0 };
	uint64_t size = segment_max(store);
	struct stat file;

	if (list_segments(store->dir_fd, &all, err) < 0)
		return -1;
	for (size_t i = all.count; i--;) {
		const struct name name = name_of(all.numbers[i]);

		if (all.numbers[i] >= store->end.segment ||
		    fstatat(store->dir_fd, name.text, &file, 0) < 0)
			continue;
		size += (uint64_t)file.st_size;
		if (size > store->size_max && unlinkat(store->dir_fd, name.text, 0) < 0)
			return fail_errno(err, "delete the audit log's oldest file");
	}
	return 0;
}

/* Its space is set aside, so that the log goes on for a while on a disk that guests have filled. */
static void reserve(const struct audit_store *store, int fd)
{
	fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)segment_max(store));
}

static int open_newest(const struct audit_store *store)
{
	return openat(store->dir_fd, name_of(store->end.segment).text, O_WRONLY | O_CLOEXEC);
}

static int begin_segment(struct audit_store *store, struct error *err)
{
	AUTO_BUF struct buf head = { 0 };
	AUTO_FD int fd = -1;

	audit_chain_sign(&store->head, store->key, &head);
	if (file_replace(store->dir_fd, name_of(store->head.number).text, head.data, head.len,
			 err) < 0)
		return -1;
	store->end = (struct audit_place){ store->head.number, head.len };
	if (trim(store, err) < 0)
		return -1;
	fd = open_newest(store);
	reserve(store, fd);
	return 0;
}

/* Gives the length up to the last head that is ours, or 0. */
static ssize_t find_last_head(struct audit_store *store, const struct buf *content,
			      struct error *err)
{
	AUTO_FREE struct audit_line *line = xcalloc(1, sizeof(*line));

	for (const uint8_t *end = memrchr(content->data, '\n', content->len), *before; end;
	     end = before) {
		struct audit_head head;
		const uint8_t *start;

		before = memrchr(content->data, '\n', (size_t)(end - content->data));
		start = before ? before + 1 : content->data;
		if (audit_line_parse(reader_of(start, (size_t)(end - start)), line, err) < 0) {
			if (err->kind == ERR_INCOMPATIBLE)
				return fail_wrap(err, "the audit log");
		} else if (audit_chain_read_head(line, &head, err) == 0 && head.log == store->log &&
			   strcmp(head.key, store->head.key) == 0) {
			store->head = head;
			return end + 1 - content->data;
		}
	}
	return 0;
}

/* The damaged segment stays as it is, and none of its numbers is used again. */
static int begin_anew(struct audit_store *store, uint64_t damaged, size_t len, struct error *err)
{
	store->head.number = damaged + len / RECORD_LEN_MIN + 1;
	if (begin_segment(store, err) < 0)
		return -1;
	error_set(err, ERR_INTERNAL,
		  "%s has no head that this appliance signed: a new chain begins",
		  name_of(damaged).text);
	return 1;
}

static int resume(struct audit_store *store, uint64_t segment, struct error *err)
{
	AUTO_BUF struct buf content = { 0 };
	AUTO_FD int fd = -1;
	size_t cut;
	ssize_t len;

	if (file_read(store->dir_fd, name_of(segment).text, 2 * SEGMENT_MAX, &content, err) < 0)
		return begin_anew(store, segment, 2 * SEGMENT_MAX, err);
	len = find_last_head(store, &content, err);
	if (len <= 0)
		return len < 0 ? -1 : begin_anew(store, segment, content.len, err);
	store->end = (struct audit_place){ segment, (uint64_t)len };
	cut = content.len - (size_t)len;
	if (cut) /* on a full disk this fails, and the appliance must still start */
		file_replace(store->dir_fd, CUT_FILE, content.data + len, cut, err);
	fd = open_newest(store);
	if (fd < 0 || (cut && ftruncate(fd, len) < 0) || fdatasync(fd) < 0)
		return fail_errno(err, "open the audit log");
	reserve(store, fd);
	if (trim(store, err) < 0)
		return -1;
	error_set(err, ERR_INTERNAL, "%zu unsigned bytes after record %" PRIu64 " were set aside",
		  cut, store->head.number);
	return cut != 0;
}

int audit_store_open(struct audit_store *store, struct error *err)
{
	AUTO_SEGMENTS struct segments all = { 0 };

	store->head = audit_chain_begin(store->log, store->key, clock_wall_ms());
	if (list_segments(store->dir_fd, &all, err) < 0)
		return -1;
	return all.count ? resume(store, all.numbers[all.count - 1], err)
			 : begin_segment(store, err);
}

static bool has_room(const struct audit_store *store, size_t len)
{
	struct stat file;

	return store->end.offset + len <= segment_max(store) &&
	       fstatat(store->dir_fd, name_of(store->end.segment).text, &file, 0) == 0 &&
	       (uint64_t)file.st_size == store->end.offset;
}

int audit_store_append(struct audit_store *store, struct reader records, struct error *err)
{
	struct audit_head head = store->head;
	AUTO_BUF struct buf batch = { 0 };
	AUTO_FD int fd = -1;

	for (struct reader record; audit_line_next(&records, &record);) {
		audit_chain_extend(&head, record);
		buf_add(&batch, record.at, record.left);
		buf_printf(&batch, "%s\n", head.hash);
	}
	audit_line_time(clock_wall_ms(), head.time);
	audit_chain_sign(&head, store->key, &batch);
	if (!has_room(store, batch.len) && begin_segment(store, err) < 0)
		return -1;
	fd = open_newest(store);
	if (fd < 0 || fd_write_at(fd, batch.data, batch.len, store->end.offset) < 0 ||
	    fdatasync(fd) < 0) {
		error_set_errno(err, "write the audit log");
		if (fd >= 0 && ftruncate(fd, (off_t)store->end.offset) < 0)
			error_wrap(err, "a batch is left half written");
		return -1;
	}
	store->head = head;
	store->end.offset += batch.len;
	return 0;
}

int audit_store_seek(int dir_fd, uint64_t number, struct audit_place *at, struct error *err)
{
	AUTO_SEGMENTS struct segments all = { 0 };
	AUTO_BUF struct buf content = { 0 };
	struct reader lines, line;

	*at = (struct audit_place){ 0 };
	if (list_segments(dir_fd, &all, err) < 0)
		return -1;
	for (size_t i = 0; i < all.count && (!i || all.numbers[i] <= number); i++)
		at->segment = all.numbers[i];
	if (at->segment >= number)
		return 0;
	if (file_read(dir_fd, name_of(at->segment).text, 2 * SEGMENT_MAX, &content, err) < 0)
		return -1;
	lines = buf_reader(&content);
	while (audit_line_next(&lines, &line) && audit_line_number(line) <= number)
		if (audit_line_looks_like_head(line))
			at->offset = (uint64_t)(line.at - content.data);
	return 0;
}

static int skip_segment(int dir_fd, struct audit_place *at, struct audit_place end,
			struct error *err)
{
	AUTO_SEGMENTS struct segments all = { 0 };
	struct audit_place next = end;

	if (list_segments(dir_fd, &all, err) < 0)
		return -1;
	for (size_t i = all.count; i && all.numbers[i - 1] > at->segment; i--)
		next = (struct audit_place){ all.numbers[i - 1], 0 };
	*at = next;
	return 0;
}

int audit_store_read(int dir_fd, struct audit_place *at, struct audit_place end, struct buf *out,
		     struct error *err)
{
	const uint64_t segment = at->segment;
	const size_t max = segment == end.segment ? MIN(end.offset - at->offset, AUDIT_PAGE_MAX)
						  : AUDIT_PAGE_MAX;
	AUTO_FD int fd = -1;
	const uint8_t *last;
	uint8_t *page;
	ssize_t len;

	if (audit_place_reached(*at, end))
		return 0;
	fd = openat(dir_fd, name_of(segment).text, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return skip_segment(dir_fd, at, end, err) < 0
			       ? -1
			       : fail(err, ERR_NOT_FOUND,
				      "the records from %" PRIu64 " to %" PRIu64
				      " are no longer kept",
				      segment + 1, at->segment);
	page = buf_reserve(out, max);
	len = fd < 0 ? -1 : pread(fd, page, max, (off_t)at->offset);
	if (len < 0)
		return fail_errno(err, "read the audit log");
	if (len == 0)
		return skip_segment(dir_fd, at, end, err);
	last = memrchr(page, '\n', (size_t)len);
	len = last ? last + 1 - page : len;
	out->len += (size_t)len;
	at->offset += (uint64_t)len;
	return 0;
}
