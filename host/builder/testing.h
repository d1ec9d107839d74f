/*
 * testing.h - a scripted supervisor and guest, on a thread, which note what they are asked.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "lib/builder_protocol.h"
#include "lib/message.h"
#include "lib/test.h"
#include "stream.h"
#include "words.h"

static struct world {
	/* For a test to set. */
	struct buf config; /* of the image */
	struct buf tree, start_status; /* frames */
	const char *directory; /* one that exists */
	const char *http; /* what any port answers */
	bool has_no_shell, has_user, keeps_no_trees;
	int upload, misses; /* tries before a port listens */

	/* What was asked, a line for each. All are good after world_stop(). */
	struct buf notes, log, description, cache;
	char failed_step[BUILD_STEP_SIZE], failure[BUILD_LOG_LINE_MAX];

	int link, gate[2];
	pthread_t thread;
} world;

#define note(...) buf_printf(&world.notes, __VA_ARGS__)

static inline const char *text_in(struct buf *b)
{
	*(char *)buf_reserve(b, 1) = '\0';
	return (const char *)b->data;
}

static inline void note_list(struct text_list list)
{
	for (uint32_t i = 0; i < list.count; i++)
		note(" <%s>", reader_text(&list.items));
}

static inline void play_error(struct stream *call, enum error_kind kind, const char *text)
{
	struct error error;

	error_set(&error, kind, "%s", text);
	frame_add_error(&call->out, &error);
}

static inline void play_entry(struct stream *call, struct frame *request)
{
	const char *user = reader_text(&request->payload), *path = reader_text(&request->payload);
	const bool is_directory = request->type == FRAME_MAKE_DIR || strcmp(path, "/") == 0 ||
				  (world.directory && strcmp(path, world.directory) == 0);
	size_t begun;

	if (!strcmp(user, "ghost") || (!strcmp(user, "user") && !world.has_user)) {
		play_error(call, ERR_UNAUTHENTICATED, "there is no such user");
	} else if (is_directory || (!strcmp(path, "/bin/sh") && !world.has_no_shell)) {
		if (request->type == FRAME_MAKE_DIR && strcmp(user, "root") != 0)
			note("mkdir %s %s\n", user, path);
		begun = frame_begin(&call->out, FRAME_ENTRY);
		buf_text(&call->out, path);
		buf_u32(&call->out, is_directory ? S_IFDIR | 0755 : S_IFREG | 0755);
		frame_end(&call->out, begun);
	} else {
		play_error(call, ERR_NOT_FOUND, "no such file");
	}
}

/* The line "false" fails. */
static inline void play_start(struct stream *call, struct reader r)
{
	const char *user = reader_text(&r), *cwd = reader_text(&r), *last = "";
	struct text_list argv;

	reader_text(&r);
	reader_take(&r, 1 + 4 + 8);
	argv = reader_list(&r);
	for (struct reader items = argv.items; items.left && items.at < r.at;)
		last = reader_text(&items);
	if (strcmp(last, "echo ready") != 0) {
		note("run %s %s", user, cwd);
		note_list(argv);
		note_list(reader_list(&r));
		note("\n");
	}
	frame_add(&call->out, FRAME_STDOUT, "one\ntw", 6);
	frame_add(&call->out, FRAME_STDERR, "oops\n", 5);
	frame_add(&call->out, FRAME_STDOUT, "o", 1);
	frame_add(&call->out, FRAME_EXITED, (uint8_t[]){ strcmp(last, "false") ? 0 : 7, 0 }, 2);
}

static inline void play_place(struct stream *call, struct frame frame)
{
	const char *owner = reader_text(&frame.payload);
	struct error ignored;

	note("place %s %s\n", owner, reader_text(&frame.payload));
	while (stream_next(call, &frame, &ignored) == 0 && frame.type != FRAME_END) {
		const char *path = frame.type == FRAME_ITEM ? reader_text(&frame.payload) : NULL;
		const uint32_t mode = path ? reader_u32(&frame.payload) : 0;

		if (path && reader_take(&frame.payload, 8))
			note("%s %o%s%s\n", path, mode, *frame.payload.at ? " > " : "",
			     (const char *)frame.payload.at + 4);
	}
	frame_add(&call->out, FRAME_OK, NULL, 0);
}

static inline void play_defaults(struct reader r)
{
	note("defaults %s", reader_text(&r));
	note_list(reader_list(&r));
	note(" %s", reader_text(&r));
	note_list(reader_list(&r));
	if (r.left)
		note(" in %s", reader_text(&r));
	note("\n");
}

static inline void play_dial(struct stream *call, struct reader r)
{
	struct error ignored;

	note("dial %u ", reader_u16(&r));
	frame_add(&call->out, FRAME_OK, NULL, 0);
	stream_flush(call, &ignored);
	stream_fill(call, STREAM_PATIENCE_MS, &ignored);
	buf_add(&world.notes, call->in.data, call->in.len);
	buf_printf(&call->out, "%s", world.http);
}

static inline void play_guest(void)
{
	AUTO_STREAM struct stream call = { .fd = gate_accept(world.gate[1]) };
	struct error ignored;
	struct frame request;

	if (stream_next(&call, &request, &ignored) < 0)
		return;
	if (request.type == FRAME_STAT || request.type == FRAME_MAKE_DIR)
		play_entry(&call, &request);
	if (request.type == FRAME_START)
		play_start(&call, request.payload);
	if (request.type == FRAME_PLACE)
		play_place(&call, request);
	if (request.type == FRAME_DEFAULTS)
		play_defaults(request.payload);
	if (request.type == FRAME_DIAL)
		play_dial(&call, request.payload);
	if (request.type == FRAME_ADD_USER)
		note("adduser\n");
	world.has_user |= request.type == FRAME_ADD_USER;
	if (request.type == FRAME_FIND_PORT)
		note("port %u\n", reader_u16(&request.payload));
	if (request.type == FRAME_FIND_PORT && world.misses-- > 0)
		play_error(&call, ERR_UNAVAILABLE, "nothing listens");
	if (request.type == FRAME_TREE || request.type == FRAME_START_STATUS) {
		const struct buf *frames =
			request.type == FRAME_TREE ? &world.tree : &world.start_status;

		buf_add(&call.out, frames->data, frames->len);
		frame_add(&call.out, FRAME_END, NULL, 0);
	}
	if (!call.out.len)
		frame_add(&call.out, FRAME_OK, NULL, 0);
	stream_flush(&call, &ignored);
}

/* Gives false for ERR_NOT_FOUND. */
static inline bool play_errand(const struct builder_request *request, struct reader r,
			       struct buf *tail, int *fd)
{
	static int tree[2] = { -1, -1 };
	AUTO_FREE char *entry = xasprintf(
		"%s%s\n",
		request->op == BUILDER_BOOT || request->op == BUILDER_SAVE_STEP ? "s" : "t",
		request->hash);
	const bool is_cached = strstr(text_in(&world.cache), entry);

	switch (request->op) {
	case BUILDER_FROM_IMAGE:
		buf_add(tail, world.config.data, world.config.len);
		return !request->is_local;
	case BUILDER_FROM_TEMPLATE:
		note("template %s\n", reader_text(&r));
		buf_add(tail, world.description.data, world.description.len);
		return true;
	case BUILDER_FROM_TREE:
		return is_cached && !world.keeps_no_trees;
	case BUILDER_BOOT:
		if (*request->hash && !is_cached)
			return false;
		note("boot%s\n", *request->hash ? " cached" : "");
		*fd = world.gate[0];
		return true;
	case BUILDER_BOOT_FINAL:
		note("final %s\n", request->user);
		*fd = world.gate[0];
		return true;
	case BUILDER_OPEN_UPLOAD:
		*fd = world.upload;
		return true;
	case BUILDER_FLATTEN_BEGIN:
		note("flatten\n");
		socketpair(AF_UNIX, SOCK_STREAM, 0, tree);
		*fd = tree[1];
		break;
	case BUILDER_FLATTEN_END:
		drop_fd(&tree[0]);
		drop_fd(&tree[1]);
		return true;
	}
	buf_printf(&world.cache, "%s", entry);
	return true;
}

/* Gives false once the builder has gone. */
static inline bool play_supervisor(void)
{
	static struct {
		struct builder_request request;
		uint8_t tail[CONTROL_TAIL_MAX];
	} in;
	const ssize_t len = message_receive(world.link, &in, sizeof(in), NULL);
	struct reader r = reader_of(in.tail, (size_t)len - sizeof(in.request));
	struct builder_reply reply = { .error = { ERR_NOT_FOUND, "not found" }, .hash = "root" };
	AUTO_BUF struct buf tail = { 0 };
	int fd = -1;

	if (len <= 0)
		return false;
	if (in.request.op == BUILDER_LOG) {
		buf_printf(&world.log, "%s\n", reader_text(&r));
	} else if (in.request.op == BUILDER_FINISH) {
		world.description.len = 0;
		buf_add(&world.description, r.at, r.left);
	} else if (in.request.op == BUILDER_FAIL) {
		TEXT_COPY(world.failed_step, in.request.step);
		TEXT_COPY(world.failure, reader_text(&r));
	} else {
		reply.failed = !play_errand(&in.request, r, &tail, &fd);
		message_send(world.link, &reply, sizeof(reply), tail.data, tail.len, fd);
	}
	return true;
}

static inline void *play(UNUSED void *context)
{
	struct pollfd ready[] = { { world.link, POLLIN, 0 }, { world.gate[1], POLLIN, 0 } };

	while (poll(ready, ARRAY_LEN(ready), -1) > 0) {
		if (ready[1].revents)
			play_guest();
		else if (!play_supervisor())
			break;
	}
	return NULL;
}

/* The builder's end of the gate is world.gate[0]. */
static inline void world_start(void)
{
	int pair[2];

	world.notes.len = world.log.len = 0;
	world.failed_step[0] = world.failure[0] = '\0';
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, world.gate), 0);
	assert_int_equal(dup2(pair[0], BUILDER_FD_LINK), BUILDER_FD_LINK);
	close(pair[0]);
	world.link = pair[1];
	assert_int_equal(pthread_create(&world.thread, NULL, play, NULL), 0);
}

/* Gives the notes. */
static inline const char *world_stop(void)
{
	shutdown(BUILDER_FD_LINK, SHUT_WR);
	pthread_join(world.thread, NULL);
	close(world.link);
	close(world.gate[0]);
	close(world.gate[1]);
	return text_in(&world.notes);
}

/* As a test's set-up. It keeps BUILDER_FD_LINK from being used for anything else. */
static inline int world_reset(UNUSED void **state)
{
	struct buf *const all[] = { &world.config, &world.tree, &world.start_status,
				    &world.notes,  &world.log,	&world.description,
				    &world.cache };

	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		buf_free(all[i]);
	world = (struct world){ .upload = -1 };
	return dup2(STDERR_FILENO, BUILDER_FD_LINK) < 0;
}

#define WORLD_TEST(test) cmocka_unit_test_setup(test, world_reset)

/* Members are "dir/", "file", "link@target" or "name=other", and end with NULL. */
static inline int make_upload(const char *const *members)
{
	struct archive *tar = archive_write_new();
	const int fd = test_file(0);

	archive_write_set_format_gnutar(tar);
	archive_write_add_filter_gzip(tar);
	archive_write_set_bytes_in_last_block(tar, 1);
	archive_write_open_fd(tar, fd);
	for (; *members; members++) {
		struct archive_entry *entry = archive_entry_new();
		AUTO_FREE char *name = xmemdup(*members, strcspn(*members, "@="));
		const char *rest = *members + strlen(name);
		const bool is_file = !*rest && rest[-1] != '/';

		archive_entry_set_pathname(entry, name);
		archive_entry_set_mode(entry, *rest == '@'	? S_IFLNK | 0777
					      : rest[-1] == '/' ? S_IFDIR | 0750
								: S_IFREG | 0640);
		archive_entry_set_size(entry, is_file ? 4 : 0);
		if (*rest)
			(*rest == '@' ? archive_entry_set_symlink
				      : archive_entry_set_hardlink)(entry, rest + 1);
		assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
		if (is_file)
			archive_write_data(tar, "text", 4);
		archive_entry_free(entry);
	}
	archive_write_free(tar);
	return fd;
}

#define UPLOAD(...) make_upload((const char *const[]){ __VA_ARGS__, NULL })
