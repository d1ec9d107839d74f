/*
 * puppets.c - stands in for jail_spawn(), and for the calls on a pidfd, which here is an eventfd.
 */
#include "lib/test.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/args.h"
#include "common/replay.h"
#include "common/target.h"
#include "dials.h"
#include "jobs.h"
#include "lib/fetcher_protocol.h"
#include "lib/importer_protocol.h"
#include "lib/jail.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "lib/settings.h"
#include "puppets.h"

#define LINK_FD 3 /* in every one of their protocols */
#define MESSAGE_MAX (256 * KIB)
#define IMAGE_UNIT (MIB / 2)
#define IMAGE_UNITS_MAX 9
#define QUIET_TURNS 3 /* a timer may start a timer that starts a job */
#define TURNS_MAX (64 * KIB)
#define SILENCE_MS (30 * 60000UL) /* so that a wait of hours takes few polls */
#define DAY_MS (24 * 3600000UL)
#define DAYS_MAX 64

#define PUPPETS_EACH(item) LIST_EACH(item, &puppets, struct puppet, link)

struct puppet {
	struct link link;
	enum puppet_kind kind;
	int pidfd; /* the supervisor's */
	int own_pidfd, socket; /* -1 once it is dead */
};

static const struct puppet_hooks *hooks;
static struct link puppets = { &puppets, &puppets };
static struct buf unsaid[PUPPET_KIND_COUNT]; /* u32 length, a message... */
static uint64_t image_len = IMPORTER_IMAGE_ALIGN;
static bool refuses_next, holds_jobs;

/* Gives whether it heard anything, or the end. */
static bool listen_to(struct puppet *puppet)
{
	static uint8_t message[MESSAGE_MAX];

	for (bool has_heard = false;; has_heard = true) {
		AUTO_FD int fd = -1;
		const ssize_t len = message_receive(puppet->socket, message, sizeof(message), &fd);

		if (len < 0 && errno == ECONNRESET)
			continue;
		if (len <= 0)
			return has_heard || len == 0;
		if (hooks->hear)
			hooks->hear(puppet->kind, reader_of(message, (size_t)len), fd);
	}
}

static void die(struct puppet *puppet)
{
	if (puppet->socket < 0)
		return;
	listen_to(puppet);
	assert_ok(eventfd_write(puppet->own_pidfd, 1));
	close(take_fd(&puppet->own_pidfd));
	close(take_fd(&puppet->socket));
}

/* As the real ones do, each exits when its link closes. */
static bool listen_to_all(void)
{
	bool has_heard = false;

	PUPPETS_EACH(puppet)
	{
		struct pollfd link = { .fd = puppet->socket, .events = POLLRDHUP };

		has_heard |= puppet->socket >= 0 && listen_to(puppet);
		if (poll(&link, 1, 0) > 0)
			die(puppet);
	}
	return has_heard;
}

static struct puppet *find_by_pidfd(int pidfd)
{
	PUPPETS_EACH(puppet)
	if (puppet->pidfd == pidfd)
		return puppet;
	fail_with_error("a child's pidfd", "another descriptor");
	return NULL;
}

static struct puppet *find_alive(enum puppet_kind kind)
{
	PUPPETS_EACH(puppet)
	if (puppet->kind == kind && puppet->socket >= 0)
		return puppet;
	return NULL;
}

size_t puppets_count(enum puppet_kind kind)
{
	size_t count = 0;

	PUPPETS_EACH(puppet)
	count += puppet->kind == kind && puppet->socket >= 0;
	return count;
}

static void say_unsaid(enum puppet_kind kind)
{
	const struct puppet *puppet = find_alive(kind);

	if (!puppet)
		return;
	for (struct reader r = buf_reader(&unsaid[kind]); r.left;) {
		const size_t len = reader_u32(&r);

		message_send(puppet->socket, reader_take(&r, len), len, NULL, 0, -1);
	}
	buf_free(&unsaid[kind]);
}

void puppets_say(enum puppet_kind kind, const void *head, size_t len, const struct buf *tail)
{
	buf_u32(&unsaid[kind], (uint32_t)(len + (tail ? tail->len : 0)));
	buf_add(&unsaid[kind], head, len);
	if (tail)
		buf_add(&unsaid[kind], tail->data, tail->len);
	say_unsaid(kind);
}

static enum puppet_kind kind_of(char *const *argv)
{
	static const char *const programs[] = { "egress", "importer", "builder", "fetcher" };
	enum puppet_kind kind = 0;

	while (strcmp(argv[0], programs[kind]) != 0)
		assert_in_range(++kind, 0, ARRAY_LEN(programs) - 1);
	return kind == PUPPET_FETCHER && strcmp(argv[1], "resolve") == 0 ? PUPPET_LOOKUP : kind;
}

WRAP(int, jail_spawn, const struct jail *jail, UNUSED pid_t *pid, struct error *failure)
{
	struct puppet *puppet;

	if (!hooks || refuses_next) {
		refuses_next = false;
		return fail(failure, ERR_EXHAUSTED, "no process can be started");
	}
	puppet = xcalloc(1, sizeof(*puppet));
	puppet->kind = kind_of(jail->argv);
	assert_ok(puppet->pidfd = eventfd(0, 0));
	assert_ok(puppet->own_pidfd = dup(puppet->pidfd));
	assert_ok(puppet->socket = dup(jail->fds[LINK_FD]));
	list_append(&puppets, &puppet->link);
	if (puppet->kind == PUPPET_IMPORTER)
		assert_ok(ftruncate(jail->fds[IMPORTER_FD_IMAGE], (off_t)image_len));
	if (puppet->kind == PUPPET_LOOKUP)
		dials_note_lookup(jail->argv[2]);
	say_unsaid(puppet->kind);
	return puppet->pidfd;
}

WRAP(int, cgroup_reset, UNUSED const char *parent, UNUSED struct error *failure)
{
	return 0;
}

WRAP(int, cgroup_open, UNUSED const char *parent, UNUSED uint32_t number,
     UNUSED uint32_t memory_mib, UNUSED uint32_t threads, UNUSED struct error *failure)
{
	return open("/", O_PATH | O_CLOEXEC);
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	if (number != SYS_pidfd_send_signal)
		return __real_syscall(number, a, b, c, d, e, f);
	assert_int_equal((int)b, SIGKILL);
	die(find_by_pidfd((int)a));
	return 0;
}

WRAP(int, waitid, idtype_t type, id_t pidfd, siginfo_t *end, UNUSED int options)
{
	struct puppet *puppet = find_by_pidfd((int)pidfd);

	assert_int_equal(type, P_PIDFD);
	assert_int_equal(puppet->socket, -1);
	*end = (siginfo_t){ .si_code = CLD_KILLED, .si_status = SIGKILL };
	list_remove(&puppet->link);
	free(puppet);
	return 0;
}

/* A puppet has said all that it will by the time that a job waits for it. */
WRAP(int, poll, struct pollfd *fds, nfds_t count, int timeout_ms)
{
	const int ready = __real_poll(fds, count, 0);

	assert_true(ready || timeout_ms >= 0);
	if (!ready && timeout_ms)
		replay_advance(SILENCE_MS);
	return ready;
}

static void fill_result(struct reader *args, struct importer_result *result)
{
	result->layers = reader_u32(args);
	result->files = reader_u64(args);
	ARGS_FILL(args, result->id);
	ARGS_FILL(args, result->digest);
	ARGS_FILL(args, result->manifest);
	for (size_t i = 0; i < IMPORTER_NAMES_MAX && (!i || *result->names[i - 1]); i++)
		ARGS_FILL(args, result->names[i]);
}

static void speak_as_importer(struct reader args)
{
	struct importer_report report;
	AUTO_BUF struct buf config = { 0 };

	memset(&report, 0, sizeof(report));
	report.kind = reader_u8(&args);
	if (report.kind == IMPORTER_DONE)
		fill_result(&args, &report.result);
	else
		args_copy(&args, &report.error, sizeof(report.error));
	args_add_payload(args, &config);
	puppets_say(PUPPET_IMPORTER, &report, sizeof(report), &config);
}

static void speak_as_fetcher(struct reader args)
{
	struct fetcher_request request = { .op = reader_u8(&args) };
	AUTO_BUF struct buf answer = { 0 };

	request.port = reader_u16(&args);
	request.error.kind = reader_u8(&args);
	ARGS_FILL(&args, request.text);
	ARGS_FILL(&args, request.digest);
	ARGS_FILL(&args, request.manifest);
	ARGS_FILL(&args, request.error.text);
	args_add_payload(args, &answer);
	puppets_say(PUPPET_FETCHER, &request, sizeof(request), &answer);
}

static void speak_as_lookup(struct reader args)
{
	struct fetcher_addresses found = { 0 };

	args_copy(&args, &found, sizeof(found));
	dials_note_addresses(found.list, ARRAY_LEN(found.list));
	puppets_say(PUPPET_LOOKUP, &found, sizeof(found), NULL);
}

static void speak_freely(enum puppet_kind kind, struct reader args)
{
	if (kind == PUPPET_LOOKUP && args.left == sizeof(struct fetcher_addresses))
		speak_as_lookup(args);
	else
		puppets_say(kind, args.at, args.left, NULL);
}

static void finish_job(void)
{
	(hooks->finish_job ? hooks->finish_job : jobs_finish)();
}

void puppets_settle(void)
{
	for (size_t quiet = 0, turns = 0; quiet < QUIET_TURNS; turns++) {
		bool is_busy = !holds_jobs && jobs_oldest();

		assert_in_range(turns, 0, TURNS_MAX);
		if (is_busy)
			finish_job();
		loop_turn(0);
		is_busy |= listen_to_all();
		if (hooks->turned)
			hooks->turned();
		quiet = is_busy || (!holds_jobs && jobs_oldest()) ? 0 : quiet + 1;
	}
}

void puppets_step(uint8_t op, struct reader args)
{
	const enum puppet_kind kind =
		op == 'r' || op == 'X' ? reader_u8(&args) % PUPPET_KIND_COUNT : 0;

	if (op == 'I')
		speak_as_importer(args);
	else if (op == 'Z')
		image_len = reader_u8(&args) % IMAGE_UNITS_MAX * IMAGE_UNIT;
	else if (op == 'F')
		speak_as_fetcher(args);
	else if (op == 'L')
		speak_as_lookup(args);
	else if (op == 'r')
		speak_freely(kind, args);
	else if (op == 'X' && find_alive(kind))
		die(find_alive(kind));
	else if (op == 'J' && jobs_oldest())
		finish_job();
	refuses_next |= op == 'N';
	holds_jobs ^= op == 'H';
	puppets_settle();
}

/* One that had to wait its turn begins its own time only then. */
void puppets_wait_out(void)
{
	int days = 0;

	holds_jobs = false;
	do {
		assert_in_range(++days, 1, DAYS_MAX);
		puppets_settle();
		replay_advance(DAY_MS);
		puppets_settle();
	} while (!list_empty(&puppets));
}

void puppets_end(void)
{
	assert_true(list_empty(&puppets));
	assert_null(jobs_oldest());
	for (size_t kind = 0; kind < PUPPET_KIND_COUNT; kind++)
		buf_free(&unsaid[kind]);
	image_len = IMPORTER_IMAGE_ALIGN;
	refuses_next = false;
	dials_reset();
}

void puppets_setup(const struct puppet_hooks *given)
{
	static const char *const folders[] = { "/dev", "/usr", "/usr/lib", SYSTEM_DIR };
	static const char *const files[] = { "/dev/null", SYSTEM_DIR "/roots.pem" };

	hooks = given;
	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		assert_ok(mkdir(folders[i], 0700));
	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		assert_ok(close(creat(files[i], 0600)));
}
