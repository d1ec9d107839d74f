/*
 * peer.c - another runtime as a subject. The job gives its command lines, in which the word
 * "{name}" stands for the sandbox:
 *
 *   start   makes a sandbox whose first process is the agent, on our pipes
 *   exec    runs the command in it; without one, the agent is asked to
 *   stop    ends it; without one, the process of `start` is killed
 *
 * Runs in: bench-driver.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "subject.h"

#define PATIENCE_MS 300000
#define OUTPUT_MAX (64 * KIB)
#define AGENT_SUCCESS "ok\nexit 0\n"

struct child {
	pid_t pid;
	int input, output;
};

static const json_t *peer;
static struct child sandboxes[SANDBOXES_MAX];

static int peer_open(const json_t *job, struct error *err)
{
	peer = json_object_get(job, "peer");
	return json_object_get(peer, "start") ? 0 : fail(err, ERR_INVALID, "the peer has no start");
}

static int spawn(const char *step, size_t number, struct child *child, struct error *err)
{
	AUTO_FREE const char **words = subject_words(json_object_get(peer, step));
	AUTO_FREE char *name = xasprintf("bench-%zu", number);
	posix_spawn_file_actions_t actions;
	int input[2], output[2], code;

	for (const char **word = words; *word; word++)
		if (strcmp(*word, "{name}") == 0)
			*word = name;
	if (!words[0] || pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
		return fail_errno(err, "prepare the peer's %s", step);
	*child = (struct child){ .input = input[1], .output = output[0] };
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	code = posix_spawn(&child->pid, words[0], &actions, NULL, (void *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(input[0]);
	close(output[1]);
	return code ? fail(err, ERR_INVALID, "run %s: %s", words[0], strerror(code)) : 0;
}

/* Gives 1 after adding to `output`, and 0 at its end. */
static int read_more(const struct child *child, struct buf *output, struct error *err)
{
	ssize_t len;

	if (poll(&(struct pollfd){ .fd = child->output, .events = POLLIN }, 1, PATIENCE_MS) <= 0)
		return fail(err, ERR_DEADLINE, "the peer has stopped answering");
	len = read(child->output, buf_reserve(output, KIB), KIB);
	if (len < 0)
		return fail_errno(err, "read from the peer");
	output->len += (size_t)len;
	return len > 0 && output->len < OUTPUT_MAX;
}

static bool holds_report(const struct buf *output)
{
	return output->len && memmem(output->data, output->len, "exit ", strlen("exit ")) &&
	       output->data[output->len - 1] == '\n';
}

static int await_agent(const struct child *child, struct error *err)
{
	AUTO_BUF struct buf output = { 0 };
	int more = 1;

	while (more > 0 && !holds_report(&output))
		more = read_more(child, &output, err);
	return more < 0 ? -1 : subject_expect(&output, AGENT_SUCCESS, err);
}

/* Gives the wait status. */
static int finish(struct child *child, struct buf *output, struct error *err)
{
	int more = 1, status;

	drop_fd(&child->input);
	while (more > 0)
		more = read_more(child, output, err);
	drop_fd(&child->output);
	if (more < 0)
		return -1;
	return waitpid(child->pid, &status, 0) < 0 ? fail_errno(err, "wait for the peer") : status;
}

static int run_step(const char *step, size_t number, struct buf *output, struct error *err)
{
	struct child child;
	int status = spawn(step, number, &child, err) < 0 ? -1 : finish(&child, output, err);

	return status > 0 ? fail(err, ERR_INVALID, "the peer's %s failed: %#x", step, status)
			  : status;
}

static int peer_start(size_t number, UNUSED json_t *sample, struct error *err)
{
	if (spawn("start", number, &sandboxes[number], err) < 0)
		return -1;
	return await_agent(&sandboxes[number], err);
}

static int peer_exec(size_t number, struct error *err)
{
	AUTO_BUF struct buf output = { 0 };

	if (json_object_get(peer, "exec"))
		return run_step("exec", number, &output, err) < 0
			       ? -1
			       : subject_expect(&output, "ok\n", err);
	if (write(sandboxes[number].input, "\n", 1) != 1)
		return fail_errno(err, "write to the agent");
	return await_agent(&sandboxes[number], err);
}

static int peer_stop(size_t number, struct error *err)
{
	AUTO_BUF struct buf output = { 0 };

	if (!json_object_get(peer, "stop"))
		kill(sandboxes[number].pid, SIGKILL);
	else if (run_step("stop", number, &output, err) < 0)
		return -1;
	return finish(&sandboxes[number], &output, err) < 0 ? -1 : 0;
}

static int peer_is_ready(UNUSED struct error *err)
{
	return 1;
}

const struct subject subject_peer = {
	.open = peer_open,
	.start = peer_start,
	.exec = peer_exec,
	.stop = peer_stop,
	.is_ready = peer_is_ready,
};
