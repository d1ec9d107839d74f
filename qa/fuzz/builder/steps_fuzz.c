/*
 * steps_fuzz.c - what a build's steps read. COPY places nothing outside its destination, a tidied
 * path has no way upwards, and what can be written back reads the same. Besides those of microvm.h:
 *
 *   M  u32 mode, then with NULs between them: name, link, content   add a member to the upload
 *   C  with NULs between them: source, destination, mode            COPY it, and begin another
 *   P  text      a ready command
 *   E  text      an argument to expand
 *   W  text      a line to split into words
 *   O  bulk      a command's output
 *   D  payload   a template's description
 */
#include "lib/test.h"

#include <archive.h>
#include <archive_entry.h>

#include "common/args.h"
#include "common/target.h"
#include "copy.h"
#include "description.h"
#include "errand.h"
#include "expand.h"
#include "microvm.h"
#include "output.h"
#include "probe.h"
#include "words.h"

#define WORKDIR "/work"

static struct archive *tar;
static int upload;
static struct output output = { .is_quiet = true };

static void open_upload(void)
{
	upload = test_file(0);
	tar = archive_write_new();
	archive_write_set_format_gnutar(tar);
	assert_int_equal(archive_write_open_fd(tar, upload), ARCHIVE_OK);
}

static void close_upload(void)
{
	archive_write_free(tar);
	close(upload);
}

static void add_member(struct reader args)
{
	struct archive_entry *entry = archive_entry_new();
	const mode_t mode = reader_u32(&args);
	AUTO_FREE char *name = args_string(&args), *link = args_string(&args);

	archive_entry_copy_pathname(entry, name);
	archive_entry_set_mode(entry, mode);
	archive_entry_set_size(entry, (la_int64_t)args.left);
	if (*link)
		(S_ISLNK(mode) ? archive_entry_copy_symlink : archive_entry_copy_hardlink)(entry,
											   link);
	if (*name && archive_write_header(tar, entry) >= ARCHIVE_WARN)
		archive_write_data(tar, args.at, args.left);
	archive_entry_free(entry);
}

static void check_tidy(const char *path)
{
	AUTO_FREE char *slashed = xasprintf("%s/", path);

	assert_true(*path == '/' && !strstr(slashed, "/../") && !strstr(path, "//"));
}

static void check_items(const char *destination)
{
	AUTO_FREE char *within = expand_path(WORKDIR, destination);
	const size_t len = within[1] ? strlen(within) : 0;
	AUTO_BUF struct buf sent = { 0 };
	struct frame frame;

	microvm_take_request(&sent);
	for (; frame_parse(&sent, &frame, &err) > 0; buf_consume(&sent, frame.len)) {
		const char *path = reader_text(&frame.payload);

		if (frame.type != FRAME_ITEM)
			continue;
		check_tidy(path);
		assert_true(strncmp(path, within, len) == 0 && (!path[len] || path[len] == '/'));
	}
}

static void run_copy(struct reader args)
{
	AUTO_FREE char *source = args_string(&args), *destination = args_string(&args);
	AUTO_FREE char *mode = args_string(&args);

	archive_write_close(tar);
	if (copy_run(-1, &(struct copy){ source, destination, WORKDIR, "", mode }, upload, &err) ==
	    0)
		check_items(destination);
	close_upload();
	open_upload();
}

static void run_probe(const char *line)
{
	AUTO_PROBE struct probe probe = probe_parse(line);

	if (probe.kind == PROBE_URL)
		assert_null(strpbrk(probe.subject, " \r\n"));
	if (probe.kind != PROBE_COMMAND && probe.kind != PROBE_SLEEP)
		probe_try(&probe, -1, WORKDIR, &err);
}

static void check_expansion(const char *text)
{
	AUTO_JSON json_t *env = json_pack("{ss ss}", "HOME", "/home/user", "EMPTY", "");
	AUTO_FREE char *expanded = expand_text(text, env, &err);
	AUTO_FREE char *path = expand_path(WORKDIR, text), *again = expand_path("/other", path);

	if (!strchr(text, '$'))
		assert_string_equal(expanded, text);
	check_tidy(path);
	assert_string_equal(again, path);
}

static void check_words(const char *line)
{
	AUTO_JSON json_t *words = words_split(line), *again = NULL;
	AUTO_FREE char *joined = words ? words_join(words) : NULL;

	if (words)
		assert_true(json_equal(words, again = words_split(joined)));
}

static void add_output(struct reader args)
{
	AUTO_BUF struct buf bytes = { 0 };

	args_add_bulk(args, 16 * KIB, &bytes);
	output_add(&output, args.left % 2, buf_reader(&bytes));
	assert_in_range(output.tail.len, 0, OUTPUT_TAIL_MAX);
	assert_in_range(output.partial[args.left % 2].len, 0, BUILD_LOG_LINE_MAX);
}

static void check_description(struct reader args)
{
	AUTO_DESCRIPTION struct description first = { 0 }, second = { 0 };
	AUTO_BUF struct buf bytes = { 0 }, written = { 0 }, again = { 0 };

	args_add_payload(args, &bytes);
	if (description_read(&first, buf_reader(&bytes), &err) < 0)
		return;
	assert_ok(description_write(&first, &written, &err));
	assert_ok(description_read(&second, buf_reader(&written), &err));
	assert_ok(description_write(&second, &again, &err));
	assert_int_equal(again.len, written.len);
	assert_memory_equal(again.data, written.data, again.len);
}

static void step(uint8_t op, struct reader args)
{
	AUTO_FREE char *text = xmemdup(args.at, args.left);

	if (op == 'M')
		add_member(args);
	else if (op == 'C')
		run_copy(args);
	else if (op == 'P')
		run_probe(text);
	else if (op == 'E')
		check_expansion(text);
	else if (op == 'W')
		check_words(text);
	else if (op == 'O')
		add_output(args);
	else if (op == 'D')
		check_description(args);
	else
		microvm_step(op, args);
}

static void setup(void)
{
	json_object_seed(1);
}

static void end(void)
{
	output_end(&output);
	output_clear(&output);
	close_upload();
	microvm_reset();
}

const struct target target = { setup, open_upload, step, end };
