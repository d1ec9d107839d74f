/*
 * session.c - three threads, each with its own connection: the caller copies output, one sends
 * input, and one takes signals. None waits for another, so unread output never blocks a Ctrl-C.
 * Runs in: redoubt. Trusts: nothing; output is copied and never interpreted.
 */
#include "session.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <termios.h>

#include "progress.h"
#include "text.h"

#define RENEW_INTERVAL_S 60
#define INPUT_CHUNK (256 * KIB)
#define OUTPUT_MAX (64 * MIB) /* of what is kept, and not copied */

/* Static, because the other threads are still blocked when the session ends. */
static struct {
	const struct server *server;
	struct sandbox sandbox;
	bool owns_sandbox;
	sigset_t signals;
	int done_fd; /* readable once standard input is no longer the command's */

	pthread_mutex_t lock; /* of all below */
	struct process process;
	bool running, raw, interrupted, keeps_work;
	int ending; /* the signal that will end us */
	char parting[256];
	struct termios saved;
	struct error input_error;
} session = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct winsize session_terminal_size(void)
{
	struct winsize size;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
			return size;
	return (struct winsize){ .ws_col = 80, .ws_row = 24 };
}

void session_hold_signals(void)
{
	static const int held[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH };
	struct sigaction action;

	sigemptyset(&session.signals);
	for (size_t i = 0; i < ARRAY_LEN(held); i++)
		if (sigaction(held[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&session.signals, held[i]); /* nohup stays in force */
	pthread_sigmask(SIG_BLOCK, &session.signals, NULL);
}

static void make_terminal_raw(void)
{
	struct termios raw;

	if (tcgetattr(STDIN_FILENO, &session.saved) < 0)
		return;
	raw = session.saved;
	cfmakeraw(&raw);
	session.raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

/* Call these three with the lock held. */
static void stop_command(struct client *client)
{
	struct error ignored;

	if (session.raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &session.saved);
	if (session.running && (session.keeps_work || !session.owns_sandbox))
		process_kill(client, &session.process, &ignored);
	session.raw = session.running = false;
}

static void stop_sandbox(struct client *client)
{
	struct error err;

	if (session.owns_sandbox && sandbox_kill(client, session.sandbox.id, &err) < 0 &&
	    err.kind != ERR_NOT_FOUND)
		text_report("sandbox %s is left to time out: %s", session.sandbox.id, err.text);
	session.owns_sandbox = false;
}

static void heed(struct client *client, int number)
{
	struct error ignored;

	if (number == SIGINT && session.running && !session.interrupted) {
		session.interrupted = true;
		if (process_interrupt(client, &session.process, &ignored) == 0)
			return;
	}
	if (session.keeps_work && !session.ending) {
		session.ending = number;
		stop_command(client);
		return;
	}
	/* A further signal does not wait for the server. */
	pthread_sigmask(SIG_UNBLOCK, &session.signals, NULL);
	progress_end();
	stop_command(client);
	if (!session.keeps_work)
		stop_sandbox(client);
	if (*session.parting)
		text_report("%s", session.parting);
	raise(number);
}

static void *take_signals(UNUSED void *unused)
{
	const struct timespec interval = { .tv_sec = RENEW_INTERVAL_S };
	struct client client;
	struct error err;

	client_open(&client, session.server);
	for (;;) {
		int number = sigtimedwait(&session.signals, NULL, &interval);
		struct winsize size = session_terminal_size();

		/* If a renewal or a resize fails for good, the output stream reports why. */
		pthread_mutex_lock(&session.lock);
		if (number < 0 && session.owns_sandbox) {
			sandbox_renew(&client, session.sandbox.id, &err);
		} else if (number == SIGWINCH && session.running && session.process.terminal) {
			process_resize(&client, &session.process, &size, &err);
		} else if (number > 0 && number != SIGWINCH) {
			heed(&client, number);
		}
		pthread_mutex_unlock(&session.lock);
	}
	return NULL;
}

static int copy_input(struct client *client, struct error *err)
{
	AUTO_FREE char *bytes = xcalloc(INPUT_CHUNK, 1);
	const struct process *process = &session.process;

	for (;;) {
		struct pollfd waits[] = { { .fd = STDIN_FILENO, .events = POLLIN },
					  { .fd = session.done_fd, .events = POLLIN } };
		ssize_t len;

		if (poll(waits, ARRAY_LEN(waits), -1) < 0)
			continue;
		if (waits[1].revents)
			return 0;
		len = read(STDIN_FILENO, bytes, INPUT_CHUNK);
		if (len < 0 && errno == EAGAIN)
			continue;
		if (len < 0)
			return fail_errno(err, "read standard input");
		else if (len == 0 && process->terminal)
			return process_write(client, process, "\4", 1, err);
		else if (len == 0)
			return process_close_input(client, process, err);
		else if (process_write(client, process, bytes, (size_t)len, err) < 0)
			return -1;
	}
}

static void *send_input(UNUSED void *unused)
{
	struct client client;
	struct error err;

	client_open(&client, session.server);
	/*
	 * The server refuses input that the command no longer reads, which is no fault. Input lost
	 * on the way is one: the command must not go on to succeed with part of it.
	 */
	if (copy_input(&client, &err) < 0 && client.sandboxes->status != HTTP_STATUS_NOT_FOUND &&
	    client.sandboxes->status != HTTP_STATUS_INTERNAL_SERVER_ERROR) {
		pthread_mutex_lock(&session.lock);
		session.input_error = err;
		if (session.running)
			process_kill(&client, &session.process, &err);
		pthread_mutex_unlock(&session.lock);
	}
	client_close(&client);
	return NULL;
}

static int spawn(void *(*body)(void *), struct error *err)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, body, NULL);
	if (errno)
		return fail_errno(err, "start a thread");
	pthread_detach(thread);
	return 0;
}

/* Our output may be non-blocking: another program that shares it decides that. */
static int write_output(int fd, struct buf *bytes)
{
	while (bytes->len) {
		ssize_t len = write(fd, bytes->data, bytes->len);

		if (len >= 0)
			buf_consume(bytes, (size_t)len);
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else
			return -1;
	}
	return 0;
}

/* Gives the status, and whether the command has ended. */
static int copy_output(struct buf *outputs, bool *ended, struct error *err)
{
	AUTO_BUF struct buf bytes = { 0 };
	int fd, more;

	while ((more = process_read(&session.process, &bytes, &fd, err)) > 0) {
		if (outputs && outputs[0].len + outputs[1].len + bytes.len > OUTPUT_MAX)
			return fail(err, ERR_EXHAUSTED,
				    "the command printed over %lu MiB; leave --json out",
				    OUTPUT_MAX / MIB);
		if (outputs)
			buf_add(&outputs[fd == STDERR_FILENO], bytes.data, bytes.len);
		else if (write_output(fd, &bytes) < 0)
			return errno == EPIPE ? 128 + SIGPIPE : fail_errno(err, "write the output");
		bytes.len = 0;
	}
	*ended = more == 0;
	return *ended ? session.process.status : -1;
}

int session_begin(struct client *client, const struct sandbox *sandbox, bool owns_sandbox,
		  struct error *err)
{
	session.server = client->server;
	session.sandbox = *sandbox;
	session.owns_sandbox = owns_sandbox;
	session.done_fd = eventfd(0, EFD_CLOEXEC);
	if (session.done_fd < 0)
		return fail_errno(err, "eventfd");
	/* A command can be killed only once its pid is known; a sandbox of ours, at any time. */
	return owns_sandbox ? spawn(take_signals, err) : 0;
}

static int start(struct client *client, const struct session_plan *plan, struct error *err)
{
	const struct process_spec *spec = &plan->spec;
	const int result = process_start(client, &session.sandbox, spec, &session.process, err);

	pthread_mutex_lock(&session.lock);
	session.running = result == 0;
	session.keeps_work = session.running && plan->keeps_work;
	if (session.running && spec->terminal && spec->input)
		make_terminal_raw();
	pthread_mutex_unlock(&session.lock);
	if (result < 0 || (!session.owns_sandbox && spawn(take_signals, err) < 0))
		return -1;
	return spec->input ? spawn(send_input, err) : 0;
}

int session_run(struct client *client, const struct session_plan *plan, struct error *err)
{
	bool ended = false;
	int status = start(client, plan, err) < 0 ? -1 : copy_output(plan->outputs, &ended, err);

	eventfd_write(session.done_fd, 1);
	pthread_mutex_lock(&session.lock);
	if (status >= 0 && session.input_error.text[0])
		status = fail(err, ERR_UNAVAILABLE, "input was lost: %s", session.input_error.text);
	session.running = session.running && !ended;
	if (session.interrupted && status == 128 + SIGINT)
		session.ending = SIGINT;
	stop_command(client);
	pthread_mutex_unlock(&session.lock);
	return status;
}

bool session_is_ending(void)
{
	bool is_ending;

	pthread_mutex_lock(&session.lock);
	is_ending = session.ending;
	pthread_mutex_unlock(&session.lock);
	return is_ending;
}

void session_set_parting(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	pthread_mutex_lock(&session.lock);
	vsnprintf(session.parting, sizeof(session.parting), fmt, args);
	pthread_mutex_unlock(&session.lock);
	va_end(args);
}

void session_end(struct client *client, bool leaves_sandbox)
{
	pthread_mutex_lock(&session.lock);
	session.owns_sandbox &= !leaves_sandbox;
	session.keeps_work = false;
	session.parting[0] = '\0';
	stop_sandbox(client);
	pthread_mutex_unlock(&session.lock);
}

void session_obey_signal(void)
{
	if (!session_is_ending())
		return;
	fflush(stdout);
	pthread_sigmask(SIG_UNBLOCK, &session.signals, NULL);
	raise(session.ending);
}
