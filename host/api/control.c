/*
 * control.c - questions to the supervisor, matched with their answers.
 * Trusts: the supervisor.
 */
#include "control.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/socket.h>

#include "gate.h"
#include "identity.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"

#define RECONNECT_DELAY_MS 50
#define REPLIES_PER_TURN 64
#define REPLY_MAX (sizeof(struct control_reply) + CONTROL_TAIL_MAX)

struct question {
	struct link link;
	enum { QUEUED, SENT, ANSWERED } state;
	struct task *owner; /* NULL if nobody wants the answer */
	bool must_arrive;
	struct control_request message;
	struct buf tail;
	int fd; /* to go with it, or -1 */
	struct answer answer;
};

static _Thread_local struct {
	int gate;
	void (*identified)(void);
	struct watch watch; /* idle between connections */
	struct timer reconnect;
	struct link queued, sent;
	size_t sent_count, told_count;
	uint32_t serial;
	uint8_t *incoming; /* REPLY_MAX bytes */
} control;

/* Keys, tokens and private keys pass through here. */
static void wipe(struct buf *b)
{
	if (b->len)
		OPENSSL_cleanse(b->data, b->len);
	buf_free(b);
}

static void question_free(struct question *question)
{
	control.told_count -= question->must_arrive;
	list_remove(&question->link);
	wipe(&question->tail);
	drop_fd(&question->fd);
	wipe(&question->answer.tail);
	buf_free(&question->answer.items);
	OPENSSL_cleanse(question, sizeof(*question));
	free(question);
}

static void send_queued(void)
{
	uint32_t events = EPOLLIN;

	LIST_EACH(question, &control.queued, struct question, link) {
		if (!watch_active(&control.watch) || control.sent_count == CONTROL_PENDING_MAX)
			break;
		if (message_send(control.watch.fd, &question->message, sizeof(question->message),
				 question->tail.data, question->tail.len, question->fd) < 0) {
			events |= EPOLLOUT;
			break;
		}
		drop_fd(&question->fd);
		question->state = SENT;
		list_remove(&question->link);
		list_append(&control.sent, &question->link);
		control.sent_count++;
	}
	watch_set(&control.watch, events);
}

static struct question *enqueue(const struct control_request *message, struct task *owner)
{
	struct question *question = xcalloc(1, sizeof(*question));

	if (++control.serial == 0)
		control.serial = 1;
	question->owner = owner;
	question->fd = -1;
	question->message = *message;
	question->message.serial = control.serial;
	list_append(&control.queued, &question->link);
	return question;
}

struct question *control_ask(const struct control_request *message, const struct buf *tail,
			     struct task *owner)
{
	return control_ask_with_fd(message, tail, -1, owner);
}

struct question *control_ask_with_fd(const struct control_request *message, const struct buf *tail,
				     int fd, struct task *owner)
{
	struct question *question = enqueue(message, owner);

	if (tail)
		buf_add(&question->tail, tail->data, tail->len);
	question->fd = fd;
	send_queued();
	return question;
}

void control_tell(const struct control_request *message, const struct buf *tail)
{
	control_ask(message, tail, NULL)->must_arrive = true;
	control.told_count++;
}

size_t control_told(void)
{
	return control.told_count;
}

static void kill_unwanted(const struct question *question, const char *id)
{
	const bool is_throwaway = question->message.op == OP_INSPECTION_BEGIN;
	struct control_request kill = { .op = is_throwaway ? OP_INSPECTION_END : OP_SANDBOX_KILL };

	TEXT_COPY(kill.key, question->message.key);
	TEXT_COPY(kill.sandbox.id, id);
	enqueue(&kill, NULL);
}

/* With an idempotency key, the caller may come back for its sandbox. */
static void undo_abandoned_create(const struct question *question)
{
	struct reader items = buf_reader(&question->answer.items), tail;
	const uint32_t op = question->message.op;
	struct control_reply item;

	if ((op == OP_INSPECTION_BEGIN ||
	     (op == OP_SANDBOX_CREATE && !question->message.create.idempotency_key[0])) &&
	    question->answer.reply.kind == CONTROL_DONE)
		kill_unwanted(question, question->answer.reply.sandbox.id);
	while (op == OP_SANDBOX_FORK && control_next_item(&items, &item, &tail))
		if (*item.forked.sandbox.id)
			kill_unwanted(question, item.forked.sandbox.id);
}

static void settle(struct question *question)
{
	question->state = ANSWERED;
	list_remove(&question->link);
	control.sent_count--;
	if (question->owner) {
		task_wake(question->owner);
		return;
	}
	undo_abandoned_create(question);
	question_free(question);
}

const struct answer *control_answer(const struct question *question)
{
	return question->state == ANSWERED ? &question->answer : NULL;
}

void control_release(struct question *question)
{
	if (question && question->state == SENT)
		question->owner = NULL;
	else if (question)
		question_free(question);
}

bool control_next_item(struct reader *items, struct control_reply *item, struct reader *tail)
{
	size_t len;

	reader_copy(items, item, sizeof(*item));
	len = reader_u32(items);
	*tail = reader_part(items, len);
	return !items->bad;
}

static void take_identity(const struct control_reply *reply, struct reader tail)
{
	const char *chain = reader_text(&tail), *key = reader_text(&tail), *ca = reader_text(&tail);
	struct error err;

	if (identity_set(reply, chain, key, ca, &err) < 0)
		log_line("the supervisor's certificate: %s", err.text);
	else
		control.identified();
}

static void take_reply(const struct control_reply *reply, struct reader tail)
{
	LIST_EACH(question, &control.sent, struct question, link) {
		struct answer *answer = &question->answer;

		if (question->message.serial != reply->serial)
			continue;
		if (reply->kind == CONTROL_ITEM) {
			buf_add(&answer->items, reply, sizeof(*reply));
			buf_u32(&answer->items, (uint32_t)tail.left);
			buf_add(&answer->items, tail.at, tail.left);
			return;
		}
		answer->reply = *reply;
		buf_add(&answer->tail, tail.at, tail.left);
		settle(question);
		return;
	}
}

/* 1 after a reply, 0 if there is none, -1 if the connection has ended. */
static int receive(void)
{
	struct control_reply reply;
	struct reader message;
	int fd;
	ssize_t len = message_receive(control.watch.fd, control.incoming, REPLY_MAX, &fd);

	if (len <= 0)
		return len < 0 && errno == EAGAIN ? 0 : -1;
	message = reader_of(control.incoming, (size_t)len);
	reader_copy(&message, &reply, sizeof(reply));
	if (message.bad) {
		drop_fd(&fd);
		return -1;
	}
	if (fd >= 0)
		gate_add(&reply.sandbox, fd);
	if (reply.kind == CONTROL_IDENTITY)
		take_identity(&reply, message);
	else
		take_reply(&reply, message);
	OPENSSL_cleanse(control.incoming, (size_t)len);
	return 1;
}

static void connect_now(struct timer *timer);

static void disconnect(void)
{
	watch_close(&control.watch);
	LIST_EACH(question, &control.sent, struct question, link) {
		if (question->must_arrive) {
			question->state = QUEUED;
			list_remove(&question->link);
			list_append(&control.queued, &question->link);
			control.sent_count--;
			continue;
		}
		question->answer.reply.kind = CONTROL_FAILED;
		error_set(&question->answer.reply.error, ERR_UNAVAILABLE,
			  "the supervisor restarted before it answered");
		settle(question);
	}
	timer_start(&control.reconnect, RECONNECT_DELAY_MS, connect_now);
}

static void on_ready(UNUSED struct watch *watch, UNUSED uint32_t events)
{
	int result = 1;

	for (int i = 0; i < REPLIES_PER_TURN && result > 0; i++) {
		result = receive();
		if (control.sent_count == 0)
			break; /* spares the call that would find nothing */
	}
	if (result < 0)
		disconnect();
	send_queued();
}

static void connect_now(struct timer *timer)
{
	int fd = gate_connect(control.gate, SOCK_SEQPACKET);
	struct error err;

	if (fd < 0 || watch_start(&control.watch, fd, EPOLLIN, on_ready, &err) < 0) {
		drop_fd(&fd);
		timer_start(timer, RECONNECT_DELAY_MS, connect_now);
	}
	send_queued();
}

void control_open(int gate, void (*identified)(void))
{
	control.gate = gate;
	control.identified = identified;
	control.incoming = xreallocarray(NULL, REPLY_MAX, 1);
	list_init(&control.queued);
	list_init(&control.sent);
	connect_now(&control.reconnect);
}

void control_close(void)
{
	disconnect();
	timer_stop(&control.reconnect);
	LIST_EACH(question, &control.queued, struct question, link)
		question_free(question);
	free(control.incoming);
	gate_forget_all();
	identity_clear();
}
