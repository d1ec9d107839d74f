/*
 * link.c - lib/egress_protocol.h, from this side.
 * Trusts: the supervisor. An order that cannot be carried out ends the program, which denies all.
 */
#include "link.h"

#include <errno.h>
#include <string.h>

#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "tls.h"

static struct {
	struct watch watch;
	const char *roots;
	void (*on_whole)(void); /* NULL once it has been called */
	struct buf backlog; /* of struct egress_report */
} supervisor;

static void flush(void)
{
	struct buf *backlog = &supervisor.backlog;

	while (backlog->len && message_send(supervisor.watch.fd, backlog->data,
					    sizeof(struct egress_report), NULL, 0, -1) == 0)
		buf_consume(backlog, sizeof(struct egress_report));
	watch_set(&supervisor.watch, backlog->len ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static void send_report(const struct egress_report *report)
{
	bool was_blocked = supervisor.backlog.len;

	buf_add(&supervisor.backlog, report, sizeof(*report));
	if (!was_blocked)
		flush();
}

bool link_can_record(void)
{
	return watch_active(&supervisor.watch) &&
	       supervisor.backlog.len < LINK_BACKLOG_MAX * sizeof(struct egress_report);
}

bool link_record(const struct guest *guest, const struct control_flow *flow)
{
	if (!link_can_record()) {
		team_guest(guest->peer)->unrecorded++;
		return false;
	}
	send_report(
		&(struct egress_report){ .kind = EGRESS_FLOW, .peer = guest->peer, .flow = *flow });
	return true;
}

void link_note(char *field, size_t size, const char *text, size_t len)
{
	memset(field, 0, size);
	for (size_t i = 0; i < MIN(len, size - 1); i++)
		field[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
}

static int set_team(const struct egress_order *order, struct reader tail, struct error *err)
{
	const char *certificate = reader_text(&tail);
	const char *key = reader_text(&tail);
	struct resolvers appliance = { .count = order->resolver_count };
	AUTO_FREE char *roots = NULL;
	struct policy *ceiling;

	if (tail.bad || appliance.count > POLICY_RESOLVERS_MAX)
		return fail(err, ERR_INVALID, "the team's order is malformed");
	memcpy(appliance.addresses, order->resolvers, appliance.count * sizeof(uint32_t));
	ceiling = policy_decode(tail, POLICY_CEILING, err);
	if (!ceiling)
		return fail_wrap(err, "the team's ceiling");
	roots = xasprintf("%s\n%s", supervisor.roots, ceiling->site_ca);
	if (tls_configure(certificate, key, roots, err) < 0) {
		policy_free(ceiling);
		return -1;
	}
	team_set_ceiling(ceiling, &appliance);
	return 0;
}

static int set_guest(uint32_t peer, struct reader tail, struct error *err)
{
	struct policy *request = policy_decode(tail, POLICY_REQUEST, err);

	if (!request)
		return fail_wrap(err, "a sandbox's request");
	team_set_guest(peer, request);
	return 0;
}

static void synchronize(uint32_t serial)
{
	void (*on_whole)(void) = supervisor.on_whole;

	supervisor.on_whole = NULL;
	if (on_whole)
		on_whole();
	send_report(&(struct egress_report){ .kind = EGRESS_SYNCED, .serial = serial });
}

static int obey(struct reader message, struct error *err)
{
	struct egress_order order;

	reader_copy(&message, &order, sizeof(order));
	switch (order.op) {
	case EGRESS_TEAM:
		return set_team(&order, message, err);
	case EGRESS_SECRET:
		return team_set_secret(message, err);
	case EGRESS_SECRET_GONE:
		team_remove_secret(reader_text(&message));
		return message.bad ? fail(err, ERR_INVALID, "a secret's name is malformed") : 0;
	case EGRESS_SANDBOX:
		return set_guest(order.peer, message, err);
	case EGRESS_SANDBOX_GONE:
		team_remove_guest(order.peer);
		return 0;
	case EGRESS_SYNC:
		synchronize(order.serial);
		return 0;
	default:
		return fail(err, ERR_UNSUPPORTED, "order %u is unknown", order.op);
	}
}

/* No guest is served from here on, not even in what is left of this turn of the loop. */
static void give_up(void)
{
	team_close();
	link_close();
	loop_quit();
}

void link_drain(void)
{
	static uint8_t bytes[EGRESS_MESSAGE_MAX + sizeof(struct egress_order)];
	struct error err;

	while (watch_active(&supervisor.watch)) {
		ssize_t len = message_receive(supervisor.watch.fd, bytes, sizeof(bytes), NULL);
		int result;

		if (len < 0 && errno == EAGAIN)
			return;
		if (len < 0)
			log_line("read from the supervisor: %s", strerror(errno));
		if (len <= 0) {
			give_up();
			return;
		}
		result = obey(reader_of(bytes, (size_t)len), &err);
		explicit_bzero(bytes, (size_t)len);
		if (result < 0) {
			log_line("%s", err.text);
			give_up();
		}
	}
}

static void report_unrecorded(void)
{
	LIST_EACH(guest, team_guests(), struct guest, link) {
		struct control_flow flow = { .kind = FLOW_UNRECORDED, .count = guest->unrecorded };

		if (!flow.count || !link_can_record())
			continue;
		LINK_NOTE(flow.rule, "limit: the proxy refused all while its log was behind");
		link_record(guest, &flow);
		guest->unrecorded = 0;
	}
}

static void on_ready(UNUSED struct watch *watch, uint32_t events)
{
	if (events & EPOLLOUT) {
		flush();
		report_unrecorded();
	}
	link_drain();
}

int link_open(int fd, const char *roots, void (*on_whole)(void), struct error *err)
{
	supervisor.roots = roots;
	supervisor.on_whole = on_whole;
	return watch_start(&supervisor.watch, fd, EPOLLIN, on_ready, err);
}

void link_close(void)
{
	watch_close(&supervisor.watch);
	buf_free(&supervisor.backlog);
}
