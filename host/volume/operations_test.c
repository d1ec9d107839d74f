/*
 * operations_test.c - two real mounts of one volume, through this machine's FUSE and the guest's
 * relay. It needs root, and mounts in a namespace of its own.
 */
#include "../../guest-init/relay.c" /* NOLINT(bugprone-suspicious-include) */

#include "testing.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#define assert_errno(call, number)               \
	do {                                     \
		assert_int_equal(call, -1);      \
		assert_int_equal(errno, number); \
	} while (0)

static struct guest {
	const char *path;
	struct sockaddr_un address;
	pid_t pid;
} guests[] = { { "a", { AF_UNIX, "a.socket" }, 0 }, { "b", { AF_UNIX, "b.socket" }, 0 } };

int vsock_accept(int listener)
{
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK);
}

static void join(const struct guest *guest)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_ok(connect(fd, (const void *)&guest->address, sizeof(guest->address)));
	assert_ok(gate_pass(gate, fd, VOLUME_MARK_MOUNT));
}

static void start_guest(struct guest *guest)
{
	AUTO_FD int fuse = open("/dev/fuse", O_RDWR | O_NONBLOCK);
	AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	AUTO_FREE char *options = xasprintf(
		"fd=%d,rootmode=40000,user_id=0,group_id=0,default_permissions,allow_other,max_read=%lu",
		fuse, FUSE_DATA_MAX);

	mkdir(guest->path, 0700);
	unlink(guest->address.sun_path);
	assert_ok(bind(listener, (const void *)&guest->address, sizeof(guest->address)));
	assert_ok(listen(listener, 64));
	assert_ok(mount("test", guest->path, "fuse.volume", MS_NOSUID | MS_NODEV, options));
	guest->pid = fork_helper();
	if (guest->pid == 0)
		_exit(relay_start(fuse, listener, &err) ? pause() : 1);
	join(guest);
}

static int set_up(void **state)
{
	volume_open(state);
	for (size_t i = 0; i < ARRAY_LEN(guests); i++)
		start_guest(&guests[i]);
	return 0;
}

static int tear_down(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(guests); i++) {
		kill(guests[i].pid, SIGKILL);
		waitpid(guests[i].pid, NULL, 0);
		assert_ok(umount2(guests[i].path, MNT_DETACH));
	}
	return volume_close(state);
}

static void crash_and_rejoin(void)
{
	server_crash();
	for (size_t i = 0; i < ARRAY_LEN(guests); i++)
		join(&guests[i]);
}

static void write_text(const char *path, const char *text)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_ok(fd_write(fd, text, strlen(text)));
}

static void assert_reads(int fd, const char *text)
{
	char got[64] = "";

	assert_ok(pread(fd, got, sizeof(got) - 1, 0));
	assert_string_equal(got, text);
}

static void assert_text(const char *path, const char *text)
{
	AUTO_FD int fd = open(path, O_RDONLY);

	assert_reads(fd, text);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_ok(lstat(path, &status));
	return status;
}

static uint64_t room_mib(void)
{
	struct statvfs status;

	assert_ok(statvfs("a", &status));
	assert_int_equal(status.f_blocks * status.f_frsize, SIZE_MIB * MIB);
	return status.f_bavail * status.f_frsize / MIB;
}

static void a_change_is_seen_at_once_everywhere(UNUSED void **state)
{
	AUTO_FD int fd = -1;

	assert_errno(access("b/f", F_OK), ENOENT);
	write_text("a/f", "one");
	fd = open("b/f", O_RDONLY);
	assert_reads(fd, "one");
	write_text("a/f", "two");
	assert_reads(fd, "two");
	assert_file("f", "two");
	assert_ok(put("f", "three"));
	assert_text("b/f", "three");
	assert_reads(fd, "two");
	assert_ok(rename("a/f", "a/g"));
	assert_errno(access("b/f", F_OK), ENOENT);
}

static void owners_modes_times_and_links_are_kept(UNUSED void **state)
{
	const struct timespec times[] = { { -5, 7 }, { 1234567890, 123456789 } };
	char target[16] = "";

	assert_ok(mkdir("a/d", 0700));
	assert_ok(chown("a/d", 5, 6));
	assert_ok(chmod("a/d", 02750));
	write_text("a/d/f", "x");
	assert_ok(link("a/d/f", "a/same"));
	assert_ok(symlink("d/f", "a/link"));
	assert_ok(mkfifo("a/pipe", 0600));
	assert_ok(utimensat(AT_FDCWD, "a/same", times, 0));
	crash_and_rejoin();
	assert_int_equal(status_of("b/d").st_mode, S_IFDIR | 02750);
	assert_int_equal(status_of("b/d").st_uid, 5);
	assert_int_equal(status_of("b/d/f").st_gid, 6);
	assert_int_equal(status_of("b/d/f").st_nlink, 2);
	assert_int_equal(status_of("b/d/f").st_atim.tv_sec, -5);
	assert_int_equal(status_of("b/d/f").st_atim.tv_nsec, 7);
	assert_int_equal(status_of("b/d/f").st_mtim.tv_nsec, 123456789);
	assert_true(S_ISFIFO(status_of("b/pipe").st_mode));
	assert_int_equal(readlink("b/link", target, sizeof(target)), 3);
	assert_file("link", "x");
	assert_ok(renameat2(AT_FDCWD, "a/same", AT_FDCWD, "a/d", RENAME_EXCHANGE));
	assert_text("b/same/f", "x");
}

static void random_writes_match_a_plain_buffer(UNUSED void **state)
{
	enum { LEN = 400000 };
	AUTO_FREE uint8_t *model = xcalloc(LEN, 1), *got = xcalloc(LEN, 1), *bytes = noise(LEN);
	AUTO_FD int a = open("a/f", O_RDWR | O_CREAT, 0600), b = open("b/f", O_RDWR);
	size_t size = 0;

	for (int i = 0; i < 200; i++) {
		const size_t at = pick(2) ? pick(LEN / 2) : 32 * KIB * pick(6),
			     len = 1 + pick(LEN / 2);

		if (pick(4) == 0) {
			assert_ok(ftruncate(pick(2) ? a : b, (off_t)at));
			memset(model + at, 0, LEN - at);
			size = at;
		} else {
			assert_ok(fd_write_at(pick(2) ? a : b, bytes + i, len, at));
			memcpy(model + at, bytes + i, len);
			size = MAX(size, at + len);
		}
		assert_int_equal(pread(pick(2) ? a : b, got, LEN, 0), size);
		assert_memory_equal(got, model, size);
	}
}

static void a_shared_mapping_is_written_back(UNUSED void **state)
{
	AUTO_FD int fd = open("a/f", O_RDWR | O_CREAT, 0600);
	char *mapped;

	assert_ok(ftruncate(fd, 3));
	mapped = mmap(NULL, 3, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	memset(mapped, 'm', 3);
	assert_ok(munmap(mapped, 3));
	assert_ok(fsync(fd));
	assert_text("b/f", "mmm");
}

static void a_listing_skips_nothing_while_it_is_emptied(UNUSED void **state)
{
	enum { COUNT = 600 };
	int removed = 0;
	DIR *dir;

	assert_ok(mkdir("a/d", 0700));
	for (int i = 0; i < COUNT; i++) {
		AUTO_FREE char *path = xasprintf("a/d/%0200d", i);

		assert_ok(mknod(path, S_IFREG | 0600, 0));
	}
	dir = opendir("b/d");
	for (const struct dirent *found; dir && (found = readdir(dir));)
		removed += found->d_type == DT_REG && unlinkat(dirfd(dir), found->d_name, 0) == 0;
	assert_true(dir && closedir(dir) == 0);
	assert_int_equal(removed, COUNT);
	assert_ok(rmdir("a/d"));
}

static void an_unlinked_file_lasts_while_it_is_open(UNUSED void **state)
{
	AUTO_FREE uint8_t *bytes = noise(5 * MIB);
	AUTO_FD int fd = open("a/f", O_RDWR | O_CREAT, 0600);

	assert_ok(fd_write_at(fd, "kept", 5, 0));
	assert_ok(fd_write_at(fd, bytes, 5 * MIB, 64));
	assert_ok(unlink("b/f"));
	crash_and_rejoin();
	assert_int_equal(room_mib(), 2);
	assert_fails(upload("g", PLAIN, bytes, 5 * MIB), ERR_NO_SPACE, "no space");
	assert_reads(fd, "kept");
	drop_fd(&fd);
	eventually(room_mib() == SIZE_MIB - 1);
}

static void a_full_volume_says_so_and_recovers(UNUSED void **state)
{
	AUTO_FREE uint8_t *bytes = noise(SIZE_MIB * MIB);
	AUTO_FD int fd = open("a/f", O_WRONLY | O_CREAT, 0600);

	assert_errno(fd_write(fd, bytes, SIZE_MIB * MIB), ENOSPC);
	assert_in_range(status_of("b/f").st_size, (SIZE_MIB - 1) * MIB, SIZE_MIB * MIB);
	assert_int_equal(room_mib(), 0);
	assert_ok(fd_write_at(fd, bytes, MIB, 0));
	assert_ok(truncate("b/f", 0));
	assert_ok(fd_write_at(fd, bytes, 7 * MIB, 0));
}

enum { LINES = 600, LINE_LEN = 1000 };

static _Noreturn void append_lines(const struct guest *guest)
{
	AUTO_FREE char *path = xasprintf("%s/log", guest->path);
	const int fd = open(path, O_WRONLY | O_APPEND);
	char line[LINE_LEN];

	for (int i = 0; i < LINES; i++) {
		AUTO_FREE char *name = xasprintf("%s/%s%d", guest->path, guest->path, i);

		memset(line, *guest->path, sizeof(line));
		memcpy(line + 1, &i, sizeof(i));
		if (write(fd, line, sizeof(line)) != sizeof(line) || mkdir(name, 0700) < 0 ||
		    rmdir(name) < 0)
			_exit(1);
	}
	_exit(close(fd) < 0);
}

static void appends_are_whole_and_single_through_crashes(UNUSED void **state)
{
	AUTO_BUF struct buf log = { 0 };
	int next[2] = { 0 }, status;
	pid_t writers[2];

	write_text("a/log", "");
	for (size_t i = 0; i < 2; i++)
		if ((writers[i] = fork_helper()) == 0)
			append_lines(&guests[i]);
	for (uint64_t size = 0; size < 2UL * LINES * LINE_LEN; size += 20UL * LINE_LEN) {
		eventually(call(VOLUME_STAT, "log", PLAIN) == 0 && entry.size >= size);
		if (pick(2))
			crash_and_rejoin();
		else
			join(&guests[pick(2)]);
	}
	for (size_t i = 0; i < 2; i++)
		assert_true(waitpid(writers[i], &status, 0) > 0 && status == 0);
	assert_ok(file_read(AT_FDCWD, "b/log", 2 * MIB, &log, &err));
	assert_int_equal(log.len, 2 * LINES * LINE_LEN);
	for (const uint8_t *line = log.data; line < log.data + log.len; line += LINE_LEN) {
		assert_int_equal(line[0], line[LINE_LEN - 1]);
		assert_memory_equal(line + 1, &next[*line == 'b'], sizeof(int));
		next[*line == 'b']++;
	}
}

static void a_relay_stops_while_it_waits(UNUSED void **state)
{
	const struct fuse_in_header request = { .len = sizeof(request),
						.opcode = FUSE_GETATTR,
						.unique = 9 };
	struct fuse_out_header failure;
	struct relay *relay;
	int ends[2], waiting;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	relay = relay_start(ends[0], -1, &err);
	assert_ok(fd_write(ends[1], &request, sizeof(request)));
	eventually(ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting == 0);
	relay_stop(relay);
	assert_int_equal(read(ends[1], &failure, sizeof(failure)), sizeof(failure));
	assert_int_equal(failure.error, -EIO);
	assert_int_equal(failure.unique, 9);
	close(ends[1]);
}

static int offer_stream(const struct sockaddr_un *address)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_ok(connect(fd, (const void *)address, sizeof(*address)));
	assert_int_equal(next_frame(fd).type, FRAME_HOLDS);
	return fd;
}

static uint64_t next_session(int fd)
{
	struct frame frame = next_frame(fd);

	assert_int_equal(frame.type, FRAME_FUSE);
	return reader_u64(&frame.payload);
}

/* A stream that is shut for reading fails the send; one shut for writing would take it. */
static void a_request_has_the_first_session_that_took_it(UNUSED void **state)
{
	const struct sockaddr_un address = { AF_UNIX, "c.socket" };
	const struct fuse_in_header request = { .len = sizeof(request), .opcode = FUSE_MKDIR };
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct fuse_out_header reply = { .len = sizeof(reply) };
	struct relay *relay;
	int ends[2];

	assert_ok(bind(listener, (const void *)&address, sizeof(address)));
	assert_ok(listen(listener, 8));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	relay = relay_start(ends[0], listener, &err);
	for (int how = SHUT_RD; how <= SHUT_RDWR; how++) {
		AUTO_FD int dead = offer_stream(&address), first = -1, second = -1;
		const uint64_t inherited = relay->session;
		uint64_t session;

		shutdown(dead, how);
		assert_ok(fd_write(ends[1], &request, sizeof(request)));
		eventually(*(volatile int *)&relay->stream < 0);
		first = offer_stream(&address);
		session = next_session(first);
		assert_int_not_equal(session, inherited);
		second = offer_stream(&address);
		assert_int_equal(next_session(second), session);
		send_frame_of(second, FRAME_FUSE_REPLY, &reply, sizeof(reply));
		assert_int_equal(read(ends[1], &reply, sizeof(reply)), sizeof(reply));
	}
	relay_stop(relay);
	close(ends[1]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_change_is_seen_at_once_everywhere),
		TEST(owners_modes_times_and_links_are_kept),
		TEST(random_writes_match_a_plain_buffer),
		TEST(a_shared_mapping_is_written_back),
		TEST(a_listing_skips_nothing_while_it_is_emptied),
		TEST(an_unlinked_file_lasts_while_it_is_open),
		TEST(a_full_volume_says_so_and_recovers),
		TEST(appends_are_whole_and_single_through_crashes),
		TEST(a_relay_stops_while_it_waits),
		TEST(a_request_has_the_first_session_that_took_it),
	};

	if (geteuid() != 0)
		execlp("sudo", "sudo", "-n", argv[0], (char *)NULL);
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("test", "/mnt", "tmpfs", 0, NULL) < 0 || chdir("/mnt") < 0) {
		perror("these tests mount file systems, and need root or sudo");
		return 1;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
