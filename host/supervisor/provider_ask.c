/*
 * provider_ask.c - starts a fetcher, dials for it, and waits for its answer.
 * Runs in: supervisor, in a job. Trusts: no message of the fetcher's.
 */
#include "provider_ask.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/clock.h"
#include "lib/message.h"
#include "lib/provider_entry.h"
#include "pull_jail.h"
#include "vault.h"

#define PATIENCE_S 30
#define DIALS_MAX 8

struct message {
	struct fetcher_request request;
	uint8_t tail[FETCHER_ANSWER_MAX];
};

static int dial(const struct provider_question *question, struct fetcher_request *request,
		struct error *err)
{
	struct pull_destination to = { .port = request->port,
				       .timeout_s = PATIENCE_S,
				       .resolvers = question->resolvers };

	TEXT_SEAL(request->text);
	TEXT_COPY(to.name, request->text);
	for (size_t i = 0; i < PROVIDER_ASK_URLS_MAX; i++)
		if (question->urls[i] && provider_entry_serves(question->urls[i], to.name, to.port))
			return pull_jail_dial(question->seat, &to, err);
	return fail(err, ERR_FORBIDDEN, "its fetcher asked for a host that is not the provider's");
}

static void answer_dial(const struct provider_question *question, int link,
			struct fetcher_request *request)
{
	struct fetcher_reply reply = { 0 };
	struct error err = { 0 };
	AUTO_FD int fd = dial(question, request, &err);

	if (fd < 0)
		reply.error = err;
	message_send(link, &reply, sizeof(reply), NULL, 0, fd);
}

/* Gives 1 if the fetcher went without a word. */
static int converse(struct provider_question *question, int link, struct error *err)
{
	const uint64_t due_ms = clock_mono_ms() + PATIENCE_S * 1000UL;
	struct message in;

	for (int dials = 0; dials <= DIALS_MAX; dials++) {
		const uint64_t now_ms = clock_mono_ms();
		struct pollfd ready = { .fd = link, .events = POLLIN };
		ssize_t len;

		if (now_ms >= due_ms || poll(&ready, 1, (int)(due_ms - now_ms)) == 0)
			return fail(err, ERR_DEADLINE, "the provider did not answer within %d s",
				    PATIENCE_S);
		len = message_receive(link, &in, sizeof(in), NULL);
		if (len < (ssize_t)sizeof(in.request))
			return 1;
		if (in.request.op == FETCHER_ANSWER) {
			buf_add(&question->answer, in.tail, (size_t)len - sizeof(in.request));
			return 0;
		}
		if (in.request.op != FETCHER_DIAL) {
			*err = in.request.error;
			error_sanitize(err);
			return -1;
		}
		answer_dial(question, link, &in.request);
	}
	return fail(err, ERR_UNAVAILABLE, "the provider needs more than %d connections", DIALS_MAX);
}

int provider_ask(struct provider_question *question, struct error *err)
{
	AUTO_FD int link = -1, pidfd = -1;
	const char *fault;
	int pair[2], result;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "start a fetcher");
	link = pair[0];
	pidfd = pull_jail_start(question->seat, question->task, pair[1], &question->order, err);
	close(pair[1]);
	if (pidfd < 0)
		return -1;
	result = converse(question, link, err);
	fault = pull_jail_end(pidfd);
	return result > 0 ? fail(err, ERR_INTERNAL, "ask the provider: %s", fault) : result;
}

void provider_ask_free(struct provider_question *question)
{
	vault_wipe(&question->order);
	buf_free(&question->answer);
	for (size_t i = 0; i < PROVIDER_ASK_URLS_MAX; i++)
		free(question->urls[i]);
	*question = (struct provider_question){ 0 };
}
