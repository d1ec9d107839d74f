/*
 * testing.h - a real server for each unit test, in a process that is replaced whenever it dies.
 */
#pragma once

#include "lib/test.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/message.h"
#include "lib/volume_protocol.h"
#include "server.h"

#define SIZE_MIB 8
#define PATIENCE_S 60

#define eventually(condition)                                                                      \
	for (uint64_t end_ms = clock_mono_ms() + PATIENCE_S * 1000UL; !(condition); usleep(10000)) \
	assert_true(clock_mono_ms() < end_ms)

static int gate, store_file, log_file;
static pid_t keeper;
static bool is_disk_full; /* for the servers of the next server_start() */
static _Atomic pid_t *server; /* shared with the keeper */

static inline pid_t fork_helper(void)
{
	const pid_t pid = fork();

	if (pid == 0) {
		signal(SIGSEGV, SIG_DFL); /* not cmocka's */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return pid;
}

static inline _Noreturn void keep_server(int far_end)
{
	const rlim_t file_max = VOLUME_FILE_MAX(SIZE_MIB);
	int status;

	do {
		const pid_t pid = fork_helper();

		if (pid == 0) {
			signal(SIGXFSZ, SIG_IGN);
			setrlimit(RLIMIT_FSIZE,
				  &(struct rlimit){ is_disk_full ? 0 : file_max, file_max });
			exit(server_run(far_end, store_file, log_file, SIZE_MIB, &err) < 0);
		}
		*server = pid;
		waitpid(pid, &status, 0);
	} while (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	_exit(status != 0);
}

static inline void server_start(void)
{
	int pair[2];

	*server = 0;
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	keeper = fork_helper();
	if (keeper == 0)
		keep_server(pair[1]);
	close(pair[1]);
	gate = pair[0];
	eventually(*server);
}

/* It must end cleanly, so a leak or a sanitizer's finding fails the test. */
static inline void server_stop(void)
{
	int status;

	shutdown(gate, SHUT_RDWR);
	close(gate);
	assert_int_equal(waitpid(keeper, &status, 0), keeper);
	assert_int_equal(status, 0);
}

static inline void server_crash(void)
{
	const pid_t old = *server;

	assert_ok(kill(old, SIGKILL));
	eventually(*server != old);
}

static inline int volume_open(UNUSED void **state)
{
	server = mmap(NULL, sizeof(*server), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	store_file = test_file(0);
	log_file = test_file(0);
	server_start();
	return 0;
}

static inline int volume_close(UNUSED void **state)
{
	server_stop();
	return close(store_file) | close(log_file);
}

static inline int dial(uint8_t mark)
{
	const int fd = gate_connect_marked(gate, SOCK_STREAM, mark);
	const struct timeval patience = { .tv_sec = PATIENCE_S };

	assert_ok(fcntl(fd, F_SETFL, 0));
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	return fd;
}

static inline void send_frame_of(int fd, enum frame_type type, const void *payload, size_t len)
{
	AUTO_BUF struct buf frame = { 0 };

	frame_add(&frame, type, payload, len);
	assert_ok(fd_write(fd, frame.data, frame.len));
}

/* The frame is good until the next. */
static inline struct frame next_frame(int fd)
{
	static uint8_t bytes[FRAME_HEADER_LEN + FRAME_PAYLOAD_MAX];
	struct buf in = { .data = bytes, .len = FRAME_HEADER_LEN };
	struct reader header = buf_reader(&in);
	struct frame frame;
	size_t len;

	assert_int_equal(recv(fd, bytes, in.len, MSG_WAITALL), in.len);
	len = reader_u32(&header);
	if (len)
		assert_int_equal(recv(fd, bytes + in.len, len, MSG_WAITALL), len);
	in.len += len;
	assert_int_equal(frame_parse(&in, &frame, &err), 1);
	return frame;
}

struct options {
	uint32_t uid, gid, mode, force, depth;
};

#define PLAIN \
	((struct options){ VOLUME_UNSET, VOLUME_UNSET, VOLUME_UNSET, VOLUME_UNSET, VOLUME_UNSET })

static inline int begin_call(enum frame_type type, const char *path, struct options options)
{
	AUTO_BUF struct buf request = { 0 };
	const int fd = dial(0);

	buf_text(&request, path);
	buf_add(&request, &options, sizeof(options));
	send_frame_of(fd, type, request.data, request.len);
	return fd;
}

/* The last entry that a call gave. */
static struct {
	uint32_t mode, uid, gid;
	uint64_t size;
} entry;

/* Reads a call to its end. `out`, if any, gets its data, or the paths that it lists. */
static inline int end_call(int taken, enum frame_type type, struct buf *out)
{
	AUTO_FD int fd = taken;
	struct frame frame;

	do {
		frame = next_frame(fd);
		if (frame.type == FRAME_ERROR)
			return frame_fail(&frame, &err);
		if (frame.type == FRAME_DATA)
			buf_add(out, frame.payload.at, frame.payload.left);
		if (frame.type == VOLUME_ENTRY) {
			const char *path = reader_text(&frame.payload);

			if (type == VOLUME_LIST)
				buf_printf(out, "%s ", path);
			entry.mode = reader_u32(&frame.payload);
			entry.uid = reader_u32(&frame.payload);
			entry.gid = reader_u32(&frame.payload);
			entry.size = reader_u64(&frame.payload);
		}
	} while ((type == VOLUME_READ || type == VOLUME_LIST) && frame.type != FRAME_END);
	return 0;
}

static inline int call(enum frame_type type, const char *path, struct options options)
{
	AUTO_BUF struct buf ignored = { 0 };

	return end_call(begin_call(type, path, options), type, &ignored);
}

static inline int upload(const char *path, struct options options, const void *bytes, size_t len)
{
	const int fd = begin_call(VOLUME_WRITE, path, options);
	const size_t step = 50000; /* so that frames straddle chunks */

	for (size_t at = 0; at < len; at += step)
		send_frame_of(fd, FRAME_DATA, (const char *)bytes + at, MIN(step, len - at));
	send_frame_of(fd, FRAME_END, NULL, 0);
	return end_call(fd, VOLUME_WRITE, NULL);
}

static inline int put(const char *path, const char *text)
{
	return upload(path, PLAIN, text, strlen(text));
}

static inline void assert_gives(enum frame_type type, const char *path, struct options options,
				const char *text)
{
	AUTO_BUF struct buf got = { 0 };

	assert_ok(end_call(begin_call(type, path, options), type, &got));
	buf_u8(&got, '\0');
	assert_string_equal(got.data, text);
}

#define assert_file(path, text) assert_gives(VOLUME_READ, path, PLAIN, text)
#define assert_listing(path, text) assert_gives(VOLUME_LIST, path, PLAIN, text)

/* The same in every run. */
static inline uint32_t pick(uint32_t bound)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33) % bound;
}

static inline uint8_t *noise(size_t len)
{
	uint8_t *bytes = xcalloc(len, 1);

	for (size_t i = 0; i < len; i++)
		bytes[i] = (uint8_t)pick(256);
	return bytes;
}
