/*
 * testing.h - plays the host for unit tests: it makes calls over socket pairs, and turns the event
 * loop while it waits for frames. It needs no privilege, and works in a directory of its own.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cmocka.h>
#undef fail /* error.h has its own */

#include "lib/clock.h"
#include "lib/file.h"
#include "process.h"
#include "service.h"
#include "walk.h"

#define PATIENCE_MS 60000
#define TEST(name) static void name(UNUSED void **state)
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define NO_LIST ((const char *const[]){ NULL })

/* Turns the loop until `condition` holds. */
#define AWAIT(condition)                                                                      \
	for (uint64_t give_up_ms = clock_mono_ms() + PATIENCE_MS; !(condition); loop_turn(1)) \
	assert_true(clock_mono_ms() < give_up_ms)

struct peer {
	int fd;
	struct buf in, out;
	size_t begun, delivered;
};

static char test_dir[64]; /* the current directory, and the sandbox's working directory */
static int idle_descriptors;

static inline void add_texts(struct buf *out, const char *const *texts)
{
	uint32_t count = 0;

	while (texts[count])
		count++;
	buf_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		buf_text(out, texts[i]);
}

static inline void configure_sandbox(const char *workdir, const char *const *env)
{
	AUTO_FREE char *self = xasprintf("%u:%u", geteuid(), getegid());
	AUTO_BUF struct buf list = { 0 };
	struct reader r;

	add_texts(&list, env);
	r = buf_reader(&list);
	scope_configure(self, workdir, reader_list(&r));
}

static inline int count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static inline int guest_open(UNUSED void **state)
{
	struct error err;

	umask(022);
	TEXT_COPY(test_dir, "/tmp/guest-init-test-XXXXXX");
	if (!mkdtemp(test_dir) || chdir(test_dir) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    loop_open(&err) < 0 || process_open(&err) < 0)
		return -1;
	configure_sandbox(test_dir, NO_LIST);
	idle_descriptors = count_descriptors();
	return 0;
}

/* Every call, pipe and watch must come to its end by itself. */
static inline int guest_close(UNUSED void **state)
{
	struct error err;

	AWAIT(count_descriptors() == idle_descriptors);
	return walk_remove(test_dir, &err);
}

/* The absolute path of `name`, valid until the fourth call after this one. */
static inline const char *in_dir(const char *name)
{
	static char paths[4][256];
	static size_t next;
	char *path = paths[next++ % ARRAY_LEN(paths)];

	snprintf(path, sizeof(paths[0]), "%s/%s", test_dir, name);
	return path;
}

static inline void put_file(const char *path, const char *text)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	assert_int_equal(fd_write(fd, text, strlen(text)), 0);
}

static inline bool file_is(const char *path, const char *text)
{
	AUTO_BUF struct buf content = { 0 };
	struct error err;

	return file_read(AT_FDCWD, path, MIB, &content, &err) == 0 &&
	       strcmp((const char *)content.data, text) == 0;
}

static inline struct peer peer_connect(void (*accept_stream)(int fd))
{
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds),
			 0);
	accept_stream(fds[1]);
	return (struct peer){ .fd = fds[0] };
}

static inline void peer_close(struct peer *peer)
{
	drop_fd(&peer->fd);
	buf_free(&peer->in);
	buf_free(&peer->out);
}
#define AUTO_PEER __attribute__((cleanup(peer_close)))

/* Sends what it can of `out`; true once that is all. */
static inline bool peer_push(struct peer *peer)
{
	ssize_t sent = send(peer->fd, peer->out.data, peer->out.len, MSG_NOSIGNAL);

	assert_true(sent >= 0 || errno == EAGAIN);
	buf_consume(&peer->out, (size_t)MAX(sent, 0));
	return peer->out.len == 0;
}

/* Append the payload to `out` between these two. */
static inline struct peer peer_begin(enum frame_type type)
{
	struct peer peer = peer_connect(service_accept);

	peer.begun = frame_begin(&peer.out, type);
	return peer;
}

static inline void peer_end(struct peer *peer)
{
	frame_end(&peer->out, peer->begun);
	AWAIT(peer_push(peer));
}

static inline void peer_send(struct peer *peer, enum frame_type type, const void *bytes, size_t len)
{
	frame_add(&peer->out, type, bytes, len);
	AWAIT(peer_push(peer));
}

/* As recv(), into `in`. */
static inline ssize_t peer_pull(struct peer *peer)
{
	ssize_t got = recv(peer->fd, buf_reserve(&peer->in, 64 * KIB), 64 * KIB, 0);

	peer->in.len += (size_t)MAX(got, 0);
	return got;
}

static inline bool peer_has_frame(struct peer *peer, struct frame *frame)
{
	struct error err;

	while (frame_parse(&peer->in, frame, &err) == 0) {
		ssize_t got = peer_pull(peer);

		if (got < 0 && errno == EAGAIN)
			return false;
		assert_true(got > 0);
	}
	return true;
}

/* The frame stays valid until the next one. */
static inline struct frame peer_next(struct peer *peer)
{
	struct frame frame = { 0 };

	buf_consume(&peer->in, peer->delivered);
	AWAIT(peer_has_frame(peer, &frame));
	peer->delivered = frame.len;
	return frame;
}

static inline struct reader peer_expect(struct peer *peer, enum frame_type type)
{
	struct frame frame = peer_next(peer);
	struct error err;

	if (frame.type == FRAME_ERROR && type != FRAME_ERROR) {
		frame_fail(&frame, &err);
		print_error("the guest said: %s\n", err.text);
	}
	assert_int_equal(frame.type, type);
	return frame.payload;
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

static inline void peer_expect_error(struct peer *peer, enum error_kind kind, const char *part)
{
	struct reader r = peer_expect(peer, FRAME_ERROR);
	uint32_t actual = reader_u32(&r);

	assert_contains(reader_text(&r), part);
	assert_int_equal(actual, kind);
}

/* Begins a request with a user and a path. */
static inline struct peer peer_begin_path(enum frame_type type, const char *path)
{
	struct peer peer = peer_begin(type);

	buf_text(&peer.out, "");
	buf_text(&peer.out, path);
	return peer;
}

/* Begins a request about a process. */
static inline struct peer peer_begin_process(enum frame_type type, uint32_t pid, const char *tag)
{
	struct peer peer = peer_begin(type);

	buf_u32(&peer.out, pid);
	buf_text(&peer.out, tag);
	return peer;
}

struct start {
	const char *script; /* for /bin/sh, unless there is an `argv` */
	const char *user, *cwd, *tag;
	const char *const *argv, *const *env;
	uint8_t flags;
	uint64_t timeout_ms;
};

static inline struct peer peer_start(struct start start)
{
	struct peer peer = peer_begin(FRAME_START);

	buf_text(&peer.out, start.user ? start.user : "");
	buf_text(&peer.out, start.cwd ? start.cwd : "");
	buf_text(&peer.out, start.tag ? start.tag : "");
	buf_u8(&peer.out, start.flags);
	buf_u16(&peer.out, 80);
	buf_u16(&peer.out, 24);
	buf_u64(&peer.out, start.timeout_ms);
	add_texts(&peer.out, start.argv ? start.argv : LIST("/bin/sh", "-c", start.script));
	add_texts(&peer.out, start.env ? start.env : NO_LIST);
	peer_end(&peer);
	return peer;
}

static inline uint32_t peer_started(struct peer *peer)
{
	struct reader r = peer_expect(peer, FRAME_STARTED);

	return reader_u32(&r);
}

/* Output is kept only as far as it fits; a terminal's counts as stdout. */
struct outcome {
	char out[4 * KIB], err[KIB];
	size_t out_len, err_len;
	int code, signal;
};

static inline void keep_output(char *text, size_t size, size_t *len, struct reader bytes)
{
	if (*len < size - 1)
		memcpy(text + *len, bytes.at, MIN(bytes.left, size - 1 - *len));
	*len += bytes.left;
}

static inline struct outcome peer_outcome(struct peer *peer)
{
	struct outcome result = { 0 };
	struct frame frame;

	while ((frame = peer_next(peer)).type != FRAME_EXITED) {
		assert_in_range(frame.type, FRAME_STDOUT, FRAME_PTY);
		if (frame.type == FRAME_STDERR)
			keep_output(result.err, sizeof(result.err), &result.err_len, frame.payload);
		else
			keep_output(result.out, sizeof(result.out), &result.out_len, frame.payload);
	}
	result.code = reader_u8(&frame.payload);
	result.signal = reader_u8(&frame.payload);
	return result;
}

static inline struct outcome run_command(struct start start)
{
	AUTO_PEER struct peer peer = peer_start(start);

	peer_started(&peer);
	return peer_outcome(&peer);
}

static inline struct peer peer_signal(uint32_t pid, int number)
{
	struct peer peer = peer_begin_process(FRAME_SIGNAL, pid, "");

	buf_u8(&peer.out, (uint8_t)number);
	peer_end(&peer);
	return peer;
}

static inline void send_signal(uint32_t pid, int number)
{
	AUTO_PEER struct peer peer = peer_signal(pid, number);

	peer_expect(&peer, FRAME_OK);
}

struct entry {
	const char *path, *owner, *group, *target;
	uint32_t mode;
	uint64_t size, modified_ns;
	bool is_link;
	struct text_list metadata;
};

static inline struct entry read_entry(struct reader r)
{
	struct entry entry = { .path = reader_text(&r) };

	entry.mode = reader_u32(&r);
	entry.size = reader_u64(&r);
	entry.modified_ns = reader_u64(&r);
	entry.owner = reader_text(&r);
	entry.group = reader_text(&r);
	entry.is_link = reader_u8(&r);
	entry.target = reader_text(&r);
	entry.metadata = reader_list(&r);
	assert_true(reader_done(&r));
	return entry;
}
