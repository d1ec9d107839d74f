/*
 * history.c - the index of a sandbox's checkpoints: u32 next number as of the last removal, then
 * the entries as they are in memory. It is read only in the boot that wrote it, so it needs no
 * version.
 * Runs in: supervisor.
 */
#include "history.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/file.h"

#define SAME_BOOT_MARK RUN_DIR "/history"
#define DISOWNED_LABEL "lost"
#define ENTRY_LEN sizeof(struct control_checkpoint)

static bool never(UNUSED const char *name)
{
	return false;
}

int history_setup(bool (*is_wanted)(const char *sandbox), struct error *err)
{
	AUTO_FD int dir = dir_ensure(AT_FDCWD, HISTORY_DIR, err);
	AUTO_FD int mark = -1;

	if (dir < 0)
		return -1;
	saved_prune(HISTORY_DIR, access(SAME_BOOT_MARK, F_OK) == 0 ? is_wanted : never);
	mark = dir_ensure(AT_FDCWD, SAME_BOOT_MARK, err);
	return MIN(mark, 0);
}

struct path history_path(const char *sandbox, uint32_t number)
{
	return path_of(HISTORY_DIR "/%s/%" PRIu32, sandbox, number);
}

struct path history_scratch(const char *sandbox, const char *name)
{
	return path_of(HISTORY_DIR "/%s/%s", sandbox, name);
}

int history_load(struct history *history, const char *sandbox, struct error *err)
{
	AUTO_BUF struct buf index = { 0 };
	struct reader r;

	if (file_read(AT_FDCWD, history_scratch(sandbox, "index").text,
		      (CHECKPOINTS_MAX + 3) * ENTRY_LEN, &index, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	if (index.len < sizeof(history->next_number) + ENTRY_LEN)
		return 0;
	r = buf_reader(&index);
	TEXT_COPY(history->sandbox, sandbox);
	history->next_number = reader_u32(&r);
	history->count = (uint32_t)(r.left / ENTRY_LEN);
	history->entries = xmemdup(r.at, r.left);
	history->next_number =
		MAX(history->next_number, history->entries[history->count - 1].number + 1);
	return 0;
}

/* Puts `changed` in the place of `history`, on the disk and then in memory, or else frees it. */
static int replace(struct history *history, struct history changed, struct error *err)
{
	const struct path draft = history_scratch(changed.sandbox, "draft");
	AUTO_FD int fd = open(draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fd_write(fd, &changed.next_number, sizeof(changed.next_number)) < 0 ||
	    fd_write(fd, changed.entries, changed.count * ENTRY_LEN) < 0 ||
	    rename(draft.text, history_scratch(changed.sandbox, "index").text) < 0) {
		saved_fail(err, "record the checkpoints");
		free(changed.entries);
		return -1;
	}
	free(history->entries);
	*history = changed;
	return 0;
}

/* An entry that is cut short is not read, and the next is written over it. */
int history_add(struct history *history, struct control_checkpoint *entry, struct error *err)
{
	const uint64_t end = sizeof(history->next_number) + history->count * ENTRY_LEN;
	AUTO_FD int fd =
		open(history_scratch(history->sandbox, "index").text,
		     O_WRONLY | O_CREAT | O_CLOEXEC | (history->count ? 0 : O_TRUNC), 0600);

	entry->number = history->next_number;
	if (fd < 0 || fd_write_at(fd, entry, ENTRY_LEN, end) < 0)
		return saved_fail(err, "record the checkpoints");
	history->entries = xreallocarray(history->entries, history->count + 1, ENTRY_LEN);
	history->entries[history->count++] = *entry;
	history->next_number++;
	return 0;
}

int history_begin(struct history *history, const char *sandbox, int origin_dir, bool disk_only,
		  uint64_t time_ms, struct error *err)
{
	AUTO_FD int dir = saved_make_dir(history_scratch(sandbox, "").text, err);
	struct control_checkpoint root = { .time_ms = time_ms, .label = "start" };

	TEXT_COPY(history->sandbox, sandbox);
	if (dir < 0 || saved_copy(origin_dir, history_path(sandbox, 0).text, disk_only, err) < 0)
		return -1;
	root.stored_mib = saved_measure_mib(origin_dir, disk_only ? VMM_LAYERS_MAX : 0) +
			  saved_image_mib(origin_dir);
	return history_add(history, &root, err);
}

int history_disown_root(struct history *history, uint32_t last_number, struct error *err)
{
	struct history changed = *history;

	changed.entries = xmemdup(history->entries, history->count * ENTRY_LEN);
	TEXT_COPY(changed.entries->label, DISOWNED_LABEL);
	changed.next_number = MAX(history->next_number, last_number + 1);
	return replace(history, changed, err);
}

int history_check(const struct history *history, uint32_t number, struct error *err)
{
	const struct control_checkpoint *entry = history_find(history, number, err);

	if (entry && !number && strcmp(entry->label, DISOWNED_LABEL) == 0)
		return fail(err, ERR_CONFLICT,
			    "checkpoint 0, where the sandbox started, is lost: the sandbox has "
			    "moved since, or its node has restarted");
	return entry ? 0 : -1;
}

bool history_is_only(const struct history *history, int origin_dir)
{
	struct stat root, origin;

	return history->count == 1 &&
	       stat(history_scratch(history->sandbox, "0/disk").text, &root) == 0 &&
	       fstatat(origin_dir, "disk", &origin, 0) == 0 && root.st_ino == origin.st_ino;
}

void history_delete(struct history *history, const char *sandbox)
{
	if (*sandbox)
		dir_delete(history_scratch(sandbox, "").text);
	free(history->entries);
	*history = (struct history){ 0 };
}

const struct control_checkpoint *history_find(const struct history *history, uint32_t number,
					      struct error *err)
{
	for (uint32_t i = 0; i < history->count; i++)
		if (history->entries[i].number == number)
			return &history->entries[i];
	error_set(err, ERR_NOT_FOUND, "the sandbox has no checkpoint %" PRIu32, number);
	return NULL;
}

struct history_size history_measure(const struct history *history)
{
	struct history_size size = { history->count ? history->entries[0].stored_mib : 0, 0 };

	for (uint32_t i = 1; i < history->count; i++)
		size.others_mib += history->entries[i].stored_mib;
	return size;
}

int history_remove(struct history *history, uint32_t number, uint32_t *head, struct error *err)
{
	const struct control_checkpoint *doomed = history_find(history, number, err);
	struct history changed;
	uint32_t parent;

	if (!doomed)
		return -1;
	if (number == 0)
		return fail(err, ERR_INVALID,
			    "checkpoint 0 is where the sandbox started, and stays");
	parent = doomed->parent;
	changed = *history;
	changed.entries = xcalloc(history->count, ENTRY_LEN);
	changed.count = 0;
	for (uint32_t i = 0; i < history->count; i++) {
		struct control_checkpoint entry = history->entries[i];

		entry.parent = entry.parent == number ? parent : entry.parent;
		if (entry.number != number)
			changed.entries[changed.count++] = entry;
	}
	if (replace(history, changed, err) < 0)
		return -1;
	*head = *head == number ? parent : *head;
	dir_delete(history_path(history->sandbox, number).text);
	return 0;
}
