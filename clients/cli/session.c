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
#include <termios.h>

#include "text.h"

#define RENEW_INTERVAL_S 60
#define INPUT_CHUNK (256 * KIB)

/* Static, because the other threads are still blocked when the session ends. */
static struct {
	const struct server *server;
	struct sandbox sandbox;
	bool owns_sandbox;
	sigset_t signals;

	pthread_mutex_t lock; /* of all below */
	struct process process;
	bool running, raw;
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

/* Leaves nothing running. Call it with the lock held. */
static void clean_up(struct client *client)
{
	struct error err;
	int result = 0;

	if (session.raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &session.saved);
	if (session.owns_sandbox)
		result = sandbox_kill(client, session.sandbox.id, &err);
	else if (session.running)
		result = process_kill(client, &session.process, &err);
	if (result < 0 && err.kind != ERR_NOT_FOUND && session.owns_sandbox)
		text_report("sandbox %s is left to time out: %s", session.sandbox.id, err.text);
	session.raw = session.owns_sandbox = session.running = false;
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
			/* A second signal does not wait for the server. */
			pthread_sigmask(SIG_UNBLOCK, &session.signals, NULL);
			clean_up(&client);
			raise(number);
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
		ssize_t len = read(STDIN_FILENO, bytes, INPUT_CHUNK);

		if (len < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
		else if (len < 0)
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
static int copy_output(bool *ended, struct error *err)
{
	AUTO_BUF struct buf bytes = { 0 };
	int fd, more;

	while ((more = process_read(&session.process, &bytes, &fd, err)) > 0)
		if (write_output(fd, &bytes) < 0)
			return errno == EPIPE ? 128 + SIGPIPE : fail_errno(err, "write the output");
	*ended = more == 0;
	return *ended ? session.process.status : -1;
}

static int start(struct client *client, const struct process_spec *spec, struct error *err)
{
	int result;

	/* A command can be killed only once its pid is known; a sandbox of ours, at any time. */
	if (session.owns_sandbox && spawn(take_signals, err) < 0)
		return -1;
	result = process_start(client, &session.sandbox, spec, &session.process, err);
	pthread_mutex_lock(&session.lock);
	session.running = result == 0;
	if (session.running && spec->terminal && spec->input)
		make_terminal_raw();
	pthread_mutex_unlock(&session.lock);
	if (result < 0 || (!session.owns_sandbox && spawn(take_signals, err) < 0))
		return -1;
	return spec->input ? spawn(send_input, err) : 0;
}

int session_run(struct client *client, const struct sandbox *sandbox, bool owns_sandbox,
		const struct process_spec *spec, struct error *err)
{
	bool ended = false;
	int status;

	session.server = client->server;
	session.sandbox = *sandbox;
	session.owns_sandbox = owns_sandbox;
	status = start(client, spec, err) < 0 ? -1 : copy_output(&ended, err);

	pthread_mutex_lock(&session.lock);
	if (status >= 0 && session.input_error.text[0])
		status = fail(err, ERR_UNAVAILABLE, "input was lost: %s", session.input_error.text);
	session.running = session.running && !ended;
	clean_up(client);
	pthread_mutex_unlock(&session.lock);
	return status;
}
